//! Particle marginal Metropolis-Hastings, with all the chains' filters in one batch.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointWriter, stored_as};

use super::chains::Chains;
use super::kernel::ParameterKernel;
use super::likelihood::{ChainState, Likelihood};
use super::result::Fit;
use super::settings::FitSettings;
use super::state::FitState;
use super::unknowns::Point;
use super::warm_up::{WindowEnd, fit_proposal, gain, tune_particles};
use crate::warning::Warning;

pub(super) struct Pmmh {
    states: Vec<ChainState>,
    proposal: ParameterKernel,
    chains: Chains,
    chooses_particles: bool,
    /// The variance of the log-likelihood, when it was last measured.
    noise: f64,
    /// Each chain's point, at each iteration of the warm-up.
    trail: Vec<Vec<Point>>,
    window_start: usize,
}

stored_as!(Pmmh => schema::fit::Pmmh { states: sites, proposal, chains, chooses_particles, noise, trail, window_start });

impl Pmmh {
    pub fn new(settings: &FitSettings, likelihood: &mut Likelihood) -> Result<Self> {
        let mut pmmh = Self {
            chains: Chains::new(settings),
            proposal: ParameterKernel::new(&likelihood.prior_scales()?),
            states: likelihood.starts(settings.member_count())?,
            chooses_particles: settings.particles.is_none(),
            noise: 1.0,
            trail: Vec::new(),
            window_start: 0,
        };
        let best =
            (pmmh.states.iter()).max_by(|a, b| a.log_likelihood.total_cmp(&b.log_likelihood));
        best.into_iter()
            .try_for_each(|best| likelihood.refer_to(&best.point))?;
        likelihood.reconsider(&pmmh.points(), pmmh.chooses_particles)?;
        pmmh.tune_particles(likelihood, WindowEnd::are_none(pmmh.chains.warmup))?;
        Ok(pmmh)
    }

    fn points(&self) -> Vec<&Point> {
        self.states.iter().map(|state| &state.point).collect()
    }

    /// Gives how many chains moved.
    fn step(&mut self, likelihood: &mut Likelihood) -> Result<usize> {
        let candidates = self
            .proposal
            .propose(likelihood, self.states.iter().map(|state| &state.point))?;
        // A chain with nowhere to go keeps its place in the batch, at its own point.
        let pairs = candidates.iter().zip(&self.states);
        let points = Vec::from_iter(
            pairs.map(|(candidate, state)| candidate.point.as_ref().unwrap_or(&state.point)),
        );
        let estimates = likelihood.estimate(&points)?;
        let mut moved = 0;
        for ((state, candidate), log_likelihood) in
            self.states.iter_mut().zip(candidates).zip(estimates)
        {
            if let Some(point) = self.proposal.decide(
                &state.point,
                candidate,
                log_likelihood - state.log_likelihood,
            ) {
                *state = ChainState {
                    point,
                    log_likelihood,
                };
                moved += 1;
            }
        }
        Ok(moved)
    }

    fn adapt(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        self.trail.push(
            self.states
                .iter()
                .map(|state| state.point.clone())
                .collect(),
        );
        let done = self.trail.len();
        self.proposal
            .tune_scale(self.noise, gain(done - self.window_start));
        if let Some(end) = WindowEnd::at(done, self.chains.warmup) {
            self.proposal.choose_shares();
            let centre = fit_proposal(&mut self.proposal, &self.trail[done / 2..]);
            let centre = likelihood.unknowns.at(centre).ok().flatten();
            likelihood.refer_to(centre.as_ref().unwrap_or(&self.states[0].point))?;
            if end.has_trial {
                likelihood.reconsider(&self.points(), self.chooses_particles)?;
            }
            self.tune_particles(likelihood, end.is_last)?;
            self.window_start = done;
        } else if done == self.chains.warmup {
            self.proposal.choose_shares();
        }
        Ok(())
    }

    fn tune_particles(&mut self, likelihood: &mut Likelihood, is_last: bool) -> Result<()> {
        if likelihood.runner.is_exact() {
            self.noise = 0.0;
            return Ok(());
        }
        let points = Vec::from_iter(self.states.iter().map(|state| &state.point));
        let measure =
            |likelihood: &mut Likelihood, replicates| likelihood.noise(&points, replicates);
        self.noise = tune_particles(likelihood, [self.chooses_particles, is_last], measure)?;
        // This also frees a chain from a lucky estimate.
        let estimates = likelihood.estimate(&points)?;
        for (state, estimate) in self
            .states
            .iter_mut()
            .zip(estimates)
            .filter(|pair| pair.1.is_finite())
        {
            state.log_likelihood = estimate;
        }
        Ok(())
    }
}

impl FitState for Pmmh {
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()> {
        let moved = self.step(likelihood)?;
        if self.chains.is_warming_up() {
            self.adapt(likelihood)?;
        }
        let points = self.states.iter().map(|state| &state.point);
        self.chains
            .record(points, moved as f64 / self.states.len() as f64);
        Ok(())
    }

    fn steps(&self) -> [usize; 2] {
        self.chains.steps()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.stored(self)
    }

    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit> {
        let mut fit = self.chains.finish(likelihood)?;
        fit.log_likelihood_variance = Some(self.noise);
        fit.warnings.extend(Warning::if_noisy(self.noise));
        Ok(fit)
    }
}
