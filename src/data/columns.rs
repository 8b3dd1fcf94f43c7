//! Which columns of a frame are the observations, and which one labels its rows.

use smc_core::{DataProblem, Error, Result};

use super::cell::{boolean, is_missing, list, same_name, shown};
use super::frame::{ColumnKind, DataFrame, TypedColumn};
use super::number::is_number;
use crate::calendar::{Role, Times};

/// Headers of columns that name the rows. R and pandas write the last three over row names.
const ROW_NAMES: [&str; 6] = ["index", "id", "row", "", "...1", "unnamed: 0"];
/// What a download of a market's prices calls the one that is wanted, best first.
const CLOSES: [&str; 5] = ["adj close", "close", "close/last", "last", "price"];

/// The columns for `observations`, where only one choice can be meant.
pub fn implied(
    frame: &mut DataFrame,
    observations: &[String],
    taken: &[usize],
) -> Result<Vec<usize>> {
    // `Y` may be a year, so a single letter must be the model's own.
    let is_there = |name: &String| {
        let is_loose =
            |column: &TypedColumn| name.chars().count() > 1 && same_name(&column.name, name);
        frame.columns.iter().any(|c| c.name == *name || is_loose(c))
    };
    if observations.iter().all(is_there) {
        return frame.all_named(observations);
    } else if let Some(close) = CLOSES.iter().find_map(|name| frame.named(name).ok())
        && (observations.len() == 1 && frame.named("high").and(frame.named("low")).is_ok())
    {
        let note = format!("`{}` is taken as the price", frame.columns[close].name);
        frame.provenance.notes.push(note);
        return Ok(vec![close]);
    }
    let (all, mut columns) = (&frame.columns, Vec::from_iter(0..frame.columns.len()));
    columns.retain(|&k| {
        !matches!(all[k].kind, ColumnKind::Words | ColumnKind::Joined)
            && Role::of(&all[k].name).is_none()
    });
    columns.retain(|&k| !taken.contains(&k) && !names_rows(frame, k) && !is_padding(frame, k));
    // While there are too many candidates, the less likely kinds of column go.
    let is_index = |k: usize| k == 0 && counts_rows(&all[k]) || holds_times(&all[k]);
    let [is_empty, is_flag] =
        [ColumnKind::Empty, ColumnKind::Booleans].map(|x| move |k: usize| all[k].kind == x);
    for is_unlikely in [&is_index as &dyn Fn(usize) -> bool, &is_empty, &is_flag] {
        if columns.iter().filter(|&&k| !is_unlikely(k)).count() >= observations.len() {
            columns.retain(|&k| !is_unlikely(k));
        }
    }
    // A header that is really the first row would cost a time step. pandas counts from 0.
    for (place, name) in columns.iter().map(|&k| &all[k].name).enumerate() {
        let is_datum = is_missing(name) || is_number(name) || boolean(name).is_some();
        if is_datum && *name != place.to_string() {
            let reason = match name.as_str() {
                "" => "a column of numbers has no name; add one, or name the observations".into(),
                _ => format!("`{}` looks like data, but is in the header", shown(name)),
            };
            return Err((frame.provenance).error(
                frame.provenance.header_line,
                DataProblem::Choice,
                reason,
            ));
        }
    }
    let is_misplaced = |(k, name): (&usize, &String)| {
        frame
            .named(name)
            .is_ok_and(|at| at != *k && columns.contains(&at))
    };
    if columns.len() == observations.len() && !columns.iter().zip(observations).any(is_misplaced) {
        return Ok(columns);
    }
    Err(match observations {
        [_] => unclear(frame, "the observed column"),
        names => unclear(frame, &format!("the columns for {}", names.join(" and "))),
    })
}

/// The column that best labels the rows, and whether it holds their times.
pub fn label(frame: &DataFrame, observed: &[usize], covariates: &[usize]) -> Option<(usize, bool)> {
    let merit = |(k, column): (usize, &TypedColumn)| {
        if observed.contains(&k) || matches!(column.kind, ColumnKind::Empty | ColumnKind::Joined) {
            return None;
        }
        // `T` may be a temperature.
        let is_named = Role::of(&column.name).is_some() && column.name != "T";
        let is_dates = column.kind == ColumnKind::Dates;
        let is_time = is_dates || is_named || holds_times(column);
        let distinct = (is_time || names_rows(frame, k)).then(|| column.distinct().len())?;
        // A covariate such as `period` may be 0 or 1, and a date of download is constant.
        let is_time = (is_time && matches!(column.kind, ColumnKind::Dates | ColumnKind::Numbers))
            && (distinct == frame.lines.len()
                || !covariates.contains(&k) && (distinct > 1 || is_named));
        let rank = std::cmp::Reverse((Role::of(&column.name), k));
        Some((is_time, distinct > 1, is_dates, is_named, distinct, rank))
    };
    let (is_time, .., rank) = frame.columns.iter().enumerate().filter_map(merit).max()?;
    Some((rank.0.1, is_time))
}

/// Whether the column holds dates, row names or an index, rather than a quantity.
pub fn names_rows(frame: &DataFrame, index: usize) -> bool {
    let column @ TypedColumn { name, kind, .. } = &frame.columns[index];
    ROW_NAMES.contains(&name.to_lowercase().as_str()) && (index == 0 || !name.is_empty())
        // R reads its own row names back as `X`.
        || index == 0 && name == "X" && counts_rows(column)
        || *kind == ColumnKind::Dates
}

/// Whether the column has neither a name nor a value.
pub fn is_padding(frame: &DataFrame, index: usize) -> bool {
    let TypedColumn { name, kind, .. } = &frame.columns[index];
    (frame.provenance.header_line.is_none() || name.is_empty()) && *kind == ColumnKind::Empty
}

/// Whether the name is one of those for a time or a row.
pub fn is_label(name: &str) -> bool {
    Role::of(name).is_some() || !name.is_empty() && ROW_NAMES.contains(&&*name.to_lowercase())
}

pub fn unclear(frame: &DataFrame, wanted: &str) -> Error {
    let names = list(frame.columns.iter().map(AsRef::as_ref));
    let reason = format!("it is not clear which to take as {wanted}: there are {names}");
    (frame.provenance).error(frame.provenance.header_line, DataProblem::Choice, reason)
}

/// Whether the cells are 0, 1, 2... or 1, 2, 3..., for longer than data would be by chance.
fn counts_rows(TypedColumn { cells, .. }: &TypedColumn) -> bool {
    let counts_from = |first: usize| (first..).zip(cells).all(|(k, cell)| cell.parse() == Ok(k));
    cells.len() >= 5 && (counts_from(0) || counts_from(1))
}

/// Whether a column whose name is no sure one of time holds times all the same.
fn holds_times(column: &TypedColumn) -> bool {
    let is_compact = column.cells.len() > 2
        && column.cells[0].len() > 5
        && column.cells[0].parse::<u64>().is_ok();
    match &column.numbers {
        Ok(_) if is_compact && !Times::of_dates(column.cells.iter()).is_empty() => true,
        Ok(numbers) => Times::are_plausible(numbers, &column.name),
        Err(_) => column.kind == ColumnKind::Numbers && Role::suggested_by(&column.name).is_some(),
    }
}
