//! The times of a frame's rows.

use std::collections::HashMap;

use smc_core::{DataProblem, Error, Result};
use smc_model::TimeStep;
use smc_model::calendar::{TimeUnit, Timing};

use super::cell::{is_missing, list, same_name, shown};
use super::frame::{ColumnKind, DataFrame, TypedColumn};
use super::records::is_value;
use crate::calendar::{Objection, Role, Timeline, TimelineOptions, Times, spread};

/// Makes one column of dates that are spread over several, and sets the parts aside.
pub fn join(frame: &mut DataFrame, observed: &[String]) {
    let part = |index: usize| {
        let TypedColumn { name, cells, .. } = &frame.columns[index];
        let kind = frame.columns[index].kind;
        let is_part = kind == ColumnKind::Dates
            || kind != ColumnKind::Empty && Role::suggested_by(name).is_some();
        let is_free = !observed.iter().any(|other| same_name(other, name));
        let cells = (is_part && is_free).then(|| cells.iter().collect())?;
        Some(spread::DateColumn { index, name, cells })
    };
    let parts = (0..frame.columns.len()).filter_map(part);
    let Some(joined) = spread::join(&Vec::from_iter(parts)) else {
        return;
    };
    let mut column = TypedColumn::new("date", joined.texts.into(), None, |_| None);
    let first = &mut frame.columns[joined.columns[0]];
    // A date that gains its time of day keeps its name.
    if first.kind == ColumnKind::Dates || first.name.eq_ignore_ascii_case("date") {
        column.name = std::mem::take(&mut first.name);
    }
    (joined.columns.iter()).for_each(|&k| frame.columns[k].kind = ColumnKind::Joined);
    frame.columns.push(column);
}

/// A column of times of day stands for the dates that it was joined to.
pub fn whole(frame: &DataFrame, column: usize) -> usize {
    match &frame.columns[column] {
        part if part.kind == ColumnKind::Joined && part.numbers.is_err() => frame.columns.len() - 1,
        _ => column,
    }
}

/// The rows in the order of the times in a `column`, each on its step.
pub fn timeline(
    frame: &DataFrame,
    column: usize,
    observed: &[usize],
    time_options: &TimelineOptions,
) -> Result<Timeline> {
    // Labels with few digits are names, which have no order.
    let is_timelike = |cell: &&str| is_value(cell) || cell.matches(char::is_numeric).count() >= 4;
    let timelike = frame.columns[column].cells.iter().filter(is_timelike);
    let are_names = 2 * timelike.count() <= frame.lines.len();
    let readings = match readings(frame, column) {
        Err(_)
            if (time_options.is_forced || are_names) && time_options.timing.covariate.is_none() =>
        {
            return Ok(Timeline::of_rows(frame.lines.len()));
        }
        readings => readings?,
    };
    if !time_options.is_forced {
        check_units(
            frame,
            column,
            observed,
            time_options.timing.covariate.is_some(),
        )?;
    }
    Timeline::new(readings, time_options).map_err(|objection| {
        let (row, reason) = match objection {
            Objection::SameStep([a, b]) => {
                (b, &*format!("is on the step of line {}", frame.lines[a]))
            }
            Objection::GoesBack(row) => (row, "may start a new cycle, or be out of order"),
            Objection::Uneven(row) => (row, "ends the widest gap in times that show no one step"),
            Objection::MissingOrTotal(row, step) => (row, &*format!(
                "follows a gap in steps of `{step}`, and the model has an accumulator. If a report is \
                 missing, add a row with NA or state that step; if this row is a total over the gap, \
                 make each row a step"
            )),
            Objection::RoundedOrUneven(step) => (0, &*format!(
                "and the rest may be steps of `{step}`, coarsely rounded, and the model has an \
                 accumulator. If they are, state that step; if they are exact, make each row a step"
            )),
            Objection::Rounded(resolution) => {
                let reason = format!(
                    "and the other times are rounded to {resolution}, and cannot be put on the steps in \
                     just one way; save them with more decimals"
                );
                return frame.error(column, 0, DataProblem::Value, &reason);
            }
            Objection::Weekdays => (0, "and the rest are weekdays; a weekend may count or not"),
            Objection::DayOrMonthFirst => {
                let reason = "may have its day or its month first; write dates as 2024-12-31";
                return frame.error(column, 0, DataProblem::Value, reason);
            }
        };
        frame.error(column, row, DataProblem::Step, reason)
    })
}

