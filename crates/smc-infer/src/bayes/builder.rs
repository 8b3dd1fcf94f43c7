//! A model with an SMC sampler's settings.

use smc_core::{Backend, Error, Resampling, Result};
use smc_engine::{Checkpoint, Series};
use smc_model::BayesModel;
use smc_model::derive::FactorColumn;

use super::method::{McmcMove, SmcMethod, Tempering};
use super::settings::SamplerSettings;

/// Draws from the posterior of a [`BayesModel`], and estimates its evidence. It needs no tuning.
///
/// Settings are checked when it runs.
#[derive(Clone, Debug)]
pub struct SmcSampler {
    pub(super) model: BayesModel,
    pub(super) settings: SamplerSettings,
    pub(super) checkpoint: Option<Checkpoint>,
}

impl SmcSampler {
    /// Waste-free SMC that chooses its moves and its size, at the model's current parameter values.
    pub fn new(model: &BayesModel) -> Self {
        Self {
            model: model.clone(),
            settings: SamplerSettings::default(),
            checkpoint: None,
        }
    }

    /// Replaces every setting but the checkpoint.
    pub fn settings(mut self, settings: SamplerSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Chooses the algorithm.
    pub fn method(mut self, method: SmcMethod) -> Self {
        self.settings.method = method;
        self
    }

    /// Chooses the exponents. By default each stage halves the ESS.
    pub fn tempering(mut self, tempering: Tempering) -> Self {
        self.settings.tempering = tempering;
        self
    }

    /// Chooses the move. The model's own proposals follow it.
    pub fn mcmc(mut self, mcmc: McmcMove) -> Self {
        self.settings.mcmc = mcmc;
        self
    }

    /// The effective sample size that every unknown must reach. The default is 2000.
    pub fn target_ess(mut self, size: usize) -> Self {
        self.settings.target_ess = Some(size);
        self
    }

    /// The standard error that the log evidence must reach. The default is 0.1.
    pub fn target_evidence_se(mut self, error: f64) -> Self {
        self.settings.target_evidence_se = Some(error);
        self
    }

    /// N, the whole population of each replicate. Waste-free SMC by default takes what its targets need, or 65536 if
    /// it has another size fixed. The other methods take 4096.
    pub fn particles(mut self, particles: usize) -> Self {
        self.settings.particles = Some(particles);
        self
    }

    /// How many independent runs to pool. The default is 8, or 1 for waste-free SMC of a fixed size.
    pub fn replicates(mut self, replicates: usize) -> Self {
        self.settings.replicates = Some(replicates);
        self
    }

    /// P, the states that waste-free SMC keeps of each chain. The default is 8, or 16 at a fixed size.
    pub fn chain_length(mut self, states: usize) -> Self {
        self.settings.chain_length = Some(states);
        self
    }

    /// Fixes the sweeps of the moves in each stage, or in waste-free SMC between a chain's kept
    /// states. By default they go on until the particles have mixed; fixed, that is not checked.
    pub fn sweeps(mut self, sweeps: usize) -> Self {
        self.settings.sweeps = Some(sweeps);
        self
    }

    /// Chooses the resampling scheme. The default is systematic.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.settings.resampling = scheme;
        self
    }

    /// Where resampling is optional, it happens when ESS < `threshold` × N. The default is 0.5.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.settings.ess_threshold = threshold;
        self
    }

    /// Fixes the random numbers. Without a seed, each run takes a fresh one and reports it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = Some(seed);
        self
    }

    /// Makes [`run`](Self::run) and [`run_with`](Self::run_with) save as they go, and resume from the
    /// file if it is there. [`start`](Self::start) refuses it.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Checked, and with the model's defaults taken from any checkpoint, or else from the data.
    pub(super) fn for_data(
        &self,
        backend: &dyn Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<Self> {
        self.settings.check(backend.precision())?;
        if self.model.is_improper() && !self.settings.sizes_itself() {
            let reason = "a flat prior needs waste-free SMC that chooses its own size; set its targets instead, or give proper priors";
            return Err(Error::setting("method", reason));
        }
        let mut sampler = Self {
            model: with_levels_of(&self.model, data)?,
            ..self.clone()
        };
        let saved = self
            .checkpoint
            .as_ref()
            .map(|checkpoint| checkpoint.saved(backend));
        if let Some(saved) = saved.transpose()?.flatten() {
            saved.settle_bayesian(&mut sampler.model);
            // What 0.1.0 saved under default settings had a random walk and a fixed size.
            let settings = &mut sampler.settings;
            if settings.mcmc == McmcMove::Auto && saved.get("move") == Some("random-walk") {
                settings.mcmc = McmcMove::RandomWalk;
            }
            if saved.is_as_named() {
                settings.particles = Some(settings.particle_count());
            }
        }
        sampler.model = sampler.model.for_data(data.as_rows())?;
        Ok(sampler)
    }
}

/// An array has no labels, so its groups go by their numbers.
pub(super) fn with_levels_of(
    model: &BayesModel,
    data: &(impl Series + ?Sized),
) -> Result<BayesModel> {
    let (layout, rows) = (model.layout(), data.as_rows());
    let numbered = |factor: &FactorColumn| {
        let numbers = rows
            .columns()
            .into_iter()
            .nth(layout.observation_names.len() + factor.covariate);
        let last = numbers.map_or(0.0, |numbers| {
            numbers.fold(0.0, |last: f64, &number| last.max(number))
        });
        Vec::from_iter(
            (0..=BayesModel::MAX_UNKNOWNS.min(last as usize)).map(|number| number.to_string()),
        )
    };
    match data.levels() {
        [] if model.lacks_levels() => {
            model.with_levels(&Vec::from_iter(layout.factors.iter().map(numbered)))
        }
        [] => Ok(model.clone()),
        levels => model.with_levels(levels),
    }
}
