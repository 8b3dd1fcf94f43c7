//! Runs one stage's moves until the particles have mixed.

use smc_core::Result;
use smc_engine::{PerFilter, PerRow, Values, chunks};

use super::cloud::Cloud;
use super::moves::MoveKernel;
use super::programs::SamplerPrograms;
use super::tuning::Tuning;

/// The host reads reports at least once in about this many sweeps.
const SWEEPS_AT_ONCE: usize = 64;
/// Mixing has gone as far as it will when twice the sweeps take it less than this factor further.
/// A diffusion would go twice as far; particles in separate modes go no further.
const PLATEAU: f64 = 1.15;

/// One stage's moves on one population.
pub(super) struct Sweeps<'a> {
    pub tuning: &'a mut Tuning,
    pub programs: &'a SamplerPrograms,
    pub cloud: &'a mut Cloud,
    pub parameters: &'a Values<PerFilter>,
    pub exponent: f64,
    /// The kernels that each sweep runs, before the model's own moves.
    pub kernels: Vec<usize>,
}

pub(super) struct Mixed {
    pub sweeps: usize,
    pub decorrelation: f64,
    /// Whether more sweeps had stopped adding to it.
    pub is_level: bool,
}

impl Sweeps<'_> {
    /// Takes up these kernels.
    pub fn begin(&mut self, kernels: Vec<usize>) -> Result<()> {
        self.kernels = kernels;
        match self.is_one_move() {
            true => self.take_gradients(self.kernels[0]),
            false => Ok(()),
        }
    }

    fn is_one_move(&self) -> bool {
        self.kernels.len() == 1 && self.programs.model_moves.is_empty()
    }

    /// A trajectory starts from the gradient that the last one left, which any other move makes stale.
    fn take_gradients(&mut self, kernel: usize) -> Result<()> {
        let kernel = &self.programs.kernels[kernel].1;
        if let MoveKernel::Hamiltonian { .. } = kernel {
            let series = self.series(1, |_, _| 0.0)?;
            (self.cloud).queue_steps(&kernel.stages(1), self.parameters, series.filled()?)?;
        }
        Ok(())
    }

    pub fn mark(&mut self) -> Result<()> {
        self.cloud.queue_plain(&self.programs.mixing.mark)
    }

    /// The decorrelation since the mark, and whether the step sizes were right. It tunes them.
    pub fn look_back(&mut self) -> Result<(f64, bool)> {
        let decorrelation = self
            .programs
            .mixing
            .decorrelation(self.cloud, self.exponent)?;
        let is_tuned = self.tuning.tune(self.programs, self.cloud)?;
        // Particles that are all alike have mixed only once some have moved.
        Ok((
            decorrelation.unwrap_or(self.tuning.has_moved().into()),
            is_tuned,
        ))
    }

    /// Sweeps until the particles' decorrelation is as `wanted`, or will rise no more.
    pub fn until_mixed(&mut self, wanted: f64) -> Result<Mixed> {
        self.mark()?;
        let most = if self.programs.is_exploring {
            24 + self.programs.blocks.dimension
        } else {
            500 + 10 * self.programs.blocks.dimension
        };
        let (mut sweeps, mut checks) = (0, Vec::<(usize, f64)>::new());
        loop {
            let count = (sweeps / 4).max(1);
            self.sweep(count)?;
            sweeps += count;
            let (decorrelation, is_tuned) = self.look_back()?;
            let halfway = checks.iter().rev().find(|check| 2 * check.0 <= sweeps);
            let is_level = is_tuned
                && sweeps >= 16
                && halfway.is_some_and(|check| decorrelation < PLATEAU * check.1);
            if self.programs.is_exploring && (is_level || sweeps >= most) {
                // The last of its sweeps added little.
                let enough = checks
                    .iter()
                    .find(|check| check.1 * PLATEAU * PLATEAU >= decorrelation);
                sweeps = enough.map_or(sweeps, |check| check.0);
                return Ok(Mixed {
                    sweeps,
                    decorrelation,
                    is_level,
                });
            } else if decorrelation >= wanted || is_level || sweeps >= most {
                return Ok(Mixed {
                    sweeps,
                    decorrelation,
                    is_level,
                });
            }
            checks.push((sweeps, decorrelation));
        }
    }

    /// Queues the sweeps.
    pub fn sweep(&mut self, count: usize) -> Result<()> {
        let own = Vec::from_iter(
            self.programs
                .model_moves
                .iter()
                .map(|(_, stage)| stage.clone()),
        );
        let of_own = Vec::from_iter((self.tuning.step_sizes.len()..).take(own.len()).map(Some));
        for sweeps in chunks(
            0..count,
            if self.is_one_move() {
                SWEEPS_AT_ONCE
            } else {
                1
            },
        ) {
            for kernel in self.kernels.clone() {
                if !self.is_one_move() {
                    self.take_gradients(kernel)?;
                }
                self.queue(kernel, sweeps.len())?;
            }
            self.cloud.queue(&own, self.parameters, None)?;
            self.cloud.count_acceptances(&of_own);
            self.tuning.sweeps += sweeps.len();
            if self.tuning.sweeps % SWEEPS_AT_ONCE < sweeps.len() {
                self.cloud.reports()?;
            }
        }
        Ok(())
    }

    fn queue(&mut self, kernel: usize, sweeps: usize) -> Result<()> {
        let (programs, blocks) = (self.programs, self.programs.blocks.moved.len());
        let stages = programs.kernels[kernel]
            .1
            .stages(self.tuning.leapfrogs(programs, kernel));
        // A row for each block of each sweep, in which the other blocks stand still.
        let series = self.series(sweeps * blocks, |row, k| {
            match programs.blocks.block_of[k] {
                block if block == row % blocks => self.tuning.step_sizes[kernel * blocks + block],
                _ => 0.0,
            }
        })?;
        self.cloud
            .queue_steps(&stages, self.parameters, series.filled()?)?;
        let decides = |pass: usize| {
            (pass + 1)
                .is_multiple_of(stages.len())
                .then_some(kernel * blocks + pass / stages.len())
        };
        let decisions = Vec::from_iter((0..blocks * stages.len()).map(decides));
        self.cloud.count_acceptances(&decisions.repeat(sweeps));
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
