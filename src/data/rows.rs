//! Which rows of a sheet are data, and the typed columns that they make.

use std::{cell::LazyCell, collections::BTreeSet};

use smc_core::{DataProblem, Result};

use super::cell::{list, same_name, shown};
use super::frame::{DataFrame, TypedColumn};
use super::number::DecimalMark::{self, Comma, Point};
use super::records::{CsvRecord, NO_SEPARATOR};
use super::{DataWarning, columns::is_label, number::sure_mark, sheet::Sheet, text};
use crate::calendar::is_date;

impl Sheet {
    /// Where steps have no dates, a blank row may be a missing observation. Elsewhere it is nothing.
    pub fn settle_blank_rows(&mut self, are_steps: bool) -> Result<()> {
        // Dashes just below the header, and nowhere else, are a rule or the lack of a unit.
        let is_rule = |row: &CsvRecord| {
            row.cells
                .as_slice()
                .trim_matches(['-', '–', ':'])
                .is_empty()
                && row.extent() > 0
        };
        if self.rows.len() > 2 && self.rows.iter().rposition(is_rule) == Some(0) {
            self.rows.remove(0);
        }
        let is_dated = self.rows.iter().take(2).flat_map(|r| &r.cells).any(is_date);
        let is_alone = self.header.len() == 1;
        if !are_steps || !is_alone && (is_dated || self.header.iter().any(|name| is_label(name))) {
            self.rows.retain(|row| row.extent() > 0);
            return Ok(());
        }
        // pandas writes `""` for a missing value in a single column.
        let is_blank = |row: &&CsvRecord| row.extent() == 0 && self.separator != NO_SEPARATOR;
        let end = self.rows.len() - self.rows.iter().rev().take_while(is_blank).count();
        let (rows, after) = self.rows.split_at(end);
        let blank_line = rows.iter().find_map(|row| row.blank_line);
        if blank_line.is_some() && is_alone {
            let reason = "a blank line may be a missing observation; write NA, or remove it";
            return Err(self.provenance.error(blank_line, DataProblem::Row, reason));
        }
        let empty = rows.iter().find(is_blank).map(|row| row.line);
        let skipped = blank_line.or(after.first().map(|row| row.line));
        (self.provenance.warnings).extend(empty.map(|line| DataWarning::EmptyStep { line }));
        (self.provenance.warnings).extend(skipped.map(|line| DataWarning::BlankRow { line }));
        self.rows.truncate(end);
        Ok(())
    }

    /// Keeps the rows that have one of the `chosen` values in each column that `chosen` names.
    pub fn choose(&mut self, chosen: &[(String, String)]) -> Result<()> {
        for (name, value) in chosen {
            let column = self.provenance.find(&self.header, name)?;
            let has = |row: &CsvRecord, value: &str| {
                let [a, b] = [row.cell(column), value].map(|text| text.parse().unwrap_or(f64::NAN));
                a == b || same_name(row.cell(column), value)
            };
            if !self.rows.iter().any(|row| has(row, value)) {
                let known = BTreeSet::from_iter(self.rows.iter().map(|row| row.cell(column)));
                let (value, known) = (shown(value), list(known.into_iter()));
                let reason = format!("no row has `{value}` as its `{name}`; they have {known}");
                return Err(self.provenance.error(None, DataProblem::Empty, reason));
            }
            let values = chosen.iter().filter(|pair| same_name(&pair.0, name));
            (self.rows).retain(|row| values.clone().any(|(_, value)| has(row, value)));
        }
        Ok(())
    }

    /// The decimal mark that some cells show, and none belies.
    pub fn shown_mark(&self) -> Option<DecimalMark> {
        let mut marks = self.rows.iter().flat_map(|r| &r.cells).flat_map(sure_mark);
        (marks.next()).filter(|&first| marks.all(|mark| mark == first))
    }

    pub fn into_frame(self, stated: Option<DecimalMark>) -> Result<DataFrame> {
        // A short blank row stands for a whole one.
        let cells = self.rows.len().saturating_mul(self.header.len());
        text::check_limit(
            &self.provenance.file,
            cells <= text::MAX_CELLS,
            "2^27 cells",
        )?;
        let file_mark = LazyCell::new(|| self.file_mark.or_else(|| self.shown_mark()));
        let usual = |has_hundreds| match self.separator {
            b',' if *file_mark != Some(Comma) => Some(Point),
            // 963 beside 1.120 suggests thousands.
            _ if has_hundreds => None,
            b';' => *file_mark,
            _ => file_mark.or(Some(Point)),
        };
        let column = |(index, name): (usize, &String)| {
            let cells = self.rows.iter().map(|row| row.cell(index)).collect();
            TypedColumn::new(name, cells, stated, usual)
        };
        Ok(DataFrame {
            columns: self.header.iter().enumerate().map(column).collect(),
            lines: self.rows.iter().map(|row| row.line).collect(),
            provenance: self.provenance.clone(),
        })
    }
}
