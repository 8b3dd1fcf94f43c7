//! What a fit gives.

use std::fmt;
use std::time::Duration;

use ndarray::{Array3, ArrayView1, ArrayView2, ArrayView3, s};
use smc_core::{BackendInfo, Error, Result};
use smc_engine::{Estimates, Progress, Provenance};
use smc_model::StateSpaceModel;

use super::basis::Basis;
use super::derived::DerivedQuantities;
use super::likelihood::Likelihood;
use super::maximum::Maximum;
use super::settings::FitSettings;
use crate::convergence::Convergence;
use crate::filter::FilterMethod;
use crate::marginal::{self, Marginal};
use crate::precision;
use crate::warning::Warning;

/// The fitted parameters. What a method does not give is empty or `None`. Its `Display` is a table.
#[derive(Clone, Debug)]
pub struct Fit {
    pub(super) basis: Basis,
    pub(super) names: Vec<String>,
    pub(super) marginals: Vec<Marginal>,
    pub(super) convergence: Vec<Convergence>,
    pub(super) draws: Array3<f64>,
    pub(super) derived: DerivedQuantities,
    pub(super) acceptance: Option<f64>,
    pub(super) log_likelihood_variance: Option<f64>,
    pub(super) importance_draws: Option<usize>,
    pub(super) log_evidence: Option<f64>,
    pub(super) log_evidences: Vec<f64>,
    pub(super) log_evidence_se: Option<f64>,
    pub(super) states: Option<Estimates>,
    pub(super) maximum: Option<Maximum>,
    pub(super) particles: usize,
    pub(super) filter: FilterMethod,
    pub(super) filter_reason: String,
    pub(super) warnings: Vec<Warning>,
    pub(super) is_complete: bool,
    pub(super) backend: BackendInfo,
    pub(super) seed: u64,
    pub(super) elapsed: Duration,
}

impl Fit {
    pub(super) fn new(likelihood: &Likelihood) -> Self {
        Self {
            basis: likelihood.basis.clone(),
            names: likelihood.unknowns.names(),
            marginals: Vec::new(),
            convergence: Vec::new(),
            draws: Array3::zeros((0, 0, 0)),
            derived: DerivedQuantities::default(),
            acceptance: None,
            log_likelihood_variance: None,
            importance_draws: None,
            log_evidence: None,
            log_evidences: Vec::new(),
            log_evidence_se: None,
            states: None,
            maximum: None,
            particles: likelihood.runner.particles(),
            filter: likelihood.runner.method(),
            filter_reason: likelihood.runner.reason().to_owned(),
            warnings: Vec::new(),
            is_complete: true,
            backend: likelihood.runner.info.clone(),
            seed: likelihood.runner.seed,
            elapsed: Duration::ZERO,
        }
    }

    pub(super) fn add_marginal(
        &mut self,
        name: &str,
        values: ArrayView1<f64>,
        weights: ArrayView1<f64>,
        effective_size: f64,
    ) -> Result<()> {
        let marginal = Marginal::new(name, values, weights, None);
        if !marginal.sd.is_finite() {
            return Err(Error::summary(0, name));
        }
        self.marginals.push(Marginal {
            effective_size,
            ..marginal
        });
        Ok(())
    }

    pub(super) fn set_evidence(&mut self, [log_evidence, standard_error]: [f64; 2]) {
        (self.log_evidence, self.log_evidence_se) = (Some(log_evidence), Some(standard_error));
    }

    /// Refuses a fit whose filters cannot resolve the model's noise at the maximum or the posterior mean.
    fn check_precision(&self, likelihood: &Likelihood) -> Result<()> {
        if self.filter == FilterMethod::Kalman {
            return Ok(());
        }
        let precision = likelihood.runner.info.precision;
        let check = |model: &StateSpaceModel, unit: usize| {
            precision::check(
                model,
                &model.parameter_values(precision)?,
                likelihood.series[unit].view(),
                &[],
                precision,
            )
        };
        match self.panel() {
            Some(panel) => panel
                .each(|place, unit| check(&unit.own(self.model())?, place))
                .map(drop),
            None => check(self.model(), 0),
        }
    }

    /// Works out what follows from the names, draws and marginals alone: the model's values, and its
    /// functions of the parameters.
    pub(super) fn derive(&mut self) -> Result<()> {
        let means = || {
            self.marginals
                .iter()
                .map(|marginal| marginal.mean)
                .collect()
        };
        let estimate = (self.maximum.as_ref()).map_or_else(means, |best| best.estimate.clone());
        if let Some(fitted) = &mut self.basis.panel {
            fitted.set(&estimate);
            self.basis.model = fitted.panel.units[0].own(&self.basis.model)?;
            self.derived.draws = Array3::zeros((self.draws.dim().0, self.draws.dim().1, 0));
            return Ok(());
        }
        for (name, value) in self.names.iter().zip(estimate) {
            self.basis.model.set(name, value)?;
        }
        let model = &self.basis.model;
        let (mut derived, undefined) =
            DerivedQuantities::at(model, &self.names, self.draws.view())?;
        self.warnings.extend(undefined);
        match &mut self.maximum {
            Some(maximum) => maximum.derived = derived.draws.slice(s![0, 0, ..]).to_vec(),
            None if self.convergence.is_empty() => {
                let sizes = self
                    .marginals
                    .iter()
                    .map(|marginal| marginal.effective_size);
                derived.summarise_sample(sizes.fold(f64::INFINITY, f64::min));
            }
            None => derived.summarise_chains(),
        }
        self.derived = derived;
        Ok(())
    }

