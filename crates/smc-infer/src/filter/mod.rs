//! A particle filter's settings.

mod method;
mod online;
mod outlook;
pub(crate) mod plan;
mod result;
mod run;
mod saved;

pub use method::FilterMethod;
pub use online::OnlineFilter;
pub use result::{FilterResult, WeightedParticles};
pub use run::FilterRun;

use std::ops::ControlFlow;

use ndarray::{Array2, ArrayView2};
use smc_core::backend::with_fallback;
use smc_core::{Backend, Resampling, Result};
use smc_model::StateSpaceModel;

use crate::summary::Extras;
use crate::{Checkpoint, Horizon, Progress, SavedRun, Series};

/// A particle filter.
///
/// Each step resamples if the weights call for it, moves every particle, and multiplies its weight
/// by a factor G that depends on the [method](FilterMethod). The likelihood estimate is
/// Π_t Σ_i W_i G_t(x_i), where W are the normalised weights before step t. It is unbiased; its
/// logarithm falls short by about half its variance.
#[derive(Clone)]
pub struct ParticleFilter {
    pub(crate) model: StateSpaceModel,
    pub(crate) method: FilterMethod,
    is_method_given: bool,
    pub(crate) particles: usize,
    pub(crate) replicates: usize,
    pub(crate) seed: Option<u64>,
    pub(crate) scheme: Resampling,
    pub(crate) threshold: f64,
    moments: bool,
    pub(crate) extras: Extras,
    predictions: bool,
    forecast: usize,
    future_covariates: Option<Array2<f64>>,
    final_particles: bool,
    pub(crate) checkpoint: Option<Checkpoint>,
}

impl ParticleFilter {
    /// The default number of particles.
    pub const DEFAULT_PARTICLES: usize = 100_000;

    /// A filter at the model's current parameters.
    pub fn new(model: &StateSpaceModel) -> Self {
        Self {
            model: model.clone(),
            method: FilterMethod::suiting(model, None, ""),
            is_method_given: false,
            particles: Self::DEFAULT_PARTICLES,
            replicates: 1,
            seed: None,
            scheme: Resampling::default(),
            threshold: 0.5,
            moments: true,
            extras: Extras::default(),
            predictions: false,
            forecast: 0,
            future_covariates: None,
            final_particles: false,
            checkpoint: None,
        }
    }

    /// The default is the bootstrap filter. A ready-made model whose data are too precise for that
    /// gets the guided one.
    pub fn method(mut self, method: FilterMethod) -> Self {
        (self.method, self.is_method_given) = (method, true);
        self
    }

    /// N, from 1 to 2^30.
    pub fn particles(mut self, particles: usize) -> Self {
        self.particles = particles;
        self
    }

    /// Runs this many independent filters as one batch, which gives a standard error. Each
    /// replicate's result is the same however many there are. The default is 1.
    pub fn replicates(mut self, replicates: usize) -> Self {
        self.replicates = replicates;
        self
    }

