//! Runs the moves until the particles have mixed, and tunes their step sizes on the way.

use smc_core::Result;
use smc_core::math::{exp, pow};
use smc_engine::checkpoint::schema;
use smc_engine::{PerFilter, PerRow, Values, chunks, stored_as};

use super::cloud::Cloud;
use super::method::McmcMove;
use super::moves::MoveKernel;
use super::programs::SamplerPrograms;
use crate::proposal::usual_step_size;

/// The host reads reports at least once in about this many sweeps.
const SWEEPS_AT_ONCE: usize = 64;
/// A little under a quarter of the period of a standard normal's orbit.
const TRAJECTORY_LENGTH: f64 = 1.4;
const MAX_LEAPFROGS: usize = 32;
/// An acceptance rate too low to tune by.
const HARDLY_EVER: f64 = 0.02;
/// Mixing has gone as far as it will when twice the sweeps take it less than this factor further.
/// A diffusion would go twice as far; particles in separate modes go no further.
const PLATEAU: f64 = 1.15;

/// The step sizes, and the acceptance since they were last tuned and since the stage began.
#[derive(Clone)]
pub(super) struct Tuning {
    /// One for each block.
    step_sizes: Vec<f64>,
    /// The sum of the rates of each block and then of each of the model's own moves.
    accepted: Vec<f64>,
    pub sweeps: usize,
    /// How many of the sweeps are not in `accepted` yet.
    untallied: usize,
}

stored_as!(Tuning => schema::sampler::Tuning { step_sizes, accepted, sweeps, untallied });

/// One stage's moves on one population.
pub(super) struct Mixing<'a> {
    pub tuning: &'a mut Tuning,
    pub programs: &'a SamplerPrograms,
    pub cloud: &'a mut Cloud,
    pub parameters: &'a Values<PerFilter>,
}

impl Tuning {
    /// Starts from the sizes that are best for a normal target (Roberts and Rosenthal, 2001; Beskos
    /// and others, 2013).
    pub fn new(programs: &SamplerPrograms) -> Self {
        let step_size = |size: f64| match programs.mcmc {
            McmcMove::Mala => 1.6 * pow(size, -1.0 / 6.0),
            McmcMove::Hmc => 1.2 * pow(size, -0.25),
            _ => usual_step_size(size as usize),
        };
        Self {
            step_sizes: programs
                .blocks
                .moved
                .iter()
                .map(|(_, block)| step_size(block.len() as f64))
                .collect(),
            accepted: vec![0.0; programs.move_names().count()],
            sweeps: 0,
            untallied: 0,
        }
    }

    /// Tallies the sweeps since the last call, and tunes by them. Says whether every acceptance rate
    /// was within reach of its target.
    pub fn tune(&mut self, programs: &SamplerPrograms, cloud: &mut Cloud) -> Result<bool> {
        let (sweeps, mut is_tuned) = (std::mem::take(&mut self.untallied), true);
        if sweeps == 0 {
            return Ok(true);
        }
        let mut rates = vec![0.0; self.accepted.len()];
        for (kind, rate) in cloud.take_rates()? {
            self.accepted[kind] += rate;
            rates[kind] += rate / sweeps as f64;
        }
        let blocks = self.step_sizes.iter_mut().zip(&programs.blocks.moved);
        for ((step_size, (_, block)), rate) in blocks.zip(rates) {
            // Each gain is about the inverse of the rate's slope in the logarithm of the size.
            let (target, gain) = match programs.mcmc {
                McmcMove::Independent => continue,
                McmcMove::Mala => (0.57, 0.9),
                McmcMove::Hmc => (0.75, 0.9),
                _ => (0.234 + 0.2 / block.len() as f64, 2.0),
            };
            let change = if rate < HARDLY_EVER {
                0.25
            } else {
                exp(gain * (rate - target))
            };
            *step_size = (*step_size * change).clamp(1e-30, 1e10);
            is_tuned &= (rate - target).abs() < 0.15;
        }
        Ok(is_tuned)
    }

    /// Whether the stage's moves have hardly ever been accepted.
    pub fn is_stuck(&self) -> bool {
        self.accepted
            .iter()
            .all(|&sum| sum < HARDLY_EVER * self.sweeps as f64)
    }

    /// Each move's acceptance rate since the last call.
    pub fn take_rates(&mut self) -> Vec<f64> {
        let sweeps = std::mem::take(&mut self.sweeps).max(1) as f64;
        self.accepted
            .iter_mut()
            .map(|sum| std::mem::take(sum) / sweeps)
            .collect()
    }
}

