//! A file's table as a header and rows of text, without the titles above it and the notes below.

use smc_core::{DataProblem, Result};

use super::cell::{boolean, is_among, same_name, shown};
use super::records::{CsvRecord, SAMPLE, is_value};
use super::{DataWarning, DecimalMark, columns::is_label, frame::RowOrigin};
use crate::calendar::Role;

const SUMMARIES: &str = "total totals grand sum mean average all overall";

#[derive(Clone)]
pub struct Sheet {
    pub provenance: RowOrigin,
    pub separator: u8,
    /// `V1`, `V2` and so on, if the file has none.
    pub header: Vec<String>,
    /// Rows of bare separators count, and blank lines do not.
    pub rows: Vec<CsvRecord>,
    /// If it is one unit's rows: the decimal mark that the whole file shows.
    pub file_mark: Option<DecimalMark>,
}

impl Sheet {
    /// `wanted` are names that the header is likely to have.
    pub fn new(
        file: &str,
        (separator, rows): (u8, Vec<CsvRecord>),
        wanted: &[&str],
    ) -> Result<Self> {
        let (provenance, header, key) = (RowOrigin::new(file), Vec::new(), key_column(&rows));
        let mut sheet = Self {
            provenance,
            separator,
            header,
            rows,
            file_mark: None,
        };
        sheet.check_quotes()?;
        let reason = match sheet.rows.len() {
            0 => "there are no data; it is empty",
            _ => "there are no data below the header",
        };
        sheet.take_header(key, wanted)?;
        sheet.cut_notes(key, wanted)?;
        if sheet.filled_rows().next().is_none() {
            return Err(sheet.provenance.error(None, DataProblem::Empty, reason));
        }
        sheet.fit_widths().map(|()| sheet)
    }

    fn filled_rows(&self) -> impl Iterator<Item = &CsvRecord> + Clone {
        self.rows.iter().filter(|row| row.extent() > 0)
    }

    /// How many columns reach to the last one that the file names.
    fn named_width(&self) -> usize {
        let is_named = |name: &String| self.provenance.header_line.is_some() && !name.is_empty();
        (self.header.iter().rposition(is_named)).map_or(0, |last| last + 1)
    }

    /// Takes the header from among the titles, notes and units that come before the data.
    fn take_header(&mut self, key: usize, wanted: &[&str]) -> Result<()> {
        let start = self.rows.iter().position(|row| is_value(row.cell(key)));
        // Without a value anywhere, the first line is as good a header as any.
        let start = start.unwrap_or(self.rows.len().min(1));
        let last = self.rows[..start].iter().rposition(|row| row.extent() > 0);
        // The first rows of data may lack a value in that column.
        let is_words = |row: &CsvRecord| row.extent() > 0 && !row.cells.iter().any(is_value);
        let is_wide =
            |&k: &usize| Some(self.rows[k].extent()) >= last.map(|k| self.rows[k].extent());
        let words = self.rows[..start].iter().rposition(is_words);
        let last = words.filter(is_wide).or(last);
        let mut start = last.map_or(self.has_pandas_header(wanted)?.into(), |last| last + 1);
        let is_rival = |above: &CsvRecord, row: &CsvRecord| {
            let is_comment = above.cell(0).starts_with('#') && !row.cell(0).starts_with('#');
            let is_title = above.extent() < row.extent() || is_comment || above.cell(0) == "#";
            row.blank_line.is_none() && !is_title
        };
        // A first row such as `<0.5` is a faulty row, and must not pass for the header.
        while let [.., above, row] = &self.rows[..start]
            && (is_rival(above, row) && is_words(above))
            && (row.cells.iter().any(holds_number) && is_words(row))
        {
            start -= 1;
        }
        let heading = Vec::from_iter(self.rows.drain(..start));
        let width = self.filled_rows().next().map_or(0, |row| row.cells.len());
        let pairs = heading.array_windows().rev();
        let rivals = pairs.take_while(|[above, row]| is_rival(above, row));
        let rivals = &heading[start.saturating_sub(rivals.count() + 1)..];
        let header = rivals.iter().max_by_key(|row| merit(row, wanted));
        let header_line = header.map_or(0, |header| header.line);
        for row in rivals.iter().filter(|row| row.line != header_line) {
            self.provenance.warnings.push(DataWarning::Unread {
                line: row.line,
                text: shown(&row.joined(b' ')),
                header_line,
            });
        }
        // NumPy writes its header as a comment. A comment of another width is no header.
        let is_comment = header.is_some_and(|row| row.cell(0).split(' ').next() == Some("#"));
        let names = header.iter().flat_map(|row| &row.cells);
        let names = names.filter(|&name| name != "#" || self.separator != b' ');
        self.header = Vec::from_iter(names.map(|name| name.trim_start_matches("# ").into()));
        match header.filter(|_| !is_comment || self.header.len() == width) {
            Some(header) => self.provenance.header_line = Some(header.line),
            None => self.header = (1..=width).map(|number| format!("V{number}")).collect(),
        }
        Ok(())
    }

