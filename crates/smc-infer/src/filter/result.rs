//! What a filter returns.

use std::collections::BTreeSet;
use std::time::Duration;

use ndarray::{Array2, ArrayView1, ArrayView2};
use smc_core::{BackendInfo, Particle, Result, Weights};
use smc_engine::checkpoint::{Stored, schema::unit};
use smc_engine::summary::replicates;
use smc_engine::{DEGENERATE_ESS, Degeneracy, Estimates, ParticleSystem, Provenance, RowResults};
use smc_model::StateSpaceModel;

use super::checks::{CHECKED, PredictiveChecks};
use super::finished::Finished;
use super::method::FilterMethod;
use crate::twist::Doubt;
use crate::warning::{HOPELESS_SD, Warning};

/// Beyond this sd of log-likelihoods, their mean hangs on rare high ones that a batch seldom has.
const SCATTERED_SD: f64 = 1.5;
/// By Markov's inequality, an unbiased estimate is e^7 times too high less than once in 1000 runs.
const IMPLAUSIBLE_EXCESS: f64 = 7.0;
/// A row whose log-likelihood is nearer to 0 than this, which rounding can give, has no data.
const NO_DATA: f64 = 1e-6;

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
    pub(crate) reason: Option<String>,
    /// Whether the log-likelihood is withheld.
    pub(crate) is_withheld: bool,
    /// A floor for its standard error.
    pub(crate) least_error: f64,
    pub(crate) is_disputed: bool,
    /// The filtered cells that another filter disputes, counted row after row.
    pub(crate) doubted: BTreeSet<usize>,
    /// The most likely states given all the data, if a twisted filter may have missed other modes.
    pub(crate) mode: Option<Array2<f64>>,
    pub(crate) rows: RowResults,
    /// The ESS of the particles behind each row's filtered summary, once the run is over.
    pub(crate) summary_ess: Vec<f64>,
    /// Each row's log-likelihood, where the rows' own results do not give it.
    pub(crate) by_step: Option<Vec<f64>>,
    /// The log-likelihood's standard error, if the replicates are a posterior's draws.
    pub(crate) error_over_draws: Option<f64>,
    checks: Option<PredictiveChecks>,
    pub(crate) forecast: Option<Estimates>,
    pub(super) final_particles: Vec<WeightedParticles>,
    /// The warnings that the rows' results do not imply.
    pub(crate) other_warnings: Vec<Warning>,
    pub(super) seed: u64,
    particles: usize,
    backend: BackendInfo,
}

impl FilterResult {
    pub(super) fn new(method: FilterMethod, system: &ParticleSystem, seed: u64) -> Self {
        let backend = system.ensemble.info().clone();
        Self::of_rows(
            method,
            system.particles(),
            seed,
            system.new_results(),
            backend,
        )
    }

    pub(crate) fn of_rows(
        method: FilterMethod,
        particles: usize,
        seed: u64,
        rows: RowResults,
        backend: BackendInfo,
    ) -> Self {
        Self {
            reason: None,
            is_withheld: false,
            least_error: 0.0,
            is_disputed: false,
            doubted: BTreeSet::new(),
            summary_ess: Vec::new(),
            mode: None,
            by_step: None,
            error_over_draws: None,
            checks: None,
            forecast: None,
            final_particles: Vec::new(),
            other_warnings: Vec::new(),
            method,
            particles,
            seed,
            rows,
            backend,
        }
    }

