//! The columns of a model's data, and the series that its programs read.
//!
//! A row of the series has a fixed number of slots, and then a *tail* whose length depends on the data:
//! the values at each sub-step, and the factor of a covariance whose row has gaps.

mod check;
mod covariate_table;
mod series;
mod sub_steps;
mod tails;
mod whitening;

use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, s};
use smc_core::graph::Op;
use smc_core::{Error, Result};

pub use covariate_table::{CovariateTable, TableRows};
pub(crate) use series::tail_entry;
pub(crate) use sub_steps::{Formulas, Quantity, SubSteps};
pub use tails::StoredTails;
pub(crate) use whitening::Whitened;
use whitening::Whitening;

use crate::calendar::{self, Timing};
use crate::derive::uses;
use crate::{Real, Support, recorder};

/// Where an entry of the series comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SeriesEntry {
    Observation(usize),
    Covariate(usize),
    Elapsed,
    Date(DatePart),
    /// A column of the covariate table.
    Interpolated(usize, Moment),
    /// Of the loop of sub-steps with this number: their count, their length, how many entries each has
    /// in the tail, and the first of those entries.
    StepCount(usize),
    StepLength(usize),
    StepStride(usize),
    StepsStart(usize),
    /// Of the whitening with this number: how many components are present, the logarithm of the density's
    /// constant, and the first entry in the tail.
    PresentCount(usize),
    LogConstant(usize),
    FactorStart(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DatePart {
    Weekday,
    YearFraction,
    /// Of a time in decimal years.
    DecimalFraction,
}

impl DatePart {
    fn of(self, time: f64) -> f64 {
        match self {
            Self::Weekday => calendar::weekday(time),
            Self::YearFraction => calendar::year_fraction(time).unwrap_or(0.0),
            Self::DecimalFraction => time - time.floor(),
        }
    }
}

/// When a covariate is read from its table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    /// As `Previous`, but only a state's start reads it.
    Initial,
    Previous,
    Now,
}

#[derive(Clone, Copy, Debug)]
struct Clock {
    covariate: usize,
    start: Option<f64>,
}

/// The time that a row's transition spans.
#[derive(Clone, Copy)]
struct Interval {
    start: f64,
    elapsed: f64,
    end: f64,
}

impl Interval {
    fn at(self, moment: Moment) -> f64 {
        match moment {
            Moment::Initial | Moment::Previous => self.start,
            Moment::Now => self.end,
        }
    }
}

/// Where some rows start in the whole of the data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub row: usize,
    /// The time of the row before.
    pub time: Option<f64>,
}

/// A covariate that holds the places of some labels among their levels.
#[derive(Clone, Debug)]
pub struct FactorColumn {
    pub covariate: usize,
    /// Empty until they are known.
    pub levels: Vec<String>,
}

/// The data have a column for each observed component, then one for each covariate.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub observation_names: Vec<String>,
    pub covariate_names: Vec<String>,
    pub factors: Vec<FactorColumn>,
    /// Whether a Bayesian model carries values from row to row, so that its rows have an order.
    pub carries: bool,
    /// The observed columns that it carries on with no choice of a stand-in, so that none may be missing.
    pub(crate) carried_columns: Vec<usize>,
    /// Each observation's support, and how many columns it has.
    supports: Vec<(Support, usize)>,
    slots: Vec<SeriesEntry>,
    clock: Option<Clock>,
    /// How long before the first row the state starts, where the clock has no fixed start.
    pub(crate) lead: Option<f64>,
    pub timing: Timing,
    /// The covariates that are interpolated from the table.
    pub interpolated_names: Vec<String>,
    pub table: Option<Arc<CovariateTable>>,
    pub(crate) loops: Vec<SubSteps>,
    whitenings: Vec<Whitening>,
}

