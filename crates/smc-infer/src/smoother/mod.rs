//! Smoothers: the states given later data too.

mod archive;
mod backward;
mod fixed_lag;
mod replay;

pub(crate) use archive::Keeping;

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use ndarray::{Array3, ArrayView2, ArrayView3};
use smc_core::backend::with_fallback;
use smc_core::{Backend, BackendInfo, Error, Result};

use crate::filter::plan::Plan;
use crate::progress::Clock;
use crate::schedule::chunks;
use crate::summary::Summary;
use crate::warning::{DEGENERATE_SIZE, LowSizes};
use crate::{
    Estimates, FilterMethod, FilterResult, OnlineFilter, ParticleFilter, Progress, Series, Warning,
};

/// How a smoother reaches back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SmootherMethod {
    /// Draws paths from the last step to the first, at a cost linear in N. At each step a path
    /// starts from its own parent, and makes one Metropolis move towards the backward kernel
    /// W_i f(x' | x_i) (Bunch and Godsill, 2013; Dau and Chopin, 2023).
    ///
    /// It needs the transition density. It keeps 2 √T steps' particles, and filters twice.
    #[default]
    Backward,
    /// Gives each step's state given this many later rows, from the particles' ancestors (Kitagawa
    /// and Sato, 2001). It keeps only that many steps' particles, up to 2^16.
    ///
    /// It is biased by as much as still later data would matter.
    FixedLag(usize),
    /// Follows the last particles' ancestors (Kitagawa, 1996). It keeps as much as backward
    /// sampling, and far back few of them have descendants.
    Genealogy,
}

/// A filter, followed by a pass back in time.
///
/// The filter's settings apply, its quantiles, covariances and replicates too.
#[derive(Clone)]
pub struct Smoother {
    filter: ParticleFilter,
    method: SmootherMethod,
    paths: Option<usize>,
    keep_paths: bool,
}

/// The estimates of a smoother.
#[derive(Clone, Debug)]
pub struct SmootherResult {
    filter: FilterResult,
    found: Found,
    /// The number of paths in all, if it was chosen.
    paths: Option<usize>,
    elapsed: Duration,
}

#[derive(Clone, Debug)]
struct Found {
    smoothed: Estimates,
    paths: Option<Array3<f64>>,
    ancestors: LowSizes,
}

impl Found {
    /// The summary's diagnostic is the chance that two paths share that step's particle.
    fn record(&mut self, step: usize, summary: &Summary) {
        self.smoothed.push(summary);
        self.ancestors.note(step, 1.0 / summary.diagnostics[0]);
    }
}

/// Is told the steps done and the steps in all, and fails if the run is to stop.
type Pause<'a> = &'a mut dyn FnMut([usize; 2]) -> Result<()>;

/// The rows that a smoother takes at one time.
fn segment_length(rows: usize) -> usize {
    rows.isqrt() + 1
}

fn segments(rows: usize) -> impl Iterator<Item = Range<usize>> {
    chunks(0..rows, segment_length(rows))
}

impl Smoother {
    /// Backward sampling after this filter, which may not be a twisted one.
    pub fn new(filter: &ParticleFilter) -> Self {
        Self {
            filter: filter.clone(),
            method: SmootherMethod::default(),
            paths: None,
            keep_paths: false,
        }
    }

    /// Chooses another method.
    pub fn method(mut self, method: SmootherMethod) -> Self {
        self.method = method;
        self
    }

    /// M, the number of paths in each replicate. The default is N. The fixed-lag smoother has none.
    pub fn paths(mut self, paths: usize) -> Self {
        self.paths = Some(paths);
        self
    }

    /// Whether to copy the paths into the result. The default is no.
    pub fn keep_paths(mut self, keep_paths: bool) -> Self {
        self.keep_paths = keep_paths;
        self
    }

