//! `smc simulate`

use std::io::{self, Write};
use std::{iter, num::NonZeroUsize, path::PathBuf};

use ndarray::{Array2, ArrayView2, s};
use serde_json::{Value, json};
use smc::data::Dataset;
use smc::{Engine, Error, Paths, Predictive, Simulation, StateSpaceModel};

use crate::backend::BackendOptions;
use crate::data::{DataOptions, FilesRead, Observations, ReadingOptions, Steps};
use crate::failure::{Failure, Result};
use crate::job::quantities;
use crate::model::{self, ModelOptions};
use crate::output::{self, columns_by_name, exact};
use crate::paths::PathOptions;
use crate::ranks::remark;
use crate::saved::{FromOptions, Saved};
use crate::scenario::{FAN, Outlook, ScenarioOptions};
use crate::settings::{given, without};
use crate::view::ViewOptions;
use crate::{delivery, estimates};

mod panel;

#[derive(clap::Args)]
#[command(mut_args(without(["no_update"])))]
pub struct Simulate {
    #[command(flatten)]
    pub(super) model: ModelOptions,
    /// The length of the series
    #[arg(long, value_name = "T", conflicts_with_all = ["time", "step", "no_fill_check"])]
    steps: Option<NonZeroUsize>,
    /// A CSV file with the model's covariates and time, and a row for each step
    #[arg(long, value_name = "FILE.csv", conflicts_with = "steps")]
    covariates: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingOptions,
    #[command(flatten)]
    from: FromOptions,
    /// Adds the states
    #[arg(long)]
    states: bool,
    /// Fixes the random numbers (default: a fresh one, which is reported)
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    #[command(flatten)]
    backend: BackendOptions,
    /// Prints one JSON object instead of CSV
    #[arg(long, help_heading = "Results")]
    json: bool,
    /// Writes the CSV to a file instead of standard output
    #[arg(long, value_name = "FILE.csv", help_heading = "Results")]
    out: Option<PathBuf>,
    #[command(flatten)]
    view: ViewOptions,
    /// Draws this many series too, and summarises them (default with the options below: 16000, or down to
    /// 2000 for long ones)
    #[arg(long = "paths", value_name = "M", help_heading = "Paths")]
    path_count: Option<NonZeroUsize>,
    #[command(flatten)]
    paths: PathOptions,
    #[command(flatten)]
    scenario: ScenarioOptions,
}

impl Simulate {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        self.check_files()?;
        if self.model.files.units.column.is_some() {
            return self.run_panel(out);
        }
        let (model, files) = self
            .model
            .build(&self.reading, self.covariates.as_deref())?;
        let saved = self.from.load(&self.model, &model)?;
        let model = saved
            .as_ref()
            .map_or(model, |saved| saved.fit.model().clone());
        let fitted = (saved.as_ref())
            .filter(|_| self.steps.is_none() && self.covariates.is_none())
            .map(|saved| {
                saved
                    .fit
                    .data()
                    .slice_move(s![.., model.observation_names().len()..])
            });
        let given = match fitted {
            Some(_) => None,
            None => self.covariates(&model, &files)?,
        };
        let chosen = self.backend.choose_alone()?;
        let seed = self.seed.unwrap_or_else(smc::fresh_seed);
        if self.seed.is_none() && !self.json {
            remark("seed", seed);
        }
        let doubts = Vec::from_iter(
            saved
                .iter()
                .flat_map(|saved| saved.fit.doubts())
                .map(|doubt| doubt.to_string()),
        );
        doubts.iter().for_each(|doubt| remark("warning", doubt));
        let none = Array2::zeros((self.steps.map_or(0, NonZeroUsize::get), 0));
        let covariates =
            (given.as_ref().map(|given| given.values.view()).or(fitted)).unwrap_or(none.view());
        let labels = fitted
            .and(saved.as_ref())
            .and_then(|saved| saved.fit.labels());
        let dates = labels.map(|(name, labels)| Dataset::of_labels(name, labels));
        let steps = Steps {
            past: given.as_ref().map(Observations::dataset).or(dates.as_ref()),
            future: None,
        };
        let locate = |error| locate(error, given.as_ref(), &model);

