//! Typed columns. Nothing after them knows how the file was written.

use std::collections::BTreeSet;

use csv::StringRecord;
use smc_core::{DataProblem, Error, Result};

use super::DataWarning;
use super::cell::{boolean, is_missing, list, same_name, shown};
use super::number::{self, CellFault, DecimalMark};
use super::records::SAMPLE;
use crate::calendar::is_date;

/// The file that data come from, with the notes and warnings from reading it.
#[derive(Clone, Debug, Default)]
pub struct RowOrigin {
    pub file: String,
    pub header_line: Option<usize>,
    /// The columns by which its rows were chosen, as the caller named them.
    pub chosen_by: Vec<String>,
    /// For one unit's rows: each column of dates, and the orders of day and month that suit the whole file.
    pub date_orders: Vec<(String, Vec<&'static str>)>,
    pub notes: Vec<String>,
    pub warnings: Vec<DataWarning>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnKind {
    Empty,
    /// Text without a digit, unlike numbers that are merely misspelt.
    Words,
    Booleans,
    Numbers,
    Dates,
    /// A part of a date that is now in one column.
    Joined,
    /// A factor's, whose numbers are places among its levels.
    Labels,
}

pub struct TypedColumn {
    pub name: String,
    pub kind: ColumnKind,
    pub cells: StringRecord,
    /// NaN where a cell is missing.
    pub numbers: Result<Vec<f64>, CellFault>,
}

pub struct DataFrame {
    pub provenance: RowOrigin,
    pub lines: Vec<usize>,
    pub columns: Vec<TypedColumn>,
}

impl RowOrigin {
    pub fn new(file: &str) -> Self {
        let file = file.to_owned();
        Self {
            file,
            ..Self::default()
        }
    }

    pub fn error(&self, line: Option<usize>, problem: DataProblem, reason: impl ToString) -> Error {
        Error::data(&self.file, line, None, problem, reason)
    }

    /// Which of the `headers` is `name`: exactly, or else in any letter case.
    pub fn find(&self, headers: &[impl AsRef<str>], name: &str) -> Result<usize> {
        let headers = headers.iter().map(AsRef::as_ref);
        let is_exact = headers.clone().any(|header| header == name);
        let is_match = |header: &str| header == name || !is_exact && same_name(header, name);
        let found = (1..).zip(headers.clone()).filter(|pair| is_match(pair.1));
        let reason = match Vec::from_iter(found.map(|(number, _)| number))[..] {
            [number] => return Ok(number - 1),
            [] => format!("there is no column `{name}`; there are {}", list(headers)),
            [a, b, ..] => format!("columns {a} and {b} are both called `{name}`; rename one"),
        };
        Err(self.error(self.header_line, DataProblem::Column, reason))
    }
}

impl TypedColumn {
    /// `usual` is as for [`number::column`].
    pub fn new(
        name: &str,
        cells: StringRecord,
        mark: Option<DecimalMark>,
        usual: impl Fn(bool) -> Option<DecimalMark>,
    ) -> Self {
        let present = || cells.iter().filter(|cell| !is_missing(cell));
        let dates = present()
            .take(SAMPLE)
            .filter(|c| is_date(c) && !number::is_number(c));
        let kind = match present().take(SAMPLE).count() {
            0 => ColumnKind::Empty,
            count if 2 * dates.count() > count => ColumnKind::Dates,
            _ if present().all(|cell| boolean(cell).is_some()) => ColumnKind::Booleans,
            _ if present().any(|cell| cell.contains(char::is_numeric)) => ColumnKind::Numbers,
            _ => ColumnKind::Words,
        };
        let bit = |cell| boolean(cell).unwrap_or(f64::NAN);
        let numbers = match kind {
            ColumnKind::Booleans => Ok(cells.iter().map(bit).collect()),
            _ => number::column(cells.iter(), mark, usual),
        };
        let name = name.to_owned();
        Self {
            name,
            kind,
            cells,
            numbers,
        }
    }

    pub fn distinct(&self) -> BTreeSet<&str> {
        self.cells.iter().collect()
    }
}

impl AsRef<str> for TypedColumn {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl DataFrame {
    pub fn named(&self, name: &str) -> Result<usize> {
        self.provenance.find(&self.columns, name)
    }

    pub fn all_named<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<Vec<usize>> {
        names.into_iter().map(|name| self.named(name)).collect()
    }

    /// An error about one cell, whose text starts the message.
    pub fn error(&self, column: usize, row: usize, problem: DataProblem, reason: &str) -> Error {
        let (line, TypedColumn { name, cells, .. }) =
            (Some(self.lines[row]), &self.columns[column]);
        let reason = format!("`{}` {reason}", shown(&cells[row]));
        Error::data(
            &self.provenance.file,
            line,
            Some(&shown(name)),
            problem,
            reason,
        )
    }
}
