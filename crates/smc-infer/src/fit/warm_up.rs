//! How chains of PMMH fit their proposals and choose N.

use smc_core::Result;

use super::kernel::{ParameterKernel, WeightedMoments};
use super::likelihood::{Likelihood, MOST_PARTICLES};
use super::unknowns::Point;

/// The percentages of the warm-up after which the proposal and N are fitted afresh. The last leaves
/// the chains time to settle to them.
const WINDOW_ENDS: [usize; 8] = [5, 10, 15, 22, 30, 45, 62, 85];
/// After this one the filter has a second trial, which leaves N a window to settle.
const TRIAL_WINDOW: usize = 6;

/// What is due at the end of a window.
pub(super) struct WindowEnd {
    pub has_trial: bool,
    pub is_last: bool,
}

impl WindowEnd {
    /// If one ends after this many iterations of the warm-up.
    pub fn at(done: usize, warmup: usize) -> Option<Self> {
        let ends = |window: usize| warmup * WINDOW_ENDS[window] / 100 == done;
        (0..WINDOW_ENDS.len()).any(ends).then(|| Self {
            has_trial: ends(TRIAL_WINDOW),
            is_last: ends(WINDOW_ENDS.len() - 1),
        })
    }

    /// Whether the warm-up is too short for any to end.
    pub fn are_none(warmup: usize) -> bool {
        Self::at(0, warmup).is_some_and(|end| end.is_last)
    }
}

/// How far a walk's scale follows its acceptance rate, this many iterations into a window.
pub(super) fn gain(iterations: usize) -> f64 {
    1.5 / (iterations as f64).sqrt()
}

/// To each chain's point at the `recent` iterations. The walk follows the spread within chains, which
/// stays right while they are still far apart. It gives the draws' mean.
pub(super) fn fit_proposal(proposal: &mut ParameterKernel, recent: &[Vec<Point>]) -> Vec<f64> {
    let (chains, size) = (recent[0].len(), recent[0][0].free.len());
    let (length, count) = (recent.len() as f64, chains as f64);
    let within = |chain: usize| {
        let of_chain = recent
            .iter()
            .map(|all| (&all[chain].free[..], 1.0 / length));
        WeightedMoments::new(size, of_chain)
            .covariance
            .map(|x| x / count)
    };
    let local = (1..chains).fold(within(0), |sum, chain| &sum + &within(chain));
    let whole = recent
        .iter()
        .flatten()
        .map(|point| (point, 1.0 / (length * count)));
    let changes = recent
        .windows(2)
        .flat_map(|pair| pair[0].iter().zip(&pair[1]));
    let moves = changes.filter(|(old, new)| old.free != new.free).count();
    proposal.fit(whole.clone(), Some(&local), moves as f64);
    proposal.fit_skews(&Vec::from_iter(recent.iter().flatten()), moves as f64);
    let mean = |k: usize| {
        whole
            .clone()
            .map(|(point, weight)| weight * point.free[k])
            .sum()
    };
    (0..size).map(mean).collect()
}

/// Takes N towards the least cost for an effective draw, if the run `chooses` it. Early on the chains may be where
/// no N would do. `measure` gives the variance that matters from some replicates, and this gives it at the new N.
pub(super) fn tune_particles(
    likelihood: &mut Likelihood,
    [chooses, is_last]: [bool; 2],
    mut measure: impl FnMut(&mut Likelihood, usize) -> Result<f64>,
) -> Result<f64> {
    let ((rounds, replicates, most_growth), mut noise) =
        (if is_last { (6, 32, 4) } else { (1, 8, 2) }, 0.0);
    for _ in 0..rounds {
        noise = measure(likelihood, replicates)?;
        let present = likelihood.runner.particles();
        let range = [present / 4, MOST_PARTICLES.min(present * most_growth)];
        let wanted = likelihood.runner.cheapest_particles(range, noise);
        if !chooses || wanted == present {
            break;
        }
        likelihood.runner.set_particles(wanted);
        noise *= present as f64 / wanted as f64;
    }
    Ok(noise)
}
