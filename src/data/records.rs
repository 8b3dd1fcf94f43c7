//! Splits text into records of cells, and finds the separator that does so.

use csv::StringRecord;
use smc_core::{DataProblem, Error, Result};

use super::cell::is_value;
use super::number::{self, DecimalMark};
use super::text;

/// How many records, or cells of a column, show what the rest are like.
pub const SAMPLE: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 22;
const MAX_COLUMNS: usize = 1 << 16;
/// A comma comes last, since it may be inside the numbers of the others.
const SEPARATORS: [u8; 3] = [b'\t', b';', b','];

/// The lines that hold anything but spaces, as trimmed cells.
pub struct Records {
    /// None if each line is one cell.
    pub separator: Option<u8>,
    cells: StringRecord,
    places: Vec<Place>,
}

struct Place {
    line: usize,
    /// The first of the blank lines just above.
    blank_line: Option<std::num::NonZeroU32>,
    is_quoted: bool,
    /// Where its cells end among all the cells.
    end: usize,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    cells: &'a StringRecord,
    start: usize,
    place: &'a Place,
}

impl Records {
    /// Splits at the separator that the text states, or else at the one that finds most values.
    pub fn new(name: &str, text: &str, mark: Option<DecimalMark>) -> Result<Self> {
        let (first_line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
        if let Some(separator) = stated_separator(first_line) {
            return Self::split(name, rest, Some(separator));
        }
        let sample_end = text.match_indices('\n').nth(SAMPLE).map(|(end, _)| end);
        let sample_end = sample_end.unwrap_or(text.len()).min(SAMPLE_BYTES);
        let sample = &text[..text.floor_char_boundary(sample_end)];
        let (mut best, mut most) = (None, (0, 0));
        for separator in SEPARATORS
            .into_iter()
            .filter(|byte| sample.as_bytes().contains(byte))
        {
            let records = Self::split(name, sample, Some(separator))?;
            let values = records.cells.iter().filter(|cell| is_value(cell)).count();
            let parted = records.iter().filter(|record| record.len() > 1).count();
            if records.has_columns() && (values, parted) > most {
                (best, most) = (Some(separator), (values, parted));
            }
        }
        let records = Self::split(name, text, best)?;
        match records.is_one_split_column(mark) {
            true => Self::split(name, text, None),
            false => Ok(records),
        }
    }

    fn split(name: &str, text: &str, separator: Option<u8>) -> Result<Self> {
        // The text has no NUL.
        let delimiter = separator.unwrap_or(0);
        text::check_cells(name, text::count_cells(text, delimiter))?;
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut records = Self {
            separator,
            cells: StringRecord::new(),
            places: Vec::new(),
        };
        let (mut record, mut blank_line) = (StringRecord::new(), None);
        loop {
            let start = reader.position().clone();
            let unreadable = |error| Error::data(name, None, None, DataProblem::Unreadable, error);
            if !reader.read_record(&mut record).map_err(unreadable)? {
                return Ok(records);
            }
            if record.len() > MAX_COLUMNS {
                return Err(text::too_large(name, "2^16 columns"));
            }
            // The crate passes over empty lines without a word.
            let raw = &text[start.byte() as usize..reader.position().byte() as usize];
            let empty_lines = raw.bytes().take_while(|&byte| byte == b'\n').count();
            let is_blank = record.len() == 1 && raw.trim().is_empty();
            if empty_lines > 0 || is_blank {
                blank_line = blank_line.or(std::num::NonZeroU32::new(start.line() as u32));
            }
            if !is_blank {
                records.cells.extend(record.iter().map(trimmed));
                records.places.push(Place {
                    line: start.line() as usize + empty_lines,
                    blank_line: blank_line.take(),
                    is_quoted: raw.trim_start().starts_with('"'),
                    end: records.cells.len(),
                });
            }
        }
    }

    /// Whether the separator parts the header or a row, and not just a title.
    fn has_columns(&self) -> bool {
        let body = self.iter().position(Record::has_value).unwrap_or(0);
        (self.iter().skip(body.saturating_sub(1))).any(|record| record.len() > 1)
    }

    /// Whether the commas cannot part two columns, and so are inside the numbers of one.
    fn is_one_split_column(&self, stated: Option<DecimalMark>) -> bool {
        let is_body = |record: &Record| record.has_value() && is_value(record.cell(0));
        let start = self.iter().take_while(|record| !is_body(record)).count();
        let header = start.checked_sub(1).map(|index| self.get(index));
        let body = || self.iter().skip(start);
        if self.separator != Some(b',')
            || header.is_some_and(|header| header.len() > 1)
            || !body().all(|record| record.len() == 1 || record.may_be_one_number())
        {
            return false;
        }
        // Under one name, rising first halves may be years or row names.
        let wholes = body().map(|record| record.cell(0).parse::<u64>().ok());
        let rises = wholes.clone().all(|whole| whole.is_some())
            && wholes.is_sorted_by(|earlier, later| earlier < later);
        stated == Some(DecimalMark::Comma)
            || body().any(|record| record.len() == 1)
            || header.is_some() && !rises
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn get(&self, index: usize) -> Record<'_> {
        Record {
            cells: &self.cells,
            start: index.checked_sub(1).map_or(0, |last| self.places[last].end),
            place: &self.places[index],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl<'a> Record<'a> {
    pub fn line(self) -> usize {
        self.place.line
    }

    pub fn blank_line_above(self) -> Option<usize> {
        self.place.blank_line.map(|line| line.get() as usize)
    }

    pub fn starts_with_quote(self) -> bool {
        self.place.is_quoted
    }

    pub fn len(self) -> usize {
        self.place.end - self.start
    }

    /// Its length without the empty cells at its end.
    pub fn extent(self) -> usize {
        let last = (0..self.len()).rfind(|&column| !self.cell(column).is_empty());
        last.map_or(0, |last| last + 1)
    }

    /// Empty past its end.
    pub fn cell(self, column: usize) -> &'a str {
        match column < self.len() {
            true => &self.cells[self.start + column],
            false => "",
        }
    }

    pub fn cells(self) -> impl Iterator<Item = &'a str> + Clone {
        (0..self.len()).map(move |column| self.cell(column))
    }

    pub fn has_value(self) -> bool {
        self.cells().any(is_value)
    }

    /// Whether its cells could be the pieces of one number, such as `1,5`.
    pub fn may_be_one_number(self) -> bool {
        !self.starts_with_quote()
            && self.extent() == self.len()
            && number::is_number(&Vec::from_iter(self.cells()).join(","))
    }
}

/// Excel's `sep=;`
fn stated_separator(line: &str) -> Option<u8> {
    let (key, value) = line.trim_matches([' ', '"']).split_once('=')?;
    let separator = value.bytes().next().filter(u8::is_ascii)?;
    let is_repeated = value.bytes().all(|byte| byte == separator);
    (key.eq_ignore_ascii_case("sep") && is_repeated).then_some(separator)
}

/// The crate leaves on the quotes that follow a space.
fn trimmed(cell: &str) -> &str {
    let inner = cell.trim();
    let unquoted = inner
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match unquoted {
        Some(unquoted) if !cell.starts_with('"') => unquoted.trim(),
        _ => inner,
    }
}
