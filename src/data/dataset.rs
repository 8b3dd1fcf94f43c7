//! The numbers that were read, and where in their file they stand.

use ndarray::{Array2, ArrayView2, Axis, aview1, s};
use smc_core::math::ln;
use smc_core::{DataProblem, Error, Result};
use smc_infer::Series;

use super::cell::shown;
use super::number::{DecimalMark, Numbers};
use super::{DataWarning, columns, rows, sheet::Sheet};

/// A file's observations, then its covariates, ready for any `run`. Rows count from 0.
#[derive(Clone, Debug)]
pub struct Dataset {
    values: Array2<f64>,
    file: String,
    names: Vec<String>,
    lines: Vec<usize>,
    /// The header, and a cell for each row.
    labels: Option<(String, Vec<String>)>,
    warnings: Vec<DataWarning>,
}

impl Dataset {
    /// A row for each step or case. NaN marks a missing observation.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The file's headers over those columns: `V1`, `V2` and so on if it has none.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The header of the column that dates or names the rows, if there is one.
    pub fn label_name(&self) -> Option<&str> {
        self.labels.as_ref().map(|(name, _)| name.as_str())
    }

    /// A row's date, year or name, as the file has it.
    pub fn label(&self, row: usize) -> Option<&str> {
        self.labels.as_ref()?.1.get(row).map(String::as_str)
    }

    /// A row's line in the file, counted from 1.
    pub fn line(&self, row: usize) -> Option<usize> {
        self.lines.get(row).copied()
    }

    /// Doubts about the file. Show them to whoever made it.
    pub fn warnings(&self) -> &[DataWarning] {
        &self.warnings
    }

    /// Restates an [`Error::Observation`] from a run on these data as an [`Error::Data`], with the
    /// file's line and header. Other errors pass through.
    pub fn locate(&self, error: Error) -> Error {
        match error {
            Error::Observation {
                row,
                column,
                value,
                reason,
                ..
            } if self.values.get([row, column]).is_some() => {
                self.error_in(Some(row), column, format_args!("{value:?} {reason}"))
            }
            other => other,
        }
    }
}

impl Series for Dataset {
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.values()
    }
}

/// What to take from a sheet.
pub(super) struct Selection {
    pub observations: Vec<usize>,
    pub covariates: Vec<usize>,
    pub is_time_series: bool,
    pub log_returns: bool,
    pub mark: Option<DecimalMark>,
}

impl Dataset {
    pub(super) fn new(sheet: &Sheet, selection: &Selection) -> Result<Self> {
        let observed = selection.observations.len();
        let columns = [&selection.observations[..], &selection.covariates].concat();
        let label = columns::label(sheet, &selection.observations);
        let mut warnings = sheet.warnings.clone();
        let is_ordered = selection.is_time_series || selection.log_returns;
        let rows = match is_ordered {
            true => rows::steps(sheet, label, &mut warnings)?,
            false => rows::cases(sheet),
        };
        rows::check_footers(sheet, &rows, label)?;
        if let Some(label) = label.filter(|_| is_ordered) {
            warnings.extend(rows::reversal(sheet, &rows, label));
        }
        let lines = Vec::from_iter(rows.iter().map(|&row| sheet.row(row).line()));

        let numbers = Numbers::new(sheet, selection.mark);
        let read = columns.iter().map(|&column| numbers.column(column, &rows));
        let read = read.collect::<Result<Vec<_>>>()?;
        if read.iter().any(|column| rows::ends_in_total(column)) {
            warnings.extend(lines.last().map(|&line| DataWarning::Total { line }));
        }
        let mut values = Array2::zeros((rows.len(), columns.len()));
        for (mut column, read) in values.columns_mut().into_iter().zip(read) {
            column.assign(&aview1(&read));
        }
        let header = |column: usize| sheet.header[column].clone();
        let cells = |column| Vec::from_iter(rows.iter().map(|&row| sheet.cell(row, column).into()));
        let mut data = Self {
            values,
            file: sheet.name.clone(),
            names: columns.iter().copied().map(header).collect(),
            lines,
            labels: label.map(|column| (header(column), cells(column))),
            warnings,
        };
        if selection.log_returns {
            data.take_log_returns(observed)?;
        }
        data.check_presence(observed)?;
        Ok(data)
    }

    /// A return belongs to the later of its two rows, and is missing if either price is.
    fn take_log_returns(&mut self, observed: usize) -> Result<()> {
        let prices = self.values.slice(s![.., ..observed]);
        if let Some(((row, column), price)) = prices.indexed_iter().find(|(_, p)| **p <= 0.0) {
            let reason = format!("a log return needs a positive price, not {price}");
            return Err(self.error_in(Some(row), column, reason));
        } else if self.lines.len() < 2 {
            let reason = "log returns need at least two rows";
            return Err(Error::data(
                &self.file,
                None,
                None,
                DataProblem::Value,
                reason,
            ));
        }
        let logs = prices.mapv(ln);
        let returns = 100.0 * (&logs.slice(s![1.., ..]) - &logs.slice(s![..-1, ..]));
        self.values.remove_index(Axis(0), 0);
        self.values.slice_mut(s![.., ..observed]).assign(&returns);
        self.lines.remove(0);
        if let Some((_, labels)) = &mut self.labels {
            labels.remove(0);
        }
        Ok(())
    }

    fn check_presence(&mut self, observed: usize) -> Result<()> {
        let (observations, covariates) = self.values.view().split_at(Axis(1), observed);
        if let Some(((row, column), _)) = covariates.indexed_iter().find(|(_, x)| x.is_nan()) {
            let reason = "a covariate or time may not be missing";
            return Err(self.error_in(Some(row), observed + column, reason));
        }
        if observed > 0 && observations.iter().all(|value| value.is_nan()) {
            self.warnings.push(DataWarning::AllMissing);
        }
        Ok(())
    }

    /// Centres a column, and divides it by its sample sd.
    pub(super) fn standardise(&mut self, column: usize) -> Result<()> {
        let values = self.values.column(column);
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares = values.iter().map(|value| (value - mean) * (value - mean));
        let sd = (squares.sum::<f64>() / (count - 1.0)).sqrt();
        if values.iter().all(|&value| value == values[0]) || !sd.is_normal() {
            let reason = "the covariate is constant, or too large or small to standardise; \
                          leave it out";
            return Err(self.error_in(None, column, reason));
        }
        let mut values = self.values.column_mut(column);
        values.mapv_inplace(|value| (value - mean) / sd);
        Ok(())
    }

    fn error_in(&self, row: Option<usize>, column: usize, reason: impl ToString) -> Error {
        let (line, name) = (row.map(|row| self.lines[row]), shown(&self.names[column]));
        Error::data(&self.file, line, Some(&name), DataProblem::Value, reason)
    }
}
