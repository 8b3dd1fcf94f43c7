//! An SMC sampler's settings.

mod blocks;
mod chains;
mod density;
mod doubts;
mod exponent;
mod method;
mod mixer;
mod moves;
mod path;
mod plan;
mod posterior;
mod replicate;
mod run;
mod saved;
mod spread;
mod swarm;

pub use method::{McmcMove, SmcMethod, Tempering};
pub use posterior::Posterior;
pub use run::SmcRun;

use std::ops::ControlFlow;

use smc_core::backend::{MAX_PARTICLES, check_count, with_fallback};
use smc_core::{Backend, Error, Precision, Resampling, Result};
use smc_model::BayesModel;

use crate::{Checkpoint, Progress, Series};

const MAX_REPLICATES: usize = 1 << 12;
/// The most states that a chain keeps, and the most sweeps between them.
const MAX_CHAIN: usize = 1 << 15;

/// Draws from the posterior of a [`BayesModel`], and estimates its evidence. It needs no tuning.
///
/// Settings are checked when it runs.
#[derive(Clone, Debug)]
pub struct SmcSampler {
    model: BayesModel,
    method: SmcMethod,
    tempering: Tempering,
    mcmc: McmcMove,
    particles: Option<usize>,
    replicates: Option<usize>,
    chain_length: usize,
    sweeps: Option<usize>,
    scheme: Resampling,
    threshold: f64,
    seed: Option<u64>,
    checkpoint: Option<Checkpoint>,
}

impl SmcSampler {
    /// Waste-free SMC with random-walk moves, at the model's current parameter values.
    pub fn new(model: &BayesModel) -> Self {
        Self {
            model: model.clone(),
            method: SmcMethod::default(),
            tempering: Tempering::default(),
            mcmc: McmcMove::default(),
            particles: None,
            replicates: None,
            chain_length: 16,
            sweeps: None,
            scheme: Resampling::default(),
            threshold: 0.5,
            seed: None,
            checkpoint: None,
        }
    }

    /// Chooses the algorithm.
    pub fn method(mut self, method: SmcMethod) -> Self {
        self.method = method;
        self
    }

    /// Chooses the exponents. By default each stage halves the ESS.
    pub fn tempering(mut self, tempering: Tempering) -> Self {
        self.tempering = tempering;
        self
    }

    /// Chooses the move. The model's own proposals follow it.
    pub fn mcmc(mut self, mcmc: McmcMove) -> Self {
        self.mcmc = mcmc;
        self
    }

    /// N, the whole population of each replicate. The default is 65536 for waste-free SMC, and
    /// otherwise 4096.
    pub fn particles(mut self, particles: usize) -> Self {
        self.particles = Some(particles);
        self
    }

    /// How many independent runs to pool. The default is 1 for waste-free SMC, and otherwise 8,
    /// since the other methods get their standard error from replicates.
    pub fn replicates(mut self, replicates: usize) -> Self {
        self.replicates = Some(replicates);
        self
    }

    /// P, the states that waste-free SMC keeps of each chain. The default is 16.
    pub fn chain_length(mut self, states: usize) -> Self {
        self.chain_length = states;
        self
    }

    /// Fixes the sweeps of the moves in each stage, or in waste-free SMC between a chain's kept
    /// states. By default they go on until the particles have mixed; fixed, that is not checked.
    pub fn sweeps(mut self, sweeps: usize) -> Self {
        self.sweeps = Some(sweeps);
        self
    }

    /// Chooses the resampling scheme. The default is systematic.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.scheme = scheme;
        self
    }

    /// Where resampling is optional, it happens when ESS < `threshold` × N. The default is 0.5.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.threshold = threshold;
        self
    }

    /// Fixes the random numbers. Without a seed, each run takes a fresh one and reports it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Makes [`run`](Self::run) and [`run_with`](Self::run_with) save as they go, and resume from the
    /// file if it is there. [`start`](Self::start) refuses it.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Runs to the posterior given `data`, which has a row for each case: its observations, then its
    /// covariates. A model without columns takes `&[0.0; 0]`.
    ///
    /// # Errors
    ///
    /// If a setting or a row is out of range, the model fails at a draw from the prior, no draw has
    /// any likelihood, or the sampler [stalls](Error::Stalled).
    pub fn run(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<Posterior> {
        if self.checkpoint.is_some() {
            return self.run_with(backend, data, |_| ControlFlow::Continue(()));
        }
        let settings = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            SmcRun::new(&settings, backend, data.as_rows())?.finish()
        })
    }

    /// As [`run`](Self::run), with the same bits, and a call of `watch` after each stage.
    ///
    /// # Errors
    ///
    /// Also [`Error::Stopped`], if `watch` breaks before the last stage. Any checkpoint is saved first.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Posterior> {
        let settings = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            saved::run(&settings, backend, data.as_rows(), &mut watch)
        })
    }

    /// As [`run`](Self::run), but stops after drawing from the prior, to be stepped or fed.
    pub fn start(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<SmcRun> {
        Checkpoint::refuse(&self.checkpoint)?;
        let settings = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            SmcRun::new(&settings, backend, data.as_rows())
        })
    }

    /// Checked, and with the model's defaults taken from any checkpoint, or else from the data.
    fn for_data(&self, backend: &dyn Backend, data: ndarray::ArrayView2<f64>) -> Result<Self> {
        self.check(backend.precision())?;
        let mut sampler = self.clone();
        if let Some(checkpoint) = self
            .checkpoint
            .as_ref()
            .filter(|_| self.model.follows_data())
            && let Some(saved) = checkpoint.saved(backend)?
        {
            saved.settle_bayesian(&mut sampler.model);
        }
        sampler.model = sampler.model.for_data(data)?;
        Ok(sampler)
    }

    fn is_waste_free(&self) -> bool {
        self.method == SmcMethod::WasteFree
    }

    fn particle_count(&self) -> usize {
        self.particles.unwrap_or(if self.is_waste_free() {
            1 << 16
        } else {
            1 << 12
        })
    }

    fn replicate_count(&self) -> usize {
        self.replicates
            .unwrap_or(if self.is_waste_free() { 1 } else { 8 })
    }

    /// M, in waste-free SMC.
    fn chain_count(&self) -> usize {
        self.particle_count().div_ceil(self.chain_length)
    }

    fn check(&self, precision: Precision) -> Result<()> {
        check_count(
            "number of particles",
            self.particle_count(),
            1,
            MAX_PARTICLES,
        )?;
        check_count(
            "number of replicates",
            self.replicate_count(),
            1,
            MAX_REPLICATES,
        )?;
        check_count("chain length", self.chain_length, 1, MAX_CHAIN)?;
        check_count("number of sweeps", self.sweeps.unwrap_or(1), 1, MAX_CHAIN)?;
        self.scheme.with_threshold(self.threshold)?;
        self.tempering.check()?;
        if self.method == SmcMethod::Ibis && matches!(self.tempering, Tempering::Fixed(_)) {
            return Err(Error::setting(
                "tempering",
                "IBIS chooses its own exponents for each batch of rows",
            ));
        }
        // Programs hold a particle's position as a number.
        if self.is_waste_free() && self.particle_count() as f64 > 2.0 / precision.epsilon() {
            return Err(Error::setting(
                "number of particles",
                "waste-free SMC takes at most 2^24 in f32; use f64",
            ));
        }
        Ok(())
    }
}
