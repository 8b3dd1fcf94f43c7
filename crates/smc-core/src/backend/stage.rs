//! The stages that algorithms ask for, and their fusion into passes over memory.

use std::sync::Arc;

use ndarray::{ArrayView2, s};

use super::{Exchange, Statistics, Store};
use crate::graph::Program;
use crate::{Error, Resampling, Result};

/// One thing to do to every filter.
#[derive(Clone, Debug)]
pub enum Stage {
    /// A step may resample only once, since these draws have no slot.
    Resample(Resample),
    /// Sums scratch columns over the filters of each group.
    Exchange(Exchange),
    /// Moves and weighs the particles.
    Map(Task),
    /// Takes the weighted means and variances of a program's summaries. It makes no draws, and may
    /// write scratch columns.
    Reduce(Arc<Program>),
    /// Takes maxima, covariances and quantiles of columns.
    Statistics(Arc<Statistics>),
}

impl Stage {
    /// The operations in its program's text, however often they run.
    pub fn code_size(&self) -> usize {
        match self {
            Self::Map(Task { program, .. }) | Self::Reduce(program) => {
                program.needed(program.roots()).len()
            }
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Resample {
    pub scheme: Resampling,
    /// Resample if ESS < threshold × N, and always if it is 1.
    pub threshold: f64,
    /// Only the multinomial scheme takes any but [`Children::Each`].
    pub children: Children,
}

/// Which children draw a parent. The values are those of `kernels/merge.cl`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Children {
    #[default]
    Each = 0,
    /// Child 0 has parent 0, whatever its weight, and each of the others draws.
    Pinned = 1,
    /// One draw gives the parent of all.
    OfOneParent = 2,
}

impl Resample {
    /// Conditional multinomial resampling (Andrieu, Doucet and Holenstein, 2010).
    pub const PINNED: Self = Self {
        scheme: Resampling::Multinomial,
        threshold: 1.0,
        children: Children::Pinned,
    };
    /// Draws one particle by weight, and makes every particle a copy of it.
    pub const ONE_PARENT: Self = Self {
        children: Children::OfOneParent,
        ..Self::PINNED
    };

    pub fn check(&self) -> Result<()> {
        if self.children == Children::Each || self.scheme == Resampling::Multinomial {
            return Ok(());
        }
        let reason = format!("it must be multinomial for {:?} children", self.children);
        Err(Error::setting("resampling scheme", reason))
    }

    pub fn is_certain(&self) -> bool {
        self.threshold >= 1.0
    }

    /// The limit on the ESS, in the format that every device has.
    pub fn below_ess(&self, particles: usize) -> f32 {
        if self.is_certain() {
            f32::MAX
        } else {
            (self.threshold * particles as f64) as f32
        }
    }
}

#[derive(Clone, Debug)]
pub struct Task {
    pub program: Arc<Program>,
    /// Keeps its draws apart from those of the step's other stages.
    pub slot: u32,
}

/// Stages that need one trip through memory, in this order. Fusing them changes no bit.
#[derive(Clone, Debug, Default)]
pub struct Pass {
    /// Made once every filter has ended the pass before.
    pub exchange: Option<Exchange>,
    pub resample: Option<Resample>,
    pub map: Option<Task>,
    pub reduce: Option<Arc<Program>>,
    /// Taken in further sweeps, once the rest of the pass is done.
    pub statistics: Option<Arc<Statistics>>,
}

impl Pass {
    pub fn fuse(stages: &[Stage]) -> Vec<Self> {
        let mut passes: Vec<Self> = Vec::new();
        for stage in stages {
            let fits = |pass: &mut Self| match stage {
                _ if pass.statistics.is_some() => false,
                Stage::Resample(_) | Stage::Exchange(_) => false,
                Stage::Statistics(_) => true,
                Stage::Map(_) => pass.map.is_none() && pass.reduce.is_none(),
                Stage::Reduce(_) => pass.reduce.is_none(),
            };
            let mut pass = passes.pop_if(fits).unwrap_or_default();
            match stage.clone() {
                Stage::Resample(resample) => pass.resample = Some(resample),
                Stage::Exchange(exchange) => pass.exchange = Some(exchange),
                Stage::Map(task) => pass.map = Some(task),
                Stage::Reduce(program) => pass.reduce = Some(program),
                Stage::Statistics(statistics) => pass.statistics = Some(statistics),
            }
            passes.push(pass);
        }
        passes
    }

    /// The pass that follows the one at `index`, which may be the first of a further step.
    pub fn after<P>(passes: &[P], index: usize, has_further_step: bool) -> Option<&P> {
        (passes.get(index + 1)).or(passes.first().filter(|_| has_further_step))
    }

    /// Whether anything may read the log-weights that it leaves.
    pub fn keeps_log_weights(&self, next: Option<&Self>) -> bool {
        let next_resample = next.and_then(|next| next.resample);
        self.statistics.is_some() || !next_resample.is_some_and(|resample| resample.is_certain())
    }

    /// Whether it reads several filters at once, which must then keep in step.
    pub fn joins_filters(&self) -> bool {
        self.exchange.is_some() || self.statistics.is_some()
    }

    pub fn map_program(&self) -> Option<&Arc<Program>> {
        self.map.as_ref().map(|task| &task.program)
    }

    pub fn programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.map_program().into_iter().chain(&self.reduce)
    }

    pub fn uses_store(&self) -> bool {
        self.programs().any(|program| program.uses_store())
    }

    pub fn weighs(&self) -> bool {
        self.map_program()
            .is_some_and(|program| program.outputs().log_weight.is_some())
    }

    pub fn summaries(&self) -> usize {
        self.reduce
            .as_ref()
            .map_or(0, |program| program.outputs().summaries.len())
    }
}

/// The run-time numbers that programs read.
#[derive(Clone, Copy)]
pub struct PassInputs<'a> {
    /// A row for each filter, or one row for all.
    pub parameters: ArrayView2<'a, f64>,
    /// Some rows for each step of the run in turn, which the filters take in rotation, or no columns.
    pub series: ArrayView2<'a, f64>,
    pub store: Option<&'a Store>,
}

impl PassInputs<'_> {
    /// The inputs of one step, counted from the first of a run.
    pub fn at_step(&self, index: usize, steps: usize, filters: usize) -> Self {
        let rows = self.rows_per_step(steps, filters);
        let series = match self.series.nrows() == steps * rows {
            true => self
                .series
                .slice_move(s![index * rows..(index + 1) * rows, ..]),
            false => self.series,
        };
        Self { series, ..*self }
    }

    /// How many rows of the series each step has. It divides the number of filters.
    pub fn rows_per_step(&self, steps: usize, filters: usize) -> usize {
        let rows = self.series.nrows() / steps.max(1);
        match rows > 0 && rows * steps == self.series.nrows() && filters.is_multiple_of(rows) {
            true => rows,
            false => 1,
        }
    }
}

impl Default for PassInputs<'_> {
    fn default() -> Self {
        let nothing = ndarray::aview2::<f64, 0>(&[[]]);
        Self {
            parameters: nothing,
            series: nothing,
            store: None,
        }
    }
}
