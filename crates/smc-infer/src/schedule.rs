//! The stages of one step, with the points at which the particles are summarised.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView2, s};
use smc_core::backend::{Inputs, Pass, Report, Stage, Task};
use smc_core::graph::Program;
use smc_core::{Ensemble, Entry, Result};

use crate::summary::{Summariser, Summary};

/// The most steps in one run.
pub(crate) const MAX_STEPS: usize = 1 << 31;
/// The host reads reports after at most this many steps, or this many numbers in all.
pub(crate) const CHUNK_STEPS: usize = 2048;
const CHUNK_RECORDS: usize = 1 << 20;

/// Keeps apart the draws that may be made at one step of one stream.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Move,
    /// The transition that follows an unobserved start.
    SecondMove,
    Prediction,
    Forecast,
    Smoothing,
}

impl Slot {
    /// Those of the first row's parts.
    pub const MOVES: [Self; 2] = [Self::Move, Self::SecondMove];

    pub fn map(self, program: &Arc<Program>) -> Stage {
        let (program, slot) = (Arc::clone(program), self as u32);
        Stage::Map(Task { program, slot })
    }
}

/// The last pass of a phase.
#[derive(Clone)]
struct Stop<T> {
    pass: usize,
    summariser: Arc<Summariser>,
    tag: T,
}

/// Phases, each some stages and then a summary with a tag that says what it is of.
#[derive(Clone)]
pub(crate) struct Schedule<T> {
    stages: Vec<Stage>,
    stops: Vec<Stop<T>>,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        Self {
            stages: Vec::new(),
            stops: Vec::new(),
        }
    }
}

impl<T: Copy> Schedule<T> {
    /// Adds stages to the next phase.
    pub fn then(mut self, stages: impl IntoIterator<Item = Stage>) -> Self {
        self.stages.extend(stages);
        self
    }

    /// Ends a phase, which must have a pass of its own.
    pub fn summarise(mut self, summariser: &Arc<Summariser>, tag: T) -> Self {
        self.stages.extend_from_slice(summariser.stages());
        self.stops.push(Stop {
            pass: Pass::fuse(&self.stages).len() - 1,
            summariser: Arc::clone(summariser),
            tag,
        });
        self
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The scratch columns that it needs.
    pub fn scratch(&self) -> usize {
        self.stops
            .iter()
            .map(|stop| stop.summariser.scratch())
            .max()
            .unwrap_or(0)
    }

    /// Does the compiling, before anything has run.
    pub fn compile(&self, ensemble: &mut Ensemble) -> Result<()> {
        ensemble.reserve_scratch(self.scratch())?;
        ensemble.compile(&[&self.stages])
    }

    /// Runs a step for each row of the series. `on_pass` gets the step and report of every pass, and
    /// the summary where one ends a phase.
    pub fn run(
        &self,
        ensemble: &mut Ensemble,
        first_step: usize,
        inputs: &Inputs,
        mut on_pass: impl FnMut(usize, &Report, Option<(T, Summary)>),
    ) -> Result<()> {
        ensemble.reserve_scratch(self.scratch())?;
        let passes = Pass::fuse(&self.stages).len();
        for rows in chunks(0..inputs.series.nrows(), self.steps_at_once(ensemble)) {
            let steps = (first_step + rows.start) as u32..(first_step + rows.end) as u32;
            let inputs = Inputs {
                series: inputs.series.slice(s![rows, ..]),
                parameters: inputs.parameters.view(),
                store: inputs.store,
            };
            ensemble.run(&self.stages, steps, &inputs)?;
            let settled = ensemble.settle().map(drop);
            for (index, Entry { step, report }) in ensemble.take_entries().into_iter().enumerate() {
                let summary = match self.stops.iter().find(|stop| stop.pass == index % passes) {
                    Some(stop) => Some((stop.tag, stop.summariser.read(step, &report)?)),
                    None => None,
                };
                on_pass(step, &report, summary);
            }
            settled?;
        }
        Ok(())
    }

    fn steps_at_once(&self, ensemble: &Ensemble) -> usize {
        let filters = ensemble.request().filters;
        let numbers: usize = self
            .stops
            .iter()
            .map(|stop| stop.summariser.numbers(filters))
            .sum();
        (CHUNK_RECORDS / numbers).clamp(1, CHUNK_STEPS)
    }
}

pub(crate) fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range
        .clone()
        .step_by(size)
        .map(move |start| start..range.end.min(start + size))
}

/// Inputs with one row of parameters for all filters, and no store.
pub(crate) fn inputs<'a>(parameters: &'a [f64], series: ArrayView2<'a, f64>) -> Inputs<'a> {
    Inputs {
        parameters: ndarray::aview1(parameters).insert_axis(ndarray::Axis(0)),
        series,
        store: None,
    }
}
