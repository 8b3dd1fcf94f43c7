//! `smc filter`

use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use smc::{FilterResult, FilterSettings, ParticleFilter, Warning};

use crate::checkpoint::{CheckpointOptions, Saving};
use crate::data::Observations;
use crate::failure::Result;
use crate::job::JobOptions;
use crate::paths::PathOptions;
use crate::report::{Report, Source, Table};
use crate::settings::given;
use crate::view::ViewOptions;
use crate::{checks, output, progress};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct FilterCommand {
    #[command(flatten)]
    settings: FilterSettings,
    /// The covariates of the forecast's steps
    #[arg(long, value_name = "FILE.csv", requires = "forecast")]
    future: Option<PathBuf>,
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
        let (future, no_paths) = (self.future.as_deref(), PathOptions::default());
        self.job
            .check_files(future, self.checkpoint.path(), &no_paths)?;
        let mut settings = self.settings.clone();
        if settings.checks && settings.quantiles.is_empty() {
            settings.quantiles = vec![0.025, 0.975];
        }
        if self.job.is_panel() {
            let ahead = (Some(settings.forecast).filter(|&steps| steps > 0), future);
            return run_panel(&self.job, (settings, ahead), Some(saving), out);
        }
        let mut job = self.job.prepare(&self.settings)?;
        self.checkpoint.refuse_if(job.is_mixed())?;
        if settings.forecast > 0 {
            job.look_ahead(Some(settings.forecast), future)?;
            settings.future_covariates = job.future.as_ref().map(|steps| steps.values().to_owned());
        }
        job.update_fit()?;
        let (engine, data) = (job.engine(), &job.data.values);
        let outcome = if job.is_mixed() {
            job.predictive(settings)
                .filter_with(engine, progress::shown())
        } else {
            let filter = ParticleFilter::new(&job.model)
                .settings(settings)
                .partial(true);
            let checkpoint = saving.begin(&self.job.model.subject)?;
            let filter = given(filter, checkpoint, ParticleFilter::checkpoint);
            match progress::on_terminal() {
                Some(show) => filter.run_with(engine, data, show),
                None => filter.run(engine, data),
            }
        };
        let result = job.outcome(outcome)?;
        job.deliver(
            out,
            &describe(&result, &job.data, &self.job.view),
            (&no_paths, false),
        )
    }
}

/// Filters a panel, and forecasts the steps `ahead` if any are given.
pub(super) fn run_panel(
    options: &JobOptions,
    (settings, ahead): (FilterSettings, (Option<usize>, Option<&Path>)),
    saving: Option<&Saving>,
    out: &mut dyn Write,
) -> Result<()> {
    let job = options.prepare_panel(&settings, ahead)?;
    let filter = ParticleFilter::new(&job.model)
        .settings(settings.clone())
        .partial(true);
    let checkpoint = saving
        .map(|saving| saving.begin(&options.model.subject))
        .transpose()?
        .flatten();
    let (filter, engine, panel) = (
        given(filter, checkpoint, ParticleFilter::checkpoint),
        &job.chosen.engine,
        &job.units.panel,
    );
    let outcome = match progress::on_terminal() {
        Some(show) => filter.run_panel_with(engine, panel, show),
        None => filter.run_panel(engine, panel),
    };
    job.deliver(out, outcome, |result, data| {
        describe(result, data, &options.view)
    })
}

fn describe<'a>(result: &'a FilterResult, data: &Observations, view: &ViewOptions) -> Report<'a> {
    let (method, steps) = (result.method(), result.ess().len());
    let filtered = Table::new("filtered", 0, result.filtered().clone()).printing_last("last");
    let mut report = Report::new(Source::Filter(result), format!("{method} filter"), filtered);
    report.keys = json!({ "method": method.to_string(), "method_reason": result.reason() });
    if result.warnings().iter().any(Warning::is_approximation) {
        report.keys["approximate"] = true.into();
    }
    (report.tables).extend(
        result
            .predicted()
            .map(|table| Table::new("predicted", 0, table.clone())),
    );
    if let Some(forecast) = result.forecast() {
        let (table, label) = (
            Table::new("forecast", steps, forecast.clone()),
            format!("{} ahead", forecast.steps()),
        );
        report.tables.push(table.printing_last(&label));
    }
    if let Some(checks) = result.checks() {
        report.keys["checks"] = checks::as_json(checks);
        report.lines.extend(checks::lines(checks, view));
        let by_step = result.log_likelihood_by_step().into_iter().enumerate();
        if let Some((step, value)) = by_step.min_by(|a, b| a.1.total_cmp(&b.1)) {
            let (place, value) = (data.place(step), output::rounded(value));
            let text = format!(
                "step {} ({place}), with a log-likelihood of {value}",
                step + 1
            );
            report.lines.push(("least likely".to_owned(), text));
        }
    }
    let mut text = method.to_string();
    text.extend(result.reason().map(|reason| format!(", since {reason}")));
    if report
        .tables
        .iter()
        .any(|table| !table.estimates.names().is_empty())
    {
        report.keys["summaries_from"] = result.summaries_from().to_string().into();
    }
    report.lines.push(("method".to_owned(), text));
    report
}