        let predictive = match &saved {
            Some(saved) => saved.fit.predictive(),
            None => Predictive::new(&model, &Array2::zeros((0, 0))),
        };
        let outlook = self.outlook(
            (&model, predictive.seed(seed)),
            &chosen.engine,
            covariates,
            steps,
        )?;
        let outlook = outlook.transpose().map_err(locate)?;
        let model = at_one_draw(model.clone(), saved.as_ref(), seed)?;
        let simulation =
            smc::simulate(&model, &chosen.engine, &covariates, seed).map_err(locate)?;

        let tables = self.tables(&model, &simulation, covariates.view());
        match &self.out {
            Some(path) => {
                output::to_file(path, |file| output::csv(file, csv_rows(&tables, steps)))?
            }
            None if !self.json && outlook.is_none() => output::csv(out, csv_rows(&tables, steps))?,
            None => {}
        }
        let of_files = given
            .as_ref()
            .map_or(&files.warnings, |given| &given.warnings);
        let mut json = json!({
            "model": self.model.name(),
            "parameters": model::as_json(model::values(model.parameters())),
            "precision": self.backend.precision.to_string(),
            "seed": seed,
            "warnings": ([&chosen.warnings[..], of_files, &doubts].concat()),
            "steps": covariates.nrows(),
        });
        if let Some(outlook) = &outlook {
            self.deliver(out, outlook, steps, &mut json)?;
        }
        if !self.json {
            return Ok(());
        }
        for (key, names, values) in tables {
            json[key] = columns_by_name(names, values);
        }
        output::json(out, &json)
    }

    fn tables<'a>(
        &self,
        model: &'a StateSpaceModel,
        simulation: &'a Simulation,
        covariates: ArrayView2<'a, f64>,
    ) -> Vec<NamedTable<'a>> {
        let mut tables = vec![(
            "observations",
            model.observation_names(),
            simulation.observations(),
        )];
        tables.extend(
            (covariates.ncols() > 0).then(|| ("covariates", model.covariate_names(), covariates)),
        );
        tables.extend((self.states).then(|| ("states", model.state_names(), simulation.states())));
        tables
    }

    fn check_files(&self) -> Result<()> {
        let (out, paths_out) = (self.out.as_deref(), self.paths.paths_out.as_deref());
        if self.json && out.is_some_and(output::is_standard) {
            return Err(Failure::usage(
                "--json and --out cannot both go to standard output",
            ));
        }
        let files = [
            ("the covariates", self.covariates.as_deref()),
            ("the saved fit", self.from.path()),
            ("--out", out),
        ];
        self.model.files.check_kept("--out", out)?;
        self.model.files.check_kept("--paths-out", paths_out)?;
        delivery::check_kept("--out", out, &files[..2])?;
        delivery::check_output(("--paths-out", paths_out), &files)
    }

    /// Many series, if any option asks for them. The outer error is of the call, and the inner of the run.
    fn outlook(
        &self,
        (model, predictive): (&StateSpaceModel, Predictive),
        engine: &Engine,
        covariates: ArrayView2<f64>,
        steps: Steps,
    ) -> Result<Option<smc::Result<Outlook>>> {
        self.view.check(&quantities(model))?;
        let since = self.paths.check(&quantities(model), steps)?;
        let scenario = self.scenario.read(model, steps, 0)?;
        let count = self.path_count.map(NonZeroUsize::get);
        let run = || {
            let paths =
                given(predictive, count, Predictive::paths).simulate_given(engine, &covariates)?;
            let window = |paths: Paths| match since {
                Some(since) => paths.window(since..),
                None => Ok(paths),
            };
            Outlook::new(
                engine,
                ("simulated", paths),
                scenario.as_ref(),
                (&self.paths, &FAN),
                window,
            )
        };
        Ok((count.is_some() || scenario.is_some() || self.paths.wants_paths()).then(run))
    }

    fn deliver(
        &self,
        out: &mut dyn Write,
        outlook: &Outlook,
        steps: Steps,
        json: &mut Value,
    ) -> Result<()> {
        let form = (self.path_count.is_some(), self.view.long);
        self.paths
            .write(&outlook.paths(), steps, form)
            .transpose()?;
        if self.json {
            for table in outlook.tables() {
                json[table.kind] = estimates::as_json(&table.estimates);
            }
            output::add_keys(json, &outlook.keys(steps));
            return Ok(());
        }
        let of_tables = outlook
            .tables()
            .iter()
            .flat_map(|table| table.lines(&self.view));
        // A series on standard output leaves the summary to standard error.
        let (is_taken, mut aside) = (
            self.out.as_deref().is_some_and(output::is_standard),
            io::stderr(),
        );
        let out = if is_taken { &mut aside } else { out };
        (of_tables.chain(outlook.lines(steps)))
            .try_for_each(|(name, text)| output::line(out, &name, text))
    }

    fn covariates(
        &self,
        model: &StateSpaceModel,
        files: &FilesRead,
    ) -> Result<Option<Observations>> {
        let file = match (&self.covariates, model.covariate_names()) {
            (_, []) => {
                files.remark();
                return self.reading.check_chosen(files).map(|()| None);
            }
            (Some(file), _) => file,
            (None, names) => {
                return Err(Failure::usage(format_args!(
                    "the model needs {} at each step; name a file with --covariates, in place of --steps",
                    names.join(" and ")
                )));
            }
        };
        let given = DataOptions::read_covariates(file, &self.reading, model, files)?;
        given.remark();
        Ok(Some(given))
    }
}

