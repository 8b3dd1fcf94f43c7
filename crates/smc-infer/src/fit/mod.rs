//! The settings for fitting a state-space model's parameters.

mod chains;
mod convergence;
mod gibbs;
mod if2;
mod likelihood;
mod method;
mod pmmh;
mod proposal;
mod result;
mod run;
mod smc2;
mod unknowns;

pub use convergence::Convergence;
pub use method::FitMethod;
pub use result::{Fit, Maximum};

use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::ArrayView2;
use smc_core::backend::{check_count, with_fallback};
use smc_core::{Backend, Error, ParticleRng, Resampling, Result};
use smc_model::StateSpaceModel;

use crate::checkpoint::Writer;
use crate::{Checkpoint, FilterMethod, ParticleFilter, Progress, SavedRun, Series};
use likelihood::Likelihood;

/// The most iterations, and the most chains or parameter particles.
const MAX_ITERATIONS: usize = 1 << 24;
const MAX_MEMBERS: usize = 1 << 22;

type Update = dyn Fn(&mut [f64], ArrayView2<f64>, &mut ParticleRng) + Send + Sync;

/// Infers the parameters that have [priors](StateSpaceModel::set_prior). The others keep their values.
///
/// A setting that the [method](FitMethod) has no use for is refused.
#[derive(Clone)]
pub struct Fitter {
    model: StateSpaceModel,
    method: FitMethod,
    filter: Option<FilterMethod>,
    particles: Option<usize>,
    parameter_particles: Option<usize>,
    chains: Option<usize>,
    iterations: Option<usize>,
    warmup: Option<usize>,
    scheme: Option<Resampling>,
    threshold: Option<f64>,
    update: Option<Arc<Update>>,
    seed: Option<u64>,
    checkpoint: Option<Checkpoint>,
}

/// One method under way.
trait Algorithm {
    /// Does a short piece of the work.
    fn advance(&mut self, likelihood: &mut Likelihood) -> Result<()>;

    /// The steps done, and those in all.
    fn steps(&self) -> [usize; 2];

    /// Writes all that it needs to go on, and changes none of it.
    fn save(&mut self, file: &mut Writer) -> Result<()>;

    /// The result of the steps so far.
    fn finish(self: Box<Self>, likelihood: &mut Likelihood) -> Result<Fit>;
}

impl Fitter {
    /// PMMH, with the model's current priors and values.
    pub fn new(model: &StateSpaceModel) -> Self {
        Self {
            model: model.clone(),
            method: FitMethod::default(),
            filter: None,
            particles: None,
            parameter_particles: None,
            chains: None,
            iterations: None,
            warmup: None,
            scheme: None,
            threshold: None,
            update: None,
            seed: None,
            checkpoint: None,
        }
    }

    /// Chooses the algorithm.
    pub fn method(mut self, method: FitMethod) -> Self {
        self.method = method;
        self
    }

    /// The filter inside PMMH, or inside SMC² unless it is twisted. The default is the bootstrap.
    pub fn filter(mut self, filter: FilterMethod) -> Self {
        self.filter = Some(filter);
        self
    }

    /// N, the size of each filter. By default PMMH chooses it, particle Gibbs takes 32 and IF2
    /// 2048. SMC² starts from it, or from 128.
    pub fn particles(mut self, particles: usize) -> Self {
        self.particles = Some(particles);
        self
    }

    /// How many values of the parameters SMC² carries. The default is 2048.
    pub fn parameter_particles(mut self, particles: usize) -> Self {
        self.parameter_particles = Some(particles);
        self
    }

    /// How many chains, or IF2 searches, run side by side. The default is 4 chains or 8 searches.
    pub fn chains(mut self, chains: usize) -> Self {
        self.chains = Some(chains);
        self
    }

    /// The draws kept from each chain, or IF2's passes over the data. The default is 2500 for PMMH,
    /// 10,000 for particle Gibbs and 100 for IF2.
    pub fn iterations(mut self, iterations: usize) -> Self {
        self.iterations = Some(iterations);
        self
    }

    /// The iterations before those, in which the chains adapt. The default is 750.
    pub fn warmup(mut self, iterations: usize) -> Self {
        self.warmup = Some(iterations);
        self
    }

    /// The filters' scheme, by default systematic. Particle Gibbs has its own.
    pub fn resampling(mut self, scheme: Resampling) -> Self {
        self.scheme = Some(scheme);
        self
    }

    /// The filters resample when ESS < `threshold` × N. The default is 0.5.
    pub fn ess_threshold(mut self, threshold: f64) -> Self {
        self.threshold = Some(threshold);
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
        self.seed = Some(seed);
        self
    }