impl Layout {
    /// Takes note of the values that each row hands on.
    pub(crate) fn carry(&mut self, next: &[Real]) {
        self.carries = true;
        // A market's weekends are the usual gap in such data.
        self.timing.skips_weekends = Some(true);
        if uses(next, |op| matches!(op, Op::Select(..))) {
            return;
        }
        for (slot, entry) in (0..).zip(&self.slots) {
            if let SeriesEntry::Observation(column) = *entry
                && uses(next, |op| op == Op::Series(slot))
            {
                self.carried_columns.push(column);
            }
        }
    }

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
        let mut parts = vec![format!("{:?}{:?}", self.slots, self.clock)];
        parts.extend(self.lead.map(|lead| format!("lead {lead:?}")));
        parts.extend(
            self.interpolated_names
                .iter()
                .map(|name| format!("{name:?}")),
        );
        parts.extend(self.loops.iter().map(|steps| format!("{steps:?}")));
        parts.extend(self.whitenings.iter().map(|factor| format!("{factor:?}")));
        parts.concat()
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
        (self.timing.covariate, self.timing.start) = (Some(covariate), start);
        self.add_slot(
            SeriesEntry::Elapsed,
            &self.covariate_names[covariate].clone(),
        )
    }

    pub(crate) fn add_date_part(&mut self, part: DatePart) -> Real {
        let name = self.time_name();
        self.add_slot(SeriesEntry::Date(part), &name)
    }

    /// Without a column of times, the build fails.
    pub(crate) fn time_name(&self) -> String {
        let name = self
            .clock
            .map(|clock| &self.covariate_names[clock.covariate]);
        name.cloned().unwrap_or_else(|| {
            recorder::reject("it reads another model's time");
            String::new()
        })
    }

    /// The slot that holds this entry, which is added if there is none.
    pub(crate) fn slot(&mut self, entry: SeriesEntry, name: &str) -> Real {
        match self.slots.iter().position(|&slot| slot == entry) {
            Some(slot) => Real::input(Op::Series(slot as u32)),
            None => self.add_slot(entry, name),
        }
    }

    /// The slots that say where in the row a part of its tail starts.
    pub fn tail_starts(&self) -> Vec<usize> {
        let is_start = |&slot: &usize| {
            matches!(
                self.slots[slot],
                SeriesEntry::StepsStart(_) | SeriesEntry::FactorStart(_)
            )
        };
        (0..self.width()).filter(is_start).collect()
    }

    pub(crate) fn is_initial(&self, slot: u32) -> bool {
        matches!(
            self.slots.get(slot as usize),
            Some(SeriesEntry::Interpolated(_, Moment::Initial))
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
        self.lead.is_none() && self.clock.is_some_and(|clock| clock.start.is_none())
    }

    /// The number of entries in a row of the series, without its tail.
    pub fn width(&self) -> usize {
        self.slots.len()
    }

    pub fn columns(&self) -> usize {
        self.observation_names.len() + self.covariate_names.len()
    }

    /// The position after all these rows.
    pub fn end_of(&self, data: ArrayView2<f64>) -> Position {
        self.past(data, Position::default())
    }

    /// The position after these rows, which start `at` some row.
    pub fn past(&self, data: ArrayView2<f64>, at: Position) -> Position {
        (data.rows().into_iter()).fold(at, |at, row| self.after(row, at))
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

    pub fn time_column(&self) -> Option<usize> {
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

    fn interval(&self, row: ArrayView1<f64>, at: Position) -> Interval {
        let (end, lead) = (self.time(row), self.lead.unwrap_or(0.0));
        let before = self.clock.and_then(|clock| at.time.or(clock.start));
        let (start, elapsed) = before.map_or((end - lead, lead), |start| (start, end - start));
        Interval {
            start,
            elapsed,
            end,
        }
    }

    /// Each row, with its position.
    fn positioned<'a>(
        &'a self,
        data: &'a ArrayView2<f64>,
        at: Position,
    ) -> impl Iterator<Item = (ArrayView1<'a, f64>, Position)> {
        let next =
            |at: &mut Position, row| Some((row, std::mem::replace(at, self.after(row, *at))));
        data.rows().into_iter().scan(at, next)
    }
}
