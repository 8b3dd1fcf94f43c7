//! Which columns of a file are the observations, and which one dates them.

use smc_core::{DataProblem, Error, Result};

use super::cell::{is_among, is_missing, same_name, shown};
use super::number::{self, DecimalMark};
use super::records::SAMPLE;
use super::{dates, sheet::Sheet};

/// Headers of columns that say when, best first.
const TIMES: &[&str] = &[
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
];
/// Headers of columns that say which. R and pandas write the last three over row names.
const ROW_NAMES: &[&str] = &["index", "id", "row", "", "...1", "unnamed: 0"];

/// The column called `name`: exactly, or else in any letter case.
pub fn named(sheet: &Sheet, name: &str) -> Result<usize> {
    let reason = match matching(sheet, name)[..] {
        [column] => return Ok(column),
        [] => format!(
            "there is no column `{name}`; the columns are {}",
            list(sheet)
        ),
        [first, second, ..] => format!(
            "columns {} and {} are both called `{name}`; rename one",
            first + 1,
            second + 1
        ),
    };
    Err(sheet.error_in_header(DataProblem::Column, reason))
}

/// The columns for `observations`, where only one choice can be meant.
pub fn implied(sheet: &Sheet, observations: &[String], taken: &[usize]) -> Result<Vec<usize>> {
    // `Y` may be a year, so a single letter must be the model's own.
    let is_there = |name: &String| match name.chars().count() {
        1 => sheet.header.contains(name),
        _ => !matching(sheet, name).is_empty(),
    };
    if sheet.header_line.is_some() && observations.iter().all(is_there) {
        return observations.iter().map(|name| named(sheet, name)).collect();
    }
    if observations.len() == 1 && sheet.may_be_one_column() {
        return Err(sheet.one_column_or_two());
    }
    let mut columns = Vec::from_iter(0..sheet.header.len());
    columns.retain(|&column| {
        !taken.contains(&column)
            && !is_label(sheet, column)
            && !is_words(sheet, column)
            && !is_padding(sheet, column)
    });
    if columns.len() > observations.len() && counts_rows(sheet, columns[0]) {
        columns.remove(0);
    }
    let names = || columns.iter().map(|&column| &sheet.header[column]);
    let by_name = |name| names().position(|header| same_name(header, name));
    let places = Vec::from_iter(observations.iter().map(|name| by_name(name)));
    let is_in_place = |(own, place): (usize, &Option<usize>)| place.is_none_or(|at| at == own);
    // A header that is really the first row would cost a time step.
    if let Some(name) = names().find(|name| is_missing(name) || number::is_number(name)) {
        let reason = match name.as_str() {
            "" => "a column of numbers has no name; add one, or name the observations".to_owned(),
            _ => format!("`{}` looks like data, but is in the header", shown(name)),
        };
        return Err(sheet.error_in_header(DataProblem::Choice, reason));
    }
    if columns.len() == observations.len() {
        if places.iter().enumerate().all(is_in_place) {
            return Ok(columns);
        } else if let Some(places) = places.into_iter().collect::<Option<Vec<_>>>() {
            return Ok(places.into_iter().map(|place| columns[place]).collect());
        }
    }
    let wanted = match observations {
        [_] => "the observed column".to_owned(),
        _ => format!("the columns for {}", observations.join(" and ")),
    };
    Err(unclear(sheet, &wanted))
}

/// The response of a logistic regression, where only one column can be it.
pub fn only_binary(sheet: &Sheet) -> Result<usize> {
    let is_bit = |cell: &str| {
        let values = [DecimalMark::Point, DecimalMark::Comma].map(|mark| number::parse(cell, mark));
        values.contains(&Some(0.0)) || values.contains(&Some(1.0))
    };
    // A cell that is no number at all gets its own message later.
    let is_binary = |&column: &usize| {
        let mut numbers = sheet.column(column).filter(|cell| number::is_number(cell));
        numbers.next().is_some_and(is_bit) && numbers.all(is_bit)
    };
    match Vec::from_iter((0..sheet.header.len()).filter(is_binary))[..] {
        [only] => Ok(only),
        _ => Err(unclear(sheet, "the 0/1 response")),
    }
}

