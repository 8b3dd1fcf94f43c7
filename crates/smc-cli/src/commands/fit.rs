//! `smc fit`

use std::io::{self, Write};
use std::iter;

use serde_json::{Value, json};
use smc::{Fit, FitMethod, FitSettings, Fitter, Prior, StateSpaceModel};

use crate::backend::BackendOptions;
use crate::checkpoint::{CheckpointOptions, Saving};
use crate::data::{DataOptions, Observations};
use crate::delivery::DeliveryOptions;
use crate::failure::{Failure, Result};
use crate::model::{self, ModelOptions, prior};
use crate::output::{self, exact};
use crate::picture::{self, posterior, series::TimeAxis};
use crate::progress;
use crate::ranks::remark;
use crate::settings::given;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("plot", |plot| plot.help("Draws the posterior densities and traces, or where each if2 search ended")))]
#[command(mut_arg("out", |out| out.help("Writes the draws, a row for each, or where each if2 search ended")))]
pub struct FitCommand {
    #[command(flatten)]
    pub(super) model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
    /// Infers a parameter, as in obs_sd=lognormal(5,1); repeatable. The other parameters keep the
    /// model's priors, but for any that is --set
    #[arg(long = "prior", value_name = "NAME=DIST", value_parser = prior)]
    priors: Vec<(String, Prior)>,
    #[command(flatten)]
    settings: FitSettings,
    #[command(flatten)]
    backend: BackendOptions,
    #[command(flatten)]
    pub(super) delivery: DeliveryOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

impl FitCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (data, delivery) = (&self.data.data, &self.delivery);
        (self.checkpoint).around(data, &self.model.files, delivery, |saving| {
            self.run_with(saving, out)
        })
    }

    fn run_with(&self, saving: &Saving, out: &mut dyn Write) -> Result<()> {
        let (model, files) = self
            .model
            .build(&self.data.reading, Some(&self.data.data))?;
        let (model, mut warnings) = self.model.with_priors(model, &self.priors)?;
        let chosen = self.backend.choose()?;
        self.delivery.check_backend(&chosen)?;
        let data = self.data.read(&model, &files)?;
        warnings
            .iter()
            .for_each(|warning| remark("warning", warning));
        data.remark();
        warnings.extend_from_slice(&data.warnings);
        let model = self.model.for_data(model, &data)?;

        let watch = progress::until_interrupted()?;
        let checkpoint = saving.begin(&self.model.subject)?;
        let fitter = Fitter::new(&model).settings(self.settings.clone());
        let fit = given(fitter, checkpoint, Fitter::checkpoint).run_with(
            &chosen.engine,
            &data.values,
            watch,
        );
        let dumped = self.delivery.dump_source(&chosen);
        let fit = fit.map_err(|error| match error {
            smc::Error::Setting {
                name: "settings",
                reason,
                ..
            } => Failure::usage(reason),
            _ => data.locate(error),
        })?;
        let run_warnings = fit
            .warnings()
            .into_iter()
            .map(|warning| data.locate_warning(&warning));
        let run_warnings = Vec::from_iter(run_warnings.chain(self.backend.warnings(fit.backend())));
        run_warnings
            .iter()
            .for_each(|warning| remark("warning", warning));

        let saved = (self.delivery.out.as_ref())
            .map(|path| output::to_file(path, |file| table(file, &fit, &model)));
        let warnings = [&chosen.warnings[..], &warnings, &run_warnings].concat();
        let drawn = (self.delivery.wants_picture()).then(|| self.plot(&fit, &data, warnings.len()));
        let printed = match self.delivery.json {
            true => output::json(out, &self.json(&model, &fit, &data, warnings)),
            false => self.summary(out, &model, &fit, &data).and_then(|()| {
                output::closing_lines(out, fit.backend(), fit.seed(), chosen.by, fit.elapsed())
            }),
        };
        let ending = fit.is_complete().then_some(()).ok_or(Failure::Interrupted);
        Failure::first_of([saved, drawn, Some(dumped), Some(printed)]).and(ending)
    }

    fn plot(&self, fit: &Fit, data: &Observations, warnings: usize) -> Result<()> {
        let key = match self.settings.method {
            FitMethod::If2 => "dots show where the searches ended, and lines the estimate",
            _ => posterior::KEY,
        };
        let caption = format!("{}; seed {}; {key}", self.method_and_size(fit), fit.seed());
        let title = picture::title(self.model.name(), &self.data.data);
        let timeline = TimeAxis::of(data, &[]);
        (self.delivery).plot(
            &posterior::of_fit(fit, &timeline),
            [&title, &caption],
            warnings,
        )
    }

    fn method_and_size(&self, fit: &Fit) -> String {
        let (method, (chains, draws, _)) = (self.settings.method, fit.draws().dim());
        match method {
            FitMethod::Smc2 => format!("{method}, {draws} parameter particles"),
            FitMethod::If2 => format!("{method}, {chains} searches"),
            _ => format!("{method}, {chains} chains × {draws} draws"),
        }
    }

    fn json(
        &self,
        model: &StateSpaceModel,
        fit: &Fit,
        data: &Observations,
        warnings: Vec<String>,
    ) -> Value {
        let by_name =
            |values: Vec<f64>| -> Value { fit.names().iter().cloned().zip(values).collect() };
        let mut json = output::run_keys(fit.backend(), fit.particles(), fit.seed(), warnings);
        let (chains, iterations, _) = fit.draws().dim();
        let mut add = |keys: Value| output::add_keys(&mut json, &keys);
        add(data.series_keys());
        add(json!({
            "seconds": fit.elapsed().as_secs_f64(),
            "model": self.model.name(),
            "method": self.settings.method.to_string(),
            "filter": fit.filter().to_string(),
            "filter_reason": fit.filter_reason(),
            "parameters": model::as_json(fixed(model)),
            "priors": model::as_json(priors(model)),
            "complete": fit.is_complete(),
            "acceptance": fit.acceptance(),
            "log_likelihood_variance": fit.log_likelihood_variance(),
        }));
        if let Some(maximum) = fit.maximum() {
            let bounds = fit.names().iter().zip(&maximum.on_bound);
            let on_bound =
                bounds.filter_map(|(name, bound)| Some((name.clone(), json!((*bound)?))));
            add(json!({
                "estimate": by_name(maximum.estimate.clone()),
                "on_bound": Value::Object(on_bound.collect()),
                "log_likelihood": maximum.log_likelihood,
                "log_likelihood_se": maximum.log_likelihood_se,
                "log_likelihoods": maximum.log_likelihoods,
            }));
            return json;
        }
        add(output::marginal_keys(fit.marginals()));
        add(match fit.log_evidence() {
            Some(log_evidence) => json!({
                "parameter_particles": iterations,
                "log_evidence": log_evidence,
                "log_evidence_se": fit.log_evidence_se(),
                "log_evidence_by_step": fit.log_evidence_by_step(),
            }),
            None => json!({
                "chains": chains,
                "iterations": iterations,
                "r_hat": by_name(fit.convergence().iter().map(|chains| chains.r_hat).collect()),
                "ess_bulk": by_name(fit.convergence().iter().map(|chains| chains.ess_bulk).collect()),
                "ess_tail": by_name(fit.convergence().iter().map(|chains| chains.ess_tail).collect()),
            }),
        });
        json
    }

    fn summary(
        &self,
        out: &mut dyn Write,
        model: &StateSpaceModel,
        fit: &Fit,
        data: &Observations,
    ) -> Result<()> {
        writeln!(out, "{fit}\n")?;
        let mut line = |name: &str, text: String| output::line(out, name, text);
        if let Some(maximum) = fit.maximum() {
            let (value, error) = (maximum.log_likelihood, maximum.log_likelihood_se);
            line(
                "log-likelihood",
                format!("{value:.4} (standard error {error:.4})"),
            )?;
        }
        if let Some(log_evidence) = fit.log_evidence() {
            let error = (fit.log_evidence_se())
                .map_or("withheld".to_owned(), |error| format!("{error:.4}"));
            line(
                "log evidence",
                format!("{log_evidence:.4} (standard error {error})"),
            )?;
        }
        line("priors", model::as_line(priors(model)))?;
        if !fixed(model).is_empty() {
            line("parameters", model::as_line(fixed(model)))?;
        }
        let accepted = fit
            .acceptance()
            .map(|rate| format!("; {:.0}% accepted", 100.0 * rate));
        line(
            "method",
            self.method_and_size(fit) + &accepted.unwrap_or_default(),
        )?;
        line(
            "filter",
            format!("{}: {}", fit.filter(), fit.filter_reason()),
        )?;
        line("data", data.to_string())?;
        let noise = fit
            .log_likelihood_variance()
            .map(|noise| format!(" (log-likelihood variance {noise:.2})"));
        line(
            "particles",
            format!("{}{}", fit.particles(), noise.unwrap_or_default()),
        )
    }
}

