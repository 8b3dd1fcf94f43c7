//! What a filter returns.

use std::time::Duration;

use ndarray::{Array2, ArrayView1, aview1};
use smc_core::backend::Report;
use smc_core::{BackendInfo, Error, Result, Weights};

use super::plan::{Plan, Tense};
use super::saved::Pass;
use super::{FilterMethod, ParticleFilter};
use crate::summary::{Summary, replicates};
use crate::warning::LowSizes;
use crate::{Estimates, Warning};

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
    /// Your own particles, which have seen no rows, to [start a filter from](ParticleFilter::online_from).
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
    log_likelihoods: Vec<f64>,
    ess: Vec<f64>,
    under_way: UnderWay,
    low_sizes: LowSizes,
    filtered: Estimates,
    predicted: Option<Estimates>,
    pub(super) forecast: Option<Estimates>,
    pub(super) final_particles: Vec<WeightedParticles>,
    /// Those that the fields above do not imply.
    pub(super) other_warnings: Vec<Warning>,
    pub(super) seed: u64,
    pub(super) backend: BackendInfo,
    pub(crate) elapsed: Duration,
}

/// A step counts only once it is complete.
#[derive(Clone, Debug)]
struct UnderWay {
    log_likelihoods: Vec<f64>,
    lowest_ess: f64,
    predicted: Option<Summary>,
}

impl FilterResult {
    pub(super) fn new(
        settings: &ParticleFilter,
        plan: &Plan,
        seed: u64,
        backend: &BackendInfo,
    ) -> Self {
        Self {
            method: settings.method,
            log_likelihoods: vec![0.0; settings.replicates],
            ess: Vec::new(),
            under_way: UnderWay {
                log_likelihoods: vec![0.0; settings.replicates],
                lowest_ess: f64::INFINITY,
                predicted: None,
            },
            low_sizes: LowSizes::new(settings.particles),
            filtered: plan.filtered.estimates(),
            predicted: plan
                .predicted
                .as_ref()
                .map(|predicted| predicted.estimates()),
            forecast: None,
            final_particles: Vec::new(),
            other_warnings: Vec::new(),
            seed,
            backend: backend.clone(),
            elapsed: Duration::ZERO,
        }
    }

    pub(super) fn record(
        &mut self,
        step: usize,
        report: &Report,
        summary: Option<&(Tense, Summary)>,
    ) {
        let under_way = &mut self.under_way;
        for (total, record) in under_way.log_likelihoods.iter_mut().zip(&report.records) {
            *total += record.log_increment;
        }
        let ess = || replicates::average(report, |filter| report.records[filter].ess);
        match summary {
            None => under_way.lowest_ess = under_way.lowest_ess.min(ess()),
            Some((Tense::Filtered, summary)) => {
                let ess = ess();
                self.low_sizes.note(
                    step,
                    ess.min(std::mem::replace(&mut under_way.lowest_ess, f64::INFINITY)),
                );
                self.ess.push(ess);
                self.filtered.push(summary);
                self.log_likelihoods
                    .copy_from_slice(&under_way.log_likelihoods);
                if let Some((table, row)) = self.predicted.as_mut().zip(under_way.predicted.take())
                {
                    table.push(&row);
                }
            }
            Some((Tense::Predicted, summary)) => under_way.predicted = Some(summary.clone()),
            Some((Tense::Smoothed, _)) => {}
        }
    }

    /// Between steps.
    pub(super) fn saved(&self) -> Pass {
        Pass {
            log_likelihoods: self.log_likelihoods.clone(),
            ess: self.ess.clone(),
            degenerate_steps: self.low_sizes.steps,
            worst_step: self.low_sizes.worst,
            filtered: self.filtered.saved(),
            predicted: self.predicted.as_ref().map(Estimates::saved),
            elapsed: self.elapsed,
        }
    }

    pub(super) fn restore(&mut self, saved: Pass) {
        self.under_way
            .log_likelihoods
            .clone_from(&saved.log_likelihoods);
        self.log_likelihoods = saved.log_likelihoods;
        (self.ess, self.elapsed) = (saved.ess, saved.elapsed);
        (self.low_sizes.steps, self.low_sizes.worst) = (saved.degenerate_steps, saved.worst_step);
        self.filtered.restore(saved.filtered);
        if let Some((predicted, tables)) = self.predicted.as_mut().zip(saved.predicted) {
            predicted.restore(tables);
        }
    }