/// The model at the draw of a saved posterior that the seed picks.
fn at_one_draw(
    mut model: StateSpaceModel,
    saved: Option<&Saved>,
    seed: u64,
) -> Result<StateSpaceModel> {
    if let Some(fit) = saved
        .filter(|saved| saved.is_posterior())
        .map(|saved| &saved.fit)
    {
        let (draws, (chains, length, _)) = (fit.draws(), fit.draws().dim());
        // Neighbouring seeds are to pick draws that lie far apart.
        let index = (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % (chains * length);
        for (k, name) in fit.names().iter().enumerate() {
            model.set(name, draws[[index / length, index % length, k]])?;
        }
    }
    Ok(model)
}

fn locate(mut error: Error, given: Option<&Observations>, model: &StateSpaceModel) -> Failure {
    let Some(given) = given else {
        return error.into();
    };
    // The model counts its observations first, and the file has none.
    if let Error::Observation { column, .. } = &mut error {
        *column -= model.observation_names().len();
    }
    given.locate(error)
}

/// Its JSON key, its columns' names, and a row for each step.
type NamedTable<'a> = (&'a str, &'a [String], ArrayView2<'a, f64>);

/// The rows begin with the dates of the `steps`, or else with a count.
fn csv_rows<'a>(
    tables: &'a [NamedTable],
    steps: Steps<'a>,
) -> impl Iterator<Item = Vec<String>> + 'a {
    let names = Vec::from_iter(tables.iter().flat_map(|table| table.1).cloned());
    // A second column of one name could not be read back.
    let is_free = |first: &&str| !names.iter().any(|name| name.eq_ignore_ascii_case(first));
    let dates = steps.label_name().filter(is_free);
    let first = dates.or(Some("step").filter(is_free));
    let header = Vec::from_iter(first.map(str::to_owned).into_iter().chain(names.clone()));
    let rows = (0..tables[0].2.nrows()).map(move |step| {
        let date = dates.and_then(|_| steps.label(step));
        let label = first.map(|_| date.map_or_else(|| (step + 1).to_string(), str::to_owned));
        let cells = tables.iter().flat_map(|(key, names, values)| {
            let given = steps.past.filter(|_| *key == "covariates");
            (0..names.len()).map(move |column| {
                let is_label = |given: &&Dataset| {
                    given
                        .label_name()
                        .is_some_and(|name| name.eq_ignore_ascii_case(&names[column]))
                };
                // A saved fit has its dates only as labels.
                let label = || {
                    given
                        .filter(is_label)
                        .filter(|given| given.names().is_empty())?
                        .label(step)
                };
                let date = given
                    .and_then(|given| given.date(step, column))
                    .or_else(label);
                date.map_or_else(|| exact(values[[step, column]]), str::to_owned)
            })
        });
        Vec::from_iter(label.into_iter().chain(cells))
    });
    iter::once(header).chain(rows)
}
