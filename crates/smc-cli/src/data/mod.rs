//! The options that say how to read the data file.

mod model_files;
mod observations;
mod steps;
mod units;

use std::io;
use std::path::{Path, PathBuf};

use smc::data::{DataProblem, Dataset, DecimalMark, Reader};
use smc::{BayesModel, Error, StateSpaceModel, TimeStep, models};

use crate::failure::{Failure, Result};
use crate::ranks;
use crate::settings::given;
pub use model_files::{FilesRead, ModelFiles};
pub use observations::Observations;
pub use steps::Steps;
pub use units::{UnitOptions, Units};

#[derive(clap::Args)]
pub struct DataOptions {
    /// A CSV file with one row for each time step, or - for standard input
    #[arg(value_name = "DATA.csv")]
    pub data: PathBuf,
    /// The observed column; repeat for a vector (default: the only one that can be meant)
    #[arg(long = "column", value_name = "NAME")]
    columns: Vec<String>,
    /// Use 100 × the differences of the column's logarithm
    #[arg(long)]
    log_returns: bool,
    #[command(flatten)]
    pub reading: ReadingOptions,
}

/// How to read any file's cells and rows.
#[derive(Clone, clap::Args)]
pub struct ReadingOptions {
    /// The column of the rows' times (default: found by its name or its values)
    #[arg(long, value_name = "NAME")]
    time: Option<String>,
    /// How long a step is: row, minute, hour, day, week, month, quarter, year or a number [default:
    /// the model's, or else what the dates show]
    #[arg(long)]
    step: Option<TimeStep>,
    /// Keeps the rows with this value, as in town=Leeds, in every file that has the column; repeatable
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = choice)]
    chosen: Vec<(String, String)>,
    /// A further mark of a missing value, such as -999; repeatable
    #[arg(long, value_name = "MARK", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Takes a number such as -999 as data, however far it lies from the rest
    #[arg(long)]
    no_fill_check: bool,
    /// point or comma, for numbers such as 1,234 (default: what the file shows)
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
}

impl ReadingOptions {
    /// The options for every file. One may lack a column of `--where` if that `is_optional`.
    fn apply<'a>(&self, reader: Reader<'a>, is_optional: impl Fn(&String) -> bool) -> Reader<'a> {
        let reader = reader
            .missing(&self.missing)
            .fill_check(!self.no_fill_check);
        let choose =
            |reader: Reader<'a>, (column, value): &(String, String)| match is_optional(column) {
                true => reader.rows_where_present(column, value),
                false => reader.rows_where(column, value),
            };
        given(
            self.chosen.iter().fold(reader, choose),
            self.decimal,
            Reader::decimal_mark,
        )
    }

    /// The data are read last, so they must have each column of `--where` that no other file had.
    fn apply_to_data<'a>(&self, reader: Reader<'a>, files: &FilesRead) -> Reader<'a> {
        let reader = self.apply(reader, |column| files.chosen_by.contains(column));
        let reader = given(reader, self.time.as_deref(), Reader::time);
        given(reader, self.step, Reader::step)
    }

    /// For a command without data, refuses a `--where` that chose nothing.
    pub fn check_chosen(&self, files: &FilesRead) -> Result<()> {
        match self
            .chosen
            .iter()
            .find(|(column, _)| !files.chosen_by.contains(column))
        {
            Some((column, _)) => Err(no_file_has(column)),
            None => Ok(()),
        }
    }
}

fn no_file_has(column: &str) -> Failure {
    Failure::usage(format_args!(
        "--where names the column `{column}`, which no input file has"
    ))
}

fn choice(text: &str) -> Result<(String, String), &'static str> {
    let (column, value) = text.split_once('=').ok_or("it must look like town=Leeds")?;
    Ok((column.trim().to_owned(), value.trim().to_owned()))
}

impl DataOptions {
    /// The observations, then the covariates and time.
    pub fn read(&self, model: &StateSpaceModel, files: &FilesRead) -> Result<Observations> {
        let observed = model.observation_names();
        self.read_with(observed, files, |reader| reader.read_for(model))
    }

    /// The observations, then the covariates as they stand.
    pub fn read_bayesian(&self, model: &BayesModel, files: &FilesRead) -> Result<Observations> {
        let observed = model.observation_names();
        self.read_with(observed, files, |reader| reader.read_for(model))
    }

    /// The covariates and time alone.
    pub fn read_covariates(
        file: &Path,
        reading: &ReadingOptions,
        model: &StateSpaceModel,
        files: &FilesRead,
    ) -> Result<Observations> {
        let options = Self::of_covariates(file, reading);
        options.read_with(model.covariate_names(), files, |reader| {
            reader.read_covariates(model)
        })
    }

