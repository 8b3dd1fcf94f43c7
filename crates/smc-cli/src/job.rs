//! What `filter` and `smooth` share: a model, its data, where it runs, and how results go out.

use std::io::{self, Write};
use std::iter;
use std::time::Duration;

use serde_json::{Value, json};
use smc::{Estimates, FilterMethod, FilterResult, FilterSettings, StateSpaceModel, Warning};

use crate::backend::{BackendOptions, Chosen};
use crate::data::{DataOptions, Observations};
use crate::delivery::DeliveryOptions;
use crate::estimates::{TableColumn, cell};
use crate::failure::{Failure, Result};
use crate::model::{self, ModelOptions};
use crate::output;
use crate::picture;
use crate::picture::series::{SeriesPlot, TimeAxis};
use crate::ranks::remark;

#[derive(clap::Args)]
pub struct JobOptions {
    #[command(flatten)]
    pub model: ModelOptions,
    #[command(flatten)]
    pub data: DataOptions,
    #[command(flatten)]
    backend: BackendOptions,
    #[command(flatten)]
    pub delivery: DeliveryOptions,
}

/// A run whose inputs have been read.
pub struct Job<'a> {
    options: &'a JobOptions,
    chosen: Chosen,
    pub model: StateSpaceModel,
    settings: &'a FilterSettings,
    pub data: Observations,
}

/// A finished run, as its command describes it.
pub struct Description<'a> {
    pub filter: &'a FilterResult,
    pub states: &'a Estimates,
    /// What a picture calls those states, and the method.
    pub kind: &'static str,
    pub method: String,
    pub warnings: Vec<Warning>,
    pub elapsed: Duration,
    pub keys: Value,
    pub lines: Vec<(String, String)>,
    pub columns: Vec<TableColumn<'a>>,
}

impl JobOptions {
    pub fn prepare<'a>(&'a self, settings: &'a FilterSettings) -> Result<Job<'a>> {
        let (model, files) = self
            .model
            .build(&self.data.reading, Some(&self.data.data))?;
        let chosen = self.backend.choose()?;
        self.delivery.check_backend(&chosen)?;
        let data = self.data.read(&model, &files)?;
        data.remark();
        let model = self.model.for_data(model, &data)?;
        let job = Job {
            options: self,
            settings,
            model,
            chosen,
            data,
        };
        job.check_report_size().map(|()| job)
    }
}

