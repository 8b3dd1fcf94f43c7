//! Chooses a stage's moves by what they achieve for their operations. No clock is read, so a seed's bits hold.

use smc_core::Result;

use super::sweeps::{Mixed, Sweeps};

/// The places among the kernels that [`McmcMove::Auto`](crate::McmcMove::Auto) has.
const INDEPENDENT: usize = 0;
const WALK: usize = 1;
const HMC: usize = 2;

/// Independent proposals join the small steps from the first of these acceptance rates, and replace them from the second.
const USEFUL_RATES: [f64; 2] = [0.15, 0.5];
/// From fewer particles than this for each entry of a covariance's factor, independent proposals would keep its noise.
const PARTICLES_PER_ENTRY: usize = 8;
const STAGES_BETWEEN_TRIALS: usize = 4;
const MOST_TRIAL_SWEEPS: usize = 3;
/// A random walk decorrelates the coordinates half as fast as the log-density, by which it is judged.
const WALK_HANDICAP: f64 = 2.0;
/// HMC is not tried if a trajectory costs more random-walk steps than this for each dimension.
const DEAREST_TRAJECTORY: f64 = 8.0;

impl Sweeps<'_> {
    /// Takes up the kernels for this `stage`, counted from 1, of a run of so many `particles`.
    pub fn choose(&mut self, stage: usize, particles: usize) -> Result<()> {
        let programs = self.programs;
        if programs.kernels.len() == 1 {
            return self.begin(vec![0]);
        }
        // Proposals from the particles' own covariance bias the evidence, so they may only explore.
        let can_explore = programs.is_exploring
            && particles >= PARTICLES_PER_ENTRY * programs.blocks.entries().count();
        if programs.fixed_covariance.is_some() || can_explore {
            self.begin(vec![INDEPENDENT])?;
            self.sweep(1)?;
            self.tuning.tune(programs, self.cloud)?;
        }
        match self.tuning.rate(INDEPENDENT) >= USEFUL_RATES[1] {
            true => Ok(()),
            false => self.add_small_steps(stage % STAGES_BETWEEN_TRIALS == 1),
        }
    }

    /// Takes up other kernels, if it has any left after these have `mixed` less than was `wanted`.
    pub fn fall_back(&mut self, mixed: &Mixed, wanted: f64) -> Result<bool> {
        if self.programs.kernels.len() == 1 || mixed.decorrelation >= wanted {
            return Ok(false);
        } else if self.kernels == [INDEPENDENT] {
            return self.add_small_steps(true).map(|()| true);
        }
        // A density with jumps defeats HMC, though one sweep may not show that.
        let has_failed =
            self.kernels.contains(&HMC) && !mixed.is_level && !self.programs.is_exploring;
        if has_failed {
            self.tuning.local = Some(WALK);
            self.add_small_steps(false)?;
        }
        Ok(has_failed)
    }

    fn add_small_steps(&mut self, wants_trial: bool) -> Result<()> {
        let local = match self.tuning.local.filter(|_| !wants_trial) {
            Some(local) => local,
            None => self.better_small_steps()?,
        };
        self.tuning.local = Some(local);
        let jumps = (self.tuning.rate(INDEPENDENT) >= USEFUL_RATES[0]).then_some(INDEPENDENT);
        self.begin(jumps.into_iter().chain([local]).collect())
    }

    fn better_small_steps(&mut self) -> Result<usize> {
        let dearest = DEAREST_TRAJECTORY * self.programs.blocks.dimension as f64 * self.cost(WALK);
        let least_trajectory = self
            .programs
            .kernels
            .get(HMC)
            .map(|(_, kernel)| kernel.cost(1));
        if least_trajectory.is_none_or(|cost| cost > dearest) {
            return Ok(WALK);
        }
        let is_walk_better = self.efficiency(WALK)? > WALK_HANDICAP * self.efficiency(HMC)?;
        Ok(if is_walk_better { WALK } else { HMC })
    }

    fn cost(&self, kernel: usize) -> f64 {
        self.programs.kernels[kernel]
            .1
            .cost(self.tuning.leapfrogs(self.programs, kernel))
    }

    /// The decorrelation of one sweep for each operation, once its step size is about right.
    fn efficiency(&mut self, kernel: usize) -> Result<f64> {
        self.begin(vec![kernel])?;
        let mut best: f64 = 0.0;
        for _ in 0..MOST_TRIAL_SWEEPS {
            let cost = self.cost(kernel);
            self.mark()?;
            self.sweep(1)?;
            let (decorrelation, is_tuned) = self.look_back()?;
            best = best.max(decorrelation / cost);
            if is_tuned {
                break;
            }
        }
        Ok(best)
    }
}