    /// The ESS behind each row's filtered summary.
    pub(crate) fn summary_ess(&self) -> ArrayView1<'_, f64> {
        match self.summary_ess.is_empty() {
            true => self.ess(),
            false => ndarray::aview1(&self.summary_ess),
        }
    }

    /// The sd of the replicates' log-likelihoods. One that collapses is as far off as can be told.
    fn scatter(&self) -> Option<f64> {
        let each = self.log_likelihoods().to_vec();
        let living = each.iter().filter(|value| value.is_finite()).count();
        let sd = replicates::spread(&each).unwrap_or(f64::INFINITY);
        (each.len() > 1 && self.error_over_draws.is_none()).then_some(if 4 * living < each.len() {
            f64::INFINITY
        } else {
            sd
        })
    }

    pub(crate) fn is_scattered(&self) -> bool {
        self.scatter().is_some_and(|sd| sd > HOPELESS_SD)
    }

    /// The standard error of the log-likelihood, even if it cannot be trusted.
    pub(crate) fn rough_error(&self) -> f64 {
        let (each, sd) = (
            self.log_likelihoods().to_vec(),
            self.scatter().unwrap_or(f64::INFINITY),
        );
        let (count, variance) = (each.len() as f64, sd * sd);
        // The delta method alone is too hopeful just when the replicates lack a rare high one. Cox's
        // error for the mean of a log-normal is not (Land, 1972).
        let cox = (variance / count + variance * variance / (2.0 * (count - 1.0))).sqrt();
        // Where all the particles fall short of a row's data, the replicates share most of their error.
        // In a normal model that is up to 1.3 times the variance.
        let is_short = self
            .ess()
            .iter()
            .any(|&ess| ess * count.max(16.0) < 16.0 * DEGENERATE_ESS);
        let shared = if is_short { 0.65 * variance } else { 0.0 };
        (replicates::standard_error(&each).unwrap_or(cox))
            .max(cox)
            .max(shared)
    }

    pub(crate) fn with_provenance(mut self, provenance: Provenance) -> Self {
        self.set_provenance(provenance);
        self
    }

    pub(crate) fn set_provenance(&mut self, provenance: Provenance) {
        self.other_warnings
            .extend(Warning::of_provenance(&provenance));
        self.backend = provenance.backend;
    }

    /// Completes a twisted run with its summary pass, and with any doubt about its twist.
    pub(super) fn complete(&mut self, summaries: Option<Self>, doubt: Option<Doubt>) {
        if let Some(pass) = summaries {
            self.by_step = Some(pass.by_step_summing_to(self.log_likelihood()));
            self.summary_ess = pass.summary_ess;
            let warning = |(step, ess)| Warning::DegenerateSummaries { step, ess };
            self.other_warnings
                .extend(pass.rows.degeneracy.worst.map(warning));
            self.rows.take_summaries_from(pass.rows);
            (self.forecast, self.final_particles) = (pass.forecast, pass.final_particles);
        }
        let (rival, mode) = doubt.map(|doubt| (doubt.rival, doubt.mode)).unzip();
        self.mode = mode;
        let rival = rival.filter(|rival| rival - self.log_likelihood() > IMPLAUSIBLE_EXCESS);
        (self.other_warnings).extend(rival.map(|bootstrap| Warning::PoorTwist { bootstrap }));
    }

    /// Each row's log-likelihood, moved towards a better `total` in proportion to its variance, which goes as
    /// the reciprocal of its ESS. A row without data stays at 0.
    fn by_step_summing_to(&self, total: f64) -> Vec<f64> {
        let mut by_step = self.rows.log_likelihood_by_row();
        let share = |(&term, ess): (&f64, &f64)| f64::from(term.abs() > NO_DATA) / ess;
        let shares = Vec::from_iter(by_step.iter().zip(self.ess()).map(share));
        let gap = total - replicates::log_mean(&self.log_likelihoods().to_vec());
        let each = gap / shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        for (term, share) in by_step.iter_mut().zip(shares).filter(|pair| pair.1 > 0.0) {
            *term += each * share;
        }
        by_step
    }

    /// Compares the predictions, less any that are withheld, with the data.
    pub(crate) fn check(&mut self, model: &StateSpaceModel, data: ArrayView2<f64>) -> Result<()> {
        let checked = self.rows.take_estimates(CHECKED);
        let new = |predicted| PredictiveChecks::new(model, data, predicted, checked, self.seed);
        self.checks = self.predicted().map(new).transpose()?;
        Ok(())
    }

    /// The logarithm of the likelihood estimate: with replicates, of their mean likelihood. It is NaN if a
    /// [partial](crate::ParticleFilter::partial) result withholds it. Over a
    /// [posterior](crate::Predictive::filter) it is the sum of the steps' terms.
    pub fn log_likelihood(&self) -> f64 {
        match (&self.by_step, self.error_over_draws) {
            _ if self.is_withheld => f64::NAN,
            (Some(by_step), Some(_)) => by_step.iter().sum(),
            _ => replicates::log_mean(&self.log_likelihoods().to_vec()),
        }
    }

    /// The log-density of each step's data, given the data before it. These add up to the log-likelihood,
    /// and show which rows a model fails on. A row whose ESS is low has a term that is too low.
    ///
    /// A twisted filter finds them along with its summaries, and has NaN if it takes none.
    pub fn log_likelihood_by_step(&self) -> Vec<f64> {
        match &self.by_step {
            Some(by_step) => by_step.clone(),
            None if self.method == FilterMethod::Twisted => vec![f64::NAN; self.rows.rows()],
            None => self.rows.log_likelihood_by_row(),
        }
    }

    /// The data beside their predictions, if that was [asked for](crate::ParticleFilter::checks).
    pub fn checks(&self) -> Option<&PredictiveChecks> {
        self.checks.as_ref()
    }

    /// Each replicate's estimate, which is -inf if it collapsed.
    pub fn log_likelihoods(&self) -> ArrayView1<'_, f64> {
        self.rows.log_likelihoods()
    }

    /// The standard error of [`log_likelihood`](Self::log_likelihood), given two replicates or more
    /// that agree well enough to tell it. The Kalman filter's is 0.
    pub fn log_likelihood_se(&self) -> Option<f64> {
        match self.method {
            FilterMethod::Kalman => Some(0.0),
            _ if self.is_withheld => None,
            _ if self.error_over_draws.is_some() => {
                self.error_over_draws.filter(|se| se.is_finite())
            }
            _ => (self.scatter().filter(|&sd| sd <= HOPELESS_SD))
                .map(|_| self.rough_error().max(self.least_error)),
        }
    }

    /// A 95% confidence interval from that standard error and Student's t.
    pub fn log_likelihood_interval(&self) -> Option<[f64; 2]> {
        let half_width = self.log_likelihood_se()?
            * replicates::student_975(self.log_likelihoods().len().max(2) - 1);
        Some([-half_width, half_width].map(|gap| self.log_likelihood() + gap))
    }

    /// The effective sample size at each step, after weighting and before resampling. With
    /// replicates it is the average of those that have not collapsed. The Kalman filter's is N.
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

    /// Why that method was chosen, unless it was named.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The method whose particles gave all but the likelihood and the ESS: the one that ran. A twisted
    /// filter takes them from a second pass, which looks at no later rows.
    pub fn summaries_from(&self) -> FilterMethod {
        self.method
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
        let spread = self.scatter().filter(|&sd| sd > SCATTERED_SD);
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

impl Finished for FilterResult {
    type Item = unit::Filter;

    fn to_item(&self) -> Self::Item {
        let mut item = unit::Filter {
            method: self.method.to_string(),
            particles: self.particles,
            seed: self.seed,
            rows: self.rows.to_finished(),
            summary_ess: self.summary_ess.clone(),
            by_step: self.by_step.clone(),
            forecast: self.forecast.to_item(),
            least_error: self.least_error,
            is_disputed: self.is_disputed,
            doubted: self.doubted.clone(),
            mode: self.mode.clone(),
            collapse_of_summaries: None,
            worst_of_summaries: None,
            higher_bootstrap: None,
        };
        for warning in &self.other_warnings {
            match *warning {
                Warning::NoSummaries { step } => item.collapse_of_summaries = Some(step),
                Warning::DegenerateSummaries { step, ess } => {
                    item.worst_of_summaries = Some((step, ess))
                }
                Warning::PoorTwist { bootstrap } => item.higher_bootstrap = Some(bootstrap),
                _ => {}
            }
        }
        item
    }

    fn from_item(item: Self::Item, backend: &BackendInfo) -> Result<Self> {
        let method = item.method.parse()?;
        let warnings = [
            item.collapse_of_summaries
                .map(|step| Warning::NoSummaries { step }),
            item.worst_of_summaries
                .map(|(step, ess)| Warning::DegenerateSummaries { step, ess }),
            item.higher_bootstrap
                .map(|bootstrap| Warning::PoorTwist { bootstrap }),
            (method == FilterMethod::EnsembleKalman).then_some(Warning::ENSEMBLE_KALMAN),
        ];
        let rows = RowResults::from_finished(
            item.rows,
            &[RowResults::FILTERED, RowResults::PREDICTED, CHECKED],
        );
        Ok(Self {
            summary_ess: item.summary_ess,
            by_step: item.by_step,
            forecast: Stored::from_item(item.forecast),
            least_error: item.least_error,
            is_disputed: item.is_disputed,
            doubted: item.doubted,
            mode: item.mode,
            other_warnings: warnings.into_iter().flatten().collect(),
            ..Self::of_rows(method, item.particles, item.seed, rows, backend.clone())
        })
    }

    fn filter_mut(&mut self) -> &mut FilterResult {
        self
    }
}