impl Job<'_> {
    /// Refuses before the run a result whose dates and JSON would not fit in memory.
    fn check_report_size(&self) -> Result<()> {
        const DATE_BYTES: usize = 64;
        // Each number is copied twice as the JSON is put together.
        const NUMBER_BYTES: usize = 3 * size_of::<Value>();
        let quantities = self.model.reported_names().len() + self.model.observation_names().len();
        let numbers = quantities * (3 + self.settings.quantiles.len().max(2));
        let row = DATE_BYTES + usize::from(self.options.delivery.json) * numbers * NUMBER_BYTES;
        let rows = self.data.values.nrows() as u128 + self.settings.forecast as u128;
        Ok(smc::check_host_memory(rows * row as u128)?)
    }

    /// Runs an algorithm, and prints and saves what `describe` makes of its result.
    pub fn run<R>(
        &self,
        out: &mut dyn Write,
        algorithm: impl FnOnce(&smc::Engine, &ndarray::Array2<f64>) -> smc::Result<R>,
        describe: impl FnOnce(&R) -> Description<'_>,
    ) -> Result<()> {
        let (options, data) = (self.options, &self.data);
        let result = algorithm(&self.chosen.engine, &data.values);
        let dumped = options.delivery.dump_source(&self.chosen);
        let result = result.map_err(|error| data.locate(error))?;
        let report = describe(&result);
        let located = |warning| data.locate_warning(warning);
        let of_backend = options.backend.warnings(report.filter.backend());
        let run_warnings = Vec::from_iter(report.warnings.iter().map(located).chain(of_backend));
        run_warnings
            .iter()
            .for_each(|warning| remark("warning", warning));

        let warnings = [&self.chosen.warnings[..], &data.warnings, &run_warnings].concat();

        // Whichever of the files and the printing fails, the others still deliver the result.
        let saved = (options.delivery.out.as_ref())
            .map(|path| output::to_file(path, |file| self.table(file, &report)));
        let drawn = (options.delivery.wants_picture()).then(|| self.plot(&report, warnings.len()));
        let printed = match options.delivery.json {
            true => output::json(out, &self.json(&report, warnings)),
            false => self.summary(out, &report),
        };
        Failure::first_of([saved, drawn, Some(dumped), Some(printed)])
    }

    fn forecast_labels(&self, report: &Description) -> Option<Vec<String>> {
        self.data.forecast_labels(report.filter.forecast()?.steps())
    }

    fn plot(&self, report: &Description, warnings: usize) -> Result<()> {
        let (options, result) = (self.options, report.filter);
        let (observed, particles) = (self.model.observation_names(), result.particles());
        let name = |name: &&str| match self.data.are_log_returns {
            true => format!("log returns of {name} (%)"),
            false => name.to_string(),
        };
        let ahead = self.forecast_labels(report).unwrap_or_default();
        let series = SeriesPlot {
            timeline: &TimeAxis::of(&self.data, &ahead),
            data: self.data.values.slice(ndarray::s![.., ..observed.len()]),
            data_names: self.data.names().iter().map(name).collect(),
            centres: self.model.observation_centres(),
            states: report.states,
            kind: report.kind,
            forecast: result.forecast(),
            ess: result.ess(),
            particles,
        };
        let size = match is_exact(result) {
            true => String::new(),
            false => format!("; {particles} particles; seed {}", result.seed()),
        };
        let caption = format!(
            "{}{size}; log-likelihood {}",
            report.method,
            log_likelihood(result, 2)
        );
        let title = picture::title(options.model.name(), &options.data.data);
        (options.delivery).plot(&series.picture(), [&title, &caption], warnings)
    }

    fn json(&self, report: &Description, warnings: Vec<String>) -> Value {
        let (options, result) = (self.options, report.filter);
        let mut json = output::run_keys(
            result.backend(),
            result.particles(),
            result.seed(),
            warnings,
        );
        json["seconds"] = report.elapsed.as_secs_f64().into();
        json["model"] = options.model.name().into();
        json["parameters"] = model::as_json(model::values(self.model.parameters()));
        output::add_keys(&mut json, &self.data.series_keys());
        json["log_likelihood"] = result.log_likelihood().into();
        let replicates = result.log_likelihoods().len();
        if self.settings.replicates.is_some() || replicates > 1 {
            json["replicates"] = replicates.into();
            json["log_likelihood_se"] = result.log_likelihood_se().into();
            json["log_likelihood_interval"] = json!(result.log_likelihood_interval());
            json["log_likelihoods"] = result.log_likelihoods().to_vec().into();
        }
        json["ess"] = result.ess().to_vec().into();
        output::add_keys(&mut json, &report.keys);
        if result.forecast().is_some() {
            json["forecast"]["dates"] = json!(self.forecast_labels(report));
        }
        json
    }

    fn summary(&self, out: &mut dyn Write, report: &Description) -> Result<()> {
        let (result, backend) = (report.filter, report.filter.backend());
        let mut line = |name: &str, text: String| output::line(out, name, text);

        let error = match (result.log_likelihood_se(), result.log_likelihood_interval()) {
            _ if is_exact(result) => " (exact)".to_owned(),
            (Some(error), Some([low, high])) => {
                format!(" (standard error {error:.4}; 95% interval {low:.4} to {high:.4})")
            }
            _ => String::new(),
        };
        line("log-likelihood", log_likelihood(result, 4) + &error)?;
        for (name, text) in &report.lines {
            line(name, text.clone())?;
        }
        let ess = (result.ess().into_iter().enumerate()).filter(|_| !is_exact(result));
        if let Some((step, ess)) = ess.min_by(|a, b| a.1.total_cmp(b.1)) {
            line("lowest ESS", format!("{ess:.1} at step {}", step + 1))?;
        }
        if !self.model.parameters().is_empty() {
            line(
                "parameters",
                model::as_line(model::values(self.model.parameters())),
            )?;
        }
        line("data", self.data.to_string())?;
        if !is_exact(result) {
            let replicates = match result.log_likelihoods().len() {
                1 if self.settings.replicates.is_none() => String::new(),
                count => format!(" × {count} replicates"),
            };
            line("particles", format!("{}{replicates}", result.particles()))?;
        }
        output::closing_lines(out, backend, result.seed(), self.chosen.by, report.elapsed)
    }

    fn table(&self, file: &mut dyn Write, report: &Description) -> io::Result<()> {
        let (data, ess) = (&self.data, report.filter.ess());
        let mut header = vec!["step".to_owned()];
        header.extend(data.label_name().map(|name| match name {
            "" | "step" => "label".to_owned(),
            _ => name.to_owned(),
        }));
        header.push("ess".to_owned());
        header.extend(report.columns.iter().map(|(name, ..)| name.clone()));

        let ahead = self.forecast_labels(report).unwrap_or_default();
        let ends = report
            .columns
            .iter()
            .map(|(_, first, column)| first + column.len());
        let rows = (0..ends.fold(ess.len(), usize::max)).map(|step| {
            let mut row = vec![(step + 1).to_string()];
            let later = || Some(ahead.get(step.checked_sub(ess.len())?)?.as_str());
            let label = data.label(step).or_else(later);
            row.extend(
                data.label_name()
                    .map(|_| label.unwrap_or_default().to_owned()),
            );
            row.push(cell(&ess, Some(step)));
            row.extend(
                report
                    .columns
                    .iter()
                    .map(|(_, first, column)| cell(column, step.checked_sub(*first))),
            );
            row
        });
        output::csv(file, iter::once(header).chain(rows))
    }
}

fn is_exact(result: &FilterResult) -> bool {
    result.method() == FilterMethod::Kalman
}

fn log_likelihood(result: &FilterResult, decimals: usize) -> String {
    match result.log_likelihood() {
        value if value.is_nan() => "withheld".to_owned(),
        value => format!("{value:.decimals$}"),
    }
}
