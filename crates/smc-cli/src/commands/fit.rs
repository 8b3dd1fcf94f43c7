//! `smc fit`

use std::collections::HashSet;
use std::io::{self, Write};
use std::iter;
use std::path::PathBuf;

use serde_json::{Value, json};
use smc::{Convergence, FilterMethod, Fit, FitMethod, FitSettings, Maximum, Revision, SearchTrace};

use super::fitting::{Aim, Fitting, FittingOptions, Report, by_name, optimiser, table_by_unit};
use crate::data::Observations;
use crate::failure::{Failure, Result};
use crate::output::{self, exact};
use crate::picture::{Picture, posterior, searches, series::TimeAxis};
use crate::ranks::{self, remark};
use crate::view::ViewOptions;
use crate::{progress, saved, tables};

const MOST_SHOWN: usize = 100;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("plot", |plot| plot.help("Draws the posterior densities or where each if2 search ended, the traces, and pairs")))]
#[command(mut_arg("out", |out| out.help("Writes the draws, a row for each, or where each if2 search ended")))]
pub struct FitCommand {
    #[command(flatten)]
    pub(super) fitting: FittingOptions,
    /// Updates this saved fit to the data, which may have new or revised rows
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Stores the fit, for the --from of this and other commands
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    save: Option<PathBuf>,
    #[command(flatten)]
    view: ViewOptions,
}

impl FitCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let aim = match (&self.from, self.fitting.settings.method) {
            (Some(path), _) => Aim::Update(path),
            (_, FitMethod::If2) => Aim::Maximum,
            _ => Aim::Posterior,
        };
        (self.fitting).check_saving(self.from.as_deref(), self.save.as_deref())?;
        self.fitting.run(aim, |job, saving| {
            let parameters = job.model.parameters().iter().map(|p| p.name().to_owned());
            let derived = job
                .model
                .reported_names()
                .split_off(job.model.state_names().len());
            let of_units = job.data.units().into_iter().flat_map(|units| {
                let specific = units.panel.specific_names().iter();
                specific
                    .flat_map(move |name| units.names().map(move |unit| format!("{name}[{unit}]")))
            });
            self.view
                .check(&Vec::from_iter(parameters.chain(derived).chain(of_units)))?;
            let (engine, data) = (&job.chosen.engine, &job.data.first().values);
            let revision = job
                .saved
                .as_ref()
                .map(|old| self.revision(old, job))
                .transpose()?;
            let watch = progress::until_interrupted()?;
            let mut fit = match (&job.saved, job.data.units()) {
                (None, Some(units)) => {
                    (job.fitter(saving)?).run_panel_with(engine, &units.panel, watch)
                }
                (Some(old), _) => old.update_with(engine, data, self.fitting.settings.seed, watch),
                (None, None) => (job.fitter(saving)?).run_with(engine, data, watch),
            };
            let saved = fit
                .as_mut()
                .ok()
                .map(|fit| self.save(fit, job.data.first()));
            let report = fit.map(|fit| FitReport {
                method: fit.settings().method,
                shown: self.shown(&fit),
                is_long: self.view.long,
                revision,
                fit,
            });
            Failure::first_of([saved, Some(job.deliver(out, report))])
        })
    }

    /// What is printed and drawn. A large panel has the own parameters of only its first few units there.
    fn shown(&self, fit: &Fit) -> Fit {
        let wanted = |unit: usize| {
            Vec::from_iter(
                fit.places_of_unit(unit)
                    .1
                    .into_iter()
                    .map(|k| &fit.names()[k])
                    .filter(|name| self.view.shows(name)),
            )
        };
        let Some(units) = fit.panel().map(|panel| panel.units().len()) else {
            return fit.showing(|name| self.view.shows(name));
        };
        let mut names = HashSet::new();
        for own in (0..units).map(wanted) {
            if names.len() >= MOST_SHOWN {
                let all = fit.names().len();
                remark(
                    "note",
                    format_args!(
                        "{} of the {all} estimates are shown; --out and --json have all",
                        names.len()
                    ),
                );
                break;
            }
            names.extend(own.into_iter().map(String::as_str));
        }
        fit.showing(|name| names.contains(name))
    }

    /// How the data have changed since the `old` fit, whose settings an update must keep.
    fn revision(&self, old: &Fit, job: &Fitting) -> Result<Option<Revision>> {
        let [given, saved, usual] = [
            &self.fitting.settings,
            old.settings(),
            &FitSettings::default(),
        ]
        .map(|settings| {
            let mut settings = settings.clone();
            settings.seed = None;
            settings
                .filter
                .take_if(|filter| *filter == FilterMethod::Auto);
            settings
        });
        if given != usual && given != saved {
            return Err(Failure::usage(
                "an update keeps the saved fit's method and sizes; leave those out, or fit afresh without --from",
            ));
        }
        let revision = old
            .revision(&job.data.first().values)
            .map_err(|error| job.data.first().locate(error))?;
        let text =
            (revision.as_ref()).map_or("nothing has changed".to_owned(), Revision::to_string);
        remark("note", format_args!("since the saved fit, {text}"));
        Ok(revision)
    }

    fn save(&self, fit: &mut Fit, data: &Observations) -> Result<()> {
        let Some(path) = self.save.as_ref().filter(|_| ranks::is_first()) else {
            return Ok(());
        };
        if !fit.is_complete() && path.exists() {
            remark(
                "note",
                format_args!(
                    "the fit is not complete, so {} is left as it was",
                    path.display()
                ),
            );
            return Ok(());
        }
        self.fitting.model.subject.resumption.note(fit);
        let labels = (0..data.values.nrows()).map(|step| data.label(step).map(str::to_owned));
        fit.set_labels(data.label_name().map(str::to_owned).zip(labels.collect()));
        Ok(fit.save(path)?)
    }
}