    /// Completes a twisted run with a bootstrap pass, and with the log-likelihood of its pilot.
    pub(super) fn complete(&mut self, bootstrap: Option<Result<Self>>, pilot: f64) -> Result<()> {
        let mut rival = pilot;
        if let Some(Err(Error::Collapse { step, .. })) = bootstrap {
            self.other_warnings.push(Warning::NoSummaries { step });
        } else if let Some(pass) = bootstrap.transpose()? {
            rival = rival.max(pass.log_likelihood());
            let doubt = |(step, ess)| Warning::DegenerateSummaries { step, ess };
            self.other_warnings.extend(pass.low_sizes.worst.map(doubt));
            (self.filtered, self.predicted) = (pass.filtered, pass.predicted);
            (self.forecast, self.final_particles) = (pass.forecast, pass.final_particles);
            self.elapsed += pass.elapsed;
        }
        if rival - self.log_likelihood() > IMPLAUSIBLE_EXCESS {
            self.other_warnings
                .push(Warning::PoorTwist { bootstrap: rival });
        }
        Ok(())
    }

    /// The logarithm of the likelihood estimate: with replicates, of their mean likelihood.
    pub fn log_likelihood(&self) -> f64 {
        replicates::log_mean(&self.log_likelihoods)
    }

    /// Each replicate's estimate, which is -inf if it collapsed.
    pub fn log_likelihoods(&self) -> ArrayView1<'_, f64> {
        aview1(&self.log_likelihoods)
    }

    /// The standard error of [`log_likelihood`](Self::log_likelihood), given two replicates or more.
    pub fn log_likelihood_se(&self) -> Option<f64> {
        replicates::standard_error(&self.log_likelihoods)
    }

    /// A 95% confidence interval from that standard error and Student's t.
    pub fn log_likelihood_interval(&self) -> Option<[f64; 2]> {
        let reach =
            self.log_likelihood_se()? * replicates::student_975(self.log_likelihoods.len() - 1);
        Some([-reach, reach].map(|gap| self.log_likelihood() + gap))
    }

    /// The effective sample size at each step, after weighting and before resampling. With
    /// replicates it is the average of those that have not collapsed.
    pub fn ess(&self) -> ArrayView1<'_, f64> {
        aview1(&self.ess)
    }

    /// Each step's state, given the data up to and including its own. It has no columns if moments
    /// are off.
    pub fn filtered(&self) -> &Estimates {
        &self.filtered
    }

    /// Each step's state and observations, given the data before it, if they were
    /// [asked for](ParticleFilter::predictions).
    pub fn predicted(&self) -> Option<&Estimates> {
        self.predicted.as_ref()
    }

    /// The states and observations after the data, if they were
    /// [asked for](ParticleFilter::forecast).
    pub fn forecast(&self) -> Option<&Estimates> {
        self.forecast.as_ref()
    }

    /// The method that ran.
    pub fn method(&self) -> FilterMethod {
        self.method
    }

    /// The method whose particles gave all but the likelihood and the ESS: the one asked for, but
    /// the bootstrap filter for the twisted one.
    pub fn summaries_from(&self) -> FilterMethod {
        match self.method {
            FilterMethod::Twisted => FilterMethod::Bootstrap,
            method => method,
        }
    }

    /// The last step's particles, for each replicate that has not collapsed. Empty unless they
    /// were asked for.
    pub fn final_particles(&self) -> &[WeightedParticles] {
        &self.final_particles
    }

    /// Reasons to doubt the estimates.
    pub fn warnings(&self) -> Vec<Warning> {
        let steps = self.low_sizes.steps;
        let degenerate =
            self.low_sizes
                .worst
                .map(|(step, ess)| Warning::Degenerate { step, ess, steps });
        let replicates = self
            .log_likelihoods
            .iter()
            .filter(|value| !value.is_finite())
            .count();
        let collapsed = (replicates > 0).then_some(Warning::Collapsed { replicates });
        let spread = replicates::spread(&self.log_likelihoods).filter(|&sd| sd > SCATTERED_SD);
        let own = [
            degenerate,
            collapsed,
            spread.map(|sd| Warning::Scattered { sd }),
        ];
        own.into_iter()
            .flatten()
            .chain(self.other_warnings.iter().cloned())
            .collect()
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
        self.elapsed
    }
}
