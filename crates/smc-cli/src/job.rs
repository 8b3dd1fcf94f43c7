//! What `filter`, `smooth` and `forecast` share: a model, its data, where it runs, and how results go out.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use smc::data::Dataset;
use smc::{Engine, FilterSettings, Predictive, StateSpaceModel};

use crate::backend::{BackendOptions, Chosen};
use crate::data::{DataOptions, Observations, Steps};
use crate::delivery::DeliveryOptions;
use crate::failure::{Failure, Result};
use crate::model::{self, ModelOptions};
use crate::paths::PathOptions;
use crate::picture::series::TimeAxis;
use crate::ranks::remark;
use crate::report::Report;
use crate::saved::{FromOptions, Saved};
use crate::shown::Shown;
use crate::view::ViewOptions;
use crate::{output, picture};

#[derive(clap::Args)]
pub struct JobOptions {
    #[command(flatten)]
    pub model: ModelOptions,
    #[command(flatten)]
    pub data: DataOptions,
    #[command(flatten)]
    pub from: FromOptions,
    #[command(flatten)]
    pub backend: BackendOptions,
    #[command(flatten)]
    pub delivery: DeliveryOptions,
    #[command(flatten)]
    pub view: ViewOptions,
}

/// A run whose inputs have been read.
pub struct Job<'a> {
    options: &'a JobOptions,
    chosen: Chosen,
    pub model: StateSpaceModel,
    settings: &'a FilterSettings,
    pub data: Observations,
    saved: Option<Saved>,
    /// The steps of any forecast.
    pub future: Option<Dataset>,
}

impl JobOptions {
    /// Refuses an output that would overwrite the saved fit or the table of the `future`, and a file of
    /// `paths` that would overwrite anything.
    pub fn check_files(
        &self,
        future: Option<&Path>,
        checkpoint: Option<&Path>,
        paths: &PathOptions,
    ) -> Result<()> {
        let inputs = [
            ("the data", Some(&*self.data.data)),
            ("the saved fit", self.from.path()),
            ("the table of --future", future),
        ];
        let paths_out = ("--paths-out", paths.paths_out.as_deref());
        self.model.files.check_kept(paths_out.0, paths_out.1)?;
        self.delivery.check_further(&inputs, checkpoint, paths_out)
    }

    pub fn prepare<'a>(&'a self, settings: &'a FilterSettings) -> Result<Job<'a>> {
        let (model, files) = self
            .model
            .build(&self.data.reading, Some(&self.data.data))?;
        let saved = self.from.load(&self.model, &model)?;
        let model = saved
            .as_ref()
            .map_or(model, |saved| saved.fit.model().clone());
        self.view.check(&quantities(&model))?;
        let chosen = self.backend.choose()?;
        self.delivery.check_backend(&chosen)?;
        let data = self.data.read(&model, &files)?;
        data.remark();
        let model = self.model.for_data(model, &data)?;
        let job = Job {
            options: self,
            future: None,
            settings,
            model,
            chosen,
            data,
            saved,
        };
        job.check_report_size(settings.forecast).map(|()| job)
    }
}

pub fn check_future(table: Option<&Path>, model: &StateSpaceModel) -> Result<()> {
    match table.is_some() && model.covariate_names().is_empty() {
        true => Err(Failure::usage(
            "the model has no covariates, so it takes no --future",
        )),
        false => Ok(()),
    }
}

/// Refuses before the run a result of this many rows, if its dates and JSON would not fit in memory.
pub fn check_report_size(
    rows: u128,
    model: &StateSpaceModel,
    settings: &FilterSettings,
    is_json: bool,
) -> Result<()> {
    const DATE_BYTES: usize = 64;
    // Each number is copied twice as the JSON is put together.
    const NUMBER_BYTES: usize = 3 * size_of::<Value>();
    let numbers = quantities(model).len() * (3 + settings.quantiles.len().max(2));
    let row = DATE_BYTES + usize::from(is_json) * numbers * NUMBER_BYTES;
    Ok(smc::check_host_memory(rows * row as u128)?)
}

/// The states, derived quantities and observations.
pub fn quantities(model: &StateSpaceModel) -> Vec<String> {
    [&model.reported_names(), model.observation_names()].concat()
}