    pub(super) fn concluded(
        mut self,
        likelihood: &Likelihood,
        last: Progress,
        elapsed: Duration,
        provenance: Provenance,
    ) -> Result<Self> {
        self.derive()?;
        self.check_precision(likelihood)?;
        let Progress { done, total, .. } = last;
        self.is_complete = done == total;
        let blurred = self
            .marginals
            .iter()
            .enumerate()
            .filter_map(|(k, marginal)| likelihood.unknowns.precision_warning(k, marginal));
        self.warnings.extend(blurred.chain(likelihood.warnings()));
        if !self.marginals.is_empty() {
            let conflict = likelihood.unknowns.prior_conflict(self.draws.view());
            self.warnings.extend(conflict);
        }
        self.warnings
            .extend((done < total).then_some(Warning::Stopped { done, total }));
        self.warnings.extend(Warning::of_provenance(&provenance));
        if self.panel().is_some() {
            self.warnings = Warning::abridged(std::mem::take(&mut self.warnings));
        }
        self.backend = provenance.backend;
        self.elapsed = elapsed.saturating_sub(likelihood.runner.setup);
        Ok(self)
    }

    /// The model, with its fitted parameters at the maximum or at the posterior mean. For a [`panel`](Self::panel) it
    /// is that of the first unit, and so are the [`data`](Self::data).
    pub fn model(&self) -> &StateSpaceModel {
        &self.basis.model
    }

    /// The data that it was fitted to.
    pub fn data(&self) -> ArrayView2<'_, f64> {
        self.basis.data.view()
    }

    /// The settings that it was first fitted with.
    pub fn settings(&self) -> &FitSettings {
        &self.basis.settings
    }

    /// How many filters it took, if it is an [update](Self::update) by importance sampling.
    pub fn importance_draws(&self) -> Option<usize> {
        self.importance_draws
    }

    /// The fitted parameters, in the model's order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The posterior of each. IF2 has none.
    pub fn marginals(&self) -> &[Marginal] {
        &self.marginals
    }

    /// The posterior of the parameter or the derived quantity of this name.
    pub fn marginal(&self, name: &str) -> Option<&Marginal> {
        (self.marginals.iter().chain(&self.derived.marginals))
            .find(|marginal| marginal.name == name)
    }

    /// How well the chains of PMMH or particle Gibbs have mixed in each.
    pub fn convergence(&self) -> &[Convergence] {
        &self.convergence
    }

    /// Equally weighted draws, by chain, iteration and parameter. SMC² gives one chain, in random
    /// order, and so does an update. IF2 gives one draw for each search, where it ended. The first is the
    /// estimate.
    pub fn draws(&self) -> ArrayView3<'_, f64> {
        self.draws.view()
    }

    /// The model's [derived quantities](smc_model::ModelBuilder::derived) that read only parameters, and
    /// some fitted one.
    pub fn derived_names(&self) -> &[String] {
        &self.derived.names
    }

    /// Their values at each of the [draws](Self::draws), by chain, iteration and quantity.
    pub fn derived_draws(&self) -> ArrayView3<'_, f64> {
        self.derived.draws.view()
    }

    /// The posterior of each derived quantity. IF2 has none.
    pub fn derived_marginals(&self) -> &[Marginal] {
        &self.derived.marginals
    }

    /// How well the chains have mixed in each derived quantity.
    pub fn derived_convergence(&self) -> &[Convergence] {
        &self.derived.convergence
    }

    /// The share of Metropolis proposals that were accepted, after any warm-up.
    pub fn acceptance(&self) -> Option<f64> {
        self.acceptance
    }

    /// The variance of one filter's log-likelihood in the posterior or at the maximum.
    pub fn log_likelihood_variance(&self) -> Option<f64> {
        self.log_likelihood_variance
    }

    /// The logarithm of a posterior's marginal likelihood. Chains have it only if they have mixed.
    pub fn log_evidence(&self) -> Option<f64> {
        self.log_evidence.or(self.log_evidences.last().copied())
    }

    /// The standard error of the log evidence, unless a [warning](Warning::NoEvidenceError) says why it is
    /// withheld.
    pub fn log_evidence_se(&self) -> Option<f64> {
        self.log_evidence_se
    }

    /// SMC²'s log evidence of the data up to each step.
    pub fn log_evidence_by_step(&self) -> &[f64] {
        &self.log_evidences
    }

    /// Particle Gibbs's mean and sd of the states at each step, over its paths and parameters.
    pub fn states(&self) -> Option<&Estimates> {
        self.states.as_ref()
    }

    /// The result of maximising the likelihood.
    pub fn maximum(&self) -> Option<&Maximum> {
        self.maximum.as_ref()
    }

    /// The size of each filter, at the end.
    pub fn particles(&self) -> usize {
        self.particles
    }

    /// The method of the filters inside it, or of those that judged IF2's searches.
    pub fn filter(&self) -> FilterMethod {
        self.filter
    }

    /// Why that method ran.
    pub fn filter_reason(&self) -> &str {
        &self.filter_reason
    }

    /// False if the run was stopped early.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Reasons to doubt the results.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }

    /// Where it ran.
    pub fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    /// The seed that repeats it.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The time of the algorithm and its transfers, without allocating or compiling.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let derived = &self.derived;
        match &self.maximum {
            Some(maximum) => maximum.write_table(f, &self.names, &derived.names),
            None => marginal::write_table(
                f,
                &[&self.marginals[..], &derived.marginals].concat(),
                &[&self.convergence[..], &derived.convergence].concat(),
            ),
        }
    }
}
