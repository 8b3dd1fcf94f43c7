//! `smc filter`

use std::io::Write;

use serde_json::json;
use smc::{FilterResult, FilterSettings, ParticleFilter};

use crate::checkpoint::{CheckpointOptions, Saving};
use crate::estimates;
use crate::failure::{Failure, Result};
use crate::job::{Description, Job, JobOptions};
use crate::progress;
use crate::settings::given;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct FilterCommand {
    #[command(flatten)]
    settings: FilterSettings,
    #[command(flatten)]
    pub(super) job: JobOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

impl FilterCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (data, delivery) = (&self.job.data.data, &self.job.delivery);
        (self.checkpoint).around(data, &self.job.model.files, delivery, |saving| {
            self.run_with(saving, out)
        })
    }

    fn run_with(&self, saving: &Saving, out: &mut dyn Write) -> Result<()> {
        let job = self.job.prepare(&self.settings)?;
        let filter = ParticleFilter::new(&job.model)
            .settings(self.settings.clone())
            .partial(true);
        let checkpoint = saving.begin(&self.job.model.subject)?;
        let filter = given(
            self.with_times(filter, &job)?,
            checkpoint,
            ParticleFilter::checkpoint,
        );
        job.run(
            out,
            |engine, data| match progress::on_terminal() {
                Some(show) => filter.run_with(engine, data, show),
                None => filter.run(engine, data),
            },
            |result| self.describe(result),
        )
    }

    /// A model's time goes on by the data's step, but nothing tells its other covariates.
    fn with_times(&self, filter: ParticleFilter, job: &Job) -> Result<ParticleFilter> {
        let covariates = job.model.covariate_names();
        if self.settings.forecast == 0 || covariates.is_empty() {
            return Ok(filter);
        }
        match job.data.forecast_times(self.settings.forecast) {
            Some(times) if covariates.len() == 1 => Ok(filter.forecast_given(&times)),
            _ => Err(Failure::usage(format_args!(
                "--forecast does not know the future values of {}; add rows that have them, with NA \
                 for the observations, and use --predictions",
                covariates.join(" and ")
            ))),
        }
    }

    fn describe<'a>(&self, result: &'a FilterResult) -> Description<'a> {
        let (method, filtered, steps) = (result.method(), result.filtered(), result.ess().len());
        let mut report = Description {
            filter: result,
            states: filtered,
            kind: "filtered",
            method: format!("{method} filter"),
            warnings: result.warnings(),
            elapsed: result.elapsed(),
            keys: json!({ "method": method.to_string(), "method_reason": result.reason() }),
            lines: estimates::lines(filtered, "last", steps - 1),
            columns: estimates::columns(filtered, "", 0),
        };
        estimates::add_keys(&mut report.keys, filtered);
        if let Some(predicted) = result.predicted() {
            report.keys["predicted"] = estimates::as_json(predicted);
            report
                .columns
                .extend(estimates::columns(predicted, "predicted_", 0));
        }
        if let Some(forecast) = result.forecast() {
            let label = format!("{} ahead", forecast.steps());
            report.keys["forecast"] = estimates::as_json(forecast);
            report
                .columns
                .extend(estimates::columns(forecast, "forecast_", steps));
            report
                .lines
                .extend(estimates::lines(forecast, &label, forecast.steps() - 1));
        }
        let mut text = method.to_string();
        text.extend(result.reason().map(|reason| format!(", since {reason}")));
        if !report.columns.is_empty() {
            let source = result.summaries_from();
            report.keys["summaries_from"] = source.to_string().into();
            if source != method {
                text += &format!("; the states' summaries come from a separate {source} pass");
            }
        }
        report.lines.push(("method".to_owned(), text));
        report
    }
}
