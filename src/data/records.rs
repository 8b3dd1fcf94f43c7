//! Splits text into records of cells, at the separator that does so best.

use csv::StringRecord;
use smc_core::Result;

use super::cell::is_missing;
use super::number::{DecimalMark, is_number};
use super::text::{self, check_limit};
use crate::calendar::is_date;

/// How many records, or cells of a column, show what the rest are like.
pub const SAMPLE: usize = 1000;
/// Stands for no separator, since the text has no NUL.
pub const NO_SEPARATOR: u8 = 0;
/// A comma comes late, since it may be inside the numbers of a file with another separator.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];

/// A line that holds anything but spaces, as trimmed cells.
#[derive(Clone)]
pub struct CsvRecord {
    pub line: usize,
    /// The first of the blank lines just above.
    pub blank_line: Option<usize>,
    pub starts_with_quote: bool,
    pub cells: StringRecord,
}

impl CsvRecord {
    /// A cell's text, which is empty past the record's end.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    /// The number of cells, without the empty ones at the end.
    pub fn extent(&self) -> usize {
        let empty = self.cells.iter().rev().take_while(|cell| cell.is_empty());
        self.cells.len() - empty.count()
    }

    pub fn joined(&self, separator: u8) -> String {
        Vec::from_iter(&self.cells).join(&char::from(separator).to_string())
    }

    /// Whether its cells could be the pieces of one number, such as `1,5`.
    pub fn may_be_one_number(&self, separator: u8) -> bool {
        !self.starts_with_quote && is_number(&self.joined(separator))
    }
}

/// Whether a cell belongs in the body of a table, and not in its title or header.
pub fn is_value(cell: &str) -> bool {
    let is_spreadsheet_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
    let is_marked = !cell.is_empty() && is_missing(cell);
    is_marked || is_spreadsheet_error || is_number(cell) || is_date(cell)
}

/// The separator and the records. A cell that is one of the `missing` marks becomes `NA`.
pub fn read(
    name: &str,
    text: &str,
    mark: Option<DecimalMark>,
    missing: &[&str],
) -> Result<(u8, Vec<CsvRecord>)> {
    let split_at = |text, separator| Ok((separator, split(name, text, separator, missing)?));
    // Excel's `sep=;`
    let (first_line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    if let [b's', b'e', b'p', b'=', separator @ ..128, ..] = first_line.trim_matches('"').as_bytes()
    {
        return split_at(rest, *separator);
    }
    let sample_end = text.match_indices('\n').nth(SAMPLE).map(|(end, _)| end);
    let sample = &text[..text.floor_char_boundary(sample_end.unwrap_or(text.len()).min(1 << 22))];
    let (mut best, mut most) = (NO_SEPARATOR, (0, 0));
    for separator in SEPARATORS {
        let records = split(name, sample, separator, missing)?;
        let values = |record: &CsvRecord| record.cells.iter().filter(|cell| is_value(cell)).count();
        let counts = Vec::from_iter(records.iter().map(values));
        // A separator must part the header or a row, and not just a title.
        let body = counts.iter().position(|&count| count > 0).unwrap_or(0);
        let table = &records[body.saturating_sub(1)..];
        let parted = table.iter().filter(|record| record.cells.len() > 1).count();
        let in_parted = (counts.iter().zip(&records)).filter(|(_, record)| record.cells.len() > 1);
        let found = (in_parted.map(|(count, _)| count).sum(), parted);
        // Spaces are inside dates, names and titles too, so they must do far better.
        let is_clear = separator != b' ' || found.0 > 2 * most.0 && 2 * parted > table.len();
        if parted > 0 && is_clear && found > most {
            (best, most) = (separator, found);
        }
    }
    let (separator, records) = split_at(text, best)?;
    match is_one_column(&records, separator, mark) {
        true => split_at(text, NO_SEPARATOR),
        false => Ok((separator, records)),
    }
}

fn split(name: &str, text: &str, separator: u8, missing: &[&str]) -> Result<Vec<CsvRecord>> {
    let is_cell = |cell: &&str| separator != b' ' || !cell.is_empty();
    // An empty cell costs more in memory than in the file, so they are counted first.
    let cells = text.split([separator.into(), '\n']).filter(is_cell).count();
    check_limit(name, cells <= text::MAX_CELLS, "2^27 cells")?;
    check_limit(name, text.lines().count() <= text::MAX_ROWS, "2^24 lines")?;
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .flexible(true)
        .has_headers(false);
    let mut reader = builder.from_reader(text.as_bytes());
    let (mut records, mut record, mut blank_line) = (Vec::new(), StringRecord::new(), None);
    let mut start = reader.position().clone();
    while (reader.read_record(&mut record)).map_err(|error| text::unreadable(name, error))? {
        let cells = record.iter().filter(is_cell).map(trimmed);
        check_limit(name, cells.clone().count() <= 1 << 16, "2^16 columns")?;
        // The `csv` crate passes over empty lines without a word.
        let raw = &text[start.byte() as usize..reader.position().byte() as usize];
        let empty_lines = raw.bytes().take_while(|&byte| byte == b'\n').count();
        let is_blank = cells.clone().count() <= 1 && raw.trim().is_empty();
        blank_line = blank_line.or((empty_lines > 0 || is_blank).then_some(start.line() as usize));
        if !is_blank {
            let unmarked = |cell| if missing.contains(&cell) { "NA" } else { cell };
            records.push(CsvRecord {
                line: start.line() as usize + empty_lines,
                blank_line: blank_line.take(),
                starts_with_quote: raw.trim_start().starts_with('"'),
                cells: cells.map(unmarked).collect(),
            });
        }
        start = reader.position().clone();
    }
    Ok(records)
}

/// Whether commas or spaces cannot part two columns, and so are inside the numbers of one.
fn is_one_column(records: &[CsvRecord], separator: u8, stated: Option<DecimalMark>) -> bool {
    let is_number = |row: &CsvRecord| row.cells.len() == 1 || row.may_be_one_number(separator);
    let is_body = |row: &&CsvRecord| is_value(row.cell(0)) || row.may_be_one_number(separator);
    let header = records.iter().take_while(|row| !is_body(row)).last();
    let body = || records.iter().filter(is_body);
    // First halves that rise may be years or row names.
    let wholes = || body().map(|row| row.cell(0).parse::<u64>().ok());
    let rises = || wholes().all(|whole| whole.is_some()) && wholes().is_sorted_by(|a, b| a < b);
    let is_sure = match separator {
        b',' if header.is_none_or(|header| header.cells.len() == 1) => {
            stated == Some(DecimalMark::Comma) || header.is_some() && !rises()
        }
        b' ' => !rises(),
        _ => return false,
    };
    body().all(is_number) && (is_sure || body().any(|row| row.cells.len() == 1))
}

/// A cell without its spaces and quotes. The `csv` crate leaves on quotes that follow a space.
fn trimmed(cell: &str) -> &str {
    match (cell.trim().strip_prefix('"')).and_then(|rest| rest.strip_suffix('"')) {
        Some(unquoted) if !cell.starts_with('"') => unquoted.trim(),
        _ => cell.trim(),
    }
}
