//! What a filter returns.

use std::time::Duration;

use ndarray::{Array2, ArrayView1, ArrayView2, aview1};
use smc_core::{BackendInfo, History, Trace, Weights};

use super::replicates;
use crate::Warning;

/// Below this ESS a step rests on a handful of particles. For small N the limit is a fifth of N.
const DEGENERATE_ESS: f64 = 10.0;

/// One filter's particles and weights.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WeightedParticles {
    /// A row for each particle, and a column for each state.
    pub states: Array2<f64>,
    /// Their weights.
    pub weights: Weights,
}

/// The estimates of a filter. Those for a step are taken after weighting and before resampling.
///
/// With replicates, the ESS is their average, and the moments are those of their equal mixture.
/// A replicate that has collapsed is left out of both.
#[derive(Clone, Debug)]
pub struct FilterResult {
    log_likelihoods: Vec<f64>,
    ess: Vec<f64>,
    mean: Array2<f64>,
    sd: Array2<f64>,
    final_particles: Vec<WeightedParticles>,
    warnings: Vec<Warning>,
    seed: u64,
    backend: BackendInfo,
    elapsed: Duration,
}

impl FilterResult {
    pub(super) fn new(
        history: History,
        log_likelihoods: Vec<f64>,
        final_particles: Vec<WeightedParticles>,
        (particles, seed): (usize, u64),
        backend: BackendInfo,
        elapsed: Duration,
    ) -> Self {
        let table = |column: fn(&Trace) -> &[f64]| {
            let shape = (history.iterations(), history.monitors.len());
            Array2::from_shape_fn(shape, |(step, k)| column(&history.monitors[k])[step])
        };
        let collapsed = log_likelihoods
            .iter()
            .filter(|value| !value.is_finite())
            .count();
        let collapsed = (collapsed > 0).then_some(Warning::Collapsed {
            replicates: collapsed,
        });
        Self {
            mean: table(|trace| &trace.mean),
            sd: table(|trace| &trace.sd),
            warnings: degeneracy(&history.ess, particles)
                .into_iter()
                .chain(collapsed)
                .collect(),
            ess: history.ess,
            log_likelihoods,
            final_particles,
            seed,
            backend,
            elapsed,
        }
    }

    /// The logarithm of the likelihood estimate: with replicates, of their mean likelihood.
    pub fn log_likelihood(&self) -> f64 {
        replicates::log_mean(&self.log_likelihoods)
    }

    /// Each replicate's estimate, which is -inf if it collapsed.
    pub fn log_likelihoods(&self) -> ArrayView1<'_, f64> {
        aview1(&self.log_likelihoods)
    }

    /// The standard error of [`log_likelihood`](Self::log_likelihood), given two replicates or more.
    pub fn log_likelihood_se(&self) -> Option<f64> {
        replicates::standard_error(&self.log_likelihoods)
    }

    /// The effective sample size at each step.
    pub fn ess(&self) -> ArrayView1<'_, f64> {
        aview1(&self.ess)
    }

    /// The filtered means: a row for each step, and a column for each state unless moments are off.
    pub fn mean(&self) -> ArrayView2<'_, f64> {
        self.mean.view()
    }

    /// The filtered standard deviations, laid out as the means are.
    pub fn sd(&self) -> ArrayView2<'_, f64> {
        self.sd.view()
    }

    /// The last step's particles, for each replicate that has not collapsed. Empty unless they
    /// were asked for.
    pub fn final_particles(&self) -> &[WeightedParticles] {
        &self.final_particles
    }

    /// Reasons to doubt the estimates.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The seed, given or drawn.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    /// The time of the steps and their transfers, without opening the device or compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

fn degeneracy(ess: &[f64], particles: usize) -> Option<Warning> {
    let limit = DEGENERATE_ESS.min(particles as f64 / 5.0);
    let low = || {
        ess.iter()
            .copied()
            .enumerate()
            .filter(|&(_, ess)| ess < limit)
    };
    let (step, ess) = low().min_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(Warning::Degenerate {
        step,
        ess,
        steps: low().count(),
    })
}
