//! `smc forecast`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use smc::{FilterSettings, Paths, Predictive};

use crate::failure::Result;
use crate::job::{Job, JobOptions, quantities};
use crate::panel::refuse_with_units;
use crate::paths::PathOptions;
use crate::progress;
use crate::report::{Report, Source, Table};
use crate::scenario::{FAN, Outlook, ScenarioOptions};
use crate::settings::{given, without};

const QUANTILES_HELP: &str = "Each step's quantiles (default: 0.025,0.25,0.5,0.75,0.975)";

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(mut_arg("quantiles", |option| option.help(QUANTILES_HELP)))]
#[command(mut_args(without(["moments", "predictions", "checks", "forecast", "inflation"])))]
pub struct ForecastCommand {
    /// How many steps past the data (default: all those of --future)
    #[arg(long, value_name = "H", required_unless_present = "future")]
    steps: Option<NonZeroUsize>,
    /// The covariates of those steps
    #[arg(long, value_name = "FILE.csv")]
    future: Option<PathBuf>,
    #[command(flatten)]
    settings: FilterSettings,
    #[command(flatten)]
    pub(super) job: JobOptions,
    /// How many joint paths are drawn (default: 16000, or down to 2000 for a long series)
    #[arg(long = "paths", value_name = "M", help_heading = "Paths")]
    path_count: Option<NonZeroUsize>,
    #[command(flatten)]
    paths: PathOptions,
    #[command(flatten)]
    scenario: ScenarioOptions,
}

impl ForecastCommand {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (options, table) = (&self.job, self.future.as_deref());
        (options.model.files).check_delivery(&options.data.data, &options.delivery, None)?;
        options.check_files(table, None, &self.paths)?;
        let [steps, count] =
            [self.steps, self.path_count].map(|count| count.map(NonZeroUsize::get));
        let quantiles = match &self.settings.quantiles[..] {
            [] => &FAN,
            given => given,
        };
        if options.is_panel() {
            refuse_with_units(&[
                (
                    "paths and their summaries",
                    count.is_some() || self.paths.wants_paths(),
                ),
                ("a scenario", self.scenario.is_given()),
            ])?;
            let mut settings = self.settings.clone();
            settings.quantiles = quantiles.to_vec();
            return super::filter::run_panel(options, (settings, (steps, table)), None, out);
        }
        let mut job = options.prepare(&self.settings)?;
        let predictive = |job: &Job| {
            given(
                job.predictive(self.settings.clone()),
                count,
                Predictive::paths,
            )
        };
        predictive(&job).check_memory(steps.unwrap_or(0))?;
        job.look_ahead(steps, table)?;
        let since = self.paths.check(&quantities(&job.model), job.steps())?;
        let scenario = self
            .scenario
            .read(&job.model, job.steps(), job.data.values.nrows())?;
        let future = job.future.clone().expect("it has looked ahead");
        job.outcome(predictive(&job).check_forecast(job.engine(), (&future).into()))?;
        job.update_fit()?;

        let (engine, predictive) = (job.engine(), predictive(&job));
        let past = job.outcome(predictive.smooth_with(engine, progress::shown()))?;
        let window = |forecast: Paths| match since {
            Some(since) => past.followed_by(&forecast)?.window(since..),
            None => Ok(forecast),
        };
        let outlook = past.forecast(engine, &future).and_then(|forecast| {
            let wanted = (&self.paths, quantiles);
            Outlook::new(
                engine,
                ("forecast", forecast),
                scenario.as_ref(),
                wanted,
                window,
            )
        });
        let (outlook, smoothed) = (
            job.outcome(outlook)?,
            job.outcome(past.estimates(quantiles))?,
        );

        let paths = outlook.paths();
        let method = match job.is_mixed() {
            true => "forecast over the posterior",
            false => "forecast at fixed parameters",
        };
        let states = Table::new("smoothed", 0, smoothed).printing_last("last");
        let mut report = Report {
            warnings: past.warnings(),
            withheld: outlook.warnings(),
            keys: outlook.keys(job.steps()),
            lines: outlook.lines(job.steps()),
            ..Report::new(
                Source::Paths(paths[paths.len() - 1].1),
                method.into(),
                states,
            )
        };
        report.tables.extend_from_slice(outlook.tables());
        report.paths = paths;
        job.deliver(out, &report, (&self.paths, count.is_some()))
    }
}
