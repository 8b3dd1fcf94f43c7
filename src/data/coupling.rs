//! Reads the weights between a panel's units: a list of pairs, or a square table.

use std::collections::{BTreeMap, HashMap};

use smc_core::{Coupling, DataProblem, Result};

use super::Reader;
use super::cell::{is_among, shown};
use super::frame::{DataFrame, RowOrigin};
use super::units::UnitKey;

/// The headers of a list's columns.
const LIST: [&str; 3] = [
    "to target destination",
    "from source origin",
    "weight value",
];

/// A name in the file, and its line.
type Name<'a> = (&'a str, Option<usize>);

impl Reader<'_> {
    /// `units` gives each one's place. If it is a `selection`, the file's other units are left out.
    pub(super) fn read_coupling(
        mut self,
        units: &BTreeMap<UnitKey, usize>,
        is_selection: bool,
    ) -> Result<(Coupling, RowOrigin)> {
        let wanted = Vec::from_iter(
            LIST.iter()
                .flat_map(|words| words.split(' '))
                .map(str::to_owned),
        );
        let frame = self.sheet(&wanted, false)?.into_frame(self.mark)?;
        let (mut provenance, mut weights) = (frame.provenance.clone(), HashMap::new());
        self.options.skips_fill_check = true;
        let (mut is_named, mut is_cut) = (vec![false; units.len()], false);
        for (names, weight) in self.entries(&frame)? {
            let [to, from] = names.map(|(name, line)| match units.get(&UnitKey::of(name)) {
                None if !is_selection => {
                    let reason = format!("`{}` is no unit of the data; a list has the columns from, to and weight, and a table has the units' names above and beside it", shown(name));
                    Err(provenance.error(line, DataProblem::Value, reason))
                }
                place => Ok(place.copied()),
            });
            let (Some(to), Some(from)) = (to?, from?) else {
                is_cut = true;
                continue;
            };
            (is_named[to], is_named[from]) = (true, true);
            if weights.insert((to, from), weight).is_some() {
                let reason = format!(
                    "the weight from `{}` to `{}` is given twice",
                    shown(names[1].0),
                    shown(names[0].0)
                );
                return Err(provenance.error(names[0].1, DataProblem::Row, reason));
            }
        }
        (provenance.notes).extend(
            is_cut.then(|| "the weights of units that were not chosen are left out".to_owned()),
        );
        let mut unnamed = units.iter().filter(|&(_, &place)| !is_named[place]);
        provenance.notes.extend(unnamed.next().map(|(first, _)| {
            let others = match unnamed.count() {
                0 => String::new(),
                count => format!(" or {count} more"),
            };
            format!("it does not name `{first}`{others}, so nothing couples them")
        }));
        let entries = weights
            .into_iter()
            .map(|((to, from), weight)| (to, from, weight));
        Ok((Coupling::sparse(units.len(), entries)?, provenance))
    }

    /// Each weight, with the unit whose sum it is in and the unit that it weighs.
    fn entries<'a>(&self, frame: &'a DataFrame) -> Result<Vec<([Name<'a>; 2], f64)>> {
        let name =
            |column: usize, row: usize| (&frame.columns[column].cells[row], Some(frame.lines[row]));
        let weights = |column: usize| {
            let numbers = self.options.numbers(frame, column)?;
            let missing = numbers.iter().position(|weight| !weight.is_finite());
            missing.map_or(Ok(numbers), |row| {
                Err(frame.error(
                    column,
                    row,
                    DataProblem::Value,
                    "is no weight; write 0 for none",
                ))
            })
        };
        if let [Some(to), Some(from), Some(weight)] = LIST.map(|words| {
            frame
                .columns
                .iter()
                .position(|column| is_among(&column.name, words))
        }) {
            return Ok(weights(weight)?
                .into_iter()
                .enumerate()
                .map(|(row, weight)| ([name(to, row), name(from, row)], weight))
                .collect());
        }
        let mut entries = Vec::new();
        for (column, header) in frame.columns.iter().enumerate().skip(1) {
            let from = (header.name.as_str(), frame.provenance.header_line);
            entries.extend(
                weights(column)?
                    .into_iter()
                    .enumerate()
                    .map(|(row, weight)| ([name(0, row), from], weight)),
            );
        }
        match frame.columns.len() == frame.lines.len() + 1 {
            true => Ok(entries),
            false => {
                let reason = "it is neither a list with the columns from, to and weight, nor a square table with the units' names above and beside it";
                Err(frame.provenance.error(None, DataProblem::Column, reason))
            }
        }
    }
}