    /// Smooths all the data.
    ///
    /// # Errors
    /// As for [`ParticleFilter::run`]. Also, before any step is run, if the history would not fit,
    /// or backward sampling has no transition density.
    pub fn run(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<SmootherResult> {
        self.run_with(backend, data, |_| ControlFlow::Continue(()))
    }

    /// As [`run`](Self::run), with the same bits, and a call of `watch` after every √T rows or so.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks before the last step.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<SmootherResult> {
        let (communicator, mut clock) = (backend.communicator(), Clock::start());
        let smoother = Self {
            filter: self.filter.for_data(backend, data.as_rows())?,
            ..self.clone()
        };
        let mut pause = |[done, total]: [usize; 2]| {
            let must_stop = communicator.any(watch(&clock.read([done, total])).is_break())?;
            match must_stop && done < total {
                true => Err(Error::Stopped),
                false => Ok(()),
            }
        };
        with_fallback(backend, |backend| {
            smoother.smooth(backend, data.as_rows(), &mut pause)
        })
    }

    fn smooth(
        &self,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
        pause: Pause,
    ) -> Result<SmootherResult> {
        let keeping = self.keeping()?;
        let (started, found, filter) = if let SmootherMethod::FixedLag(lag) = self.method {
            let lag = lag.min(data.nrows().saturating_sub(1));
            let (mut filter, archive) = fixed_lag::prepare(&self.filter, backend, data, lag)?;
            (
                Instant::now(),
                fixed_lag::run(&mut filter, &archive, lag, pause)?,
                filter,
            )
        } else {
            let plan = Plan::new(&self.filter, None)?;
            let mut filter = OnlineFilter::new(self.filter.clone(), plan, backend, data.nrows())?;
            filter.check(data)?;
            let paths = backward::Paths::new(self, &mut filter, keeping, data)?;
            (Instant::now(), paths.run(&mut filter, data, pause)?, filter)
        };
        Ok(SmootherResult {
            filter: filter.result,
            found,
            paths: self.paths.map(|paths| paths * self.filter.replicates),
            elapsed: started.elapsed(),
        })
    }

    fn keeping(&self) -> Result<Keeping> {
        let reason = match self.method {
            _ if self.filter.method == FilterMethod::Twisted => {
                "a smoother cannot follow the twisted filter"
            }
            SmootherMethod::FixedLag(_) if self.paths.is_some() || self.keep_paths => {
                "the fixed-lag smoother draws no paths"
            }
            SmootherMethod::FixedLag(_) => return Ok(Keeping::Recent),
            SmootherMethod::Genealogy => return Ok(Keeping::Parents),
            SmootherMethod::Backward => {
                (self.filter.model).derive(|model| {
                    model.backward_density(&model.columns(), backward::BACKWARD_SAMPLING)
                })?;
                return Ok(Keeping::Weights);
            }
        };
        Err(Error::setting("method", reason))
    }
}

impl SmootherResult {
    /// Each step's state, given all the data or, with a fixed lag, that many later rows.
    pub fn smoothed(&self) -> &Estimates {
        &self.found.smoothed
    }

    /// The equally weighted paths, by path, step and state, if they were
    /// [asked for](Smoother::keep_paths). Those of replicates that have not collapsed follow one
    /// another.
    pub fn paths(&self) -> Option<ArrayView3<'_, f64>> {
        self.found.paths.as_ref().map(|paths| paths.view())
    }

    /// The filter that came first, with the likelihood, the seed and the backend.
    pub fn filter(&self) -> &FilterResult {
        &self.filter
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        self.filter.backend()
    }

    /// The seed that repeats it.
    pub fn seed(&self) -> u64 {
        self.filter.seed()
    }

    /// Reasons to doubt the estimates, the filter's included.
    pub fn warnings(&self) -> Vec<Warning> {
        let LowSizes { worst, steps, .. } = self.found.ancestors;
        let few = worst.map(|(step, ancestors)| Warning::FewAncestors {
            step,
            ancestors,
            steps,
        });
        let paths = self.paths.filter(|&paths| (paths as f64) < DEGENERATE_SIZE);
        let own = few
            .into_iter()
            .chain(paths.map(|paths| Warning::FewPaths { paths }));
        self.filter.warnings().into_iter().chain(own).collect()
    }

    /// The time of both passes and their transfers, without opening the device or compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}