    /// Fixes the random numbers. Without it a fresh seed is drawn, and reported in the result.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// The default is systematic.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.scheme = scheme;
        self
    }

    /// Resamples when ESS < `threshold` × N: always if it is 1, never if it is 0. The default is
    /// 0.5.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.threshold = threshold;
        self
    }

    /// Whether to record each state's filtered mean and standard deviation. The default is yes.
    pub fn moments(mut self, moments: bool) -> Self {
        self.moments = moments;
        self
    }

    /// Adds weighted quantiles at these probabilities to every summary, and turns the moments on.
    pub fn quantiles(mut self, probabilities: &[f64]) -> Self {
        self.extras.probabilities = probabilities.to_vec();
        self
    }

    /// Whether to add a covariance matrix to every summary, which turns the moments on. The default
    /// is no.
    pub fn covariance(mut self, covariance: bool) -> Self {
        self.extras.covariance = covariance;
        self
    }

    /// Whether to summarise each step's states and observations before its data are seen. The
    /// default is no.
    pub fn predictions(mut self, predictions: bool) -> Self {
        self.predictions = predictions;
        self
    }

    /// Forecasts this many steps past the data. A model with covariates needs
    /// [`forecast_given`](Self::forecast_given) instead.
    pub fn forecast(mut self, steps: usize) -> Self {
        (self.forecast, self.future_covariates) = (steps, None);
        self
    }

    /// Forecasts a step for each row of these covariates and times.
    pub fn forecast_given(mut self, covariates: &(impl Series + ?Sized)) -> Self {
        self.forecast = covariates.as_rows().nrows();
        self.future_covariates = Some(covariates.as_rows().to_owned());
        self
    }

    /// Whether to copy the last step's particles and weights into the result. The default is no.
    pub fn final_particles(mut self, final_particles: bool) -> Self {
        self.final_particles = final_particles;
        self
    }

    /// Makes [`run`](Self::run) and [`run_with`](Self::run_with) save as they go, and resume from the
    /// file if it is there. Every other use of the filter refuses it.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Filters all the data.
    ///
    /// # Errors
    /// If a setting, a parameter or an observation is invalid, the model does not suit the method, the run would not fit in memory, a
    /// particle turns NaN, or every weight of every replicate becomes zero.
    pub fn run(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<FilterResult> {
        if self.checkpoint.is_some() {
            return self.run_with(backend, data, |_| ControlFlow::Continue(()));
        }
        let settings = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            let mut run = FilterRun::new(settings.clone(), backend, data.as_rows())?;
            run.advance(data.as_rows().nrows())?;
            run.finish()
        })
    }

    /// As [`run`](Self::run), with the same bits, and a call of `watch` after each short stretch of
    /// rows.
    ///
    /// # Errors
    /// Also [`Error::Stopped`](smc_core::Error::Stopped), if `watch` breaks before the last row. Any
    /// checkpoint is saved first.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<FilterResult> {
        let settings = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            saved::run(&settings, backend, data.as_rows(), &mut watch)
        })
    }

    /// Checks and allocates a run, to be advanced as a [`Sampler`](smc_core::Sampler) with one iteration for each row.
    pub fn start<'a>(
        &self,
        backend: &impl Backend,
        data: &'a (impl Series + ?Sized),
    ) -> Result<FilterRun<'a>> {
        let settings = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            FilterRun::new(settings.clone(), backend, data.as_rows())
        })
    }

    /// A filter that waits to be fed its data.
    ///
    /// # Errors
    /// As for [`run`](Self::run). The twisted filter is refused, since it needs all the data.
    pub fn online(&self, backend: &impl Backend) -> Result<OnlineFilter> {
        with_fallback(backend, |backend| {
            OnlineFilter::for_stream(self.clone(), backend)
        })
    }

    /// As [`online`](Self::online), with these particles in place of the model's start, and their
    /// number for N. The first row then comes after a transition.
    pub fn online_from(
        &self,
        backend: &impl Backend,
        particles: &WeightedParticles,
    ) -> Result<OnlineFilter> {
        let mut filter = self
            .clone()
            .particles(particles.states.nrows())
            .online(backend)?;
        filter.take_particles(particles)?;
        Ok(filter)
    }

    /// With the model's defaults and the method taken from any checkpoint, or else from the data.
    pub(crate) fn for_data(&self, backend: &dyn Backend, data: ArrayView2<f64>) -> Result<Self> {
        let (model, saved) = SavedRun::model_for(&self.model, &self.checkpoint, backend, data)?;
        Ok(self.with_model(model, saved.as_ref()))
    }

    pub(crate) fn with_model(&self, model: StateSpaceModel, saved: Option<&SavedRun>) -> Self {
        let method = match self.is_method_given {
            true => self.method,
            false => FilterMethod::suiting(&model, saved, "method"),
        };
        Self {
            model,
            method,
            ..self.clone()
        }
    }

    fn horizon(&self) -> Horizon<'_> {
        (self.future_covariates.as_ref()).map_or(self.forecast.into(), Horizon::from)
    }

    fn has_moments(&self) -> bool {
        self.moments || !self.extras.is_empty()
    }

    fn has_summaries(&self) -> bool {
        self.has_moments() || self.predictions || self.forecast > 0 || self.final_particles
    }

    /// The same filter for the likelihood alone.
    pub(crate) fn without_summaries(&self) -> Self {
        Self {
            moments: false,
            extras: Extras::default(),
            predictions: false,
            forecast: 0,
            final_particles: false,
            ..self.clone()
        }
    }
}