impl Mixing<'_> {
    /// Takes the gradients that the first sweep starts from.
    pub fn begin(&mut self) -> Result<()> {
        if let MoveKernel::Hamiltonian { .. } = self.programs.kernel {
            let series = self.series(1, |_, _| 0.0)?;
            (self.cloud).queue_steps(
                &self.programs.kernel.stages(1),
                self.parameters,
                series.filled()?,
            )?;
        }
        Ok(())
    }

    /// Sweeps until the particles' decorrelation is as `wanted`, or will rise no more.
    /// Gives the sweeps, and the decorrelation.
    pub fn until_mixed(&mut self, wanted: f64, exponent: f64) -> Result<(usize, f64)> {
        let (mixing, dimension) = (&self.programs.mixing, self.programs.blocks.dimension);
        self.cloud.queue_plain(&mixing.mark)?;
        let (mut done, mut checks) = (0, Vec::<(usize, f64)>::new());
        loop {
            let count = (done / 4).max(1);
            self.sweep(count)?;
            done += count;
            let decorrelation = mixing.decorrelation(self.cloud, exponent)?;
            let is_tuned = self.tuning.tune(self.programs, self.cloud)?;
            // Particles that are all alike have mixed only once some have moved.
            let has_moved = self.tuning.accepted.iter().any(|&rate| rate > 0.0);
            let decorrelation = decorrelation.unwrap_or(has_moved.into());
            let halfway = checks.iter().rev().find(|check| 2 * check.0 <= done);
            let is_level = is_tuned
                && done >= 16
                && halfway.is_some_and(|check| decorrelation < PLATEAU * check.1);
            if decorrelation >= wanted || is_level || done >= 500 + 10 * dimension {
                return Ok((done, decorrelation));
            }
            checks.push((done, decorrelation));
        }
    }

    /// Queues the sweeps.
    pub fn sweep(&mut self, count: usize) -> Result<()> {
        let model_moves = Vec::from_iter(
            self.programs
                .model_moves
                .iter()
                .map(|(_, stage)| stage.clone()),
        );
        let leapfrogs = match self.programs.mcmc {
            McmcMove::Hmc => ((TRAJECTORY_LENGTH / self.tuning.step_sizes[0]).round() as usize)
                .clamp(1, MAX_LEAPFROGS),
            _ => 1,
        };
        let (stages, blocks) = (
            self.programs.kernel.stages(leapfrogs),
            self.tuning.step_sizes.len(),
        );
        let decides = |pass: usize| {
            (pass + 1)
                .is_multiple_of(stages.len())
                .then_some(pass / stages.len())
        };
        let of_model = (blocks..blocks + model_moves.len()).map(Some);
        let decisions = Vec::from_iter((0..blocks * stages.len()).map(decides).chain(of_model));
        let block_of = &self.programs.blocks.block_of;
        for sweeps in chunks(
            0..count,
            if model_moves.is_empty() {
                SWEEPS_AT_ONCE
            } else {
                1
            },
        ) {
            // A row for each block of each sweep, in which the other blocks stand still.
            let series = self.series(sweeps.len() * blocks, |row, k| match block_of[k] {
                block if block == row % blocks => self.tuning.step_sizes[block],
                _ => 0.0,
            })?;
            (self.cloud).queue_steps(&stages, self.parameters, series.filled()?)?;
            self.cloud.queue(&model_moves, self.parameters, None)?;
            self.cloud
                .count_acceptances(&decisions.repeat(sweeps.len()));
            self.tuning.sweeps += sweeps.len();
            self.tuning.untallied += sweeps.len();
            if self.tuning.sweeps % SWEEPS_AT_ONCE < sweeps.len() {
                self.cloud.reports()?;
            }
        }
        Ok(())
    }

    /// Each row has the step size of each coordinate.
    fn series(
        &self,
        rows: usize,
        step_size: impl Fn(usize, usize) -> f64,
    ) -> Result<Values<PerRow>> {
        let (programs, dimension) = (self.programs, self.programs.blocks.dimension);
        let mut series = programs.inputs.series_values(rows);
        series.set_each(programs.step_sizes, |row| {
            Vec::from_iter((0..dimension).map(|k| step_size(row, k)))
        })?;
        Ok(series)
    }
}
