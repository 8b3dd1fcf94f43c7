//! What a backend must do: hold a population and run passes over it.

mod communicator;
mod exchange;
mod float;
mod report;
mod shard;
mod stage;
pub mod statistics;
mod store;
pub mod tree;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub use communicator::{Communicator, SingleProcess};
pub use exchange::{Coupling, Exchange};
pub use float::Float;
pub use report::{Covariance, Moments, Record, Report, Total};
pub use shard::{Shard, ShardPlan, ShardRange};
pub use stage::{Children, Pass, PassInputs, Resample, Stage, Task};
pub use statistics::{Statistics, Sweeps};
pub use store::{Entries, Store, StoreShape};

use crate::random::Key;
use crate::{Error, Precision, Resampling, Result};

/// Particles in a tile, tiles in a block, and the most blocks in a filter. Results depend on it.
pub const TILE: usize = 1024;
/// The most particles in one filter.
pub const MAX_PARTICLES: usize = TILE * TILE * TILE;
/// The most filters in one population.
pub const MAX_FILTERS: usize = 1 << 24;
/// The most components of a state, or columns of a monitor.
pub const MAX_COLUMNS: usize = 4096;

/// Somewhere to run: CPU threads, OpenCL devices or MPI ranks, at one precision.
pub trait Backend: Send + Sync {
    /// The format of particles, weights and a model's arithmetic.
    fn precision(&self) -> Precision;

    /// Refuses a request that would not fit before it allocates anything.
    #[doc(hidden)]
    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>>;

    #[doc(hidden)]
    fn communicator(&self) -> Arc<dyn Communicator> {
        Arc::new(SingleProcess)
    }

    /// Whether its populations and stores take the host's own memory.
    #[doc(hidden)]
    fn is_in_host_memory(&self) -> bool {
        true
    }

    /// The threads that the host's part of an algorithm may use, if they are limited.
    #[doc(hidden)]
    fn host_threads(&self) -> Option<usize> {
        None
    }

    /// A backend like this one, whose populations another thread may drive at the same time as this one's. None if
    /// all calls must come in one order, or would gain nothing.
    #[doc(hidden)]
    fn concurrent(&self) -> Result<Option<Box<dyn Backend>>> {
        Ok(None)
    }

    /// The backend on which to begin again a run that has failed like this, if there is one.
    #[doc(hidden)]
    fn fallback(&self, _error: &Error) -> Option<Box<dyn Backend>> {
        None
    }
}

/// Runs an algorithm, and begins it again on the backend's [fallback](Backend::fallback) if need be.
/// A device can prove too small, or fail to compile, at any stage of a run.
pub fn with_fallback<T>(
    backend: &dyn Backend,
    mut run: impl FnMut(&dyn Backend) -> Result<T>,
) -> Result<T> {
    run(backend).or_else(|error| match backend.fallback(&error) {
        Some(fallback) => run(&*fallback),
        None => Err(error),
    })
}

/// Where a run took place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackendInfo {
    /// `cpu` or `opencl`, then what it ran on.
    pub name: String,
    /// The format of its numbers.
    pub precision: Precision,
    /// Whether the seed fixes every bit of a model's results, whatever the backend.
    pub bit_identical: bool,
    /// Why an automatic engine took the CPU for a run that it would have given to a GPU.
    pub fallback_reason: Option<String>,
}

impl BackendInfo {
    #[doc(hidden)]
    pub fn new(name: String, precision: Precision, is_exact: bool) -> Self {
        // MinGW's `fma` is not correctly rounded, and every backend leaves some sums to the host.
        let calls_mingw_fma = cfg!(all(
            windows,
            target_env = "gnu",
            not(target_feature = "fma")
        ));
        Self {
            name,
            precision,
            bit_identical: is_exact && !calls_mingw_fma,
            fallback_reason: None,
        }
    }
}

/// The size of a population, and what will be asked of it.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub filters: usize,
    pub particles: usize,
    pub columns: usize,
    /// Scratch columns to budget for. More can be reserved later.
    pub scratch: usize,
    /// Whether to keep each particle's parent in the last resampling.
    pub ancestors: bool,
    /// The scheme to budget for. Any can be used.
    pub scheme: Resampling,
    /// How long the run will be, for choosing between backends.
    pub steps: usize,
    /// The operations for one particle and step, likewise, or 0 if they are not known.
    pub step_cost: usize,
    /// The operations that a device would compile for the run, likewise, or 0 if they are few.
    pub code_size: usize,
    /// Set if the population is only a [`Shard`] of one filter.
    pub shard: Option<ShardRange>,
}

impl Request {
    pub fn new(filters: usize, particles: usize, columns: usize) -> Self {
        Self {
            filters,
            particles,
            columns,
            scratch: 0,
            ancestors: false,
            scheme: Resampling::default(),
            steps: 1,
            step_cost: 0,
            code_size: 0,
            shard: None,
        }
    }