/// Whether the column holds dates, row names or an index, rather than a covariate.
pub fn identifies_rows(sheet: &Sheet, column: usize) -> bool {
    let name = &sheet.header[column];
    is_among(name, ROW_NAMES) && (column == 0 || !name.is_empty())
        // R reads its own row names back as `X`.
        || column == 0 && name == "X" && counts_rows(sheet, column)
        || is_mostly(sheet, column, dates::is_date)
}

/// Whether the column has neither a name nor a value.
pub fn is_padding(sheet: &Sheet, column: usize) -> bool {
    (sheet.header_line.is_none() || sheet.header[column].is_empty()) && !has_text(sheet, column)
}

/// The column that best labels the rows, if any: dates before years and indices.
pub fn label(sheet: &Sheet, observed: &[usize]) -> Option<usize> {
    let others = (0..sheet.header.len()).filter(|column| !observed.contains(column));
    others
        .filter(|&column| is_label(sheet, column) && has_text(sheet, column))
        .min_by_key(|&column| {
            let rank = label_rank(&sheet.header[column]).unwrap_or(usize::MAX);
            (!is_mostly(sheet, column, dates::is_date), rank)
        })
}

pub fn label_rank(name: &str) -> Option<usize> {
    let mut labels = TIMES.iter().chain(ROW_NAMES);
    labels.position(|label| name.eq_ignore_ascii_case(label))
}

/// Whether over half of the column's first cells pass the test.
pub fn is_mostly(sheet: &Sheet, column: usize, test: impl Fn(&str) -> bool) -> bool {
    let cells = sheet.column(column).take(SAMPLE);
    2 * cells.clone().filter(|cell| test(cell)).count() > cells.count()
}

fn matching(sheet: &Sheet, name: &str) -> Vec<usize> {
    let mut found = Vec::from_iter(0..sheet.header.len());
    found.retain(|&column| same_name(&sheet.header[column], name));
    if found.iter().any(|&column| sheet.header[column] == name) {
        found.retain(|&column| sheet.header[column] == name);
    }
    found
}

fn unclear(sheet: &Sheet, wanted: &str) -> Error {
    let reason = format!(
        "it is not clear which to take as {wanted}: there are {}",
        list(sheet)
    );
    sheet.error_in_header(DataProblem::Choice, reason)
}

fn list(sheet: &Sheet) -> String {
    const SHOWN: usize = 30;
    let more = if sheet.header.len() > SHOWN {
        ", ..."
    } else {
        ""
    };
    let names = sheet.header.iter().take(SHOWN);
    Vec::from_iter(names.map(|name| format!("`{}`", shown(name)))).join(", ") + more
}

fn is_label(sheet: &Sheet, column: usize) -> bool {
    is_among(&sheet.header[column], TIMES) || identifies_rows(sheet, column)
}

fn has_text(sheet: &Sheet, column: usize) -> bool {
    sheet.column(column).next().is_some()
}

/// Text without a digit, unlike numbers that are merely misspelt.
fn is_words(sheet: &Sheet, column: usize) -> bool {
    let has_digit = |cell: &str| cell.contains(char::is_numeric);
    has_text(sheet, column) && !sheet.column(column).any(has_digit)
}

/// Whether the cells are 0, 1, 2... or 1, 2, 3..., for longer than data would be by chance.
fn counts_rows(sheet: &Sheet, column: usize) -> bool {
    let counts_from = |first: usize| {
        let mut cells = sheet.column(column).zip(first..);
        cells.all(|(cell, count)| cell.parse() == Ok(count))
    };
    sheet.column(column).nth(4).is_some() && (counts_from(0) || counts_from(1))
}
