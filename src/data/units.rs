//! Cuts a long file into its units' rows, and reads them all in one way.

use std::collections::BTreeMap;

use smc_core::{DataProblem, Error, Result};
use smc_model::TimeStep;

use super::cell::{same_name, shown};
use super::sheet::Sheet;
use super::{Dataset, Reader};
use crate::calendar::Spacing;

/// What a unit's name comes to, whatever its letter case and however a whole number is written. Numbers sort first,
/// by their size.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnitKey {
    Number(i128),
    Text(String),
}

impl UnitKey {
    pub fn of(name: &str) -> Self {
        let name = name.trim();
        (name.strip_suffix(".0").unwrap_or(name).parse())
            .map_or_else(|_| Self::Text(name.to_lowercase()), Self::Number)
    }
}

/// Each unit's name as it first comes, and its rows.
pub type UnitSheets = BTreeMap<UnitKey, (String, Sheet)>;

impl Sheet {
    pub fn has_column(&self, name: &str) -> bool {
        self.header.iter().any(|header| same_name(header, name))
    }

    pub fn by_unit(mut self, column: &str) -> Result<UnitSheets> {
        let place = self.provenance.find(&self.header, column)?;
        self.file_mark = self.shown_mark();
        self.provenance.chosen_by.push(column.to_owned());
        let mut units = UnitSheets::new();
        for row in std::mem::take(&mut self.rows) {
            let name = row.cell(place).trim();
            if name.is_empty() {
                let (file, header) = (&self.provenance.file, shown(&self.header[place]));
                return Err(Error::data(
                    file,
                    Some(row.line),
                    Some(&header),
                    DataProblem::Value,
                    "the row names no unit",
                ));
            }
            let unit = units
                .entry(UnitKey::of(name))
                .or_insert_with(|| (name.to_owned(), self.clone()));
            unit.1.rows.push(row);
        }
        Ok(units)
    }

    /// The one value that all its rows have in this column, which then holds no data.
    pub fn take_label(&mut self, column: &str) -> Result<UnitKey> {
        let place = self.provenance.find(&self.header, column)?;
        let label = self.rows[0].cell(place);
        if let Some(row) = self.rows.iter().find(|row| {
            row.cell(place).trim().is_empty() || UnitKey::of(row.cell(place)) != UnitKey::of(label)
        }) {
            let reason = format!(
                "`{}` is blank, or is not the `{}` of line {}; a unit is in one block",
                shown(row.cell(place)),
                shown(label),
                self.rows[0].line
            );
            return Err(Error::data(
                &self.provenance.file,
                Some(row.line),
                Some(&shown(column)),
                DataProblem::Value,
                reason,
            ));
        }
        self.provenance.chosen_by.push(column.to_owned());
        Ok(UnitKey::of(label))
    }
}

/// Reads each unit's series. Its own rows might suggest other columns or a longer step than the others', so the
/// longest unit settles the columns. Unless the model `has_times`, the shortest step of any is the step of all.
pub fn read_alike(
    reader: &Reader,
    units: &UnitSheets,
    has_times: bool,
    read: impl Fn(Reader) -> Result<Dataset>,
) -> Result<Vec<Dataset>> {
    let (name, longest) = units
        .values()
        .max_by_key(|(_, sheet)| sheet.rows.len())
        .expect("a file has rows");
    let (mut usual, first) = (reader.of_sheet(longest), read(reader.of_sheet(longest)));
    match first {
        Ok(first) => {
            usual.columns = first.names[..first.observed].to_vec();
            let time = first.label_name().filter(|name| {
                first.axis.style.is_some() && !has_times && longest.has_column(name)
            });
            usual.options.time = usual.options.time.or(time.map(str::to_owned));
        }
        Err(Error::Data {
            problem: DataProblem::Step,
            ..
        }) => {}
        Err(error) => return Err(error.in_unit(name)),
    }
    let mut found = Vec::from_iter(units.values().map(|(_, sheet)| read(usual.of_sheet(sheet))));
    let spacing = |read: &Result<Dataset>| read.as_ref().ok()?.end.map(|(_, spacing)| spacing);
    let shortest = found
        .iter()
        .filter(|read| spacing(read).is_some())
        .min_by(|a, b| length(spacing(a)).total_cmp(&length(spacing(b))));
    if let Some(Ok(finest)) = shortest.filter(|_| !has_times && usual.options.step.is_none()) {
        let name = finest.step.clone();
        usual.options.step =
            name.as_ref()
                .and_then(|name| name.parse().ok())
                .or(match finest.end {
                    Some((_, Spacing::Even(step) | Spacing::Days(step))) => {
                        Some(TimeStep::Every(step))
                    }
                    _ => None,
                });
        for (found, (unit, sheet)) in found.iter_mut().zip(units.values()) {
            match found {
                Ok(data) if data.step == name || data.lines.len() == 1 => {}
                Ok(data) if usual.options.step.is_none() => {
                    let [own, usual] =
                        [&data.step, &name].map(|step| step.as_deref().unwrap_or("row"));
                    let reason = format!("its step is {own}, but another unit's is {usual}");
                    return Err(data
                        .provenance
                        .error(None, DataProblem::Step, reason)
                        .in_unit(unit));
                }
                Ok(_)
                | Err(Error::Data {
                    problem: DataProblem::Step,
                    ..
                }) => *found = read(usual.of_sheet(sheet)),
                Err(_) => {}
            }
        }
    }
    (found.into_iter().zip(units.values()))
        .map(|(found, (name, _))| found.map_err(|error| error.in_unit(name)))
        .collect()
}

/// Roughly, for dates in days.
fn length(spacing: Option<Spacing>) -> f64 {
    match spacing {
        Some(Spacing::Even(length) | Spacing::Days(length)) => length,
        Some(Spacing::Weekdays) => 1.4,
        Some(Spacing::Months { count, .. }) => 30.4 * f64::from(count),
        None => f64::INFINITY,
    }
}
