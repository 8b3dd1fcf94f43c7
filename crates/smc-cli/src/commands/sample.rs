//! `smc sample`

use std::io::Write;
use std::iter;
use std::num::NonZeroUsize;

use serde_json::{Value, json};
use smc::ndarray::{Array2, Axis};
use smc::{BayesModel, Engine, Posterior, SamplerSettings, SmcMethod, SmcSampler, Tempering};

use crate::backend::BackendOptions;
use crate::checkpoint::{CheckpointOptions, Saving};
use crate::data::UnitOptions;
use crate::data::{DataOptions, Observations};
use crate::delivery::DeliveryOptions;
use crate::failure::{Failure, Result};
use crate::model::{self, ModelOptions};
use crate::output::{self, exact};
use crate::picture;
use crate::picture::posterior::{KEY, of_sampler};
use crate::progress;
use crate::ranks::remark;
use crate::settings::{given, without};

#[derive(clap::Args)]
#[command(mut_args(without(UnitOptions::IDS)))]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("plot", |plot| plot.help("Draws the posterior densities and the tempering schedule")))]
#[command(mut_arg("out", |out| out.help("Writes equally weighted draws, a row for each")))]
#[command(mut_arg("time", |time| time.hide(true)))]
#[command(mut_arg("step", |step| step.hide(true)))]
#[command(mut_arg("data", |data| data.help("A CSV file with a header and one row for each case")))]
#[command(mut_arg("ess_threshold", |option| option.help("Each stage takes the ESS down to F × N")))]
pub struct SampleCommand {
    #[command(flatten)]
    pub(super) model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
    /// The covariates of `logistic`, which are standardised (default: the other columns)
    #[arg(long, value_name = "A,B,..", value_delimiter = ',')]
    covariates: Option<Vec<String>>,
    #[command(flatten)]
    settings: SamplerSettings,
    /// How many draws --out writes
    #[arg(
        long,
        value_name = "K",
        default_value = "4000",
        help_heading = "Results"
    )]
    draws: NonZeroUsize,
    /// Adds to --out each row's log-likelihood and new observations, for loo and ArviZ
    #[arg(long, requires = "out", help_heading = "Results")]
    by_row: bool,
    /// Writes draws from the prior to --out, and samples no posterior
    #[arg(long, requires = "out", conflicts_with_all = ["plot", "json", "checkpoint"], help_heading = "Results")]
    from_prior: bool,
    #[command(flatten)]
    backend: BackendOptions,
    #[command(flatten)]
    pub(super) delivery: DeliveryOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

