//! Runs the moves until the particles have mixed, and tunes their step sizes on the way.

use std::slice::from_ref;

use ndarray::Array2;
use smc_core::Result;
use smc_core::backend::Stage;
use smc_core::math::{exp, pow};
use smc_model::derive::{Outputs, parameter, scratch};

use super::McmcMove;
use super::density::Site;
use super::moves::Kernel;
use super::plan::Plan;
use super::swarm::{Swarm, map, reduce};
use crate::schedule::chunks;

/// The host reads reports after at most this many sweeps.
const SWEEPS_AT_ONCE: usize = 64;
/// A little under a quarter of the period of a standard normal's orbit.
const FLIGHT_TIME: f64 = 1.4;
const MAX_LEAPS: usize = 32;
/// Mixing has gone as far as it will when twice the sweeps take it less than this factor further.
/// A diffusion would go twice as far; particles in separate modes go no further.
const PLATEAU: f64 = 1.15;

/// Measures how much each particle has forgotten of its base and its likelihood. Coordinates would
/// not do, since a particle need never leave its mode.
pub(super) struct Gauge {
    mark: Stage,
    compare: Stage,
}

impl Gauge {
    pub fn new(dimension: usize) -> Result<Self> {
        let own = Site::own(dimension);
        let both = |now, then, scale| [scale * now, scale * (now - then)];
        let changes = [
            both(own.base, scratch(0), smc_model::Real::from(1.0)),
            both(own.likelihood, scratch(1), parameter(0)),
        ];
        Ok(Self {
            mark: map(
                Outputs {
                    scratch: vec![own.base, own.likelihood],
                    ..Outputs::default()
                },
                0,
            )?,
            compare: reduce(changes.concat())?,
        })
    }

    pub fn stages(&self) -> [&[Stage]; 2] {
        [from_ref(&self.mark), from_ref(&self.compare)]
    }

    /// One minus the larger of the two correlations with the marks. None if neither varies.
    fn forgotten(&self, swarm: &mut Swarm, exponent: f64) -> Result<Option<f64>> {
        swarm.queue(from_ref(&self.compare), &[exponent], None)?;
        let moments = swarm.last_report()?.moments;
        let shares = moments
            .as_chunks()
            .0
            .iter()
            .map(|[now, change]| change.variance / (2.0 * now.variance));
        Ok(shares
            .filter(|share| !share.is_nan())
            .map(|share| share.min(1.0))
            .reduce(f64::min))
    }
}

/// The step sizes, and the acceptance since they were last tuned and since the stage began.
#[derive(Clone)]
pub(super) struct Mixer {
    /// One for each block.
    step_sizes: Vec<f64>,
    /// The sum of the rates of each block and then of each of the model's own moves.
    accepted: Vec<f64>,
    pub sweeps: usize,
}

/// One stage's moves on one population.
pub(super) struct Mixing<'a> {
    pub mixer: &'a mut Mixer,
    pub plan: &'a Plan,
    pub swarm: &'a mut Swarm,
    pub parameters: &'a [f64],
}

impl Mixer {
    /// Starts from the sizes that are best for a normal target (Roberts and Rosenthal, 2001; Beskos
    /// and others, 2013).
    pub fn new(plan: &Plan) -> Self {
        let step_size = |size: f64| match plan.mcmc {
            McmcMove::Mala => 1.6 * pow(size, -1.0 / 6.0),
            McmcMove::Hmc => 1.2 * pow(size, -0.25),
            _ => 2.38 / size.sqrt(),
        };
        Self {
            step_sizes: plan
                .blocks
                .moved
                .iter()
                .map(|(_, block)| step_size(block.len() as f64))
                .collect(),
            accepted: vec![0.0; plan.move_names().count()],
            sweeps: 0,
        }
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
        if let Kernel::Hamiltonian { .. } = self.plan.kernel {
            self.swarm.queue_steps(
                &self.plan.kernel.stages(1),
                self.parameters,
                Array2::zeros((1, 1)).view(),
            )?;
        }
        Ok(())
    }

