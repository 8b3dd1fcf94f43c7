//! The draws that Markov chains keep, and what they come to.

use ndarray::{Array1, Array3, Axis};
use smc_core::{Error, Result, memory};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use super::likelihood::Likelihood;
use super::result::Fit;
use super::settings::FitSettings;
use super::unknowns::Point;
use crate::convergence::{Convergence, mean_size};
use crate::warning::Warning;

/// The limits of Vehtari and others (2021).
const HIGHEST_R_HAT: f64 = 1.01;
const LOWEST_SIZE: f64 = 400.0;

pub(super) struct Chains {
    pub warmup: usize,
    iterations: usize,
    count: usize,
    done: usize,
    /// By iteration, chain and unknown.
    values: Vec<f64>,
    /// The sum of the kept iterations' acceptance rates.
    accepted: f64,
}

stored_as!(Chains => schema::fit::Chains { warmup, iterations, count, done, values, accepted });

impl Chains {
    pub fn new(settings: &FitSettings) -> Self {
        Self {
            warmup: settings.warmup_count(),
            iterations: settings.iteration_count(),
            count: settings.member_count(),
            done: 0,
            values: Vec::new(),
            accepted: 0.0,
        }
    }

    /// Refuses draws that would not fit, before any work is done.
    pub fn check_memory(settings: &FitSettings, unknowns: usize) -> Result<()> {
        let iterations = (settings.warmup_count() + settings.iteration_count()) as u128;
        let draws = iterations * settings.member_count() as u128;
        memory::check_host(draws * (256 + 48 * unknowns as u128))
    }

    /// Whether the iteration under way is not to be kept.
    pub fn is_warming_up(&self) -> bool {
        self.done < self.warmup
    }

    /// Ends an iteration.
    pub fn record<'a>(&mut self, points: impl Iterator<Item = &'a Point>, acceptance: f64) {
        if !self.is_warming_up() {
            self.values
                .extend(points.flat_map(|point| point.values.clone()));
            self.accepted += acceptance;
        }
        self.done += 1;
    }

    pub fn steps(&self) -> [usize; 2] {
        [self.done, self.warmup + self.iterations]
    }

    pub fn finish(self, likelihood: &Likelihood) -> Result<Fit> {
        let (kept, size) = (
            self.done.saturating_sub(self.warmup),
            likelihood.unknowns.len(),
        );
        if kept == 0 {
            return Err(Error::Stopped);
        }
        let draws = Array3::from_shape_fn((self.count, kept, size), |(chain, iteration, k)| {
            self.values[(iteration * self.count + chain) * size + k]
        });
        let (mut fit, total) = (Fit::new(likelihood), self.count * kept);
        let weights = Array1::from_elem(total, 1.0 / total as f64);
        for (name, by_chain) in fit.names.clone().into_iter().zip(draws.axis_iter(Axis(2))) {
            fit.add_marginal(
                &name,
                Array1::from_iter(by_chain.iter().copied()).view(),
                weights.view(),
                mean_size(by_chain),
            )?;
            let convergence = Convergence::of(by_chain);
            let (r_hat, size) = (
                convergence.r_hat,
                convergence.ess_bulk.min(convergence.ess_tail),
            );
            if r_hat > HIGHEST_R_HAT || size < LOWEST_SIZE {
                fit.warnings.push(Warning::Unmixed { name, r_hat, size });
            }
            fit.convergence.push(convergence);
        }
        fit.acceptance = Some(self.accepted / kept as f64);
        fit.draws = draws;
        Ok(fit)
    }
}