fn priors(model: &StateSpaceModel) -> Vec<(String, String)> {
    let described = |p: &smc::Parameter| Some((p.name().to_owned(), p.prior()?.to_string()));
    model.parameters().iter().filter_map(described).collect()
}

fn fixed(model: &StateSpaceModel) -> Vec<(String, f64)> {
    model::values(model.parameters().iter().filter(|p| p.prior().is_none()))
}

/// The first columns have the names that R's `posterior` looks for. A search's row ends with the
/// parameters that were held, so that `--parameters` gets the whole model from it.
fn table(file: &mut dyn Write, fit: &Fit, model: &StateSpaceModel) -> io::Result<()> {
    let held = fit.maximum().map_or(Vec::new(), |_| fixed(model));
    let labels = match fit.maximum() {
        Some(_) => ["search", "log_likelihood"],
        None => [".chain", ".iteration"],
    };
    let header = labels
        .map(str::to_owned)
        .into_iter()
        .chain(fit.names().iter().cloned())
        .chain(held.iter().map(|(name, _)| name.clone()))
        .collect();
    let (draws, length) = (fit.draws(), fit.draws().dim().1);
    let rows = draws.rows().into_iter().enumerate().map(|(index, values)| {
        let second = fit
            .maximum()
            .map_or((1 + index % length) as f64, |maximum| {
                maximum.log_likelihoods[index]
            });
        [(1 + index / length) as f64, second]
            .into_iter()
            .chain(values.iter().copied())
            .chain(held.iter().map(|&(_, value)| value))
            .map(exact)
            .collect()
    });
    output::csv(file, iter::once(header).chain(rows))
}
