//! The settings of a read, and the ways to start one.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fmt, io::Read};

use smc_core::{Error, Result};
use smc_model::{BayesModel, StateSpaceModel};

use super::cell::shown;
use super::dataset::Selection;
use super::{DataWarning, Dataset, DecimalMark, columns, sheet::Sheet, text};
use sealed::Needs;

/// Reads a [`Dataset`] from a CSV file. Nothing is opened until a `read` method is called.
///
/// Those methods fail with [`Error::Data`] if the file is faulty or ambiguous, and with
/// [`Error::Setting`] if the columns named do not suit the model.
#[must_use]
pub struct Reader<'a> {
    name: String,
    source: Source<'a>,
    columns: Vec<String>,
    covariates: Option<Vec<String>>,
    log_returns: bool,
    mark: Option<DecimalMark>,
}

enum Source<'a> {
    Path(PathBuf),
    Stream(Box<dyn Read + 'a>),
}

/// A model whose columns a [`Reader`] can find: a [`StateSpaceModel`] or a [`BayesModel`].
pub trait Model: sealed::Model {}

impl Model for StateSpaceModel {}
impl Model for BayesModel {}

mod sealed {
    pub struct Needs<'a> {
        pub(super) observations: &'a [String],
        pub(super) covariates: &'a [String],
        pub(super) is_time_series: bool,
    }

    pub trait Model {
        fn needs(&self) -> Needs<'_>;
    }
}

impl sealed::Model for StateSpaceModel {
    fn needs(&self) -> Needs<'_> {
        Needs {
            observations: self.observation_names(),
            covariates: self.covariate_names(),
            is_time_series: true,
        }
    }
}

impl sealed::Model for BayesModel {
    fn needs(&self) -> Needs<'_> {
        Needs {
            observations: self.observation_names(),
            covariates: self.covariate_names(),
            is_time_series: false,
        }
    }
}

