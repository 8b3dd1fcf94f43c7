//! `smc simulate`

use std::io::{self, Write};
use std::{iter, num::NonZeroUsize, path::PathBuf};

use ndarray::{Array2, ArrayView2};
use serde_json::json;
use smc::{Error, StateSpaceModel};

use crate::backend::BackendOptions;
use crate::data::{DataOptions, FilesRead, Observations, ReadingOptions};
use crate::delivery::is_same_place;
use crate::failure::{Failure, Result};
use crate::model::{self, ModelOptions};
use crate::output::{self, columns_by_name, exact};
use crate::ranks::remark;

#[derive(clap::Args)]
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
}

impl Simulate {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        self.model.files.check_kept("--out", self.out.as_deref())?;
        let (model, files) = self
            .model
            .build(&self.reading, self.covariates.as_deref())?;
        let given = self.covariates(&model, &files)?;
        let chosen = self.backend.choose_alone()?;
        let seed = self.seed.unwrap_or_else(smc::fresh_seed);
        if self.seed.is_none() && !self.json {
            remark("seed", seed);
        }
        let none = Array2::zeros((self.steps.map_or(0, NonZeroUsize::get), 0));
        let covariates = given.as_ref().map_or(&none, |given| &given.values);
        let simulation = smc::simulate(&model, &chosen.engine, covariates, seed);
        let simulation = simulation.map_err(|error| locate(error, given.as_ref(), &model))?;

        let mut tables = vec![(
            "observations",
            model.observation_names(),
            simulation.observations(),
        )];
        tables.extend(
            (given.as_ref()).map(|_| ("covariates", model.covariate_names(), covariates.view())),
        );
        tables.extend((self.states).then(|| ("states", model.state_names(), simulation.states())));
        match &self.out {
            Some(path) if output::is_standard(path) && self.json => {
                return Err(Failure::usage(
                    "--json and --out cannot both go to standard output",
                ));
            }
            Some(path) => output::to_file(path, |file| write_csv(file, &tables, given.as_ref()))?,
            None if !self.json => write_csv(out, &tables, given.as_ref())?,
            None => {}
        }
        if !self.json {
            return Ok(());
        }
        let doubts = given
            .as_ref()
            .map_or(&files.warnings, |given| &given.warnings);
        let mut json = json!({
            "model": self.model.name(),
            "parameters": model::as_json(model::values(model.parameters())),
            "precision": self.backend.precision.to_string(),
            "seed": seed,
            "warnings": ([&chosen.warnings[..], doubts].concat()),
            "steps": covariates.nrows(),
        });
        for (key, names, values) in tables {
            json[key] = columns_by_name(names, values);
        }
        output::json(out, &json)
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
        if self
            .out
            .as_ref()
            .is_some_and(|out| is_same_place(file, out))
        {
            return Err(Failure::usage("--out would overwrite the covariates"));
        }
        let given = DataOptions::read_covariates(file, &self.reading, model, files)?;
        given.remark();
        Ok(Some(given))
    }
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

/// The rows begin with the dates of the `given` covariates, or else with a count.
fn write_csv(
    out: &mut dyn Write,
    tables: &[NamedTable],
    given: Option<&Observations>,
) -> io::Result<()> {
    let names = Vec::from_iter(tables.iter().flat_map(|table| table.1).cloned());
    // A second column of one name could not be read back.
    let is_free = |first: &&str| !names.iter().any(|name| name.eq_ignore_ascii_case(first));
    let dates = given.and_then(Observations::label_name).filter(is_free);
    let first = dates.or(Some("step").filter(is_free));
    let header = Vec::from_iter(first.map(str::to_owned).into_iter().chain(names.clone()));
    let rows = (0..tables[0].2.nrows()).map(|step| {
        let date = dates.and(given).and_then(|given| given.label(step));
        let label = first.map(|_| date.map_or_else(|| (step + 1).to_string(), str::to_owned));
        let cells = tables.iter().flat_map(|(key, _, values)| {
            let given = given.filter(|_| *key == "covariates");
            values
                .row(step)
                .into_iter()
                .enumerate()
                .map(move |(column, &value)| {
                    let date = given.and_then(|given| given.date(step, column));
                    date.map_or_else(|| exact(value), str::to_owned)
                })
        });
        Vec::from_iter(label.into_iter().chain(cells))
    });
    output::csv(out, iter::once(header).chain(rows))
}
