//! The columns of a model's data, and the series that its programs read.

use ndarray::{Array2, ArrayView1, ArrayView2, s};
use smc_core::graph::Op;
use smc_core::{Error, Precision, Result};

use crate::calendar::{self, Timing};
use crate::{Real, Support, recorder};

/// How far observed proportions may be from summing to 1.
const SIMPLEX_TOLERANCE: f64 = 1e-6;

/// Where an entry of the series comes from.
#[derive(Clone, Copy, Debug)]
enum SeriesEntry {
    Observation(usize),
    Covariate(usize),
    Elapsed,
    Date(DatePart),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum DatePart {
    Weekday,
    YearFraction,
}

#[derive(Clone, Copy, Debug)]
struct Clock {
    covariate: usize,
    start: Option<f64>,
}

/// Where some rows start in the whole of the data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub row: usize,
    /// The time of the row before.
    pub time: Option<f64>,
}

/// The data have a column for each observed component, then one for each covariate.
#[derive(Debug, Default)]
pub struct Layout {
    pub observation_names: Vec<String>,
    pub covariate_names: Vec<String>,
    /// Each observation's support, and how many columns it has.
    supports: Vec<(Support, usize)>,
    slots: Vec<SeriesEntry>,
    clock: Option<Clock>,
    pub timing: Timing,
}

impl Layout {
    pub(crate) fn add_observation(&mut self, names: Vec<String>, support: Support) -> Vec<Real> {
        self.supports.push((support, names.len()));
        let add = |name: String| {
            let value = self.add_slot(
                SeriesEntry::Observation(self.observation_names.len()),
                &name,
            );
            self.observation_names.push(name);
            value
        };
        names.into_iter().map(add).collect()
    }

    /// Where the series comes from, as text for a digest.
    pub(crate) fn sources(&self) -> String {
        format!("{:?}{:?}", self.slots, self.clock)
    }

    pub(crate) fn add_covariate(&mut self, name: String) -> Real {
        let value = self.add_slot(SeriesEntry::Covariate(self.covariate_names.len()), &name);
        self.covariate_names.push(name);
        value
    }

    /// Makes the last covariate the time, and gives the time elapsed.
    pub(crate) fn add_clock(&mut self, start: Option<f64>) -> Real {
        let covariate = self.covariate_names.len() - 1;
        if self.clock.replace(Clock { covariate, start }).is_some() {
            recorder::reject("it has two columns of times");
        }
        self.timing.covariate = Some(covariate);
        self.add_slot(
            SeriesEntry::Elapsed,
            &self.covariate_names[covariate].clone(),
        )
    }

    pub(crate) fn add_date_part(&mut self, part: DatePart) -> Real {
        let Some(clock) = self.clock else {
            recorder::reject("it reads the date of another model's time".to_owned());
            return f64::NAN.into();
        };
        self.add_slot(
            SeriesEntry::Date(part),
            &self.covariate_names[clock.covariate].clone(),
        )
    }

    fn add_slot(&mut self, slot: SeriesEntry, name: &str) -> Real {
        let value = Real::input(Op::Series(self.slots.len() as u32));
        recorder::name(value, name);
        self.slots.push(slot);
        value
    }

    pub(crate) fn is_observation(&self, slot: u32) -> bool {
        matches!(
            self.slots.get(slot as usize),
            Some(SeriesEntry::Observation(_))
        )
    }

    /// The entry of the series that holds this observation or covariate.
    pub fn entry_of(&self, name: &str) -> Option<usize> {
        self.slots.iter().position(|entry| match *entry {
            SeriesEntry::Observation(k) => self.observation_names[k] == name,
            SeriesEntry::Covariate(k) => self.covariate_names[k] == name,
            _ => false,
        })
    }

    /// Whether a transition into the first row would not know how much time has passed.
    pub fn lacks_starting_time(&self) -> bool {
        self.clock.is_some_and(|clock| clock.start.is_none())
    }

    /// The number of entries in a row of the series.
    pub fn width(&self) -> usize {
        self.slots.len()
    }

    pub fn columns(&self) -> usize {
        self.observation_names.len() + self.covariate_names.len()
    }

