//! `smc filter`

use std::io::Write;

use serde_json::json;
use smc::{FilterResult, ParticleFilter};

use crate::checkpoint::{CheckpointOptions, Saving};
use crate::estimates;
use crate::failure::{Failure, Result};
use crate::job::{Job, JobOptions, Report};
use crate::progress;
use crate::settings::{MethodOptions, given};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Filter {
    #[command(flatten)]
    method: MethodOptions,
    /// Forecasts the states and observations this many steps past the data, with 95% intervals
    #[arg(long, value_name = "H", default_value_t = 0, hide_default_value = true)]
    forecast: usize,
    /// Adds each step's states and observations as predicted from the rows before it
    #[arg(long)]
    predictions: bool,
    #[command(flatten)]
    pub(super) job: JobOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

impl Filter {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (data, delivery) = (&self.job.data.data, &self.job.delivery);
        (self.checkpoint).around(data, delivery, |saving| self.run_with(saving, out))
    }

    fn run_with(&self, saving: &Saving, out: &mut dyn Write) -> Result<()> {
        let job = self.job.prepare()?;
        job.check_report_size(self.forecast)?;
        let filter = self.method.apply(job.filter.clone());
        let filter = self.with_forecast(filter.predictions(self.predictions), &job)?;
        let checkpoint = self.job.model.subject.resumption.noted(saving.begin()?);
        let filter = given(filter, checkpoint, ParticleFilter::checkpoint);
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
    fn with_forecast(&self, filter: ParticleFilter, job: &Job) -> Result<ParticleFilter> {
        let covariates = job.model.covariate_names();
        if self.forecast == 0 || covariates.is_empty() {
            return Ok(filter.forecast(self.forecast));
        }
        match job.data.forecast_times(self.forecast) {
            Some(times) if covariates.len() == 1 => Ok(filter.forecast_given(&times)),
            _ => Err(Failure::usage(format_args!(
                "--forecast does not know the future values of {}; add rows that have them, with NA \
                 for the observations, and use --predictions",
                covariates.join(" and ")
            ))),
        }
    }

    fn describe<'a>(&self, result: &'a FilterResult) -> Report<'a> {
        let (method, filtered, steps) = (result.method(), result.filtered(), result.ess().len());
        let mut report = Report {
            filter: result,
            states: filtered,
            tense: "filtered",
            method: format!("{method} filter"),
            warnings: result.warnings(),
            elapsed: result.elapsed(),
            keys: json!({ "method": method.to_string() }),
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
