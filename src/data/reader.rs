//! The settings of a read, and the ways to start one.

use std::path::{Path, PathBuf};
use std::{collections::HashSet, fmt, fs::File, io::Read};

use smc_core::{Error, Result};
use smc_model::{
    BayesModel, Parameter, StateSpaceModel, TimeStep,
    calendar::Timing,
    derive::{FactorColumn, Layout},
};

use super::cell::same_name;
use super::series::{self, Options};
use super::{
    Dataset, DecimalMark, columns, factors, frame::DataFrame, records, sheet::Sheet, text, time,
};

/// Reads a [`Dataset`] from a CSV file. Nothing is opened until a `read` method is called.
///
/// Those methods fail with [`Error::Data`] if the file is faulty or ambiguous, and with
/// [`Error::Setting`] if the columns named do not suit the model.
#[must_use]
pub struct Reader<'a> {
    name: String,
    source: FileInput<'a>,
    pub(crate) columns: Vec<String>,
    pub(crate) covariates: Option<Vec<String>>,
    pub(crate) chosen: Vec<(String, String)>,
    /// The columns of `chosen` that the file need not have.
    optional: Vec<String>,
    pub(crate) mark: Option<DecimalMark>,
    pub(crate) options: Options,
}

enum FileInput<'a> {
    Path(PathBuf),
    Stream(Box<dyn Read + 'a>),
    /// Rows that have been read and chosen already.
    Sheet(Sheet),
}

/// A model whose columns a [`Reader`] can find: a [`StateSpaceModel`] or a [`BayesModel`].
pub trait Model: sealed::Model {}

impl Model for StateSpaceModel {}
impl Model for BayesModel {}

mod sealed {
    pub trait Model {
        /// The model's columns, and whether its rows are time steps.
        fn needs(&self) -> (&super::Layout, bool);

        fn declared_parameters(&self) -> &[smc_model::Parameter];

        /// Its derived quantities that a table of fits may have beside the parameters.
        fn result_names(&self) -> Vec<String>;
    }
}

impl sealed::Model for StateSpaceModel {
    fn needs(&self) -> (&Layout, bool) {
        (self.layout(), true)
    }

    fn declared_parameters(&self) -> &[Parameter] {
        self.parameters()
    }

    fn result_names(&self) -> Vec<String> {
        self.reported_names().split_off(self.state_names().len())
    }
}

impl sealed::Model for BayesModel {
    fn result_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn needs(&self) -> (&Layout, bool) {
        (self.layout(), self.layout().carries)
    }

    fn declared_parameters(&self) -> &[Parameter] {
        self.parameters()
    }
}

impl<'a> Reader<'a> {
    /// Reads the file at `path`.
    pub fn from_path(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::new(path.display().to_string(), FileInput::Path(path.to_owned()))
    }

    /// Reads standard input, bytes in memory or the like, which messages call `name`.
    pub fn from_stream(name: &str, stream: impl Read + 'a) -> Self {
        Self::new(name.to_owned(), FileInput::Stream(Box::new(stream)))
    }

