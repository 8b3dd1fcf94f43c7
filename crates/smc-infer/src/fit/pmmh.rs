//! Particle marginal Metropolis-Hastings, with all the chains' filters in one batch.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointWriter, stored_as};

use super::chains::Chains;
use super::kernel::{ParameterKernel, WeightedMoments};
use super::likelihood::{ChainState, Likelihood, MOST_PARTICLES};
use super::result::Fit;
use super::settings::FitSettings;
use super::state::FitState;
use super::unknowns::Point;
use crate::warning::Warning;

/// The percentages of the warm-up after which the proposal and N are fitted afresh. The last leaves
/// the chains time to settle to them.
const WINDOW_ENDS: [usize; 8] = [5, 10, 15, 22, 30, 45, 62, 85];
/// After this one the filter has a second trial, which leaves N a window to settle.
const TRIAL_WINDOW: usize = 6;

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
        pmmh.tune_particles(likelihood, pmmh.window_end(WINDOW_ENDS.len() - 1) == 0)?;
        Ok(pmmh)
    }

    fn points(&self) -> Vec<&Point> {
        self.states.iter().map(|state| &state.point).collect()
    }

    fn window_end(&self, window: usize) -> usize {
        self.chains.warmup * WINDOW_ENDS[window] / 100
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
            .tune_scale(self.noise, 1.5 / ((done - self.window_start) as f64).sqrt());
        if let Some(window) =
            (0..WINDOW_ENDS.len()).rfind(|&window| self.window_end(window) == done)
        {
            self.proposal.choose_shares();
            let centre = self.fit_proposal();
            let centre = likelihood.unknowns.at(centre).ok().flatten();
            likelihood.refer_to(centre.as_ref().unwrap_or(&self.states[0].point))?;
            if self.window_end(TRIAL_WINDOW) == done {
                likelihood.reconsider(&self.points(), self.chooses_particles)?;
            }
            self.tune_particles(likelihood, window + 1 == WINDOW_ENDS.len())?;
            self.window_start = done;
        } else if done == self.chains.warmup {
            self.proposal.choose_shares();
        }
        Ok(())
    }

    /// To the later half of the warm-up so far. The walk follows the spread within chains, which
    /// stays right while they are still far apart. It gives the draws' mean.
    fn fit_proposal(&mut self) -> Vec<f64> {
        let (recent, size) = (
            &self.trail[self.trail.len() / 2..],
            self.states[0].point.free.len(),
        );
        let (length, count) = (recent.len() as f64, self.states.len() as f64);
        let within = |chain: usize| {
            let of_chain = recent
                .iter()
                .map(|all| (&all[chain].free[..], 1.0 / length));
            WeightedMoments::new(size, of_chain)
                .covariance
                .map(|x| x / count)
        };
        let local = (1..self.states.len()).fold(within(0), |sum, chain| &sum + &within(chain));
        let whole = recent
            .iter()
            .flatten()
            .map(|point| (point, 1.0 / (length * count)));
        let changes = recent
            .windows(2)
            .flat_map(|pair| pair[0].iter().zip(&pair[1]));
        let moves = changes.filter(|(old, new)| old.free != new.free).count();
        self.proposal.fit(whole.clone(), Some(&local), moves as f64);
        (self.proposal).fit_skews(&Vec::from_iter(recent.iter().flatten()), moves as f64);
        let mean = |k: usize| {
            whole
                .clone()
                .map(|(point, weight)| weight * point.free[k])
                .sum()
        };
        (0..size).map(mean).collect()
    }

    /// Takes N towards the least cost for an effective draw. Early on the chains may be where no N would
    /// do.
    fn tune_particles(&mut self, likelihood: &mut Likelihood, is_last: bool) -> Result<()> {
        if likelihood.runner.is_exact() {
            self.noise = 0.0;
            return Ok(());
        }
        let points = Vec::from_iter(self.states.iter().map(|state| &state.point));
        let (rounds, replicates, most_growth) = if is_last { (6, 32, 4) } else { (1, 8, 2) };
        for _ in 0..rounds {
            self.noise = likelihood.noise(&points, replicates)?;
            let present = likelihood.runner.particles();
            let range = [present / 4, MOST_PARTICLES.min(present * most_growth)];
            let wanted = likelihood.runner.cheapest_particles(range, self.noise);
            if !self.chooses_particles || wanted == present {
                break;
            }
            likelihood.runner.set_particles(wanted);
            self.noise *= present as f64 / wanted as f64;
        }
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
