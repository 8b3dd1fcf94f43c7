//! What a filter returns.

use std::time::Duration;

use ndarray::{Array2, ArrayView1};
use smc_core::{BackendInfo, Particle, Weights};
use smc_engine::summary::replicates;
use smc_engine::{Degeneracy, Estimates, ParticleSystem, Provenance, RowResults};

use super::method::FilterMethod;
use crate::warning::Warning;

/// Beyond this sd of log-likelihoods, their mean hangs on rare high ones that a batch seldom has.
const SCATTERED_SD: f64 = 1.5;
/// By Markov's inequality, an unbiased estimate is e^7 times too high less than once in 1000 runs.
const IMPLAUSIBLE_EXCESS: f64 = 7.0;

/// One filter's particles and weights.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WeightedParticles {
    /// A row for each particle, and a column for each state.
    pub states: Array2<f64>,
    /// Their weights.
    pub weights: Weights,
    /// How many rows of data they have seen. A filter that starts from them counts on from there,
    /// so that it repeats none of the random numbers that made them.
    pub rows: usize,
    /// The time of the last of those rows, if the model has times.
    pub time: Option<f64>,
}

impl WeightedParticles {
    /// Your own particles, which have seen no rows, to [start a filter from](crate::ParticleFilter::online_from).
    pub fn new(states: Array2<f64>, weights: Weights) -> Self {
        Self {
            states,
            weights,
            rows: 0,
            time: None,
        }
    }
}

/// The estimates of a filter.
#[derive(Clone, Debug)]
pub struct FilterResult {
    method: FilterMethod,
    pub(crate) rows: RowResults,
    summaries_from: FilterMethod,
    /// The ESS of the particles behind each row's filtered summary, once the run is over.
    pub(crate) summary_ess: Vec<f64>,
    pub(super) forecast: Option<Estimates>,
    pub(super) final_particles: Vec<WeightedParticles>,
    /// The warnings that the rows' results do not imply.
    pub(super) other_warnings: Vec<Warning>,
    pub(super) seed: u64,
    particles: usize,
    backend: BackendInfo,
}

impl FilterResult {
    pub(super) fn new(method: FilterMethod, system: &ParticleSystem, seed: u64) -> Self {
        Self {
            method,
            rows: system.new_results(),
            summaries_from: method,
            summary_ess: Vec::new(),
            forecast: None,
            final_particles: Vec::new(),
            other_warnings: Vec::new(),
            seed,
            particles: system.particles(),
            backend: system.ensemble.info().clone(),
        }
    }

    pub(crate) fn with_provenance(mut self, provenance: Provenance) -> Self {
        self.other_warnings
            .extend(Warning::of_provenance(&provenance));
        self.backend = provenance.backend;
        self
    }

    /// Completes a twisted run with its summary pass, and with a bootstrap filter's log-likelihood.
    pub(super) fn complete(&mut self, summaries: Option<Self>, rival: Option<f64>) {
        if let Some(pass) = summaries {
            (self.summaries_from, self.summary_ess) = (pass.method, pass.summary_ess);
            let warning = |(step, ess)| Warning::DegenerateSummaries { step, ess };
            self.other_warnings
                .extend(pass.rows.degeneracy.worst.map(warning));
            self.rows.take_summaries_from(pass.rows);
            (self.forecast, self.final_particles) = (pass.forecast, pass.final_particles);
        }
        let rival = rival.filter(|rival| rival - self.log_likelihood() > IMPLAUSIBLE_EXCESS);
        (self.other_warnings).extend(rival.map(|bootstrap| Warning::PoorTwist { bootstrap }));
    }

    /// The logarithm of the likelihood estimate: with replicates, of their mean likelihood.
    pub fn log_likelihood(&self) -> f64 {
        replicates::log_mean(&self.log_likelihoods().to_vec())
    }

    /// Each replicate's estimate, which is -inf if it collapsed.
    pub fn log_likelihoods(&self) -> ArrayView1<'_, f64> {
        self.rows.log_likelihoods()
    }

    /// The standard error of [`log_likelihood`](Self::log_likelihood), given two replicates or more.
    pub fn log_likelihood_se(&self) -> Option<f64> {
        replicates::standard_error(&self.log_likelihoods().to_vec())
    }

    /// A 95% confidence interval from that standard error and Student's t.
    pub fn log_likelihood_interval(&self) -> Option<[f64; 2]> {
        let half_width =
            self.log_likelihood_se()? * replicates::student_975(self.log_likelihoods().len() - 1);
        Some([-half_width, half_width].map(|gap| self.log_likelihood() + gap))
    }

    /// The effective sample size at each step, after weighting and before resampling. With
    /// replicates it is the average of those that have not collapsed.
    pub fn ess(&self) -> ArrayView1<'_, f64> {
        self.rows.ess()
    }

    /// Each step's state, given the data up to and including its own. It has no columns if moments
    /// are off.
    pub fn filtered(&self) -> &Estimates {
        (self.rows.estimates(RowResults::FILTERED)).expect("a filter's step has this summary")
    }

    /// Each step's state and observations, given the data before it, if they were
    /// [asked for](crate::ParticleFilter::predictions).
    pub fn predicted(&self) -> Option<&Estimates> {
        self.rows.estimates(RowResults::PREDICTED).ok()
    }

    /// The states and observations after the data, if they were
    /// [asked for](crate::ParticleFilter::forecast).
    pub fn forecast(&self) -> Option<&Estimates> {
        self.forecast.as_ref()
    }

    /// The method that ran.
    pub fn method(&self) -> FilterMethod {
        self.method
    }

    /// The method whose particles gave all but the likelihood and the ESS: the one that ran, but
    /// the bootstrap filter for a twisted one whose derived quantities read the transition's draws.
    pub fn summaries_from(&self) -> FilterMethod {
        self.summaries_from
    }

    /// The last step's particles, for each replicate that has not collapsed. Empty unless they
    /// were asked for.
    pub fn final_particles(&self) -> &[WeightedParticles] {
        &self.final_particles
    }

    /// Reasons to doubt the estimates.
    pub fn warnings(&self) -> Vec<Warning> {
        let Degeneracy {
            worst, rows: steps, ..
        } = self.rows.degeneracy;
        let degenerate = worst.map(|(step, ess)| Warning::Degenerate { step, ess, steps });
        let each = self.log_likelihoods().to_vec();
        let replicates = each.iter().filter(|value| !value.is_finite()).count();
        let collapsed = (replicates > 0).then_some(Warning::Collapsed { replicates });
        let spread = replicates::spread(&each).filter(|&sd| sd > SCATTERED_SD);
        let implied = [
            degenerate,
            collapsed,
            spread.map(|sd| Warning::Scattered { sd }),
        ];
        (implied
            .into_iter()
            .flatten()
            .chain(self.other_warnings.iter().cloned()))
        .collect()
    }

    /// N, given or chosen.
    pub fn particles(&self) -> usize {
        self.particles
    }

    /// The seed, given or drawn.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    /// The time of the algorithm and its transfers, without opening the device or compiling.
    pub fn elapsed(&self) -> Duration {
        self.rows.elapsed
    }
}
