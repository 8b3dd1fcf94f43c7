//! Which columns of a file are the observations, and which one dates them.

use super::{is_missing, sheet::Sheet};
use crate::failure::Result;

/// Headers of columns that say when, not what. R and pandas write the last two over row names.
const LABELS: &[&str] = &[
    "date",
    "datetime",
    "timestamp",
    "time",
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "period",
    "step",
    "t",
    "index",
    "id",
    "row",
    "",
    "unnamed: 0",
];

/// The column called `name`: exactly, or else in any letter case.
pub fn named(sheet: &Sheet, name: &str) -> Result<usize> {
    let mut found = matching(sheet, |header| header == name);
    if found.is_empty() {
        found = matching(sheet, |header| {
            header.to_lowercase() == name.trim().to_lowercase()
        });
    }
    match found[..] {
        [column] => Ok(column),
        [] => {
            let all = list(sheet, 0..sheet.header.len());
            Err(sheet.error(format_args!(
                "there is no column `{name}`; the columns are {all}"
            )))
        }
        _ => Err(sheet.error(format_args!("{} columns are called `{name}`", found.len()))),
    }
}

/// The columns for a model's `observations`, where only one choice can be meant.
pub fn implied(
    sheet: &Sheet,
    observations: &[String],
    states: &[String],
    taken: &[usize],
) -> Result<Vec<usize>> {
    let mut columns: Vec<_> = (0..sheet.header.len()).collect();
    columns.retain(|&column| {
        !taken.contains(&column) && !is_label(sheet, column) && !is_words(sheet, column)
    });
    // Beside the observations under their own names, states are what `simulate --states` wrote.
    let by_name = observations.iter().map(|name| named(sheet, name));
    if let Ok(by_name) = by_name.collect::<Result<Vec<_>>>()
        && (columns.iter())
            .all(|column| by_name.contains(column) || states.contains(&sheet.header[*column]))
    {
        return Ok(by_name);
    }
    if columns.len() > observations.len() && counts_rows(sheet, columns[0]) {
        columns.remove(0);
    }
    // A header that is really the first row would cost a time step.
    let is_data = |name: &str| is_missing(name) || name.parse::<f64>().is_ok();
    if let Some(name) = columns
        .iter()
        .map(|&column| &sheet.header[column])
        .find(|name| is_data(name))
    {
        return Err(sheet.error_at(sheet.header_line, format_args!(
            "`{name}` looks like data, not a header; add a line that names the columns, or give \
             --column if this is one"
        )));
    }
    if columns.len() != observations.len() {
        let all = list(sheet, 0..sheet.header.len());
        return Err(sheet.error(format_args!(
            "the model observes {}; choose from {all} with --column",
            observations.join(" and "),
        )));
    }
    Ok(columns)
}

/// The response of a logistic regression, where only one column can be it.
pub fn only_binary(sheet: &Sheet) -> Result<usize> {
    let is_bit = |cell: &str| {
        cell.parse()
            .is_ok_and(|value: f64| value == 0.0 || value == 1.0)
    };
    let is_binary = |&column: &usize| has_text(sheet, column) && present(sheet, column).all(is_bit);
    match Vec::from_iter((0..sheet.header.len()).filter(is_binary))[..] {
        [only] => Ok(only),
        _ => {
            let all = list(sheet, 0..sheet.header.len());
            Err(sheet.error(format_args!(
                "choose the 0/1 response from {all} with --column"
            )))
        }
    }
}

/// Whether the column holds dates, row names or an index, rather than a covariate.
pub fn identifies_rows(sheet: &Sheet, column: usize) -> bool {
    let is_index = |name: &&str| sheet.header[column].eq_ignore_ascii_case(name);
    ["index", "id", "row", "", "unnamed: 0"]
        .iter()
        .any(is_index)
        || is_dates(sheet, column)
}

/// The column that best labels the steps, if any: dates before years and indices.
pub fn label(sheet: &Sheet, observed: &[usize]) -> Option<usize> {
    let others = (0..sheet.header.len()).filter(|column| !observed.contains(column));
    others
        .filter(|&column| is_label(sheet, column) && has_text(sheet, column))
        .min_by_key(|&column| (!is_dates(sheet, column), label_rank(sheet, column)))
}

fn matching(sheet: &Sheet, is_match: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..sheet.header.len())
        .filter(|&column| is_match(&sheet.header[column]))
        .collect()
}

fn list(sheet: &Sheet, columns: impl ExactSizeIterator<Item = usize>) -> String {
    const SHOWN: usize = 30;
    let more = if columns.len() > SHOWN { ", ..." } else { "" };
    let names: Vec<_> = columns
        .take(SHOWN)
        .map(|column| format!("`{}`", sheet.header[column]))
        .collect();
    names.join(", ") + more
}

fn label_rank(sheet: &Sheet, column: usize) -> Option<usize> {
    LABELS
        .iter()
        .position(|label| sheet.header[column].eq_ignore_ascii_case(label))
}

fn is_label(sheet: &Sheet, column: usize) -> bool {
    label_rank(sheet, column).is_some() || is_dates(sheet, column)
}

fn present(sheet: &Sheet, column: usize) -> impl Iterator<Item = &str> {
    sheet.column(column).filter(|cell| !is_missing(cell))
}

fn has_text(sheet: &Sheet, column: usize) -> bool {
    present(sheet, column).next().is_some()
}

/// Such as 1989-01-03, 3/1/89, 3.1.1989, 12:30 or 1989Q1.
fn is_dates(sheet: &Sheet, column: usize) -> bool {
    let is_date = |cell: &str| {
        cell.starts_with(|first: char| first.is_ascii_digit())
            && cell.parse::<f64>().is_err()
            && (cell.contains(['-', '/', ':', 'Q']) || cell.matches('.').count() == 2)
    };
    has_text(sheet, column) && present(sheet, column).all(is_date)
}

/// Text without a digit, unlike numbers that are merely misspelt.
fn is_words(sheet: &Sheet, column: usize) -> bool {
    let has_digit = |cell: &str| cell.bytes().any(|byte| byte.is_ascii_digit());
    has_text(sheet, column) && !present(sheet, column).any(has_digit)
}

/// Whether the cells are 0, 1, 2... or 1, 2, 3..., for longer than data would be by chance.
fn counts_rows(sheet: &Sheet, column: usize) -> bool {
    let counts_from = |first: usize| {
        sheet
            .column(column)
            .zip(first..)
            .all(|(cell, count)| cell.parse() == Ok(count))
    };
    sheet.rows() >= 5 && (counts_from(0) || counts_from(1))
}
