//! The bootstrap particle filter's settings.

mod replicates;
mod result;
mod run;

pub use result::{FilterResult, WeightedParticles};
pub use run::FilterRun;

use smc_core::{Backend, Resampling, Result, Sampler};
use smc_model::StateSpaceModel;

use crate::Series;

/// The bootstrap particle filter (Gordon, Salmond and Smith, 1993).
///
/// Each step resamples if the weights call for it, moves every particle by the model's transition,
/// and multiplies its weight by the density of the observation. The likelihood estimate is
/// Π_t Σ_i W_i g(y_t | x_i), where W are the normalised weights before step t. It is unbiased; its
/// logarithm falls short by about half its variance.
#[derive(Clone)]
pub struct ParticleFilter {
    model: StateSpaceModel,
    particles: usize,
    replicates: usize,
    seed: Option<u64>,
    scheme: Resampling,
    threshold: f64,
    moments: bool,
    final_particles: bool,
}

impl ParticleFilter {
    /// The default number of particles.
    pub const DEFAULT_PARTICLES: usize = 100_000;

    /// A filter at the model's current parameters.
    pub fn new(model: &StateSpaceModel) -> Self {
        Self {
            model: model.clone(),
            particles: Self::DEFAULT_PARTICLES,
            replicates: 1,
            seed: None,
            scheme: Resampling::default(),
            threshold: 0.5,
            moments: true,
            final_particles: false,
        }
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

    /// Whether to copy the last step's particles and weights into the result. The default is no.
    pub fn final_particles(mut self, final_particles: bool) -> Self {
        self.final_particles = final_particles;
        self
    }

    pub(crate) fn given_seed(&self) -> Option<u64> {
        self.seed
    }

    /// Filters all the data.
    ///
    /// # Errors
    /// If a setting, a parameter or an observation is invalid, the run would not fit in memory, a
    /// particle turns NaN, or every weight of every replicate becomes zero.
    pub fn run(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<FilterResult> {
        let mut run = self.start(backend, data)?;
        if let Some(later_steps) = data.as_rows().nrows().checked_sub(1) {
            run.initialize()?;
            run.iterate(later_steps)?;
        }
        run.finish()
    }

    /// Checks and allocates a run, to be advanced as a [`Sampler`] with one iteration for each row.
    pub fn start<'a>(
        &self,
        backend: &impl Backend,
        data: &'a (impl Series + ?Sized),
    ) -> Result<FilterRun<'a>> {
        FilterRun::new(self.clone(), backend, data.as_rows())
    }
}
