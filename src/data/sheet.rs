//! A file as a header and rows of text, each row with its line in the file.

use smc_core::{DataProblem, Error, Result};

use super::cell::{is_missing, is_value, shown};
use super::records::{Record, Records};
use super::{DataWarning, DecimalMark, header, text};

pub struct Sheet {
    pub name: String,
    /// `V1`, `V2` and so on, if the file has none.
    pub header: Vec<String>,
    pub header_line: Option<usize>,
    /// None if each line is one cell.
    pub separator: Option<u8>,
    pub warnings: Vec<DataWarning>,
    records: Records,
    first_row: usize,
}

impl Sheet {
    /// `wanted` are names that the header is likely to have.
    pub fn parse(
        name: String,
        text: &str,
        mark: Option<DecimalMark>,
        wanted: &[&str],
    ) -> Result<Self> {
        let records = Records::new(&name, text, mark)?;
        let heading = header::find(&records, wanted);
        let header = heading.header.map(|index| records.get(index));
        let unread = |&index: &usize| DataWarning::Unread {
            line: records.get(index).line(),
            text: shown(&Vec::from_iter(records.get(index).cells()).join(" ")),
            header_line: header.map_or(0, Record::line),
        };
        let mut sheet = Self {
            name,
            header: Vec::from_iter(
                header
                    .iter()
                    .flat_map(|names| names.cells().map(Into::into)),
            ),
            header_line: header.map(Record::line),
            separator: records.separator,
            warnings: heading.doubtful.iter().map(unread).collect(),
            first_row: heading.first_row,
            records,
        };
        let Some(first) = sheet.filled_rows().next() else {
            sheet.check_quotes(1)?;
            let reason = match sheet.records.len() {
                0 => "there are no data; it is empty",
                _ => "there are no data below the header",
            };
            return Err(sheet.error(DataProblem::Empty, reason));
        };
        let width = first.len();
        sheet.check_quotes(width.max(sheet.header.len()))?;
        if sheet.header_line.is_none() {
            sheet.header = (1..=width).map(|number| format!("V{number}")).collect();
        } else if sheet.lacks_row_names_header() {
            sheet.header.insert(0, String::new());
        }
        sheet.check_widths(width)?;
        // Trailing separators make no columns.
        let extent = sheet.filled_rows().map(Record::extent).max().unwrap_or(0);
        sheet.header.truncate(extent.max(sheet.named_width()));
        // A short blank row stands for a whole one.
        text::check_cells(&sheet.name, sheet.rows().saturating_mul(sheet.header.len()))?;
        Ok(sheet)
    }

    fn filled_rows(&self) -> impl Iterator<Item = Record<'_>> {
        let rows = (0..self.rows()).map(|row| self.row(row));
        rows.filter(|row| row.extent() > 0)
    }

    fn named_width(&self) -> usize {
        let is_named = |name: &String| self.header_line.is_some() && !name.is_empty();
        (self.header.iter().rposition(is_named)).map_or(0, |last| last + 1)
    }

    /// R's `write.table` numbers the rows, and starts its header at the second column.
    fn lacks_row_names_header(&self) -> bool {
        let is_numbered = |(row, number): (Record, usize)| {
            row.len() == self.header.len() + 1
                && row.cell(0).parse() == Ok(number)
                // Otherwise the extra cell may come of a decimal comma.
                && (row.starts_with_quote() || self.separator != Some(b','))
        };
        self.filled_rows().zip(1..).all(is_numbered)
            && self.filled_rows().any(|row| row.extent() == row.len())
    }

    /// A stray quote makes one cell of the rows after it.
    fn check_quotes(&self, width: usize) -> Result<()> {
        let is_row = |line: &str| {
            let cells = line.split(char::from(self.separator.unwrap_or(0)));
            let mut values = cells.clone().map(|cell| cell.trim_matches([' ', '"']));
            cells.count() >= width && values.any(is_value)
        };
        let takes_rows = |cell: &str| cell.lines().skip(1).any(is_row);
        match self.records.iter().find(|row| row.cells().any(takes_rows)) {
            Some(row) => Err(self.error_at(
                row.line(),
                DataProblem::Row,
                "a quote opens here and takes in the following rows",
            )),
            None => Ok(()),
        }
    }

    fn check_widths(&self, first_width: usize) -> Result<()> {
        let (width, named) = (self.header.len(), self.named_width());
        let has_commas = self.separator == Some(b',');
        let fits = |row: &Record| {
            // A stray comma in a number pushes an empty last cell over the edge.
            let is_usual = row.len() == first_width || !has_commas && self.header_line.is_some();
            row.len() == width || is_usual && row.len() >= named && row.extent() <= width
        };
        let Some(row) = self.filled_rows().find(|row| !fits(row)) else {
            return Ok(());
        };
        let model = match self.header_line {
            Some(line) => format!("the header on line {line}"),
            None => "the first row".to_owned(),
        };
        if width == 1 && self.may_be_one_column() {
            return Err(self.one_column_or_two());
        }
        let advice = match row.len() {
            1 => "; remove it if it is a note",
            length if length > width && has_commas => "; a number with a comma needs quotes",
            _ => "",
        };
        let (length, start) = (row.len(), shown(row.cell(0)));
        let cells = if length == 1 { "cell" } else { "cells" };
        let reason =
            format!("the row `{start}` has {length} {cells}, but {model} has {width}{advice}");
        Err(self.error_at(row.line(), DataProblem::Row, reason))
    }

    /// Whether what the commas part could as well be numbers with decimal commas.
    pub fn may_be_one_column(&self) -> bool {
        self.separator == Some(b',')
            && self.named_width() <= 1
            && (self.filled_rows()).all(|row| row.len() == 2 && row.may_be_one_number())
    }

    pub fn one_column_or_two(&self) -> Error {
        let row = self.filled_rows().next().unwrap_or(self.row(0));
        let reason = format!(
            "`{},{}` may be one number, or two columns that need a name each",
            shown(row.cell(0)),
            shown(row.cell(1))
        );
        self.error_at(row.line(), DataProblem::DecimalMark, reason)
    }

    /// Rows of bare separators count, and blank lines do not.
    pub fn rows(&self) -> usize {
        self.records.len() - self.first_row
    }

    pub fn row(&self, row: usize) -> Record<'_> {
        self.records.get(self.first_row + row)
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.row(row).cell(column)
    }

    /// A column's cells that are not missing.
    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        let cells = (0..self.rows()).map(move |row| self.cell(row, column));
        cells.filter(|cell| !is_missing(cell))
    }

    pub fn error(&self, problem: DataProblem, reason: impl ToString) -> Error {
        Error::data(&self.name, None, None, problem, reason)
    }

    pub fn error_at(&self, line: usize, problem: DataProblem, reason: impl ToString) -> Error {
        Error::data(&self.name, Some(line), None, problem, reason)
    }

    pub fn error_in_header(&self, problem: DataProblem, reason: impl ToString) -> Error {
        Error::data(&self.name, self.header_line, None, problem, reason)
    }

    pub fn error_in(
        &self,
        row: usize,
        column: usize,
        problem: DataProblem,
        reason: impl ToString,
    ) -> Error {
        let (line, name) = (self.row(row).line(), shown(&self.header[column]));
        Error::data(&self.name, Some(line), Some(&name), problem, reason)
    }
}
