//! Which rows of a sheet are data, and whether they are in order.

use smc_core::{DataProblem, Result};

use super::cell::{is_among, is_value, shown};
use super::{DataWarning, columns, dates, sheet::Sheet};

const SUMMARIES: &[&str] = &["total", "totals", "grand total", "sum", "mean", "average"];

/// The rows that are time steps. A blank one may be a step whose observations are missing.
pub fn steps(
    sheet: &Sheet,
    label: Option<usize>,
    warnings: &mut Vec<DataWarning>,
) -> Result<Vec<usize>> {
    // pandas writes `""` for a missing value in a single column.
    let is_blank = |&row: &usize| sheet.row(row).extent() == 0 && sheet.separator.is_some();
    let end = (0..sheet.rows()).rfind(|row| !is_blank(row));
    let end = end.map_or(0, |last| last + 1);
    let line = |row| sheet.row(row).line();
    let blank_line = (0..end).find_map(|row| sheet.row(row).blank_line_above());
    let blank_row = (0..end).find(is_blank).map(line);

    let mut rows = Vec::from_iter(0..end);
    let mut skipped = blank_line;
    if let (Some(line), 1) = (blank_line, sheet.header.len()) {
        let reason = "a blank line may be a missing observation or nothing; write NA, or remove it";
        return Err(sheet.error_at(line, DataProblem::Row, reason));
    } else if label.is_some() {
        // Where steps have dates, a row without even that is no step.
        rows.retain(|row| !is_blank(row));
        skipped = skipped.into_iter().chain(blank_row).min();
    } else {
        warnings.extend(blank_row.map(|line| DataWarning::EmptyStep { line }));
        skipped = skipped.or((end < sheet.rows()).then(|| line(end)));
    }
    warnings.extend(skipped.map(|line| DataWarning::BlankRow { line }));
    Ok(rows)
}

/// The rows of a table whose order does not matter, where a blank one adds nothing either way.
pub fn cases(sheet: &Sheet) -> Vec<usize> {
    let is_filled = |&row: &usize| sheet.row(row).extent() > 0;
    (0..sheet.rows()).filter(is_filled).collect()
}

/// Refuses totals and notes that have the shape of a row.
pub fn check_footers(sheet: &Sheet, rows: &[usize], label: Option<usize>) -> Result<()> {
    let is_time =
        |&column: &usize| !is_id(sheet, column) && columns::is_mostly(sheet, column, is_value);
    let undated = label.filter(is_time).and_then(|column| {
        let is_words = |cell: &str| cell.contains(char::is_alphabetic) && !is_value(cell);
        let row = rows.iter().find(|&&row| is_words(sheet.cell(row, column)));
        Some((*row?, column))
    });
    let summary = rows.last().and_then(|&row| {
        let is_summary = |cell: &str| is_among(cell.trim_end_matches(':'), SUMMARIES);
        let column = sheet.row(row).cells().position(is_summary)?;
        let is_alone = sheet.column(column).filter(|cell| is_summary(cell)).count() == 1;
        is_alone.then_some((row, column))
    });
    let Some((row, column)) = undated.or(summary) else {
        return Ok(());
    };
    let reason = format!(
        "`{}` is unlike the rest of its column; remove the row if it is a total or a note",
        shown(sheet.cell(row, column))
    );
    Err(sheet.error_in(row, column, DataProblem::Row, reason))
}

/// Whether the last value is the sum of the others, and unlikely to be so by chance.
pub fn ends_in_total(values: &[f64]) -> bool {
    let Some((&last, others)) = values.split_last() else {
        return false;
    };
    let terms = others.iter().filter(|value| value.abs() > 0.0);
    terms.clone().count() >= 5
        && terms.clone().all(|term| term.abs() < last.abs())
        && (terms.sum::<f64>() - last).abs() <= 1e-6 * last.abs()
}

pub fn reversal(sheet: &Sheet, rows: &[usize], label: usize) -> Option<DataWarning> {
    if is_id(sheet, label) {
        return None;
    }
    let places = dates::reversal(rows.iter().map(|&row| sheet.cell(row, label)))?;
    let [from, to] = places.map(|place| shown(sheet.cell(rows[place], label)));
    let line = sheet.row(rows[places[1]]).line();
    Some(DataWarning::Backwards { line, from, to })
}

/// Identifiers may be anything, in any order.
fn is_id(sheet: &Sheet, column: usize) -> bool {
    sheet.header[column].eq_ignore_ascii_case("id")
}
