//! Checks one backend, or one implementation of a sampler, against another.

mod comparison;
mod exact;
mod permutation;

pub use comparison::{Comparison, Difference, StatisticalTest};

use smc_core::backend::check_count;
use smc_core::{Backend, Error, History, Result, Sampler};
use smc_engine::Series;

use crate::filter::{FilterMethod, ParticleFilter};

/// With fewer, no difference could reach the usual error rates over a long series.
const FEWEST_REPLICATES: usize = 16;
const MOST_REPLICATES: usize = 4096;
const LOWEST_ERROR_RATE: f64 = 1e-5;

/// Checks that two backends, or two implementations of one sampler, agree.
///
/// ```
/// # use smc_core::{Backend, Result};
/// # use smc_infer::{Check, ParticleFilter};
/// fn test(filter: &ParticleFilter, cpu: &impl Backend, gpu: &impl Backend, data: &[f64]) -> Result<()> {
///     let comparison = Check::new().filter(filter, cpu, gpu, data)?;
///     assert!(comparison.agrees(), "{comparison}");
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Check {
    replicates: usize,
    error_rate: f64,
}

impl Default for Check {
    fn default() -> Self {
        Self::new()
    }
}

impl Check {
    /// The default number of runs on each side of a statistical comparison.
    pub const DEFAULT_REPLICATES: usize = 32;
    /// The default chance that a statistical comparison rejects two sides that agree.
    pub const DEFAULT_ERROR_RATE: f64 = 0.001;

    /// A check with the defaults.
    pub fn new() -> Self {
        Self {
            replicates: Self::DEFAULT_REPLICATES,
            error_rate: Self::DEFAULT_ERROR_RATE,
        }
    }

    /// How often [`filter`](Self::filter) runs each side if it must compare statistically: from 16
    /// to 4096 times. More runs find smaller faults.
    pub fn replicates(mut self, replicates: usize) -> Self {
        self.replicates = replicates;
        self
    }

    /// The chance, from 1e-5 to 0.5, that a statistical comparison rejects two sides that agree.
    pub fn error_rate(mut self, error_rate: f64) -> Self {
        self.error_rate = error_rate;
        self
    }

    /// Runs a filter on both backends: the bootstrap filter, unless it names a method.
    ///
    /// If both promise the same bits in one precision, it compares every particle at every step.
    /// Otherwise it compares the [`histories`](Self::histories) of independent runs.
    ///
    /// # Errors
    /// If a setting is out of range, or either run fails.
    pub fn filter(
        &self,
        filter: &ParticleFilter,
        reference: &impl Backend,
        candidate: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<Comparison> {
        self.check_settings(self.replicates)?;
        let steps = data.as_rows().nrows();
        check_count("number of steps", steps, 1, usize::MAX)?;
        let communicator = std::cmp::max_by_key(
            reference.communicator(),
            candidate.communicator(),
            |communicator| communicator.size(),
        );
        let seed = communicator.seed(filter.settings.seed)?;
        // The Kalman filter would run on the host, and compare nothing.
        let named = (filter.settings.method).filter(|&method| method != FilterMethod::Auto);
        let filter = (filter
            .clone()
            .method(named.unwrap_or(FilterMethod::Bootstrap)))
        .particles(filter.settings.particle_count());
        let filter = filter.seed(seed);
        let mut runs = [
            filter.start(reference, data)?,
            filter.start(candidate, data)?,
        ];
        let [ours, theirs] = runs.each_ref().map(|run| run.backend());
        if ours.bit_identical && theirs.bit_identical && ours.precision == theirs.precision {
            return Ok(match exact::first_difference(&mut runs, steps)? {
                Some(difference) => Comparison::Different(difference),
                None => Comparison::Identical { steps },
            });
        }
        drop(runs);

        let single = filter.replicates(1);
        let mut runs = [
            single.start(reference, data)?,
            single.start(candidate, data)?,
        ];
        let mut histories = [Vec::new(), Vec::new()];
        for index in 0..2 * self.replicates {
            let run = &mut runs[index % 2];
            run.reseed(seed.wrapping_add(index as u64))?;
            run.initialize()?;
            run.iterate(steps - 1)?;
            histories[index % 2].push(run.history().clone());
        }
        self.histories(&histories[0], &histories[1])
    }

    /// Tests whether two sets of 16 or more independent runs come from one distribution.
    ///
    /// Use it for hand-written kernels: run a batch of each implementation, with the same number of
    /// particles, resampling and monitors, and different seeds.
    ///
    /// It ranks the runs by the final log normalising constant, and at each iteration by its
    /// increment, the ESS, the acceptance rates, the path's integrand and each monitor's mean and
    /// standard deviation. The statistic is the largest standardised rank sum, and its distribution
    /// comes from shuffling the runs between the sides. So the error rate holds for all the
    /// quantities together, whatever their distributions.
    ///
    /// # Errors
    /// If a setting is out of range, or the runs differ in their iterations or monitors.
    pub fn histories(&self, reference: &[History], candidate: &[History]) -> Result<Comparison> {
        self.check_settings(reference.len())?;
        self.check_settings(candidate.len())?;
        permutation::test(reference, candidate, self.error_rate).map(Comparison::Statistical)
    }

    fn check_settings(&self, replicates: usize) -> Result<()> {
        check_count(
            "number of replicates",
            replicates,
            FEWEST_REPLICATES,
            MOST_REPLICATES,
        )?;
        if (LOWEST_ERROR_RATE..=0.5).contains(&self.error_rate) {
            return Ok(());
        }
        let reason = format!(
            "{} is not between {LOWEST_ERROR_RATE} and 0.5",
            self.error_rate
        );
        Err(Error::setting("error rate", reason))
    }
}