struct FitReport {
    method: FitMethod,
    fit: Fit,
    /// What is printed and drawn of it.
    shown: Fit,
    is_long: bool,
    /// Of an update: what had changed, if anything.
    revision: Option<Option<Revision>>,
}

impl FitReport {
    /// The fitted parameters, then the functions of them.
    fn names(&self) -> impl Iterator<Item = &String> {
        self.fit.names().iter().chain(self.fit.derived_names())
    }

    /// The parameters for which a flag is set.
    fn flagged(&self, flags: &[bool]) -> Vec<&str> {
        let names = self.fit.names().iter().zip(flags);
        names
            .filter(|pair| *pair.1)
            .map(|pair| pair.0.as_str())
            .collect()
    }

    fn maximum_keys(&self, maximum: &Maximum) -> Value {
        let bounds = self.fit.names().iter().zip(&maximum.on_bound);
        let on_bound = bounds.filter_map(|(name, bound)| Some((name.clone(), json!((*bound)?))));
        let trace = |trace: &SearchTrace| {
            json!({
                "first_pass": trace.first_pass,
                "log_likelihood": trace.log_likelihoods,
                "values": output::columns_by_name(self.fit.names(), trace.values.view()),
            })
        };
        json!({
            "optimiser": optimiser(&self.fit),
            "estimate": by_name(self.names(), maximum.estimate.iter().chain(&maximum.derived).copied()),
            "on_bound": Value::Object(on_bound.collect()),
            "on_ridge": self.flagged(&maximum.on_ridge),
            "acts_only_at_start": self.flagged(&maximum.acts_only_at_start),
            "log_likelihood": maximum.log_likelihood,
            "log_likelihood_se": maximum.log_likelihood_se,
            "aic": maximum.aic(),
            "log_likelihoods": maximum.log_likelihoods,
            "agreeing": maximum.agreeing,
            "traces": Vec::from_iter(maximum.traces.iter().map(trace)),
        })
    }

    fn posterior_keys(&self) -> Value {
        let (fit, (chains, iterations, _)) = (&self.fit, self.fit.draws().dim());
        let of_chains = |statistic: fn(&Convergence) -> f64| {
            by_name(
                self.names(),
                fit.convergence()
                    .iter()
                    .chain(fit.derived_convergence())
                    .map(statistic),
            )
        };
        let mut keys = output::marginal_keys(&[fit.marginals(), fit.derived_marginals()].concat());
        keys["log_evidence"] = fit.log_evidence().into();
        keys["log_evidence_se"] = fit.log_evidence_se().into();
        let of_method = match (fit.importance_draws(), self.method) {
            (Some(draws), _) => json!({ "importance_draws": draws }),
            (_, FitMethod::Smc2) => json!({
                "parameter_particles": iterations,
                "log_evidence_by_step": fit.log_evidence_by_step(),
            }),
            _ => json!({
                "chains": chains,
                "iterations": iterations,
                "r_hat": of_chains(|chains| chains.r_hat),
                "ess_bulk": of_chains(|chains| chains.ess_bulk),
                "ess_tail": of_chains(|chains| chains.ess_tail),
            }),
        };
        output::add_keys(&mut keys, &of_method);
        keys
    }
}

impl Report for FitReport {
    fn fit(&self) -> &Fit {
        &self.fit
    }

