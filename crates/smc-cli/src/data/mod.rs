//! The options that say how to read the data file.

mod observations;

use std::io;
use std::path::{Path, PathBuf};

use smc::data::{DataProblem, Dataset, DecimalMark, Reader};
use smc::{BayesModel, Error, StateSpaceModel, models};

use crate::failure::{Failure, Result};
use crate::ranks;
pub use observations::Observations;

#[derive(clap::Args)]
pub struct DataOptions {
    /// A CSV file with one row for each time step, or - for standard input
    #[arg(value_name = "DATA.csv")]
    pub data: PathBuf,
    /// The observed column; repeat for a vector [default: the only one that can be meant]
    #[arg(long = "column", value_name = "NAME")]
    columns: Vec<String>,
    /// Use 100 × the differences of the column's logarithm
    #[arg(long)]
    log_returns: bool,
    /// point or comma, for numbers such as 1,234 [default: what the file shows]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
}

impl DataOptions {
    /// The observations, then the covariates and time.
    pub fn read(&self, model: &StateSpaceModel) -> Result<Observations> {
        let observed = model.observation_names();
        self.read_with(observed, |reader| reader.read_for(model))
    }

    /// The observations, then the covariates as they stand.
    pub fn read_bayesian(&self, model: &BayesModel) -> Result<Observations> {
        let observed = model.observation_names();
        self.read_with(observed, |reader| reader.read_for(model))
    }

    /// The covariates and time alone.
    pub fn read_covariates(
        file: &Path,
        decimal: Option<DecimalMark>,
        model: &StateSpaceModel,
    ) -> Result<Observations> {
        let options = Self {
            data: file.to_owned(),
            columns: model.covariate_names().to_vec(),
            log_returns: false,
            decimal,
        };
        options.read_with(model.covariate_names(), |reader| reader.read())
    }

    /// The one column of any mixture, multiplied by `scale`.
    pub fn read_values(&self, scale: f64) -> Result<Observations> {
        let mut cases = self.read_bayesian(&models::mixture(1)?)?;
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
    pub fn read_regression(&self, covariates: Option<&[String]>) -> Result<Observations> {
        self.read_with(&["a response".to_owned()], |reader| {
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
        read: impl FnOnce(Reader) -> smc::Result<Dataset>,
    ) -> Result<Observations> {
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
        let mut reader = reader.columns(&self.columns).log_returns(self.log_returns);
        if let Some(mark) = self.decimal {
            reader = reader.decimal_mark(mark);
        }
        let data = read(reader).map_err(|error| self.with_advice(error))?;
        Ok(Observations::new(
            self.name(),
            data,
            observed.len(),
            self.log_returns,
        ))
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

    /// Adds the option that would settle the matter.
    fn with_advice(&self, error: Error) -> Failure {
        let advice = match error {
            Error::Setting { .. } => return Failure::usage(error),
            Error::Data { problem, .. } => match problem {
                DataProblem::Choice => "; choose with --column",
                DataProblem::DecimalMark => {
                    "; give the decimal mark with --decimal point or --decimal comma"
                }
                DataProblem::Empty if self.is_standard_input() && ranks::place().is_some() => {
                    "; only rank 0 has standard input, so name a file that every rank can read"
                }
                _ => "",
            },
            _ => return error.into(),
        };
        Failure::File(format!("{error}{advice}"))
    }
}
