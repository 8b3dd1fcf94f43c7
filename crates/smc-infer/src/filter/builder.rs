//! A model with a filter's settings.

use std::sync::Arc;

use ndarray::{Array1, Array2, Axis};
use smc_core::{Precision, Resampling, Result};
use smc_engine::{Checkpoint, CompiledStep, Links, Series};
use smc_model::StateSpaceModel;

use super::choice::{Rows, contenders};
use super::method::FilterMethod;
use super::settings::{DEFAULT_PARTICLES, FilterSettings};

/// A particle filter.
///
/// Each step resamples if the weights call for it, moves every particle, and multiplies its weight
/// by a factor G that depends on the [method](FilterMethod). The likelihood estimate is
/// Π_t Σ_i W_i G_t(x_i), where W are the normalised weights before step t. It is unbiased; its
/// logarithm falls short by about half its variance.
///
/// Unless both the [`method`](Self::method) and the [`particles`](Self::particles) are named,
/// [`run`](Self::run) chooses what is left, gives every estimate its Monte Carlo error, and withholds any
/// that cannot be trusted.
#[derive(Clone)]
pub struct ParticleFilter {
    pub(crate) model: StateSpaceModel,
    pub(crate) settings: FilterSettings,
    pub(crate) checkpoint: Option<Checkpoint>,
    /// Whether a smoother will go back over its particles.
    pub(crate) is_smoothed: bool,
    /// All the model's parameters for each replicate, if those differ.
    pub(crate) draws: Option<Array2<f64>>,
    /// If its filters are coupled units.
    pub(crate) links: Option<Links>,
}

impl ParticleFilter {
    /// The particles of a filter that has no replicates to choose them by, such as an online one.
    pub const DEFAULT_PARTICLES: usize = DEFAULT_PARTICLES;

    /// A filter at the model's current parameters.
    pub fn new(model: &StateSpaceModel) -> Self {
        Self {
            model: model.clone(),
            settings: FilterSettings::default(),
            checkpoint: None,
            is_smoothed: false,
            draws: None,
            links: None,
        }
    }

    /// Replaces every setting but the checkpoint.
    pub fn settings(mut self, settings: FilterSettings) -> Self {
        self.settings = settings;
        self
    }

    /// The default is [`FilterMethod::Auto`].
    pub fn method(mut self, method: FilterMethod) -> Self {
        self.settings.method = Some(method);
        self
    }

    /// N, from 1 to 2^30. By default it grows until the answer is good.
    pub fn particles(mut self, particles: usize) -> Self {
        self.settings.particles = Some(particles);
        self
    }

    /// The most to which N may grow. By default that depends on the cost of the model.
    pub fn most_particles(mut self, particles: usize) -> Self {
        self.settings.most_particles = Some(particles);
        self
    }

    /// Whether a run that withholds some estimates gives the rest, with NaN in their place and a warning
    /// that says why. The default is no: it fails with [`Error::Withheld`](smc_core::Error::Withheld).
    pub fn partial(mut self, partial: bool) -> Self {
        self.settings.partial = partial;
        self
    }

    /// Runs this many independent filters as one batch, which gives a standard error. Each
    /// replicate's result is the same however many there are, for a given N. The default is 16, or 1 if
    /// the method and the particles are both named.
    pub fn replicates(mut self, replicates: usize) -> Self {
        self.settings.replicates = Some(replicates);
        self
    }

    /// Fixes the random numbers. Without it a fresh seed is drawn, and reported in the result.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// The default is systematic.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.settings.resampling = scheme;
        self
    }

    /// Resamples when ESS < `threshold` × N: always if it is 1, never if it is 0. The default is
    /// 0.5.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.settings.ess_threshold = threshold;
        self
    }

    /// What the [ensemble Kalman filter](FilterMethod::EnsembleKalman) multiplies the particles' spread by at each
    /// update. The default is 1.
    pub fn inflation(mut self, factor: f64) -> Self {
        self.settings.inflation = Some(factor);
        self
    }

    /// Whether to record each state's filtered mean and standard deviation. The default is yes.
    pub fn moments(mut self, moments: bool) -> Self {
        self.settings.moments = moments;
        self
    }

    /// Adds weighted quantiles at these probabilities to every summary, and turns the moments on.
    pub fn quantiles(mut self, probabilities: &[f64]) -> Self {
        self.settings.quantiles = probabilities.to_vec();
        self
    }

    /// Whether to add a covariance matrix to every summary, which turns the moments on. The default
    /// is no.
    pub fn covariance(mut self, covariance: bool) -> Self {
        self.settings.covariance = covariance;
        self
    }

    /// Whether to summarise each step's states and observations before its data are seen. The
    /// default is no.
    pub fn predictions(mut self, predictions: bool) -> Self {
        self.settings.predictions = predictions;
        self
    }

    /// Whether [`run`](Self::run) [checks](crate::FilterResult::checks) each step's predictions against
    /// its data, which turns the predictions on. The default is no.
    pub fn checks(mut self, checks: bool) -> Self {
        self.settings.checks = checks;
        self
    }

    /// Forecasts this many steps past the data. A model with covariates needs
    /// [`forecast_given`](Self::forecast_given) instead.
    pub fn forecast(mut self, steps: usize) -> Self {
        (self.settings.forecast, self.settings.future_covariates) = (steps, None);
        self
    }

    /// Forecasts a step for each row of these covariates and times.
    pub fn forecast_given(mut self, covariates: &(impl Series + ?Sized)) -> Self {
        self.settings.future_covariates = Some(covariates.as_rows().to_owned());
        self
    }

    /// Whether to copy the last step's particles and weights into the result. The default is no.
    pub fn final_particles(mut self, final_particles: bool) -> Self {
        self.settings.final_particles = final_particles;
        self
    }

    /// Makes [`run`](Self::run) and [`run_with`](Self::run_with) save as they go, and resume from the
    /// file if it is there. So does a [`Smoother`](crate::Smoother) made from it. Every other use of
    /// the filter refuses it.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// A unit takes its neighbours' particles as they come, so coupled units resample at every row.
    pub(crate) fn linked(mut self, links: Option<Links>) -> Self {
        self.settings.ess_threshold = if links.is_some() {
            1.0
        } else {
            self.settings.ess_threshold
        };
        Self { links, ..self }
    }

    /// The step as its filters run it.
    pub(crate) fn with_links(&self, step: Arc<CompiledStep>) -> Result<Arc<CompiledStep>> {
        self.links
            .as_ref()
            .map_or(Ok(Arc::clone(&step)), |links| step.linked(links))
    }

    /// The named method, or else the best for data that come a row at a time.
    pub(crate) fn chosen_method(&self) -> FilterMethod {
        let best = || contenders(&self.model, Rows::OneByOne)[0].method;
        self.settings.named_method().unwrap_or_else(best)
    }

    /// One row of the model's parameters for all the replicates, or one for each.
    pub(crate) fn parameter_rows(&self, precision: Precision) -> Result<Array2<f64>> {
        match &self.draws {
            Some(draws) => Ok(draws.clone()),
            None => Ok(Array1::from(self.model.parameter_values(precision)?).insert_axis(Axis(0))),
        }
    }

    /// The same filter for the likelihood alone.
    pub(crate) fn without_summaries(&self) -> Self {
        self.clone().settings(self.settings.without_summaries())
    }
}
