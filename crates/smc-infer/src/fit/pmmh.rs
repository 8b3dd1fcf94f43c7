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
const FEWEST_PARTICLES: usize = 16;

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
        pmmh.tune_particles(likelihood, pmmh.window_end(WINDOW_ENDS.len() - 1) == 0)?;
        Ok(pmmh)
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
            self.fit_proposal();
            self.tune_particles(likelihood, window + 1 == WINDOW_ENDS.len())?;
            self.window_start = done;
        } else if done == self.chains.warmup {
            self.proposal.choose_shares();
        }
        Ok(())
    }

    /// To the later half of the warm-up so far. The walk follows the spread within chains, which
    /// stays right while they are still far apart.
    fn fit_proposal(&mut self) {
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
        self.proposal.fit(whole, Some(&local), moves as f64);
    }

    /// Takes N towards a variance of 1, which is near the least cost for an effective draw (Doucet,
    /// Pitt, Deligiannidis and Kohn, 2015). Early on the chains may be where no N would do.
    fn tune_particles(&mut self, likelihood: &mut Likelihood, is_last: bool) -> Result<()> {
        let points = Vec::from_iter(self.states.iter().map(|state| &state.point));
        let (rounds, replicates, most_growth) = if is_last { (6, 32, 4.0) } else { (1, 8, 2.0) };
        for _ in 0..rounds {
            self.noise = likelihood.noise(&points, replicates)?;
            let present = likelihood.runner.particles();
            let wanted = (present as f64 * self.noise.clamp(0.25, most_growth)) as usize;
            let wanted = wanted
                .next_multiple_of(FEWEST_PARTICLES)
                .min(MOST_PARTICLES);
            if !self.chooses_particles || wanted == present || (0.75..1.25).contains(&self.noise) {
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
