//! A CSV file as a header and rows of text, each row with its line in the file.

use std::{fmt::Display, fs::File, io::Read, path::Path};

use csv::StringRecord;

use crate::failure::{Failure, Result};

const LARGEST_FILE: u64 = 1 << 30;

pub struct Sheet {
    name: String,
    pub header: Vec<String>,
    pub header_line: usize,
    /// Every cell, row after row.
    cells: StringRecord,
    lines: Vec<usize>,
    /// The first blank line that has a row after it.
    pub blank_line: Option<usize>,
}

impl Sheet {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let fail = |error| Failure::file(&name, error);
        let file = File::open(path).map_err(fail)?;
        let mut bytes = Vec::new();
        // A pipe does not know its length, so the read is bounded too.
        let stated_size = file.metadata().map_err(fail)?.len();
        if stated_size > LARGEST_FILE
            || file
                .take(LARGEST_FILE + 1)
                .read_to_end(&mut bytes)
                .map_err(fail)? as u64
                > LARGEST_FILE
        {
            return Err(Failure::file(
                name,
                "the file is larger than the limit of 1 GiB",
            ));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            Failure::file(
                format_args!("{name}, line {line}"),
                "this is not UTF-8 text; save the file as CSV in UTF-8",
            )
        })?;
        Self::parse(name, text)
    }

    pub fn parse(name: String, text: &str) -> Result<Self> {
        // With one kind of line end, the reader's positions give true line numbers.
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(text.as_bytes());
        let mut sheet = Self {
            name,
            header: Vec::new(),
            header_line: 0,
            cells: StringRecord::new(),
            lines: Vec::new(),
            blank_line: None,
        };
        let mut record = StringRecord::new();
        let mut first_blank = None;
        loop {
            let start = reader.position().clone();
            if !reader
                .read_record(&mut record)
                .map_err(|error| sheet.error(error))?
            {
                break;
            }
            // The reader passes over empty lines without a word.
            let raw = &text[start.byte() as usize..reader.position().byte() as usize];
            let empty_lines = raw.bytes().take_while(|&byte| byte == b'\n').count();
            let is_blank = raw.trim().is_empty();
            let line = start.line() as usize + empty_lines;
            if !sheet.header.is_empty() && (empty_lines > 0 || is_blank) {
                first_blank.get_or_insert(start.line() as usize);
            }
            if is_blank {
                continue;
            }
            if sheet.header.is_empty() {
                sheet.header = record.iter().map(str::to_owned).collect();
                sheet.header_line = line;
            } else {
                sheet.push(&record, line)?;
                sheet.blank_line = first_blank;
            }
        }
        if sheet.lines.is_empty() {
            return Err(sheet.error("there are no data; it needs a header and at least one row"));
        }
        Ok(sheet)
    }

    fn push(&mut self, record: &StringRecord, line: usize) -> Result<()> {
        let width = self.header.len();
        if self.lines.is_empty() {
            self.check_separator(record)?;
        }
        if record.len() != width {
            return Err(self.error_at(line, format_args!(
                "there are {} cells, but the header on line {} has {width}; the header must come \
                 first, and numbers need a decimal point",
                record.len(),
                self.header_line,
            )));
        }
        // A stray quote makes one cell of the rows after it.
        let mut later_lines = record.iter().flat_map(|cell| cell.lines().skip(1));
        if later_lines.any(|text| text.matches(',').count() + 1 >= width) {
            return Err(self.error_at(line, "a quote opens here and takes in the following rows"));
        }
        self.cells.extend(record);
        self.lines.push(line);
        Ok(())
    }

    fn check_separator(&self, first_row: &StringRecord) -> Result<()> {
        for (separator, name) in [(';', "semicolons"), ('\t', "tabs")] {
            if self.header.iter().any(|cell| cell.contains(separator))
                && first_row.iter().any(|cell| cell.contains(separator))
            {
                let reason = format!(
                    "the cells are separated by {name}; save the file with commas and decimal points"
                );
                return Err(self.error_at(self.header_line, reason));
            }
        }
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn line(&self, row: usize) -> usize {
        self.lines[row]
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        &self.cells[row * self.header.len() + column]
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        (0..self.rows()).map(move |row| self.cell(row, column))
    }

    pub fn is_empty_row(&self, row: usize) -> bool {
        (0..self.header.len()).all(|column| self.cell(row, column).is_empty())
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}, line {line}", self.name)
    }

    pub fn error(&self, reason: impl Display) -> Failure {
        Failure::file(&self.name, reason)
    }

    pub fn error_at(&self, line: usize, reason: impl Display) -> Failure {
        Failure::file(self.place(line), reason)
    }

    pub fn error_in(&self, row: usize, column: usize, reason: impl Display) -> Failure {
        let (place, name) = (self.place(self.line(row)), &self.header[column]);
        Failure::file(format_args!("{place}, column `{name}`"), reason)
    }
}