impl SampleCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (data, delivery) = (&self.data.data, &self.delivery);
        (self.checkpoint).around(data, &self.model.files, delivery, |saving| {
            self.run_with(saving, out)
        })
    }

    fn run_with(&self, saving: &Saving, out: &mut dyn Write) -> Result<()> {
        let (model, data) = self
            .model
            .build_bayesian(&self.data, self.covariates.as_deref())?;
        let chosen = self.backend.choose()?;
        self.delivery.check_backend(&chosen)?;
        data.remark();

        let sampler = SmcSampler::new(&model).settings(self.settings.clone());
        let sampler = sampler.tempering(Tempering::Ess(self.settings.ess_threshold));
        if self.from_prior {
            let seed = self.settings.seed.unwrap_or_else(smc::fresh_seed);
            let sampler = sampler.seed(seed);
            let draws = sampler.prior_draws(&chosen.engine, &data.values, self.draws.get())?;
            self.write_draws(
                &sampler,
                &chosen.engine,
                &data,
                model.unknown_names().to_vec(),
                draws,
            )?;
            return output::line(out, "seed", seed);
        }
        let sampler = given(
            sampler,
            saving.begin(&self.model.subject)?,
            SmcSampler::checkpoint,
        );
        let posterior = match progress::on_terminal() {
            Some(show) => sampler.run_with(&chosen.engine, &data.values, show),
            None => sampler.run(&chosen.engine, &data.values),
        };
        let dumped = self.delivery.dump_source(&chosen);
        let posterior = posterior.map_err(|error| match error {
            smc::Error::Observation { .. } => data.locate(error),
            _ => error.into(),
        })?;
        let run_warnings = posterior
            .warnings()
            .into_iter()
            .map(|warning| warning.to_string());
        let run_warnings =
            Vec::from_iter(run_warnings.chain(self.backend.warnings(posterior.backend())));
        run_warnings
            .iter()
            .for_each(|warning| remark("warning", warning));

        let saved = self.delivery.out.is_some().then(|| {
            let names = posterior
                .marginals()
                .iter()
                .map(|marginal| marginal.name.clone());
            let draws = posterior.draws(self.draws.get())?;
            self.write_draws(
                &sampler.seed(posterior.seed()),
                &chosen.engine,
                &data,
                names.collect(),
                draws,
            )
        });
        let warnings = [&chosen.warnings[..], &data.warnings, &run_warnings].concat();
        let drawn = (self.delivery.wants_picture()).then(|| self.plot(&posterior, warnings.len()));
        let printed = match self.delivery.json {
            true => output::json(out, &self.json(&model, &posterior, &data, warnings)),
            false => self.summary(out, &model, &posterior, &data).and_then(|()| {
                let (backend, seed) = (posterior.backend(), posterior.seed());
                output::closing_lines(out, backend, seed, chosen.by, posterior.elapsed())
            }),
        };
        Failure::first_of([saved, drawn, Some(dumped), Some(printed)])
    }

    fn write_draws(
        &self,
        sampler: &SmcSampler,
        engine: &Engine,
        data: &Observations,
        mut header: Vec<String>,
        mut draws: Array2<f64>,
    ) -> Result<()> {
        if self.by_row {
            let found = (sampler.by_row(engine, &data.values, draws.view()))
                .map_err(|error| data.locate(error))?;
            let names = data.names().into_iter().map(|name| format!("{name}_rep"));
            let tables = iter::once(found.log_likelihoods.view())
                .chain(found.observations.axis_iter(Axis(2)));
            for (name, table) in iter::once("log_lik".to_owned()).chain(names).zip(tables) {
                header.extend((1..=table.ncols()).map(|row| format!("{name}[{row}]")));
                draws
                    .append(Axis(1), table)
                    .expect("each table has a row for each draw");
            }
        }
        let rows = draws
            .rows()
            .into_iter()
            .map(|row| row.iter().copied().map(exact).collect());
        let path = self
            .delivery
            .out
            .as_ref()
            .expect("draws are made only for --out");
        output::to_file(path, |file| {
            output::csv(file, iter::once(header).chain(rows))
        })
    }

    fn plot(&self, posterior: &Posterior, warnings: usize) -> Result<()> {
        let (particles, has_batches) = (
            particles(posterior),
            self.settings.method == SmcMethod::Ibis,
        );
        let caption = format!(
            "{}; {particles} particles; seed {}; log evidence {}; {KEY}",
            self.settings.method,
            posterior.seed(),
            evidence(posterior, 2),
        );
        let title = picture::title(self.model.name(), &self.data.data);
        let picture = of_sampler(posterior, particles, has_batches);
        self.delivery.plot(&picture, [&title, &caption], warnings)
    }

    fn json(
        &self,
        model: &BayesModel,
        posterior: &Posterior,
        data: &Observations,
        warnings: Vec<String>,
    ) -> Value {
        let history = posterior.history();
        let acceptance = history
            .acceptance
            .iter()
            .map(|moves| (moves.name.clone(), json!(moves.rate[1..])));
        let mut json = output::run_keys(
            posterior.backend(),
            particles(posterior),
            posterior.seed(),
            warnings,
        );
        let more = json!({
            "seconds": posterior.elapsed().as_secs_f64(),
            "model": self.model.name(),
            "parameters": model::as_json(model::values(model.parameters())),
            "priors": model::as_json(self.model.bayesian_priors(model)),
            "rows": data.values.nrows(),
            "method": self.settings.method.to_string(),
            "move": self.settings.mcmc.to_string(),
            "log_evidence": posterior.log_evidence(),
            "log_evidence_se": posterior.log_evidence_se(),
            "log_evidence_interval": posterior.log_evidence_interval(),
            "replicates": posterior.replicates(),
            "attempts": posterior.attempts(),
            "log_evidences": posterior.log_evidences(),
            "path_log_evidence": posterior.path_log_evidence(),
            "exponents": posterior.exponents()[1..],
            "ess": history.ess[1..],
            "sweeps": posterior.sweeps()[1..],
            "acceptance": acceptance.collect::<Value>(),
        });
        output::add_keys(&mut json, &more);
        output::add_keys(&mut json, &data.keys());
        output::add_keys(&mut json, &output::marginal_keys(posterior.marginals()));
        json
    }

    fn summary(
        &self,
        out: &mut dyn Write,
        model: &BayesModel,
        posterior: &Posterior,
        data: &Observations,
    ) -> Result<()> {
        writeln!(out, "{posterior}\n")?;
        let error = posterior
            .log_evidence_se()
            .map(|error| format!(" (standard error {error:.4})"));
        output::line(
            out,
            "log evidence",
            evidence(posterior, 4) + &error.unwrap_or_default(),
        )?;
        if let Some(by_path) = posterior.path_log_evidence() {
            output::line(out, "path sampling", format_args!("{by_path:.4}"))?;
        }
        let priors = self.model.bayesian_priors(model);
        if !priors.is_empty() {
            output::line(out, "priors", model::as_line(priors))?;
        }
        let (stages, sweeps) = (
            posterior.exponents().len() - 1,
            posterior.sweeps().iter().sum::<usize>(),
        );
        output::line(
            out,
            "method",
            format_args!(
                "{}, with {} moves; stages: {stages}, sweeps: {sweeps}",
                self.settings.method,
                moves_taken(posterior)
            ),
        )?;
        if posterior.attempts() > 1 {
            let attempts = format!(
                "{}, each from a law fitted to the one before",
                posterior.attempts()
            );
            output::line(out, "attempts", attempts)?;
        }
        output::line(
            out,
            "data",
            format_args!("{} rows of {}", data.values.nrows(), data.names()[0]),
        )?;
        match posterior.replicates() {
            1 => output::line(out, "particles", particles(posterior)),
            count => output::line(
                out,
                "particles",
                format_args!("{} × {count} replicates", particles(posterior)),
            ),
        }
    }
}

/// In each replicate.
fn particles(posterior: &Posterior) -> usize {
    posterior.weights().len() / posterior.replicates()
}

fn evidence(posterior: &Posterior, decimals: usize) -> String {
    match posterior.log_evidence() {
        value if value.is_nan() => "not given".to_owned(),
        value => format!("{value:.decimals$}"),
    }
}

fn moves_taken(posterior: &Posterior) -> String {
    let each = posterior.history().acceptance.iter();
    let taken = each.filter(|moves| moves.rate.iter().any(|&rate| rate > 0.0));
    Vec::from_iter(taken.map(|moves| moves.name.as_str())).join(", ")
}
