//! How the time between two rows is cut into Euler steps, and what the host works out for each.

use std::fmt;
use std::sync::Arc;

use smc_core::Result;
use smc_core::graph::{Evaluator, Program};

use super::{CovariateTable, DatePart, Interval};
use crate::Real;
use crate::derive::{Outputs, column};
use crate::recorder::Session;

/// The error in the difference of two times that are saved to four decimals, or as years in f32.
const ROUNDING: f64 = 1.25e-4;
/// Years of 365 and of 365.25 days differ by less than this share.
const CALENDAR: f64 = 1e-3;
/// Whatever the unit of time, those errors may lengthen a step by at most this share, and all of a row's
/// steps by at most this many steps.
const MOST_STRETCH: f64 = 0.05;
const MOST_EXCESS: f64 = 0.25;

/// One loop of sub-steps.
#[derive(Clone, Debug)]
pub(crate) struct SubSteps {
    pub max_dt: f64,
    /// What the loop reads at each sub-step, in the order of the tail.
    quantities: Vec<Quantity>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Quantity {
    /// A column of the covariate table.
    Interpolated(usize),
    /// Functions of the time, or of a part of it.
    Functions(Option<DatePart>, Formulas),
}

/// Functions of one number, which the host evaluates in f64.
#[derive(Clone)]
pub(crate) struct Formulas(Arc<Program>);

impl Formulas {
    /// Records `functions` in a graph of their own, so that they can use nothing of the model.
    pub fn trace(functions: impl FnOnce(Real) -> Vec<Real>) -> Result<Self> {
        let _session = Session::start();
        let outputs = Outputs {
            summaries: functions(column(0)),
            ..Outputs::default()
        };
        outputs.cut().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.outputs().summaries.len()
    }
}

impl PartialEq for Formulas {
    fn eq(&self, other: &Self) -> bool {
        self.0.digest() == other.0.digest()
    }
}

impl fmt::Debug for Formulas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.digest())
    }
}

impl Quantity {
    fn len(&self) -> usize {
        match self {
            Self::Interpolated(_) => 1,
            Self::Functions(_, formulas) => formulas.len(),
        }
    }
}

impl SubSteps {
    pub fn new(max_dt: f64) -> Self {
        Self {
            max_dt,
            quantities: Vec::new(),
        }
    }

    /// Where a quantity starts among a sub-step's entries. It is added if it is new.
    pub fn offset_of(&mut self, quantity: Quantity) -> usize {
        let earlier = self
            .quantities
            .iter()
            .take_while(|&other| *other != quantity);
        let offset = earlier.map(Quantity::len).sum();
        if !self.quantities.contains(&quantity) {
            self.quantities.push(quantity);
        }
        offset
    }

    /// The entries of one sub-step.
    pub(super) fn stride(&self) -> usize {
        self.quantities.iter().map(Quantity::len).sum()
    }

    /// The fewest equal steps that are no longer than `max_dt`, but for the rounding of the times.
    pub(super) fn count(&self, interval: Interval) -> usize {
        let steps = interval.elapsed / self.max_dt;
        let doubt = ROUNDING / self.max_dt + CALENDAR * steps;
        (steps - doubt.min(MOST_STRETCH * steps).min(MOST_EXCESS)).ceil() as usize
    }

    pub(super) fn dt(&self, interval: Interval) -> f64 {
        interval.elapsed / self.count(interval).max(1) as f64
    }

    /// The time at which each step starts.
    fn times(&self, interval: Interval) -> impl DoubleEndedIterator<Item = f64> + use<> {
        let dt = self.dt(interval);
        (0..self.count(interval)).map(move |step| interval.start + step as f64 * dt)
    }

    /// Each column of the table that the steps read, with the first and then the last time.
    pub(super) fn table_reads(&self, interval: Interval) -> impl Iterator<Item = (usize, f64)> {
        let ends = [
            self.times(interval).next(),
            self.times(interval).next_back(),
        ];
        let columns = self
            .quantities
            .iter()
            .filter_map(|quantity| match quantity {
                Quantity::Interpolated(column) => Some(*column),
                Quantity::Functions(..) => None,
            });
        columns.flat_map(move |column| ends.into_iter().flatten().map(move |time| (column, time)))
    }

    /// A function that writes the entries of an interval's steps, one step after another.
    pub(super) fn writer(
        &self,
        table: Option<&CovariateTable>,
    ) -> impl FnMut(Interval, &mut [f64]) {
        let mut evaluators =
            Vec::from_iter(self.quantities.iter().map(|quantity| match quantity {
                Quantity::Functions(_, Formulas(program)) => {
                    Some(Evaluator::<f64>::new(program, program.roots()))
                }
                Quantity::Interpolated(_) => None,
            }));
        move |interval, entries| {
            let (stride, mut offset) = (self.stride(), 0);
            for (quantity, evaluator) in self.quantities.iter().zip(&mut evaluators) {
                let steps = self
                    .times(interval)
                    .zip(entries.chunks_exact_mut(stride.max(1)));
                match (quantity, evaluator, table) {
                    (&Quantity::Interpolated(column), _, Some(table)) => {
                        let mut read = table.reader(column, interval.start);
                        steps.for_each(|(time, step)| step[offset] = read(time));
                    }
                    (Quantity::Functions(part, Formulas(program)), Some(evaluator), _) => {
                        for (time, step) in steps {
                            let argument = part.map_or(time, |part| part.of(time));
                            evaluator.run(|_| argument);
                            let results =
                                step[offset..].iter_mut().zip(&program.outputs().summaries);
                            results.for_each(|(entry, &root)| *entry = evaluator.get(root));
                        }
                    }
                    _ => unreachable!("the check of the rows refuses a model without its table"),
                }
                offset += quantity.len();
            }
        }
    }
}
