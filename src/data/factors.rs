//! Numbers the labels in a factor's column.

use std::collections::BTreeMap;

use smc_core::{DataProblem, Result};

use super::cell::{is_among, list, shown};
use super::frame::{ColumnKind, DataFrame};
use super::units::UnitKey;

/// Gives the `column` the place of each label among the levels, and gives those. They are the `known` ones, if there are any.
pub fn encode(frame: &mut DataFrame, column: usize, known: &[String]) -> Result<Vec<String>> {
    let cells = &frame.columns[column].cells;
    let refuse = |row: usize, reason: &str| frame.error(column, row, DataProblem::Value, reason);
    let mut firsts = BTreeMap::new();
    for (row, cell) in cells.iter().enumerate() {
        // `none` and `?` may well be the names of groups.
        if cell.is_empty() || is_among(cell, "na nan #n/a <na> null") {
            return Err(refuse(
                row,
                "is missing, which a group's label may not be; if it is a label, rename it",
            ));
        }
        let first: usize = *firsts.entry(UnitKey::of(cell)).or_insert(row);
        if &cells[first] != cell {
            let (other, line) = (shown(&cells[first]), frame.lines[first]);
            return Err(refuse(
                row,
                &format!(
                    "may be the `{other}` of line {line} or another group; write them alike, or rename one"
                ),
            ));
        }
    }
    let levels = match known {
        [] => firsts
            .into_values()
            .map(|row| cells[row].to_owned())
            .collect(),
        _ => known.to_vec(),
    };
    let places = BTreeMap::from_iter(levels.iter().map(|level| UnitKey::of(level)).zip(0u32..));
    let place = |(row, cell)| match places.get(&UnitKey::of(cell)) {
        Some(&place) => Ok(f64::from(place)),
        None => Err(refuse(
            row,
            &format!(
                "is none of the model's levels, which are {}",
                list(levels.iter().map(String::as_str))
            ),
        )),
    };
    frame.columns[column].numbers =
        Ok(cells.iter().enumerate().map(place).collect::<Result<_>>()?);
    frame.columns[column].kind = ColumnKind::Labels;
    Ok(levels)
}
