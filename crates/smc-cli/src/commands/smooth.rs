//! `smc smooth`

use std::io::Write;

use serde_json::json;
use smc::{ParticleFilter, Paths, Smoother, SmootherMethod, SmootherResult, SmootherSettings};

use crate::checkpoint::{CheckpointOptions, Saving};
use crate::failure::{Failure, Result};
use crate::job::{Job, JobOptions};
use crate::panel::refuse_with_units;
use crate::paths::PathOptions;
use crate::progress;
use crate::report::{Report, Source, Table};
use crate::settings::{given, without};

const FILTER_HELP: &str = "The filter that comes first, as for `filter` (default: auto)";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("method", |option| option.long("filter").help(FILTER_HELP)))]
#[command(mut_args(without(["moments", "predictions", "checks", "forecast", "inflation"])))]
pub struct SmoothCommand {
    #[command(flatten)]
    settings: SmootherSettings,
    /// The later rows that fixed-lag uses (default: 30)
    #[arg(long, value_name = "L")]
    lag: Option<usize>,
    #[command(flatten)]
    pub(super) job: JobOptions,
    #[command(flatten)]
    paths: PathOptions,
    #[command(flatten)]
    checkpoint: CheckpointOptions,
}

impl SmoothCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let mut settings = self.settings.clone();
        (settings.filter.moments, settings.filter.partial) = (false, true);
        settings.keep_paths = self.paths.wants_paths();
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
        self.job
            .check_files(None, self.checkpoint.path(), &self.paths)?;
        if self.job.is_panel() {
            refuse_with_units(&[("paths and their summaries", settings.keep_paths)])?;
            let job = self
                .job
                .prepare_panel(&self.settings.filter, (None, None))?;
            let smoother = Smoother::new(&ParticleFilter::new(&job.model)).settings(settings);
            let smoother = given(
                smoother,
                saving.begin(&self.job.model.subject)?,
                Smoother::checkpoint,
            );
            let outcome =
                smoother.run_panel_with(&job.chosen.engine, &job.units.panel, progress::shown());
            return job.deliver(out, outcome, |result, _| self.describe(result));
        }
        let mut job = self.job.prepare(&self.settings.filter)?;
        let since = self.paths.check(&job.model.reported_names(), job.steps())?;
        self.checkpoint.refuse_if(job.is_mixed())?;
        if job.is_mixed() && settings.smoother != SmootherMethod::Auto {
            return Err(Failure::usage(
                "a saved posterior is smoothed by its own --method; leave that out",
            ));
        }
        job.update_fit()?;
        let (engine, data) = (job.engine(), &job.data.values);
        if job.is_mixed() {
            let predictive = given(
                job.predictive(settings.filter),
                settings.paths,
                smc::Predictive::paths,
            );
            let paths = job.outcome(predictive.smooth_with(engine, progress::shown()))?;
            let smoothed = job.outcome(paths.estimates(&self.settings.filter.quantiles))?;
            let mut report = Report::new(
                Source::Paths(&paths),
                "smoothed over the posterior".into(),
                table(smoothed),
            );
            report.keys["method"] = "posterior".into();
            return self.deliver(out, &job, report, Some(&paths), since);
        }
        let smoother = Smoother::new(&ParticleFilter::new(&job.model)).settings(settings);
        let smoother = given(
            smoother,
            saving.begin(&self.job.model.subject)?,
            Smoother::checkpoint,
        );
        let result = job.outcome(match progress::on_terminal() {
            Some(show) => smoother.run_with(engine, data, show),
            None => smoother.run(engine, data),
        })?;
        let paths = result
            .paths()
            .map(|_| Paths::of_smoother(&job.model, data, &result));
        let paths = job.outcome(paths.transpose())?;
        self.deliver(out, &job, self.describe(&result), paths.as_ref(), since)
    }

    /// Adds what was asked of any `paths`, from the step `since`.
    fn deliver(
        &self,
        out: &mut dyn Write,
        job: &Job,
        report: Report,
        paths: Option<&Paths>,
        since: Option<usize>,
    ) -> Result<()> {
        let cut = paths
            .zip(since)
            .map(|(paths, since)| paths.window(since..))
            .transpose()?;
        let mut report = report;
        if let Some(paths) = cut.as_ref().or(paths) {
            let summaries = self.paths.summarise(paths);
            summaries.add_key(&mut report.keys, job.steps());
            report.lines.splice(..0, summaries.lines("", job.steps()));
            report.withheld.extend(summaries.warnings());
            report.paths.push(("baseline", paths));
        }
        job.deliver(out, &report, (&self.paths, self.settings.paths.is_some()))
    }

    fn describe<'a>(&self, result: &'a SmootherResult) -> Report<'a> {
        let (method, filter) = (result.method(), result.filter());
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
        Report {
            warnings: result.warnings(),
            elapsed: result.elapsed(),
            lines: vec![("method".to_owned(), text)],
            keys,
            ..Report::new(
                Source::Filter(filter),
                format!("{method} smoother"),
                table(result.smoothed().clone()),
            )
        }
    }
}

fn table(smoothed: smc::Estimates) -> Table {
    (Table::new("smoothed", 0, smoothed).printing_first("first")).printing_last("last")
}