    /// The same for the steps after the data. The table need not have the columns of `--where`, which other
    /// files have had.
    pub fn read_future(
        file: &Path,
        reading: &ReadingOptions,
        model: &StateSpaceModel,
    ) -> Result<Observations> {
        Self::read_covariates(file, reading, model, &FilesRead::everywhere(reading))
    }

    /// The one column of any mixture, multiplied by `scale`.
    pub fn read_values(&self, scale: f64, files: &FilesRead) -> Result<Observations> {
        let mut cases = self.read_bayesian(&models::mixture(1)?, files)?;
        if let Some(row) = (cases.values.iter()).position(|value| (value * scale).is_infinite()) {
            let (value, reason) = (
                cases.values[[row, 0]],
                "overflows when multiplied by `scale`",
            );
            return Err(cases.locate(Error::observation(row, 0, "", value, reason)));
        }
        cases.values *= scale;
        Ok(cases)
    }

    /// A 0/1 response, then the covariates, each centred and divided by its sample sd.
    pub fn read_regression(
        &self,
        covariates: Option<&[String]>,
        files: &FilesRead,
    ) -> Result<Observations> {
        self.read_with(&["a response".to_owned()], files, |reader| {
            match covariates {
                Some(names) => reader.covariates(names.iter().filter(|name| !name.is_empty())),
                None => reader,
            }
            .read_logistic()
        })
    }

    fn read_with(
        &self,
        observed: &[String],
        files: &FilesRead,
        read: impl FnOnce(Reader) -> smc::Result<Dataset>,
    ) -> Result<Observations> {
        let reader = self.reader(observed, files)?;
        let data = read(reader).map_err(|error| with_advice(error, self.is_standard_input()))?;
        Ok(Observations::new(
            self.name(),
            data,
            observed.len(),
            self.log_returns,
            files,
        ))
    }

    fn reader(&self, observed: &[String], files: &FilesRead) -> Result<Reader<'static>> {
        if ![0, observed.len()].contains(&self.columns.len()) {
            return Err(Failure::usage(format_args!(
                "the model observes {}, so it takes {} --column, not {}",
                observed.join(" and "),
                observed.len(),
                self.columns.len(),
            )));
        }
        let reader = match self.is_standard_input() {
            true => Reader::from_stream(&self.name(), io::stdin()),
            false => Reader::from_path(&self.data),
        };
        Ok(self.reading.apply_to_data(
            reader.columns(&self.columns).log_returns(self.log_returns),
            files,
        ))
    }

    /// For a file without observations.
    pub fn of_covariates(file: &Path, reading: &ReadingOptions) -> Self {
        Self {
            data: file.to_owned(),
            columns: Vec::new(),
            log_returns: false,
            reading: reading.clone(),
        }
    }

    fn is_standard_input(&self) -> bool {
        self.data.as_os_str() == "-"
    }

    fn name(&self) -> String {
        match self.is_standard_input() {
            true => "standard input".to_owned(),
            false => self.data.display().to_string(),
        }
    }
}

/// Adds the option that would settle the matter.
fn with_advice(error: Error, is_standard_input: bool) -> Failure {
    if let Error::Unit { unit, cause, .. } = error {
        return with_advice(*cause, is_standard_input).in_unit(&unit);
    }
    let Error::Data {
        problem,
        column,
        reason,
        ..
    } = &error
    else {
        return match error {
            Error::Setting { .. } => Failure::usage(error),
            _ => error.into(),
        };
    };
    // A message about a cell starts with the cell.
    let cell = reason.split('`').nth(1).unwrap_or_default();
    let advice = match problem {
        DataProblem::Choice => "; choose with --column",
        DataProblem::DecimalMark => {
            "; give the decimal mark with --decimal point or --decimal comma"
        }
        DataProblem::Step if column.is_none() && reason.ends_with("times") => {
            "; name it with --time"
        }
        DataProblem::Step if reason.contains("has an accumulator") => &format!(
            ". The options for those are --step {} and --step row",
            reason.split('`').nth(3).unwrap_or_default()
        ),
        DataProblem::Step => {
            "; say what a step is with --step row|hour|day|week|month|quarter|year, or a number"
        }
        DataProblem::Units => &format!(
            "; choose one with --where {0}=VALUE, or take them all as a panel with --unit {0}",
            column.as_deref().unwrap_or("")
        ),
        DataProblem::FillValue => {
            &format!("; give --missing {cell} if it does, and --no-fill-check if it is data")
        }
        DataProblem::Value if reason.ends_with("missing value") => "; --missing adds a mark",
        DataProblem::Empty if is_standard_input && ranks::place().is_some() => {
            "; only rank 0 has standard input, so name a file that every rank can read"
        }
        _ => "",
    };
    Failure::File(format!("{error}{advice}"))
}