impl<'a> Reader<'a> {
    /// Reads the file at `path`.
    pub fn from_path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::new(path.display().to_string(), Source::Path(path.to_owned()))
    }

    /// Reads standard input, bytes in memory or the like, which messages call `name`.
    pub fn from_stream(name: &str, stream: impl Read + 'a) -> Self {
        Self::new(name.to_owned(), Source::Stream(Box::new(stream)))
    }

    fn new(name: String, source: Source<'a>) -> Self {
        Self {
            name,
            source,
            columns: Vec::new(),
            covariates: None,
            log_returns: false,
            mark: None,
        }
    }

    /// Names the observed columns, in the model's order and in any letter case. By default they are
    /// those with the model's own names, or else the only ones that can be meant.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.columns = owned(names);
        self
    }

    /// Names the columns of the covariates and time, in the model's order. By default they are
    /// those with the model's own names.
    pub fn covariates(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.covariates = Some(owned(names));
        self
    }

    /// Takes 100 × the differences of each observed column's logarithm. A return has the label and
    /// covariates of the later of its two rows, and is missing if either price is.
    pub fn log_returns(mut self, log_returns: bool) -> Self {
        self.log_returns = log_returns;
        self
    }

    /// States the decimal mark, for a file that does not show it. The other mark may then group
    /// thousands.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.mark = Some(mark);
        self
    }

    /// Reads the model's observations, then its covariates and time.
    pub fn read_for(self, model: &impl Model) -> Result<Dataset> {
        self.select(model.needs())
    }

    /// Reads the columns that were named, or else the only one that can be meant, as a time series.
    pub fn read(self) -> Result<Dataset> {
        let observations = match self.columns.is_empty() {
            true => vec!["y".to_owned()],
            false => self.columns.clone(),
        };
        let covariates = self.covariates.clone().unwrap_or_default();
        self.select(Needs {
            observations: &observations,
            covariates: &covariates,
            is_time_series: true,
        })
    }

    /// Reads the data of [`models::logistic`](crate::models::logistic): a response, then
    /// covariates that are centred and divided by their sample sd.
    ///
    /// By default the response is the only column of 0s and 1s, and the covariates are the other
    /// columns, but for any that name the rows.
    pub fn read_logistic(mut self) -> Result<Dataset> {
        if self.log_returns {
            return Err(Error::setting(
                "log returns",
                "they do not apply to a 0/1 response",
            ));
        }
        check_count("columns", &self.columns, &["a response".to_owned()])?;
        let mut sheet = self.sheet(&[])?;
        let response = match self.columns.first() {
            Some(name) => columns::named(&sheet, name)?,
            None => columns::only_binary(&sheet)?,
        };
        let covariates = match &self.covariates {
            Some(names) => all_named(&sheet, names)?,
            None => other_columns(&mut sheet, response),
        };
        let mut data = self.take(&sheet, vec![response], covariates, false)?;
        (1..data.names().len()).try_for_each(|column| data.standardise(column))?;
        Ok(data)
    }

    fn select(mut self, needs: Needs) -> Result<Dataset> {
        let covariates = self.covariates.clone().filter(|names| !names.is_empty());
        let covariates = covariates.as_deref().unwrap_or(needs.covariates);
        check_count("columns", &self.columns, needs.observations)?;
        check_count("covariates", covariates, needs.covariates)?;
        let sheet = self.sheet(&[needs.observations, covariates].concat())?;
        let covariates = all_named(&sheet, covariates)?;
        let observations = match self.columns.is_empty() {
            true => columns::implied(&sheet, needs.observations, &covariates)?,
            false => all_named(&sheet, &self.columns)?,
        };
        self.take(&sheet, observations, covariates, needs.is_time_series)
    }

    fn sheet(&mut self, wanted: &[String]) -> Result<Sheet> {
        let text = match &mut self.source {
            Source::Path(path) => text::from_path(&self.name, path)?,
            Source::Stream(stream) => text::from_stream(&self.name, stream)?,
        };
        let named = self.columns.iter().chain(self.covariates.iter().flatten());
        let wanted = Vec::from_iter(named.chain(wanted).map(String::as_str));
        Sheet::parse(self.name.clone(), &text, self.mark, &wanted)
    }

    fn take(
        &self,
        sheet: &Sheet,
        observations: Vec<usize>,
        covariates: Vec<usize>,
        is_time_series: bool,
    ) -> Result<Dataset> {
        let mut seen = HashSet::new();
        let mut all = observations.iter().chain(&covariates);
        if let Some(&column) = all.find(|&&column| !seen.insert(column)) {
            let reason = format!("`{}` is given twice", shown(&sheet.header[column]));
            return Err(Error::setting("columns", reason));
        }
        let selection = Selection {
            observations,
            covariates,
            is_time_series,
            log_returns: self.log_returns,
            mark: self.mark,
        };
        Dataset::new(sheet, &selection)
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("name", &self.name)
            .field("columns", &self.columns)
            .field("covariates", &self.covariates)
            .finish_non_exhaustive()
    }
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()))
}

fn all_named(sheet: &Sheet, names: &[String]) -> Result<Vec<usize>> {
    names
        .iter()
        .map(|name| columns::named(sheet, name))
        .collect()
}

fn check_count(setting: &'static str, given: &[String], needed: &[String]) -> Result<()> {
    if given.is_empty() || given.len() == needed.len() {
        return Ok(());
    }
    let needed = match needed {
        [] => "none".to_owned(),
        _ => format!("{} ({})", needed.len(), needed.join(", ")),
    };
    let reason = format!("the model takes {needed}, not {}", given.len());
    Err(Error::setting(setting, reason))
}

/// The columns that can be covariates of `response`. It warns of those that name the rows.
fn other_columns(sheet: &mut Sheet, response: usize) -> Vec<usize> {
    let (row_names, covariates): (Vec<_>, _) = (0..sheet.header.len())
        .filter(|&column| column != response && !columns::is_padding(sheet, column))
        .partition(|&column| columns::identifies_rows(sheet, column));
    for column in row_names {
        let column = shown(&sheet.header[column]);
        sheet.warnings.push(DataWarning::RowNames { column });
    }
    covariates
}