    /// Sweeps until the particles have forgotten `wanted` of where they were, or will forget no more.
    /// Gives the sweeps, and the share forgotten.
    pub fn until_mixed(&mut self, wanted: f64, exponent: f64) -> Result<(usize, f64)> {
        let (gauge, dimension) = (&self.plan.gauge, self.plan.blocks.dimension);
        self.swarm.queue(from_ref(&gauge.mark), &[], None)?;
        let (mut done, mut checks) = (0, Vec::<(usize, f64)>::new());
        loop {
            let count = (done / 4).max(1);
            let is_tuned = self.sweep_and_tune(count)?;
            done += count;
            // Particles that are all alike have mixed only once some have moved.
            let has_moved = self.mixer.accepted.iter().any(|&rate| rate > 0.0);
            let forgotten = gauge
                .forgotten(self.swarm, exponent)?
                .unwrap_or(has_moved.into());
            let halfway = checks.iter().rev().find(|check| 2 * check.0 <= done);
            let is_level = is_tuned
                && done >= 16
                && halfway.is_some_and(|check| forgotten < PLATEAU * check.1);
            if forgotten >= wanted || is_level || done >= 500 + 10 * dimension {
                return Ok((done, forgotten));
            }
            checks.push((done, forgotten));
        }
    }

    /// Says whether every acceptance rate was within reach of its target.
    pub fn sweep_and_tune(&mut self, count: usize) -> Result<bool> {
        let (rates, mut is_tuned) = (self.sweep(count)?, true);
        let blocks = self
            .mixer
            .step_sizes
            .iter_mut()
            .zip(&self.plan.blocks.moved);
        for ((step_size, (_, block)), rate) in blocks.zip(rates) {
            // Each gain is about the inverse of the rate's slope in the logarithm of the size.
            let (target, gain) = match self.plan.mcmc {
                McmcMove::Independent => continue,
                McmcMove::Mala => (0.57, 0.9),
                McmcMove::Hmc => (0.75, 0.9),
                _ => (0.234 + 0.2 / block.len() as f64, 2.0),
            };
            let change = if rate < 0.02 {
                0.25
            } else {
                exp(gain * (rate - target))
            };
            *step_size = (*step_size * change).clamp(1e-30, 1e10);
            is_tuned &= (rate - target).abs() < 0.15;
        }
        Ok(is_tuned)
    }

    /// Gives each move's acceptance rate.
    pub fn sweep(&mut self, count: usize) -> Result<Vec<f64>> {
        let own_moves = Vec::from_iter(self.plan.own_moves.iter().map(|(_, stage)| stage.clone()));
        let leaps = match self.plan.mcmc {
            McmcMove::Hmc => {
                ((FLIGHT_TIME / self.mixer.step_sizes[0]).round() as usize).clamp(1, MAX_LEAPS)
            }
            _ => 1,
        };
        let (stages, blocks) = (self.plan.kernel.stages(leaps), self.mixer.step_sizes.len());
        let passes = blocks * stages.len() + own_moves.len();
        let mut sums = vec![0.0; self.mixer.accepted.len()];
        for sweeps in chunks(0..count, SWEEPS_AT_ONCE) {
            let together = if own_moves.is_empty() {
                sweeps.len()
            } else {
                1
            };
            let series = self.series(together);
            for _ in sweeps.clone().step_by(together) {
                self.swarm
                    .queue_steps(&stages, self.parameters, series.view())?;
                self.swarm.queue(&own_moves, self.parameters, None)?;
            }
            let reports = self.swarm.reports()?;
            for sweep in reports[reports.len() - sweeps.len() * passes..].chunks(passes) {
                let (ours, own) = sweep.split_at(blocks * stages.len());
                let decisions = ours.chunks(stages.len()).filter_map(<[_]>::last).chain(own);
                for (sum, report) in sums.iter_mut().zip(decisions) {
                    *sum += f64::from(report.records[0].accepted) / self.swarm.particles() as f64;
                }
            }
        }
        self.mixer.sweeps += count;
        self.mixer
            .accepted
            .iter_mut()
            .zip(&sums)
            .for_each(|(total, sum)| *total += sum);
        Ok(sums.iter().map(|sum| sum / count as f64).collect())
    }

    /// A row for each block of each sweep, with the step size of each coordinate that moves.
    fn series(&self, sweeps: usize) -> Array2<f64> {
        let blocks = &self.plan.blocks;
        let mut series = Array2::zeros((sweeps * blocks.moved.len(), blocks.dimension));
        let steps = blocks.moved.iter().zip(&self.mixer.step_sizes).cycle();
        for (mut row, ((_, block), &step_size)) in series.rows_mut().into_iter().zip(steps) {
            block.iter().for_each(|&k| row[k] = step_size);
        }
        series
    }
}
