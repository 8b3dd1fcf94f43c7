//! Brings a fit up to date with new or revised rows.
//!
//! The old posterior is only the first proposal of an importance sampler, whose weights use all the new data.
//! So revised rows need nothing more, and no error builds up from one update to the next.

use std::ops::ControlFlow;
use std::time::Instant;

use ndarray::{ArrayView2, s};
use smc_core::backend::{check_count, with_fallback};
use smc_core::math::exp;
use smc_core::{Backend, BackendInfo, Error, Result};
use smc_engine::{Algorithm, Driver, Progress, Provenance, Series};
use smc_model::StateSpaceModel;

use super::builder::Fitter;
use super::importance::{Proposal, WeightedPoints, points_of, tune_particles};
use super::likelihood::{Likelihood, MOST_PARTICLES};
use super::method::FitMethod;
use super::result::Fit;
use super::settings::FitSettings;

/// The filters of one batch, and of all. That is half of a default fit's.
const BATCH: usize = 512;
const MOST_FILTERS: usize = 13 * BATCH;
/// It goes on to this effective size, or to the fit's own within these bounds if the filters are noisy.
const EFFECTIVE_SIZES: [f64; 2] = [400.0, 1000.0];
const EXACT_SIZE: f64 = 2000.0;
/// A proposal is kept if its effective draws are this share of what the filters' noise allows.
const GOOD_EFFICIENCY: f64 = 0.35;
const MOST_ADAPTATIONS: usize = 5;
/// A posterior that is worse than this may have missed a mode, and is no guide.
const WORST_R_HAT: f64 = 1.05;
const LOWEST_SIZE: f64 = 100.0;

impl Fit {
    /// The fit of the same model and priors to these data: all the rows, old and new. Any may have been
    /// revised. If nothing has [changed](Self::revision), it is this fit.
    ///
    /// A posterior is updated by importance sampling. If it has moved too far for that, it is fitted afresh.
    /// A maximum is searched for again, from where it was.
    ///
    /// # Errors
    /// As for [`Fitter::run`], or if the data look like the new rows alone.
    pub fn update(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<Self> {
        self.update_with(backend, data, None, |_| ControlFlow::Continue(()))
    }

    /// As [`update`](Self::update), with another `seed` than the fit's, and a call of `watch` after each short
    /// piece of work.
    ///
    /// # Errors
    /// Also [`Error::Stopped`], if `watch` breaks before there is anything to keep.
    pub fn update_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        seed: impl Into<Option<u64>>,
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Self> {
        check_count("number of steps", data.as_rows().nrows(), 1, usize::MAX)?;
        let Some(revision) = self.revision(data)? else {
            return Ok(self.clone());
        };
        if revision.removed_rows > 0 && revision.revised_rows.len() == data.as_rows().nrows() {
            let reason = "they are fewer than the fit's, and keep none of its rows; give the old rows too, or fit afresh";
            return Err(Error::setting("data", reason));
        }
        let seed = seed.into().unwrap_or(self.seed());
        let fitter = Fitter::new(&self.model_to_refit()?)
            .settings(self.basis.settings.clone())
            .seed(seed);
        let mut reweighted = None;
        if self.can_guide() {
            let mut driver = Driver::new().seed(seed).watch(&mut watch);
            reweighted = with_fallback(backend, |backend| {
                driver.run_unsaved(backend, |seed| {
                    Update::new(self, backend, data.as_rows(), seed)
                })
            })?;
        }
        let mut fit = reweighted.map_or_else(|| fitter.run_with(backend, data, watch), Ok)?;
        fit.basis.settings = self.basis.settings.clone();
        fit.basis.note.clone_from(&self.basis.note);
        Ok(fit)
    }

    /// Each box is narrowed to where the better half of the searches ended.
    fn model_to_refit(&self) -> Result<StateSpaceModel> {
        let mut model = self.model().clone();
        for (k, name) in self
            .names
            .iter()
            .enumerate()
            .filter(|_| self.maximum.is_some())
        {
            let ends = self.draws.slice(s![..self.draws.dim().0.div_ceil(2), 0, k]);
            let [low, high] =
                [f64::min, f64::max].map(|pick| ends.iter().copied().fold(f64::NAN, pick));
            if low < high
                && model.parameters()[model.parameter_index(name)?]
                    .search_box()
                    .is_some()
            {
                model.set_search_box(name, low, high)?;
            }
        }
        Ok(model)
    }

    fn lowest_size(&self) -> f64 {
        let sizes = self.marginals().iter();
        sizes
            .map(|marginal| marginal.effective_size)
            .reduce(f64::min)
            .unwrap_or(0.0)
    }

    fn can_guide(&self) -> bool {
        let has_mixed = self
            .convergence
            .iter()
            .all(|chains| chains.r_hat <= WORST_R_HAT);
        self.is_complete() && has_mixed && self.lowest_size() >= LOWEST_SIZE
    }
}

struct Update {
    likelihood: Likelihood,
    /// None if it has given up.
    proposal: Option<Proposal>,
    sample: WeightedPoints,
    /// The variance of one filter's log-likelihood.
    noise: f64,
    wanted: f64,
    adaptations: usize,
    filters: usize,
    started: Instant,
}

impl Update {
    fn new(old: &Fit, backend: &dyn Backend, data: ArrayView2<f64>, seed: u64) -> Result<Self> {
        let (named, started) = (&old.basis.settings, Instant::now());
        let is_pmmh = named.method == FitMethod::Pmmh;
        let settings = FitSettings {
            filter: named.filter,
            particles: Some(if is_pmmh && old.particles > 1 {
                old.particles
            } else {
                64
            }),
            chains: Some(BATCH),
            iterations: Some(4),
            ..FitSettings::default()
        };
        let mut likelihood = Likelihood::new(
            &Fitter::new(old.model()).settings(settings),
            backend,
            data,
            seed,
        )?;
        // The proposal comes from the old fit's random numbers, so these are others.
        likelihood.rounds = (1 << 31) + (data.nrows() as u32).wrapping_mul(256) % (1 << 30);
        let points = points_of(old.draws.view(), &likelihood);
        let points = Vec::from_iter(&points);
        let (proposal, mut noise) = (Proposal::fit(&points), 0.0);
        if proposal.is_some() {
            likelihood.refer_to(points[points.len() / 2])?;
            likelihood.reconsider(&points, true)?;
            // Far more would be needed only where the old posterior does not suit the data.
            let most = MOST_PARTICLES.min(16 * likelihood.runner.particles().max(256));
            noise = tune_particles(&mut likelihood, &points, most)?;
        }
        let [least, most] = EFFECTIVE_SIZES;
        Ok(Self {
            wanted: match likelihood.runner.is_exact() {
                true => EXACT_SIZE,
                false => old.lowest_size().clamp(least, most),
            },
            proposal: proposal.filter(|_| noise < 4.0),
            sample: WeightedPoints::default(),
            adaptations: 0,
            filters: 0,
            likelihood,
            noise,
            started,
        })
    }
}

impl Algorithm for Update {
    /// None if importance sampling would cost too much.
    type Output = Option<Fit>;

