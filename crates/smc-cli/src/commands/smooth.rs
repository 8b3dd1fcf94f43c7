//! `smc smooth`

use std::io::Write;

use serde_json::json;
use smc::{ParticleFilter, Smoother, SmootherMethod, SmootherResult, SmootherSettings};

use crate::checkpoint::{CheckpointOptions, Saving};
use crate::failure::{Failure, Result};
use crate::job::{Description, JobOptions};
use crate::settings::{given, without};
use crate::{estimates, progress};

const FILTER_HELP: &str = "The filter that comes first, as for `filter` (default: auto)";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("method", |option| option.long("filter").help(FILTER_HELP)))]
#[command(mut_args(without(["moments", "predictions", "forecast"])))]
pub struct SmoothCommand {
    #[command(flatten)]
    settings: SmootherSettings,
    /// The later rows that fixed-lag uses (default: 30)
    #[arg(long, value_name = "L")]
    lag: Option<usize>,
    #[command(flatten)]
    pub(super) job: JobOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

impl SmoothCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let mut settings = self.settings.clone();
        (settings.filter.moments, settings.filter.partial) = (false, true);
        match (&mut settings.smoother, settings.paths, self.lag) {
            (SmootherMethod::FixedLag(_), Some(_), _) => {
                return Err(Failure::usage("--method fixed-lag draws no --paths"));
            }
            (SmootherMethod::FixedLag(lag), _, Some(given)) => *lag = given,
            (_, _, Some(_)) => return Err(Failure::usage("--lag needs --method fixed-lag")),
            _ => {}
        }
        let (data, delivery) = (&self.job.data.data, &self.job.delivery);
        (self.checkpoint).around(data, &self.job.model.files, delivery, |saving| {
            self.run_with(settings, saving, out)
        })
    }

    fn run_with(
        &self,
        settings: SmootherSettings,
        saving: &Saving,
        out: &mut dyn Write,
    ) -> Result<()> {
        let job = self.job.prepare(&self.settings.filter)?;
        let smoother = Smoother::new(&ParticleFilter::new(&job.model)).settings(settings);
        let smoother = given(
            smoother,
            saving.begin(&self.job.model.subject)?,
            Smoother::checkpoint,
        );
        job.run(
            out,
            |engine, data| match progress::on_terminal() {
                Some(show) => smoother.run_with(engine, data, show),
                None => smoother.run(engine, data),
            },
            |result| self.describe(result),
        )
    }

    fn describe<'a>(&self, result: &'a SmootherResult) -> Description<'a> {
        let (method, smoothed, filter) = (result.method(), result.smoothed(), result.filter());
        let mut text = method.to_string();
        let mut keys = json!({ "method": text, "filter": filter.method().to_string(), "method_reason": filter.reason() });
        if let SmootherMethod::FixedLag(lag) = method {
            keys["lag"] = lag.into();
            text += &format!(", with a lag of {lag}");
            if self.settings.smoother == SmootherMethod::Auto {
                text += ", past which the means that are given did not move";
            }
        }
        match (method, filter.reason()) {
            (SmootherMethod::Kalman, Some(reason)) => text += &format!(", since {reason}"),
            (_, Some(reason)) => {
                text += &format!(", after the {} filter, since {reason}", filter.method())
            }
            _ => {}
        }
        estimates::add_keys(&mut keys, smoothed);
        let mut lines = estimates::lines(smoothed, "first", 0);
        lines.extend(estimates::lines(smoothed, "last", smoothed.steps() - 1));
        lines.push(("method".to_owned(), text));
        Description {
            filter,
            states: smoothed,
            kind: "smoothed",
            method: format!("{method} smoother"),
            warnings: result.warnings(),
            elapsed: result.elapsed(),
            keys,
            lines,
            columns: estimates::columns(smoothed, "", 0),
        }
    }
}
