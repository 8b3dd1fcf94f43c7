//! A model with a fit's settings.

use std::sync::Arc;

use ndarray::ArrayView2;
use smc_core::{ParticleRng, Resampling, Result};
use smc_engine::Checkpoint;
use smc_model::{StateSpaceModel, Unknown};

use super::method::FitMethod;
use super::settings::FitSettings;
use crate::filter::FilterMethod;
use crate::panel::Members;

pub(super) type Update = dyn Fn(&mut [f64], ArrayView2<f64>, &mut ParticleRng) + Send + Sync;

/// Infers the parameters that have [priors](StateSpaceModel::set_prior). The others keep their values.
/// [Maximum likelihood](FitMethod::If2) needs no priors.
///
/// A setting that the [method](FitMethod) has no use for is refused.
#[derive(Clone)]
pub struct Fitter {
    pub(super) model: StateSpaceModel,
    pub(super) settings: FitSettings,
    pub(super) update: Option<Arc<Update>>,
    pub(super) checkpoint: Option<Checkpoint>,
    /// The place among the model's parameters of the one whose profile is being made.
    pub(super) profiled: Option<usize>,
    /// If it fits a panel, whose first unit the model is of.
    pub(super) members: Option<Arc<Members>>,
}

impl Fitter {
    /// PMMH, with the model's current priors and values.
    pub fn new(model: &StateSpaceModel) -> Self {
        Self {
            model: model.clone(),
            settings: FitSettings::default(),
            update: None,
            checkpoint: None,
            profiled: None,
            members: None,
        }
    }

    /// Replaces every setting but the checkpoint and the [`update`](Self::update).
    pub fn settings(mut self, settings: FitSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Chooses the algorithm.
    pub fn method(mut self, method: FitMethod) -> Self {
        self.settings.method = method;
        self
    }

    /// The filter inside PMMH, inside SMC² unless it is twisted, or that judges IF2's searches. By default
    /// the model's structure decides, and [`Fit::filter`](crate::Fit::filter) tells which ran.
    pub fn filter(mut self, filter: FilterMethod) -> Self {
        self.settings.filter = Some(filter);
        self
    }

    /// N, the size of each filter. By default PMMH chooses it, particle Gibbs takes 32 and IF2
    /// 2048. SMC² starts from it, or from 128. A linear and Gaussian model needs only one.
    pub fn particles(mut self, particles: usize) -> Self {
        self.settings.particles = Some(particles);
        self
    }

    /// How many values of the parameters SMC² carries. The default is 2048.
    pub fn parameter_particles(mut self, particles: usize) -> Self {
        self.settings.parameter_particles = Some(particles);
        self
    }

    /// How many chains, or IF2 searches, run side by side. The default is 4 chains or 8 searches.
    pub fn chains(mut self, chains: usize) -> Self {
        self.settings.chains = Some(chains);
        self
    }

    /// The draws kept from each chain, or IF2's passes over the data. The default is 2500 for PMMH,
    /// 10,000 for particle Gibbs and 100 for IF2.
    pub fn iterations(mut self, iterations: usize) -> Self {
        self.settings.iterations = Some(iterations);
        self
    }

    /// How many times IF2 makes its passes. Each round after the first starts from the ends of the best
    /// quarter of the searches. The default is 1.
    pub fn rounds(mut self, rounds: usize) -> Self {
        self.settings.rounds = Some(rounds);
        self
    }

    /// The iterations before the kept ones, in which the chains adapt. The default is 750.
    pub fn warmup(mut self, iterations: usize) -> Self {
        self.settings.warmup = Some(iterations);
        self
    }

    /// The filters' scheme, by default systematic. Particle Gibbs has its own.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.settings.resampling = Some(scheme);
        self
    }

    /// The filters resample when ESS < `threshold` × N. The default is 0.5.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.settings.ess_threshold = Some(threshold);
        self
    }

    /// Replaces particle Gibbs's update of the parameters. It gets the fitted parameters in the
    /// model's order, to change; a path of the states; and random numbers. It must leave their law
    /// given that path and the data as it is.
    ///
    /// The path has a row for each step, after one for the start if a transition comes first.
    pub fn update(
        mut self,
        update: impl Fn(&mut [f64], ArrayView2<f64>, &mut ParticleRng) + Send + Sync + 'static,
    ) -> Self {
        self.update = Some(Arc::new(update));
        self
    }

    /// Fixes the random numbers. Without it a fresh seed is drawn, and reported in the result.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Makes [`run`](Self::run) save as it goes, and resume from the file if it is there.
    /// [`run_with`](Self::run_with) does too, and saves when its callback breaks.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// The parameters that the method moves.
    pub(super) fn unknowns(&self) -> Result<Vec<Unknown>> {
        match self.settings.method {
            FitMethod::If2 => self.model.searched(self.profiled),
            _ => self.model.unknowns(),
        }
    }
}