    fn keys(&self) -> Value {
        let mut keys = match self.fit.maximum() {
            Some(maximum) => self.maximum_keys(maximum),
            None => self.posterior_keys(),
        };
        keys["method"] = self.method.to_string().into();
        if let Some(revision) = &self.revision {
            keys["revision"] = json!(revision.as_ref().map(saved::revision_as_json));
        }
        keys["derived"] = self.fit.derived_names().into();
        keys
    }

    fn headline(&self, out: &mut dyn Write) -> Result<()> {
        let fit = &self.fit;
        writeln!(out, "{}\n", self.shown)?;
        let mut line = |name: &str, text: String| output::line(out, name, text);
        if let Some(maximum) = fit.maximum() {
            let error = match fit.filter() {
                FilterMethod::Kalman => "exact".to_owned(),
                _ => format!("standard error {:.4}", maximum.log_likelihood_se),
            };
            line(
                "log-likelihood",
                format!("{:.4} ({error})", maximum.log_likelihood),
            )?;
            line("AIC", format!("{:.4}", maximum.aic()))?;
            line(
                "searches",
                format!(
                    "{} of {} reached it",
                    maximum.agreeing,
                    maximum.traces.len()
                ),
            )?;
            let mut at_start = self.flagged(&maximum.acts_only_at_start);
            if fit.panel().is_some() {
                let (names, places) = fit.places_of_unit(0);
                at_start = names
                    .into_iter()
                    .zip(places)
                    .filter(|&(_, k)| maximum.acts_only_at_start[k])
                    .map(|pair| pair.0)
                    .collect();
            }
            if !at_start.is_empty() {
                line("only at start", at_start.join(" "))?;
            }
        }
        if let Some(log_evidence) = fit.log_evidence() {
            let error = (fit.log_evidence_se())
                .map_or("withheld".to_owned(), |error| format!("{error:.4}"));
            line(
                "log evidence",
                format!("{log_evidence:.4} (standard error {error})"),
            )?;
        }
        Ok(())
    }

    fn method_and_size(&self) -> String {
        let (method, (chains, draws, _)) = (self.method, self.fit.draws().dim());
        if let Some(filters) = self.fit.importance_draws() {
            return format!("{method}, updated by {filters} importance draws");
        }
        match method {
            FitMethod::Smc2 => format!("{method}, {draws} parameter particles"),
            FitMethod::If2 => format!("{}, {chains} searches", optimiser(&self.fit)),
            _ => format!("{method}, {chains} chains × {draws} draws"),
        }
    }

    /// The first columns have the names that R's `posterior` looks for. A search's row ends with the
    /// parameters that were held, so that `--parameters` gets the whole model from it.
    fn table(
        &self,
        file: &mut dyn Write,
        held: &[(String, f64)],
        unit: Option<&str>,
    ) -> io::Result<()> {
        let (fit, maximum) = (&self.fit, self.fit.maximum());
        if let Some((column, maximum)) = unit.zip(maximum).filter(|_| !self.is_long) {
            let draws = fit.draws();
            let ends = (1..).zip(&maximum.log_likelihoods).zip(draws.rows());
            let points = ends.map(|((search, &height), values)| {
                (vec![f64::from(search), height], values.to_vec())
            });
            return table_by_unit(file, fit, (&["search", "log_likelihood"], column), points);
        }
        let (labels, held) = match maximum {
            Some(_) => (["search", "log_likelihood"], held),
            None => ([".chain", ".iteration"], &[][..]),
        };
        let names = self.names().chain(held.iter().map(|(name, _)| name));
        let header = Vec::from_iter(labels.map(str::to_owned).into_iter().chain(names.cloned()));
        let (draws, derived, length) = (fit.draws(), fit.derived_draws(), fit.draws().dim().1);
        let rows = draws.rows().into_iter().zip(derived.rows()).enumerate();
        let rows = rows.map(|(index, (values, derived))| {
            let second = maximum.map_or((1 + index % length) as f64, |maximum| {
                maximum.log_likelihoods[index]
            });
            [(1 + index / length) as f64, second]
                .into_iter()
                .chain(values.iter().chain(derived).copied())
                .chain(held.iter().map(|&(_, value)| value))
                .map(exact)
                .collect()
        });
        match self.is_long {
            true => tables::melted(file, &header, labels.len(), rows),
            false => output::csv(file, iter::once(header).chain(rows)),
        }
    }

    fn plot(&self, data: &Observations, draw: &dyn Fn(&Picture, &str) -> Result<()>) -> Result<()> {
        match self.shown.maximum() {
            Some(maximum) => draw(&searches::of_maximum(&self.shown, maximum), searches::KEY),
            None => draw(
                &posterior::of_fit(&self.shown, &TimeAxis::of(data, &[])),
                posterior::KEY,
            ),
        }
    }
}