    /// pandas names columns 0, 1 and so on, and writes a point in every number of a float column.
    fn has_pandas_header(&self, wanted: &[&str]) -> Result<bool> {
        let counts =
            |row: &&CsvRecord| (0..).zip(&row.cells).all(|(k, cell)| cell == k.to_string());
        if self.rows.first().filter(counts).is_none() || wanted.iter().any(|w| w.starts_with('V')) {
            return Ok(false);
        }
        let rest = self.rows[1..].iter();
        let cells = rest.flat_map(|row| row.cells.iter().next_back());
        let values = ndarray::Array1::from_iter(cells.clone().flat_map(str::parse::<f64>));
        let wholes = cells.flat_map(str::parse::<i64>).count();
        let is_far = wholes > 2 && values.mean().map(f64::abs) > Some(4.0 * values.std(0.0));
        if wanted.contains(&"0") || is_far || wholes < values.len().max(1) {
            return Ok(wanted.contains(&"0") || is_far || wholes == 0 && !values.is_empty());
        }
        let reason = "`0` may be a header, as pandas writes, or a value; the column is `0` in the \
                      first case, and `V1` in the second";
        Err((self.provenance).error(Some(self.rows[0].line), DataProblem::Choice, reason))
    }

    /// Leaves out comments, and all from the first note, total or further table on.
    fn cut_notes(&mut self, key: usize, wanted: &[&str]) -> Result<()> {
        let (header, width) = (&self.header, self.header.len());
        let is_datum = |cell: &str| is_value(cell) || boolean(cell).is_some();
        // The header comes again where files were joined, and after a blank line in a new table.
        let is_repeat = |row: &CsvRecord| row.cells.iter().eq(header) && !is_datum(row.cell(key));
        let is_comment = |row: &CsvRecord| row.cell(0).starts_with('#') && !is_datum(row.cell(key));
        self.rows.retain(|row| !is_comment(row));
        (self.rows).dedup_by(|row, above| {
            is_repeat(row) && row.blank_line.is_none() && is_datum(above.cell(key))
        });
        let rows = &self.rows;
        let is_spaced =
            |k: usize| rows[k].blank_line.is_some() || k > 0 && rows[k - 1].extent() == 0;
        let is_note = |&k: &usize| {
            let (row, first) = (&rows[k], rows[k].cell(0));
            // In a list of names and values, a parameter may be called `mean`.
            let is_named_value = key > 0 && wanted.contains(&first);
            // A total has no time of its own.
            let has_time = key > 0
                && header
                    .iter()
                    .zip(&row.cells)
                    .any(|(name, cell)| Role::of(name).is_some() && is_value(cell));
            let is_summary = !is_named_value
                && !has_time
                && is_among(first.split([' ', ':']).next().unwrap_or(""), SUMMARIES)
                && (key == 0
                    || k + 1 == rows.len() && rows[..k].iter().all(|r| r.cell(0) != first));
            let is_prose = first.contains([' ', '`']) && !first.contains(char::is_numeric);
            let fits = [width, rows[0].cells.len()].contains(&row.cells.len());
            let is_ragged = !fits && (self.separator == b' ' || row.extent() == 1);
            let is_text = key == 0 && row.extent() == 1 && (width > 1 || is_prose);
            let is_apart = is_spaced(k) && !row.cells.iter().any(is_datum);
            let is_labelled =
                first.ends_with(':') || first.contains(": ") && !is_datum(row.cell(key));
            (row.extent() > 0 && !is_datum(first))
                && (is_summary || is_ragged || is_text || is_apart || is_labelled)
        };
        let Some(end) = (0..rows.len()).find(is_note) else {
            return Ok(());
        };
        let (line, text) = (rows[end].line, shown(rows[end].joined(b' ').trim()));
        let is_row = |&k: &usize| is_datum(rows[k].cell(key)) && rows[k].cells.len() >= width;
        let is_heading =
            |row: &CsvRecord| row.extent() > 1 || row.cell(0).ends_with(':') || is_repeat(row);
        if let Some(next) = (end..rows.len()).find(|k| is_row(k) && !is_note(k))
            && !(is_heading(&rows[next - 1]) && (end..next).any(is_spaced))
        {
            let reason = format!("`{text}` is a note or a total, but rows follow it; remove it");
            return Err(self.provenance.error(Some(line), DataProblem::Row, reason));
        }
        (self.provenance.notes).push(format!("the table ends above line {line} (`{text}`)"));
        self.rows.truncate(end);
        Ok(())
    }