    pub fn check(&self) -> Result<()> {
        check_count("number of particles", self.particles, 1, MAX_PARTICLES)?;
        check_count("number of filters", self.filters, 1, MAX_FILTERS)?;
        check_count("number of components", self.columns, 0, MAX_COLUMNS)
    }

    pub fn tiles(&self) -> usize {
        self.particles.div_ceil(TILE)
    }

    /// Whether one tile is all of a filter.
    pub fn is_one_tile(&self) -> bool {
        self.tiles() == 1 && self.shard.is_none()
    }

    /// The index in its filter of the first particle.
    pub fn origin(&self) -> usize {
        self.shard.map_or(0, |range| range.origin)
    }

    /// The length of one filter's column, padded so that vector loads stay inside it.
    pub fn stride(&self) -> usize {
        self.particles.next_multiple_of(16)
    }

    /// The memory of the arrays that have an entry for each particle.
    pub fn bytes(&self, precision: Precision) -> u128 {
        let numbers = 2 * self.columns + 1 + self.scratch;
        let indices = 2 + usize::from(self.ancestors || self.scheme.is_merged());
        let merging = if self.scheme.is_merged() { 3 * 8 } else { 0 };
        let each = numbers * precision.bytes() + indices * 4 + merging;
        each as u128 * self.stride() as u128 * self.filters as u128
    }
}

/// Refuses a count outside `least..=most`.
pub fn check_count(name: &'static str, count: usize, least: usize, most: usize) -> Result<()> {
    if (least..=most).contains(&count) {
        return Ok(());
    }
    let reason = format!("{count} is not between {least} and {most}");
    Err(Error::setting(name, reason))
}

/// An array with an entry for each particle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    State(usize),
    Scratch(usize),
    /// Not normalised. A failed particle's is [`Float::fault`].
    LogWeight,
    /// The parent in the last pass that had a resampling stage.
    Ancestor,
}

/// Some parents, with the first columns of each in turn.
#[derive(Clone, Debug, Default)]
pub struct Drawn {
    pub parents: Vec<u32>,
    pub states: Vec<f64>,
}

/// B filters of N particles on some backend. [`Ensemble`](crate::Ensemble) checks every argument.
pub trait Population: Any + Send {
    fn info(&self) -> &BackendInfo;

    /// The backend that holds it, for another population that can share its stores.
    fn backend(&self) -> Box<dyn Backend>;

    /// Refuses a store that would not fit beside the population before it allocates anything.
    fn new_store(&self, shape: StoreShape) -> Result<Store>;

    /// Lets each filter fetch one of these pages of a store, though another filter kept it.
    fn bring_pages(&mut self, _store: &Store, _pages: &[usize]) -> Result<()> {
        Ok(())
    }

    /// The calls that replace [`Self::run`] and the reports, if the population is a shard.
    fn shard(&mut self) -> Option<&mut dyn Shard> {
        None
    }

    /// Makes the weights equal, gives each filter its stream, and drops unread reports.
    fn restart(&mut self, keys: &[Key]) -> Result<()>;

    /// Gives each filter another stream for the passes that follow.
    fn set_keys(&mut self, keys: &[Key]) -> Result<()>;

    /// Does ahead of time the work that the first run of these passes would. A restart must follow.
    fn compile(&mut self, passes: &[Pass]) -> Result<()>;

    /// Runs every pass at each step. It may return before the work is done.
    ///
    /// A filter whose weights have collapsed or failed keeps them as they then were.
    fn run(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &PassInputs) -> Result<()>;

    /// Waits for all passes so far, and hands over a report on each, in order.
    fn reports(&mut self) -> Result<Vec<Report>>;

    /// As [`Self::reports`], but only adds them to each filter's totals.
    fn add_reports(&mut self, totals: &mut [Total]) -> Result<()> {
        Total::add(totals, &self.reports()?);
        Ok(())
    }

    /// Makes room for at least `count` scratch columns, whose contents may be lost.
    fn reserve_scratch(&mut self, count: usize) -> Result<()>;

    fn read(&mut self, column: Column, filter: usize, range: Range<usize>) -> Result<Vec<f64>>;

    /// A column of all its filters, one after another. It is told how many filters and particles it has.
    fn read_all(&mut self, column: Column, [filters, particles]: [usize; 2]) -> Result<Vec<f64>> {
        let each = (0..filters).map(|filter| self.read(column, filter, 0..particles));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The parent of each of some rising [points](crate::placement) in a living filter, as the last
    /// pass weighed it.
    fn draw(&mut self, filter: usize, points: &[u64], columns: usize) -> Result<Drawn>;

    /// The sweeps from which a split population takes the [`Statistics`] of all its members together.
    fn sweeps(&mut self) -> Box<dyn Sweeps + '_>;

    /// Overwrites a state or scratch column of one filter, from particle `first`.
    fn write(&mut self, column: Column, filter: usize, first: usize, values: &[f64]) -> Result<()>;
}