    /// Makes [`run`](Self::run) save as it goes, and resume from the file if it is there.
    /// [`run_with`](Self::run_with) does too, and saves when its callback breaks.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Fits the model to `data`.
    ///
    /// # Errors
    /// If a setting or an observation is invalid, no parameter has a prior, the model does not suit
    /// the method, or no draw from the priors can explain the data.
    pub fn run(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<Fit> {
        self.run_with(backend, data, |_| ControlFlow::Continue(()))
    }

    /// As [`run`](Self::run), with a call of `watch` after each short piece of work. If that breaks,
    /// the result is what has been found so far, with a warning.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if it breaks before there is anything to keep.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Fit> {
        let data = data.as_rows();
        self.check(data.nrows())?;
        let (model, saved) = SavedRun::model_for(&self.model, &self.checkpoint, backend, data)?;
        let suiting = matches!(self.method, FitMethod::Pmmh | FitMethod::Smc2)
            .then(|| FilterMethod::suiting(&model, saved.as_ref(), "filter"));
        let settings = Self {
            model,
            filter: self.filter.or(suiting),
            ..self.clone()
        };
        with_fallback(backend, |backend| {
            run::run(&settings, backend, data, &mut watch)
        })
    }

    fn check(&self, rows: usize) -> Result<()> {
        use FitMethod::*;
        let uses: [(_, _, &[_]); 7] = [
            (
                "choice of filter",
                self.filter
                    .is_some_and(|filter| filter != FilterMethod::Bootstrap),
                &[Pmmh, Smc2],
            ),
            (
                "parameter particles",
                self.parameter_particles.is_some(),
                &[Smc2],
            ),
            ("chains", self.chains.is_some(), &[Pmmh, Gibbs, If2]),
            ("iterations", self.iterations.is_some(), &[Pmmh, Gibbs, If2]),
            ("warm-up", self.warmup.is_some(), &[Pmmh, Gibbs]),
            (
                "resampling settings",
                self.scheme.is_some() || self.threshold.is_some(),
                &[Pmmh, Smc2, If2],
            ),
            ("update of the parameters", self.update.is_some(), &[Gibbs]),
        ];
        let is_unused = |(_, is_given, methods): &&(_, bool, &[_])| {
            *is_given && !methods.contains(&self.method)
        };
        if let Some((name, ..)) = uses.iter().find(is_unused) {
            return Err(Error::setting(
                "settings",
                format!("{} takes no {name}", self.method),
            ));
        }
        if (self.method, self.filter) == (Smc2, Some(FilterMethod::Twisted)) {
            let reason =
                "the twisted filter looks ahead to all the data, but smc2 takes a row at a time";
            return Err(Error::setting("filter", reason));
        }
        if self.method != Gibbs
            && self
                .model
                .parameters()
                .iter()
                .all(|own| own.prior().is_none())
        {
            return Err(Error::Model(
                "no parameter has a prior, so there is nothing to fit".to_owned(),
            ));
        }
        check_count("number of steps", rows, 1, usize::MAX)?;
        check_count("number of chains", self.chains.unwrap_or(1), 1, MAX_MEMBERS)?;
        check_count(
            "number of parameter particles",
            self.parameter_particles.unwrap_or(2),
            2,
            MAX_MEMBERS,
        )?;
        check_count(
            "number of iterations",
            self.iteration_count(),
            1,
            MAX_ITERATIONS,
        )?;
        check_count(
            "number of warm-up iterations",
            self.warmup_count(),
            0,
            MAX_ITERATIONS,
        )?;
        match self.method {
            Pmmh | Gibbs => chains::Chains::check_memory(self),
            Smc2 | If2 => Ok(()),
        }
    }

    /// The filter that the method starts with.
    fn first_filter(&self) -> ParticleFilter {
        let usual = match self.method {
            FitMethod::Gibbs => 32,
            FitMethod::If2 => 2048,
            _ => 128,
        };
        ParticleFilter::new(&self.model)
            .method(self.filter.unwrap_or_default())
            .particles(self.particles.unwrap_or(usual))
            .resampling(self.scheme.unwrap_or_default())
            .ess_threshold(self.threshold.unwrap_or(0.5))
    }

    /// How many filters run side by side.
    fn member_count(&self) -> usize {
        match self.method {
            FitMethod::Smc2 => self.parameter_particles.unwrap_or(2048),
            FitMethod::If2 => self.chains.unwrap_or(8),
            _ => self.chains.unwrap_or(4),
        }
    }

    fn iteration_count(&self) -> usize {
        self.iterations.unwrap_or(match self.method {
            FitMethod::Pmmh => 2500,
            FitMethod::Gibbs => 10_000,
            FitMethod::If2 => 100,
            // About the passes over the data that its moves come to.
            FitMethod::Smc2 => 30,
        })
    }

    fn warmup_count(&self) -> usize {
        self.warmup.unwrap_or(750)
    }
}