impl Job<'_> {
    fn check_report_size(&self, ahead: usize) -> Result<()> {
        let rows = self.data.values.nrows() as u128 + ahead as u128;
        check_report_size(rows, &self.model, self.settings, self.options.delivery.json)
    }

    /// Lays out this many steps after the data, or as many as the `table` of their covariates has.
    pub fn look_ahead(&mut self, steps: Option<usize>, table: Option<&Path>) -> Result<()> {
        self.check_report_size(steps.unwrap_or(0))?;
        check_future(table, &self.model)?;
        let table = table
            .map(|path| DataOptions::read_future(path, &self.options.data.reading, &self.model))
            .transpose()?;
        if let Some(table) = &table {
            table.remark();
            self.data.warnings.extend_from_slice(&table.warnings);
        }
        self.future = Some(
            self.data
                .future(steps, table.as_ref().map(Observations::dataset))?,
        );
        Ok(())
    }

    pub fn steps(&self) -> Steps<'_> {
        Steps {
            past: Some(self.data.dataset()),
            future: self.future.as_ref(),
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.chosen.engine
    }

    /// Whether it mixes over a saved fit's posterior.
    pub fn is_mixed(&self) -> bool {
        self.saved.as_ref().is_some_and(Saved::is_posterior)
    }

    /// Brings any saved posterior up to date with the data. Call it when all else has been checked.
    pub fn update_fit(&mut self) -> Result<()> {
        let update =
            |saved: &mut Saved| saved.update(&self.chosen.engine, &self.data, self.settings.seed);
        self.saved.as_mut().map_or(Ok(()), update)
    }

    /// Over any saved posterior, with these settings.
    pub fn predictive(&self, mut settings: FilterSettings) -> Predictive {
        settings.partial = true;
        let predictive = match self.saved.as_ref().filter(|saved| saved.is_posterior()) {
            Some(saved) => saved.fit.predictive().data(&self.data.values),
            None => Predictive::new(&self.model, &self.data.values),
        };
        predictive.settings(settings)
    }

    /// Takes an algorithm's outcome, whose errors it restates in terms of the file.
    pub fn outcome<R>(&self, outcome: smc::Result<R>) -> Result<R> {
        // The source matters most when the run has failed.
        let dumped = outcome
            .is_err()
            .then(|| self.options.delivery.dump_source(&self.chosen));
        dumped
            .into_iter()
            .filter_map(Result::err)
            .for_each(|failure| failure.report());
        outcome.map_err(|error| self.data.locate(error))
    }

    /// Prints and saves a result. `is_counted` is whether the user has given the number of paths.
    pub fn deliver(
        &self,
        out: &mut dyn Write,
        report: &Report,
        (paths, is_counted): (&PathOptions, bool),
    ) -> Result<()> {
        let (options, data, steps) = (self.options, &self.data, self.steps());
        let dumped = options.delivery.dump_source(&self.chosen);
        let mut run_warnings = Vec::from_iter(
            report
                .warnings
                .iter()
                .map(|warning| data.locate_warning(warning)),
        );
        run_warnings.extend_from_slice(&report.withheld);
        run_warnings.extend(self.saved.iter().flat_map(Saved::warnings));
        run_warnings.extend(options.backend.warnings(report.source.backend()));
        run_warnings
            .iter()
            .for_each(|warning| remark("warning", warning));
        let warnings = [&self.chosen.warnings[..], &data.warnings, &run_warnings].concat();

        // Whichever of the files and the printing fails, the others still deliver the result.
        let table = |file: &mut dyn Write| {
            self.shown(report)
                .table(options.view.long, &mut |rows| output::csv(file, rows))
        };
        let saved = (options.delivery.out.as_ref()).map(|path| output::to_file(path, table));
        let written = paths.write(&report.paths, steps, (is_counted, options.view.long));
        let drawn = (options.delivery.wants_picture()).then(|| self.plot(report, warnings.len()));
        let printed = match options.delivery.json {
            true => output::json(out, &self.json(report, warnings)),
            false => self.summary(out, report),
        };
        Failure::first_of([saved, written, drawn, Some(dumped), Some(printed)])
    }

    fn shown<'a>(&'a self, report: &'a Report<'a>) -> Shown<'a> {
        Shown {
            report,
            model: &self.model,
            data: &self.data,
            future: self.future.as_ref(),
        }
    }

    fn plot(&self, report: &Report, warnings: usize) -> Result<()> {
        let (options, shown) = (self.options, self.shown(report));
        let ahead = shown.labels_ahead();
        let (timeline, shows) = (TimeAxis::of(&self.data, &ahead), |name: &str| {
            options.view.shows(name)
        });
        let series = shown.plot(&timeline, &shows);
        let title = picture::title(options.model.name(), &options.data.data);
        (options.delivery).plot(&series.picture(), [&title, &report.caption()], warnings)
    }

    /// Those that have one value.
    fn parameters(&self) -> Vec<(String, f64)> {
        let all = self.model.parameters().iter();
        model::values(all.filter(|parameter| !self.is_mixed() || parameter.prior().is_none()))
    }

    fn json(&self, report: &Report, warnings: Vec<String>) -> Value {
        let source = report.source;
        let mut json = output::run_keys(
            source.backend(),
            source.particles(),
            source.seed(),
            warnings,
        );
        json["seconds"] = report.elapsed.as_secs_f64().into();
        json["model"] = self.options.model.name().into();
        json["parameters"] = model::as_json(self.parameters());
        output::add_keys(&mut json, &self.data.series_keys());
        if let Some(saved) = &self.saved {
            json["from"] = saved.as_json();
        }
        let dates = json!(self.steps().future_labels());
        report.add_keys(&mut json, self.settings.replicates.is_some(), &dates);
        json
    }

    fn summary(&self, out: &mut dyn Write, report: &Report) -> Result<()> {
        report.print_results(out, &self.options.view)?;
        if let Some(saved) = &self.saved {
            output::line(out, "fit", saved)?;
        }
        if !self.parameters().is_empty() {
            output::line(out, "parameters", model::as_line(self.parameters()))?;
        }
        output::line(out, "data", &self.data)?;
        report.print_size(out, self.settings.replicates.is_some())?;
        let (backend, seed) = (report.source.backend(), report.source.seed());
        output::closing_lines(out, backend, seed, self.chosen.by, report.elapsed)
    }
}