/// Refuses times of another `unit` than the model's, or than its covariate table's.
pub fn check_unit(frame: &DataFrame, column: usize, unit: TimeUnit, timing: Timing) -> Result<()> {
    use TimeUnit::{Dates, Numbers};
    let reason = match (unit, timing.takes_dates, timing.table_unit) {
        (Numbers(_), Some(true), _) => "is not a date, but the model needs dates",
        (Dates, ..) if timing.is_in_years => {
            "is a date, but the model takes its time in decimal years, such as 2021.25"
        }
        (Dates, Some(false), _) => {
            "is a date, but the model takes its time as a number; for dates it needs `time_since_date`"
        }
        (Dates, _, Some(Numbers(_))) => {
            "is a date, but the covariate table's times are numbers; give both dates, or both numbers"
        }
        (Numbers(_), _, Some(Dates)) => {
            "is a number, but the covariate table's times are dates; give both dates, or both numbers"
        }
        (Numbers(Some(unit)), ..) if timing.is_in_years && unit != TimeStep::Year => {
            &format!("counts {unit}s by its header, but the model takes its time in years")
        }
        (Numbers(Some(unit)), _, Some(Numbers(Some(other)))) if unit != other => {
            &format!("counts {unit}s by its header, but the covariate table's times count {other}s")
        }
        _ => return Ok(()),
    };
    Err(frame.error(column, 0, DataProblem::Value, reason))
}

/// Each way to read a column's times.
fn readings(frame: &DataFrame, column: usize) -> Result<Vec<Times>> {
    let (cells, numbers) = (&frame.columns[column].cells, &frame.columns[column].numbers);
    if let Some(row) = cells.iter().position(is_missing) {
        let reason = "is no time; give the row one, or remove it if it is a total";
        return Err(frame.error(column, row, DataProblem::Value, reason));
    }
    let is_decimal = numbers.is_ok() && cells[0].contains('.');
    let of_file = (frame.provenance.date_orders.iter())
        .find(|(name, _)| same_name(name, &frame.columns[column].name));
    let orders = of_file.map(|(_, orders)| &orders[..]);
    let dates = Times::by_order(cells.iter().filter(|_| !is_decimal), orders);
    if !dates.is_empty() {
        return Ok(dates.into_iter().map(|(_, times)| times).collect());
    }
    // Such as `Week 3` or `1990/91`.
    let number = |cell: &str| {
        cell.split(|c: char| !c.is_numeric())
            .find_map(|n| n.parse().ok())
    };
    let counts = || cells.iter().map(number).collect::<Option<Vec<f64>>>();
    let is_one_way = |x: &Vec<f64>| x.is_sorted_by(|a, b| a < b) || x.is_sorted_by(|a, b| a > b);
    let values = numbers.clone().ok().or_else(|| counts().filter(is_one_way));
    let times = values.and_then(|values| Times::of_numbers(values, &frame.columns[column].name));
    times.map(|times| vec![times]).ok_or_else(|| {
        let row = cells.iter().position(|cell| !is_value(cell)).unwrap_or(0);
        let reason = "cannot be read as a time, in one way with the rest of its column";
        frame.error(column, row, DataProblem::Step, reason)
    })
}

/// Refuses two rows of one time, if another column shows them to be of different units.
fn check_units(
    frame: &DataFrame,
    column: usize,
    observed: &[usize],
    has_clock: bool,
) -> Result<()> {
    let (times, mut seen) = (&frame.columns[column].cells, HashMap::new());
    let Some((one, other)) = (0..times.len()).find_map(|k| Some((seen.insert(&times[k], k)?, k)))
    else {
        return Ok(());
    };
    let units = frame.columns.iter().enumerate().filter_map(|(k, unit)| {
        let differs = unit.cells[one] != unit.cells[other]
            && !observed.contains(&k)
            && unit.kind != ColumnKind::Joined;
        let (units, is_text) = (differs.then(|| unit.distinct())?, unit.numbers.is_err());
        // A model with a time may see several rows at once, each with its covariates.
        let is_code = 2 * units.len() <= times.len() && !has_clock;
        let is_unit = is_text && unit.kind != ColumnKind::Dates || is_code;
        is_unit.then_some((!is_text, units.len(), k, units))
    });
    units.min().map_or(Ok(()), |(.., k, units)| {
        let (name, units) = (shown(&frame.columns[k].name), list(units.into_iter()));
        let time = shown(&times[other]);
        let reason =
            format!("`{time}` comes again, so there is a series for each `{name}`: {units}");
        let (file, line, name) = (
            &frame.provenance.file,
            Some(frame.lines[other]),
            Some(&*name),
        );
        Err(Error::data(file, line, name, DataProblem::Units, reason))
    })
}