    fn advance(&mut self, _: usize) -> Result<()> {
        let Some(proposal) = &mut self.proposal else {
            return Ok(());
        };
        proposal.draw(&mut self.likelihood, BATCH, &mut self.sample)?;
        self.filters += BATCH;
        let size = self.sample.effective_size();
        let efficiency = size / self.sample.len() as f64;
        let is_poor = self.sample.len() == BATCH && efficiency < GOOD_EFFICIENCY * exp(-self.noise);
        if is_poor && self.adaptations < MOST_ADAPTATIONS {
            proposal.adapt(&std::mem::take(&mut self.sample));
            self.adaptations += 1;
        } else if size + 1.5 * efficiency * ((MOST_FILTERS - self.filters) as f64) < self.wanted {
            self.proposal = None;
        }
        Ok(())
    }

    /// A step is an effective draw.
    fn progress(&self) -> Progress {
        let total = self.wanted as usize;
        let done =
            (self.proposal.as_ref()).map_or(total, |_| self.sample.effective_size() as usize);
        Progress::new(done.min(total), total, self.started.elapsed())
    }

    fn backend(&self) -> &BackendInfo {
        &self.likelihood.runner.info
    }

    fn finish(mut self, provenance: Provenance) -> Result<Option<Fit>> {
        if self.proposal.is_none() {
            return Ok(None);
        }
        // A failure far out in a proposal's tails says nothing about the posterior.
        self.likelihood
            .faults
            .take_if(|faults| 20 * faults.0 < self.filters);
        let last = self.progress();
        let mut fit = self.sample.into_fit(&mut self.likelihood)?;
        (fit.log_likelihood_variance, fit.importance_draws) =
            (Some(self.noise), Some(self.filters));
        fit.concluded(&self.likelihood, last, self.started.elapsed(), provenance)
            .map(Some)
    }
}
