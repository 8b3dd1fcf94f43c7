//! `smc profile`

use std::io::{self, Write};
use std::iter;

use serde_json::{Value, json};
use smc::{Fit, IntervalEnd, Profile, ProfilePoint};

use super::fitting::{Aim, FittingOptions, Report, by_name, optimiser, table_by_unit};
use crate::data::Observations;
use crate::failure::Result;
use crate::output::{self, exact};
use crate::picture::{self, Picture};
use crate::progress;
use crate::settings::without;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_args(without(["method", "warmup", "parameter_particles"])))]
#[command(mut_arg("plot", |plot| plot.help("Draws the profile with its interval")))]
#[command(mut_arg("out", |out| out.help("Writes a row for each point of the profile")))]
#[command(mut_arg("filter", |filter| filter.help("The filter that judges the searches (default: auto)")))]
#[command(mut_arg("particles", |particles| particles.help("Particles in each filter (default: 2048)")))]
#[command(mut_arg("chains", |chains| chains.help("Searches for the maximum (default: 8); above 32, the profile's points too")))]
#[command(mut_arg("iterations", |passes| passes.help("Passes of the searches for the maximum (default: 100)")))]
pub struct ProfileCommand {
    /// The parameter to profile
    #[arg(long, value_name = "NAME")]
    parameter: String,
    #[command(flatten)]
    pub(super) fitting: FittingOptions,
}

impl ProfileCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let name = &self.parameter;
        self.fitting.run(Aim::Profile(name), |job, saving| {
            let (watch, engine) = (progress::until_interrupted()?, &job.chosen.engine);
            let fitter = job.fitter(saving)?;
            let profile = match job.data.units() {
                Some(units) => fitter.profile_panel_with(name, engine, &units.panel, watch),
                None => fitter.profile_with(name, engine, &job.data.first().values, watch),
            };
            job.deliver(out, profile)
        })
    }
}

impl Report for Profile {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn keys(&self) -> Value {
        let (fit, maximum) = (
            &self.fit,
            self.fit.maximum().expect("a profile has a maximum"),
        );
        let kind = |end| match end {
            IntervalEnd::Crossing(_) => "crossing",
            IntervalEnd::Bound(_) => "bound",
            _ => "open",
        };
        let each =
            |number: fn(&ProfilePoint) -> f64| Vec::from_iter(self.points.iter().map(number));
        let estimates =
            |k: usize| Vec::from_iter(self.points.iter().map(|point| point.estimate[k]));
        let names = fit.names().iter().chain(fit.derived_names());
        json!({
            "parameter": self.parameter,
            "optimiser": optimiser(fit),
            "estimate": self.estimate,
            "log_likelihood": self.log_likelihood,
            "interval": self.interval(),
            "interval_ends": self.ends.map(kind),
            "cutoff": self.cutoff,
            "points": {
                "value": each(|point| point.value),
                "log_likelihood": each(|point| point.log_likelihood),
                "log_likelihood_se": each(|point| point.log_likelihood_se),
                "estimate": by_name(fit.names(), (0..).map(estimates).take(fit.names().len())),
            },
            "curve": self.curve,
            "maximum": {
                "estimate": by_name(names, maximum.estimate.iter().chain(&maximum.derived).copied()),
                "log_likelihood": maximum.log_likelihood,
                "log_likelihood_se": maximum.log_likelihood_se,
            },
            "aic": maximum.aic(),
        })
    }

    fn headline(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{self}\n")?;
        output::line(
            out,
            "log-likelihood",
            format_args!("{:.4}", self.log_likelihood),
        )?;
        output::line(
            out,
            "cut-off",
            format_args!("{:.4} below that", self.cutoff),
        )?;
        let mut others = self.fit.names().to_vec();
        others.retain(|name| *name != self.parameter);
        match others.len() {
            0 => Ok(()),
            1..=40 => output::line(out, "maximised over", others.join(" ")),
            count => output::line(out, "maximised over", format_args!("{count} others")),
        }
    }

    fn method_and_size(&self) -> String {
        format!(
            "profile by {}, {} points",
            optimiser(&self.fit),
            self.points.len()
        )
    }

    fn table(
        &self,
        file: &mut dyn Write,
        held: &[(String, f64)],
        unit: Option<&str>,
    ) -> io::Result<()> {
        let labels = ["search", "log_likelihood", "log_likelihood_se"];
        if let Some(column) = unit {
            let cells = |(search, point): (u32, &ProfilePoint)| {
                (
                    vec![search.into(), point.log_likelihood, point.log_likelihood_se],
                    point.estimate.clone(),
                )
            };
            return table_by_unit(
                file,
                &self.fit,
                (&labels, column),
                (1..).zip(&self.points).map(cells),
            );
        }
        let labels = labels.map(str::to_owned);
        let names = self
            .fit
            .names()
            .iter()
            .chain(held.iter().map(|(name, _)| name));
        let header = labels.into_iter().chain(names.cloned()).collect();
        let row = |(index, point): (usize, &ProfilePoint)| {
            [
                (1 + index) as f64,
                point.log_likelihood,
                point.log_likelihood_se,
            ]
            .into_iter()
            .chain(point.estimate.iter().copied())
            .chain(held.iter().map(|&(_, value)| value))
            .map(exact)
            .collect()
        };
        output::csv(
            file,
            iter::once(header).chain(self.points.iter().enumerate().map(row)),
        )
    }

    fn plot(&self, _: &Observations, draw: &dyn Fn(&Picture, &str) -> Result<()>) -> Result<()> {
        draw(&picture::profile::of_profile(self), picture::profile::KEY)
    }
}
