//! The moves' step sizes, tuned by their acceptance rates.

use smc_core::Result;
use smc_core::math::{exp, pow};
use smc_engine::checkpoint::{Stored, schema};

use super::cloud::Cloud;
use super::method::McmcMove;
use super::programs::SamplerPrograms;
use crate::proposal::usual_step_size;

/// A little under a quarter of the period of a standard normal's orbit.
const TRAJECTORY_LENGTH: f64 = 1.4;
const MAX_LEAPFROGS: usize = 32;
/// An acceptance rate too low to tune by.
const HARDLY_EVER: f64 = 0.02;

/// The step sizes, and the acceptance since the stage began.
#[derive(Clone)]
pub(super) struct Tuning {
    /// For each block of each kernel.
    pub step_sizes: Vec<f64>,
    /// For each of those, and then each of the model's own moves: the sum of its rates, and their number.
    accepted: Vec<(f64, usize)>,
    pub sweeps: usize,
    /// The kernel of small steps that did best in the last trial.
    pub local: Option<usize>,
}

/// It is saved between stages, when nothing is left to tally.
impl Stored for Tuning {
    type Item = schema::sampler::Tuning;

    fn to_item(&self) -> Self::Item {
        Self::Item {
            step_sizes: self.step_sizes.clone(),
            accepted: vec![0.0; self.accepted.len()],
            sweeps: 0,
            untallied: 0,
            local: self.local,
        }
    }

    fn from_item(item: Self::Item) -> Self {
        Self {
            step_sizes: item.step_sizes,
            accepted: vec![(0.0, 0); item.accepted.len()],
            sweeps: 0,
            local: item.local,
        }
    }
}

/// The kind and the number of coordinates of each block of each kernel.
fn moves(programs: &SamplerPrograms) -> impl Iterator<Item = (&McmcMove, usize)> {
    (programs.kernels.iter()).flat_map(|(mcmc, _)| {
        programs
            .blocks
            .moved
            .iter()
            .map(move |(_, block)| (mcmc, block.len()))
    })
}

impl Tuning {
    /// Starts from the sizes that are best for a normal target (Roberts and Rosenthal, 2001; Beskos
    /// and others, 2013).
    pub fn new(programs: &SamplerPrograms) -> Self {
        let step_size = |(mcmc, size): (&McmcMove, usize)| match mcmc {
            McmcMove::Mala => 1.6 * pow(size as f64, -1.0 / 6.0),
            McmcMove::Hmc => 1.2 * pow(size as f64, -0.25),
            _ => usual_step_size(size),
        };
        Self {
            step_sizes: moves(programs).map(step_size).collect(),
            accepted: vec![(0.0, 0); programs.move_names().count()],
            sweeps: 0,
            local: None,
        }
    }

    pub fn leapfrogs(&self, programs: &SamplerPrograms, kernel: usize) -> usize {
        match programs.kernels[kernel].0 {
            McmcMove::Hmc => ((TRAJECTORY_LENGTH / self.step_sizes[kernel]).round() as usize)
                .clamp(1, MAX_LEAPFROGS),
            _ => 1,
        }
    }

    /// Tallies the sweeps since the last call, and tunes by them. Says whether every acceptance rate
    /// was within reach of its target.
    pub fn tune(&mut self, programs: &SamplerPrograms, cloud: &mut Cloud) -> Result<bool> {
        let decisions = cloud.take_rates()?;
        let (mut turns, mut rates) = (vec![0; self.accepted.len()], vec![0.0; self.accepted.len()]);
        decisions.iter().for_each(|&(kind, _)| turns[kind] += 1);
        for (kind, rate) in decisions {
            self.accepted[kind].0 += rate;
            self.accepted[kind].1 += 1;
            rates[kind] += rate / f64::from(turns[kind]);
        }
        let mut is_tuned = true;
        for (kind, (mcmc, size)) in moves(programs)
            .enumerate()
            .filter(|&(kind, _)| turns[kind] > 0)
        {
            // Each gain is about the inverse of the rate's slope in the logarithm of the size.
            let (target, gain) = match mcmc {
                McmcMove::Independent => continue,
                McmcMove::Mala => (0.57, 0.9),
                McmcMove::Hmc => (0.75, 0.9),
                _ => (0.234 + 0.2 / size as f64, 2.0),
            };
            let rate = rates[kind];
            let change = if rate < HARDLY_EVER {
                0.25
            } else {
                exp(gain * (rate - target))
            };
            self.step_sizes[kind] = (self.step_sizes[kind] * change).clamp(1e-30, 1e10);
            is_tuned &= (rate - target).abs() < 0.15;
        }
        Ok(is_tuned)
    }

    /// A move's acceptance rate in this stage so far, or 0 if it has not been tried.
    pub fn rate(&self, kind: usize) -> f64 {
        let (sum, turns) = self.accepted[kind];
        sum / turns.max(1) as f64
    }

    pub fn has_moved(&self) -> bool {
        self.accepted.iter().any(|&(sum, _)| sum > 0.0)
    }

    /// Whether the stage's moves have hardly ever been accepted.
    pub fn is_stuck(&self) -> bool {
        (0..self.accepted.len()).all(|kind| self.rate(kind) < HARDLY_EVER)
    }

    /// Each move's acceptance rate since the last call.
    pub fn take_rates(&mut self) -> Vec<f64> {
        let rates = (0..self.accepted.len())
            .map(|kind| self.rate(kind))
            .collect();
        self.accepted.fill((0.0, 0));
        self.sweeps = 0;
        rates
    }
}