    /// A stray quote makes one cell of the rows after it.
    fn check_quotes(&self) -> Result<()> {
        let is_datum = |cell: &str| is_value(cell.trim_matches([' ', '"']));
        let is_row = |line: &str| line.split(char::from(self.separator)).any(is_datum);
        let takes_rows = |row: &&CsvRecord| row.cells.iter().any(|c| c.lines().skip(1).any(is_row));
        let reason = "a quote opens here and takes in the following rows";
        let refuse = |row: &CsvRecord| {
            Err(self
                .provenance
                .error(Some(row.line), DataProblem::Row, reason))
        };
        self.rows.iter().find(takes_rows).map_or(Ok(()), refuse)
    }

    /// Gives the header a name for each column, or refuses a row of another length.
    fn fit_widths(&mut self) -> Result<()> {
        let (has_commas, has_header) = (
            self.separator == b',',
            self.provenance.header_line.is_some(),
        );
        // R's `write.table` names or numbers the rows, and starts its header at the second column.
        // The extra cell may come of a decimal comma instead.
        let is_numbered = |(number, row): (usize, &CsvRecord)| {
            let is_longer = row.cells.len() == self.header.len() + 1;
            let (counts, is_quoted) = (row.cell(0).parse() == Ok(number), row.starts_with_quote);
            is_longer && (counts && is_quoted || !has_commas && (counts || is_quoted))
        };
        let extent = self.filled_rows().map(CsvRecord::extent).max().unwrap_or(0);
        if extent > self.header.len() && (1..).zip(self.filled_rows()).all(is_numbered) {
            self.header.insert(0, String::new());
        }
        let (width, named) = (self.header.len(), self.named_width());
        let first = self.filled_rows().next().map_or(0, |row| row.cells.len());
        for (row, length) in self.filled_rows().map(|row| (row, row.cells.len())) {
            // A stray comma in a number pushes an empty last cell over the edge.
            let is_usual = length == first || !has_commas && has_header;
            if length != width && !(is_usual && length >= named && row.extent() <= width) {
                self.check_one_column(width)?;
                let advice = (length > width && has_commas).then_some("; a comma needs quotes");
                let (text, advice) = (shown(row.cell(0)), advice.unwrap_or_default());
                let cells = if length == 1 { "cell" } else { "cells" };
                let reason = format!("the row `{text}` has {length} {cells}, not {width}{advice}");
                return Err(self
                    .provenance
                    .error(Some(row.line), DataProblem::Row, reason));
            }
        }
        // Trailing separators make no columns.
        self.header.truncate(extent.max(named));
        Ok(())
    }

    /// Where one column is `wanted`, refuses two that could as well be one with decimal commas.
    pub fn check_one_column(&self, wanted: usize) -> Result<()> {
        let is_split = |row: &CsvRecord| row.cells.len() == 2 && row.may_be_one_number(b',');
        let is_unnamed = wanted == 1 && self.separator == b',' && self.named_width() <= 1;
        match self.filled_rows().next() {
            Some(row) if is_unnamed && self.filled_rows().all(is_split) => {
                let text = shown(&row.joined(b','));
                let reason = format!("`{text}` may be one number, or two columns that need names");
                Err((self.provenance).error(Some(row.line), DataProblem::DecimalMark, reason))
            }
            _ => Ok(()),
        }
    }
}

/// The first column that is mostly values. A note such as `Rows,100` has none there.
fn key_column(records: &[CsvRecord]) -> usize {
    let mut counts = Vec::new();
    for record in records.iter().take(SAMPLE) {
        counts.resize(counts.len().max(record.cells.len()), 0);
        (counts.iter_mut().zip(&record.cells))
            .for_each(|(n, cell)| *n += usize::from(is_value(cell)));
    }
    let most = counts.iter().copied().max().unwrap_or(0);
    (counts.iter().position(|&count| 2 * count >= most)).unwrap_or(0)
}

/// How well a row suits as the header: how many names are wanted, whether it has several, and how
/// many are of times.
fn merit(row: &CsvRecord, wanted: &[&str]) -> (usize, bool, usize, usize) {
    let is_name = |cell: &&str| !cell.is_empty() && !cell.starts_with(['(', '[']);
    let names = std::collections::BTreeSet::from_iter(row.cells.iter().filter(is_name));
    let count = |test: &dyn Fn(&str) -> bool| names.iter().filter(|name| test(name)).count();
    let wanted = count(&|name| wanted.iter().any(|other| same_name(other, name)));
    (wanted, names.len() > 1, count(&is_label), names.len())
}

fn holds_number(cell: &str) -> bool {
    let mut words = cell.split(|c: char| !c.is_alphanumeric() && c != '_');
    !cell.ends_with([')', ']']) && words.any(|word| word.starts_with(char::is_numeric))
}
