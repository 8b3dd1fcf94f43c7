//! Runs the moves until the particles have mixed, and tunes their step sizes on the way.

use std::slice::from_ref;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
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

/// The host reads reports at least once in about this many sweeps.
const SWEEPS_AT_ONCE: usize = 64;
/// A little under a quarter of the period of a standard normal's orbit.
const FLIGHT_TIME: f64 = 1.4;
const MAX_LEAPS: usize = 32;
/// An acceptance rate too low to tune by.
const HARDLY_EVER: f64 = 0.02;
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
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mixer {
    /// One for each block.
    step_sizes: Vec<f64>,
    /// The sum of the rates of each block and then of each of the model's own moves.
    accepted: Vec<f64>,
    pub sweeps: usize,
    /// How many of the sweeps are not in `accepted` yet.
    untallied: usize,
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
            untallied: 0,
        }
    }

    /// Tallies the sweeps since the last call, and tunes by them. Says whether every acceptance rate
    /// was within reach of its target.
    pub fn tune(&mut self, plan: &Plan, swarm: &mut Swarm) -> Result<bool> {
        let (sweeps, mut is_tuned) = (std::mem::take(&mut self.untallied), true);
        if sweeps == 0 {
            return Ok(true);
        }
        let mut rates = vec![0.0; self.accepted.len()];
        for (kind, rate) in swarm.take_rates()? {
            self.accepted[kind] += rate;
            rates[kind] += rate / sweeps as f64;
        }
        let blocks = self.step_sizes.iter_mut().zip(&plan.blocks.moved);
        for ((step_size, (_, block)), rate) in blocks.zip(rates) {
            // Each gain is about the inverse of the rate's slope in the logarithm of the size.
            let (target, gain) = match plan.mcmc {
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
            self.sweep(count)?;
            done += count;
            let forgotten = gauge.forgotten(self.swarm, exponent)?;
            let is_tuned = self.mixer.tune(self.plan, self.swarm)?;
            // Particles that are all alike have mixed only once some have moved.
            let has_moved = self.mixer.accepted.iter().any(|&rate| rate > 0.0);
            let forgotten = forgotten.unwrap_or(has_moved.into());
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

    /// Queues the sweeps.
    pub fn sweep(&mut self, count: usize) -> Result<()> {
        let own_moves = Vec::from_iter(self.plan.own_moves.iter().map(|(_, stage)| stage.clone()));
        let leaps = match self.plan.mcmc {
            McmcMove::Hmc => {
                ((FLIGHT_TIME / self.mixer.step_sizes[0]).round() as usize).clamp(1, MAX_LEAPS)
            }
            _ => 1,
        };
        let (stages, blocks) = (self.plan.kernel.stages(leaps), self.mixer.step_sizes.len());
        let decides = |pass: usize| {
            (pass + 1)
                .is_multiple_of(stages.len())
                .then_some(pass / stages.len())
        };
        let own = (blocks..blocks + own_moves.len()).map(Some);
        let decisions = Vec::from_iter((0..blocks * stages.len()).map(decides).chain(own));
        for sweeps in chunks(
            0..count,
            if own_moves.is_empty() {
                SWEEPS_AT_ONCE
            } else {
                1
            },
        ) {
            self.swarm
                .queue_steps(&stages, self.parameters, self.series(sweeps.len()).view())?;
            self.swarm.queue(&own_moves, self.parameters, None)?;
            self.swarm
                .count_acceptances(&decisions.repeat(sweeps.len()));
            self.mixer.sweeps += sweeps.len();
            self.mixer.untallied += sweeps.len();
            if self.mixer.sweeps % SWEEPS_AT_ONCE < sweeps.len() {
                self.swarm.reports()?;
            }
        }
        Ok(())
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