    /// Refuses rows that the model cannot take.
    pub fn check(
        &self,
        data: ArrayView2<f64>,
        mut at: Position,
        precision: Precision,
    ) -> Result<()> {
        let names = || self.observation_names.iter().chain(&self.covariate_names);
        if data.ncols() != self.columns() {
            let reason = format!(
                "each row has {} values, but the model takes {}: {}",
                data.ncols(),
                self.columns(),
                Vec::from_iter(names().cloned()).join(", ")
            );
            return Err(Error::setting("data", reason));
        }
        for row in data.rows() {
            if let Some((column, reason)) = self.objection(row, at, precision) {
                let name = names().nth(column).map_or("", String::as_str);
                return Err(Error::observation(
                    at.row,
                    column,
                    name,
                    row[column],
                    &reason,
                ));
            }
            at = self.after(row, at);
        }
        Ok(())
    }

    /// The series for checked rows. It moves `at` past them.
    pub fn series(&self, data: ArrayView2<f64>, at: &mut Position) -> Array2<f64> {
        let mut series = Array2::zeros((data.nrows(), self.width()));
        for (row, mut entries) in data.rows().into_iter().zip(series.rows_mut()) {
            for (entry, slot) in entries.iter_mut().zip(&self.slots) {
                *entry = match *slot {
                    SeriesEntry::Observation(k) => row[k],
                    SeriesEntry::Covariate(k) => row[self.observation_names.len() + k],
                    SeriesEntry::Elapsed => self.elapsed(row, *at),
                    SeriesEntry::Date(DatePart::Weekday) => calendar::weekday(self.time(row)),
                    SeriesEntry::Date(DatePart::YearFraction) => {
                        calendar::year_fraction(self.time(row)).unwrap_or(0.0)
                    }
                };
            }
            *at = self.after(row, *at);
        }
        series
    }

    /// The position after all these rows.
    pub fn end_of(&self, data: ArrayView2<f64>) -> Position {
        (data.rows().into_iter()).fold(Position::default(), |at, row| self.after(row, at))
    }

    /// Rows of data in which every observation is missing.
    pub fn unobserved(&self, covariates: ArrayView2<f64>) -> Result<Array2<f64>> {
        if covariates.ncols() != self.covariate_names.len() {
            let (found, names) = (covariates.ncols(), self.covariate_names.join(", "));
            let reason = format!("{found} are given for each step, but the model takes [{names}]");
            return Err(Error::setting("covariates", reason));
        }
        smc_core::memory::check_host(8 * covariates.nrows() as u128 * self.columns() as u128)?;
        let mut data = Array2::from_elem((covariates.nrows(), self.columns()), f64::NAN);
        data.slice_mut(s![.., self.observation_names.len()..])
            .assign(&covariates);
        Ok(data)
    }

    fn time_column(&self) -> Option<usize> {
        Some(self.observation_names.len() + self.clock?.covariate)
    }

    fn time(&self, row: ArrayView1<f64>) -> f64 {
        self.time_column().map_or(0.0, |column| row[column])
    }

    fn after(&self, row: ArrayView1<f64>, at: Position) -> Position {
        Position {
            row: at.row + 1,
            time: self.time_column().map(|column| row[column]),
        }
    }

    fn elapsed(&self, row: ArrayView1<f64>, at: Position) -> f64 {
        let before = at.time.or(self.clock.and_then(|clock| clock.start));
        self.time_column()
            .zip(before)
            .map_or(0.0, |(column, before)| row[column] - before)
    }

    fn objection(
        &self,
        row: ArrayView1<f64>,
        at: Position,
        precision: Precision,
    ) -> Option<(usize, String)> {
        let mut columns = 0..0;
        for &(support, length) in &self.supports {
            columns = columns.end..columns.end + length;
            let objection = |k| Some((k, support.objection(row[k], precision)?));
            if let Some(found) = columns.clone().find_map(objection) {
                return Some(found);
            }
            if matches!(support, Support::Simplex) {
                let sum: f64 = columns.clone().map(|k| row[k]).sum();
                if (sum - 1.0).abs() > SIMPLEX_TOLERANCE {
                    return Some((
                        columns.end - 1,
                        format!("brings the proportions to {sum}, not 1"),
                    ));
                }
            }
        }
        let objection = |k: usize| match row[k].is_nan() {
            true => Some((
                k,
                "is missing, which a covariate or time may not be".to_owned(),
            )),
            false => Some((k, Support::Real.objection(row[k], precision)?)),
        };
        (columns.end..row.len()).find_map(objection).or_else(|| {
            let column = self.time_column()?;
            if self.timing.takes_dates == Some(true) && calendar::moment(row[column]).is_none() {
                return Some((column, "is no date, as days since 1970-01-01".to_owned()));
            }
            let is_earlier = self.elapsed(row, at) < 0.0;
            is_earlier.then(|| (column, "is earlier than the time before it".to_owned()))
        })
    }
}
