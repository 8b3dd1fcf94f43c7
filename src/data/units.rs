//! Cuts a long file into its units' rows, and reads them all in one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use smc_core::{DataProblem, Error, Result};
use smc_model::TimeStep;

use super::cell::{same_name, shown};
use super::sheet::Sheet;
use super::{Dataset, Reader};
use crate::calendar::{Spacing, Times, is_date};

/// What matches a unit's name across files, whatever its letter case and however a whole number is written. Numbers
/// sort first, by their size.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnitKey {
    Number(i128),
    Text(String),
}

impl fmt::Display for UnitKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => shown(text).fmt(f),
        }
    }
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
        self.provenance.date_orders = self.date_orders();
        let mut units = UnitSheets::new();
        for row in std::mem::take(&mut self.rows) {
            let name = row.cell(place).trim();
            let refusal = |reason: &str| {
                let (file, header) = (&self.provenance.file, shown(&self.header[place]));
                Error::data(
                    file,
                    Some(row.line),
                    Some(&header),
                    DataProblem::Value,
                    reason,
                )
            };
            if name.is_empty() {
                return Err(refusal("the row names no unit"));
            }
            let (first, sheet) = units
                .entry(UnitKey::of(name))
                .or_insert_with(|| (name.to_owned(), self.clone()));
            if first != name {
                return Err(refusal(&format!(
                    "`{}` may be the `{}` of line {} or another unit; write them alike, or rename one",
                    shown(name),
                    shown(first),
                    sheet.rows[0].line
                )));
            }
            sheet.rows.push(row);
        }
        Ok(units)
    }

    fn date_orders(&self) -> Vec<(String, Vec<&'static str>)> {
        let of_column = |(place, name): (usize, &String)| {
            let cells = self.rows.iter().map(|row| row.cell(place).trim());
            let cells = is_date(cells.clone().next()?).then(|| BTreeSet::from_iter(cells))?;
            let readings = Times::by_order(cells.iter().copied(), None);
            let orders = Vec::from_iter(readings.into_iter().map(|(order, _)| order));
            (!orders.is_empty()).then(|| (name.clone(), orders))
        };
        self.header
            .iter()
            .enumerate()
            .filter_map(of_column)
            .collect()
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

/// Reads each unit's series, with the dates of all in one order. If the file allows several, it is the one that leaves
/// the fewest gaps, and among equals the one that the longest unit would have alone.
pub fn read_alike(
    reader: &Reader,
    units: &UnitSheets,
    has_times: bool,
    read: impl Fn(Reader) -> Result<Dataset>,
) -> Result<Vec<Dataset>> {
    let (place, (name, longest)) = longest(units);
    let columns = longest.provenance.date_orders.iter();
    let ways = columns.map(|(_, orders)| orders.len()).max().unwrap_or(1);
    if ways == 1 {
        return read_in_step(reader, units, has_times, &read);
    }
    let in_one_way = |way: usize| {
        let mut units = units.clone();
        for (_, orders) in units
            .values_mut()
            .flat_map(|(_, sheet)| &mut sheet.provenance.date_orders)
        {
            *orders = vec![orders[way % orders.len()]];
        }
        read_in_step(reader, &units, has_times, &read)
    };
    let steps = |found: &Result<Vec<Dataset>>| match found {
        Ok(found) => found.iter().map(|data| data.lines.len()).sum(),
        Err(_) => usize::MAX,
    };
    let mut found = Vec::from_iter((0..ways).map(in_one_way));
    let fewest = found.iter().map(steps).min();
    found.retain(|found| Some(steps(found)) == fewest);
    let mut chosen = 0;
    if found.len() > 1 && found[0].is_ok() {
        let alone = read(reader.of_sheet(longest)).map_err(|error| error.in_unit(name))?;
        let end = |data: &Dataset| data.end.map(|(time, _)| time);
        let agrees = |found: &Result<Vec<Dataset>>| {
            found
                .as_ref()
                .is_ok_and(|found| end(&found[place]) == end(&alone))
        };
        chosen = found.iter().position(agrees).unwrap_or(0);
    }
    found.swap_remove(chosen)
}

fn longest(units: &UnitSheets) -> (usize, &(String, Sheet)) {
    (units.values().enumerate())
        .max_by_key(|(_, (_, sheet))| sheet.rows.len())
        .expect("a file has rows")
}

/// A unit's own rows might suggest other columns or a longer step than the others', so the longest unit settles the
/// columns. Unless the model `has_times`, the step that most rows show is the step of all.
fn read_in_step(
    reader: &Reader,
    units: &UnitSheets,
    has_times: bool,
    read: impl Fn(Reader) -> Result<Dataset>,
) -> Result<Vec<Dataset>> {
    let (_, (name, longest)) = longest(units);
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
    let spacing = |data: &Dataset| data.end.map(|(_, spacing)| spacing);
    let mut rows_by_step = BTreeMap::new();
    for data in found.iter().flatten().filter(|data| data.end.is_some()) {
        rows_by_step.entry(&data.step).or_insert((0, data)).0 +=
            data.lines.iter().flatten().count() - 1;
    }
    let commonest = rows_by_step
        .into_values()
        .max_by(|a, b| (a.0.cmp(&b.0)).then(length(spacing(b.1)).total_cmp(&length(spacing(a.1)))));
    if let Some((_, common)) = commonest.filter(|_| !has_times && usual.options.step.is_none()) {
        let (name, common_length) = (common.step.clone(), length(spacing(common)));
        usual.options.step =
            name.as_ref()
                .and_then(|name| name.parse().ok())
                .or(match common.end {
                    Some((_, Spacing::Even(step) | Spacing::Days(step))) => {
                        Some(TimeStep::Every(step))
                    }
                    _ => None,
                });
        for (found, (unit, sheet)) in found.iter_mut().zip(units.values()) {
            match found {
                Ok(data) if data.step == name => {}
                Ok(data) if data.lines.len() == 1 && usual.options.step.is_none() => {}
                Ok(data)
                    if data.lines.len() > 1
                        && (usual.options.step.is_none()
                            || length(spacing(data)) < common_length) =>
                {
                    let [own, usual] =
                        [&data.step, &name].map(|step| step.as_deref().unwrap_or("row"));
                    let reason = format!("its step is {own}, but that of most rows is {usual}");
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

/// Coupled units take their rows together, and a model without a time cannot see that their dates differ.
pub fn check_same_span(units: &UnitSheets, datasets: &[Dataset]) -> Result<()> {
    let span = |data: &Dataset| data.end.map(|(time, _)| (time, data.lines.len()));
    let mut dated = (units.values().zip(datasets)).filter(|(_, data)| data.end.is_some());
    let Some(((longest, _), usual)) = dated.clone().max_by_key(|(_, data)| data.lines.len()) else {
        return Ok(());
    };
    let Some(((name, _), odd)) = dated.find(|(_, data)| span(data) != span(usual)) else {
        return Ok(());
    };
    let [own, other] = [odd, usual].map(|data| {
        let [first, last] =
            [0, data.lines.len() - 1].map(|row| shown(data.label(row).unwrap_or("?")));
        format!("{first} to {last}")
    });
    let reason = format!(
        "its rows run from {own}, but those of `{}` from {other}; coupled units need the same times, with NA where one was not seen",
        shown(longest)
    );
    Err(odd
        .provenance
        .error(None, DataProblem::Row, reason)
        .in_unit(name))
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