    fn new(name: String, source: FileInput<'a>) -> Self {
        Self {
            name,
            source,
            columns: Vec::new(),
            covariates: None,
            chosen: Vec::new(),
            optional: Vec::new(),
            mark: None,
            options: Options::default(),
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

    /// Takes 100 × the differences of each observed column's logarithm. A return is from the last
    /// price present, and has the label and covariates of the later row.
    pub fn log_returns(mut self, log_returns: bool) -> Self {
        self.options.log_returns = log_returns;
        self
    }

    /// States the decimal mark, for a file that does not show it. The other mark may then group
    /// thousands.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.mark = Some(mark);
        self
    }

    /// Names the column of the rows' times, where it is not found by its name or its values.
    pub fn time(mut self, name: &str) -> Self {
        self.options.time = Some(name.to_owned());
        self
    }

    /// States how long a step is, whatever the model declares or the dates suggest.
    pub fn step(mut self, step: TimeStep) -> Self {
        self.options.step = Some(step);
        self
    }

    /// Names further marks of a missing value, which may be numbers.
    pub fn missing(mut self, marks: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.options.missing.extend(owned(marks));
        self
    }

    /// Whether to refuse a number such as -999 that lies far from the rest. The default is yes.
    pub fn fill_check(mut self, check: bool) -> Self {
        self.options.skips_fill_check = !check;
        self
    }

    /// Keeps the rows that have `value` in `column`, or any other value given for that column.
    pub fn rows_where(mut self, column: &str, value: &str) -> Self {
        self.chosen.push((column.to_owned(), value.to_owned()));
        self
    }

    /// As [`rows_where`](Self::rows_where), but a file without that column keeps all its rows.
    pub fn rows_where_present(mut self, column: &str, value: &str) -> Self {
        self.optional.push(column.to_owned());
        self.rows_where(column, value)
    }

    /// Reads the model's observations, then its covariates and time.
    pub fn read_for(self, model: &impl Model) -> Result<Dataset> {
        let (layout, is_in_time) = model.needs();
        let timing = is_in_time.then_some(layout.timing);
        self.select(
            [&layout.observation_names, &layout.covariate_names],
            timing,
            &layout.factors,
        )
    }

    /// Reads the model's covariates and time alone, for a simulation or a forecast.
    pub fn read_covariates(self, model: &StateSpaceModel) -> Result<Dataset> {
        self.select(
            [&[], model.covariate_names()],
            Some(model.layout().timing),
            &[],
        )
    }

    /// Reads the columns that were named, or else the only one that can be meant, as a time series.
    pub fn read(self) -> Result<Dataset> {
        let observed = vec!["y".to_owned(); self.columns.len().max(1)];
        let covariates = self.covariates.clone().unwrap_or_default();
        self.select([&observed, &covariates], Some(Timing::default()), &[])
    }

    /// The file's headers, among which the `likely` names are looked for.
    #[doc(hidden)]
    pub fn read_headers(mut self, likely: &[String]) -> Result<Vec<String>> {
        Ok(self.sheet(likely, false)?.header)
    }

    fn select(
        mut self,
        names: [&[String]; 2],
        timing: Option<Timing>,
        factors: &[FactorColumn],
    ) -> Result<Dataset> {
        let given = self.covariates.clone().filter(|names| !names.is_empty());
        let (observed, covariates) = (names[0], given.as_deref().unwrap_or(names[1]));
        check_count("columns", &self.columns, observed)?;
        check_count("covariates", covariates, names[1])?;
        self.options.step.map(TimeStep::checked).transpose()?;
        let timing = timing.or(self.options.log_returns.then(Timing::default));
        let sheet = self.sheet(&names.concat(), timing.is_some())?;
        sheet.check_one_column(observed.len() + self.columns.len())?;
        let mut frame = sheet.into_frame(self.mark)?;
        if timing.is_some() && self.options.time.is_none() {
            time::join(&mut frame, &[observed, &self.columns].concat());
        }
        let mut covariates = frame.all_named(covariates)?;
        if let Some(clock) = timing.and_then(|timing| timing.covariate) {
            covariates[clock] = time::whole(&frame, covariates[clock]);
        }
        let chosen = frame
            .all_named((self.chosen.iter().map(|(name, _)| name)).chain(&self.options.time))?;
        let mut columns = match self.columns.is_empty() {
            true => columns::implied(&mut frame, observed, &[&chosen[..], &covariates].concat())?,
            false => frame.all_named(&self.columns)?,
        };
        columns.extend(covariates);
        check_distinct(&frame, &columns)?;
        let encode = |factor: &FactorColumn| {
            factors::encode(
                &mut frame,
                columns[observed.len() + factor.covariate],
                &factor.levels,
            )
        };
        let levels = factors.iter().map(encode).collect::<Result<_>>()?;
        let data = series::make(frame, &columns, observed.len(), timing, &self.options)?;
        Ok(Dataset { levels, ..data })
    }

    /// A reader with the same settings, of some rows that it has read.
    pub(super) fn of_sheet(&self, sheet: &Sheet) -> Reader<'static> {
        Reader {
            columns: self.columns.clone(),
            covariates: self.covariates.clone(),
            chosen: sheet
                .provenance
                .chosen_by
                .iter()
                .map(|name| (name.clone(), String::new()))
                .collect(),
            mark: self.mark,
            options: self.options.clone(),
            ..Reader::new(self.name.clone(), FileInput::Sheet(sheet.clone()))
        }
    }

    /// `wanted` are names that the header is likely to have.
    pub(crate) fn sheet(&mut self, wanted: &[String], are_steps: bool) -> Result<Sheet> {
        let (name, unreadable) = (&self.name, |error| text::unreadable(&self.name, error));
        let text = match &mut self.source {
            FileInput::Sheet(sheet) => return Ok(sheet.clone()),
            FileInput::Stream(stream) => text::read(name, stream)?,
            FileInput::Path(path) => {
                let size = path.metadata().map_err(unreadable)?.len();
                text::check_limit(name, size <= text::MAX_BYTES, "1 GiB")?;
                text::read(name, File::open(path).map_err(unreadable)?)?
            }
        };
        let marks = self.options.missing.iter().map(|mark| mark.trim());
        let words = Vec::from_iter(marks.filter(|mark| !super::number::is_number(mark)));
        let named = self.columns.iter().chain(self.covariates.iter().flatten());
        let wanted = Vec::from_iter(named.chain(wanted).map(String::as_str));
        let records = records::read(name, &text, self.mark, &words)?;
        let mut sheet = Sheet::new(name, records, &wanted)?;
        sheet.settle_blank_rows(are_steps)?;
        let is_there = |name: &str| sheet.header.iter().any(|header| same_name(header, name));
        (self.chosen).retain(|(name, _)| is_there(name) || !self.optional.contains(name));
        sheet.provenance.chosen_by = self.chosen.iter().map(|(name, _)| name.clone()).collect();
        sheet.choose(&self.chosen).map(|()| sheet)
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Reader").field("name", &self.name)).finish_non_exhaustive()
    }
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    Vec::from_iter(names.into_iter().map(|name| name.as_ref().to_owned()))
}

pub(crate) fn check_distinct(frame: &DataFrame, columns: &[usize]) -> Result<()> {
    let mut seen = HashSet::new();
    let twice = columns.iter().find(|&&column| !seen.insert(column));
    let reason = twice.map(|&k| format!("`{}` is given twice", frame.columns[k].name));
    reason.map_or(Ok(()), |reason| Err(Error::setting("columns", reason)))
}

pub(crate) fn check_count(
    setting: &'static str,
    given: &[String],
    needed: &[String],
) -> Result<()> {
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
