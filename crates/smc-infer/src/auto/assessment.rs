//! How good a run's replicates show it to be.

use ndarray::{Array2, Zip};
use smc_engine::Estimates;
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use crate::filter::{FilterMethod, FilterResult};
use crate::warning::Warning;

/// A run is good if the log-likelihood has no larger standard error than this,
const LIKELIHOOD_GOAL: f64 = 0.05;
/// no mean has a larger one than this many of its sds,
pub(super) const MEAN_GOAL: f64 = 0.04;
/// and no row has a lower ESS. The replicates share a bias of about 1 / ESS, which their spread hides.
const ESS_GOAL: f64 = 100.0;
/// A mean with a larger error than this many sds may be a quarter of one off.
pub(super) const ROUGHEST_MEAN: f64 = 0.075;

/// A finished run, as far as it is judged.
pub(crate) struct Evidence {
    pub filter: FilterResult,
    pub smoothed: Option<Estimates>,
}

/// What is remembered of one attempt.
#[derive(Clone, Debug)]
pub(super) struct Assessment {
    pub method: FilterMethod,
    pub particles: usize,
    /// The factor by which the particles would have to grow for it to be good. It is infinite if the
    /// attempt gave nothing to go by.
    pub shortfall: f64,
    /// Whether more particles would not help.
    pub is_unsuited: bool,
    pub log_likelihood: f64,
    pub error: f64,
    /// The mean, standard error and sd of each cell that can be trusted, and NaN for the others.
    pub cells: Vec<[f64; 3]>,
}

stored_as!(Assessment => schema::Attempt { method, particles, shortfall, is_unsuited, log_likelihood, error, cells });

/// Each mean's standard error, in sds.
pub(super) fn roughness(table: &Estimates, epsilon: f64) -> Array2<f64> {
    let Some(errors) = table.mean_se() else {
        return Array2::from_elem(table.mean().dim(), f64::INFINITY);
    };
    // A quantity that is the same for all particles has only its rounding for an error and an sd.
    let ratio = |&error: &f64, &mean: &f64, &sd: &f64| match error <= 4.0 * epsilon * mean.abs() {
        true => 0.0,
        false => error / sd,
    };
    Zip::from(errors)
        .and(table.mean())
        .and(table.sd())
        .map_collect(ratio)
}

impl Assessment {
    pub fn failed(method: FilterMethod, particles: usize, is_unsuited: bool) -> Self {
        Self {
            method,
            particles,
            shortfall: f64::INFINITY,
            is_unsuited,
            log_likelihood: f64::NEG_INFINITY,
            error: f64::INFINITY,
            cells: Vec::new(),
        }
    }

    /// It `keeps_cells` for a comparison with another method.
    pub fn of(Evidence { filter, smoothed }: &Evidence, keeps_cells: bool) -> Self {
        let (error, mut cells) = (filter.rough_error(), Vec::new());
        let lowest_ess = (filter.summary_ess().into_iter().chain(filter.ess()))
            .fold(f64::INFINITY, |lowest, &ess| lowest.min(ess));
        let mut shortfall = (error / LIKELIHOOD_GOAL).powi(2).max(ESS_GOAL / lowest_ess);
        if (filter.other_warnings.iter())
            .any(|warning| matches!(warning, Warning::NoSummaries { .. }))
        {
            shortfall = f64::INFINITY;
        }
        for table in [
            Some(filter.filtered()),
            filter.predicted(),
            smoothed.as_ref(),
        ] {
            let Some(table) = table else { continue };
            let ratios = roughness(table, filter.backend().precision.epsilon());
            shortfall = ratios.fold(shortfall, |worst, ratio| {
                worst.max((ratio / MEAN_GOAL).powi(2))
            });
            let all = ratios.iter().zip(table.mean()).zip(table.sd());
            cells.extend(all.filter(|_| keeps_cells).map(|((&ratio, &mean), &sd)| {
                match ratio <= MEAN_GOAL && lowest_ess >= ESS_GOAL / 10.0 {
                    true => [mean, ratio * sd, sd],
                    false => [f64::NAN; 3],
                }
            }));
        }
        Self {
            method: filter.method(),
            particles: filter.particles(),
            is_unsuited: false,
            log_likelihood: filter.log_likelihood(),
            shortfall,
            error,
            cells,
        }
    }

    pub fn is_good(&self) -> bool {
        self.shortfall <= 1.0
    }

    /// An unbiased estimate is seldom much too high, so the lower one has missed some of the posterior.
    pub fn finds_less_likelihood_than(&self, other: &Self) -> bool {
        let error = (self.error.min(1.0).powi(2) + other.error.powi(2)).sqrt();
        other.log_likelihood - self.log_likelihood > 4.0 * error + 0.02
    }

    /// Whether a mean or an sd differs by more than chance allows, over very many cells.
    pub fn contradicts(&self, other: &Self) -> bool {
        let mut pairs = self.cells.iter().zip(&other.cells);
        pairs.any(
            |(&[mean, error, sd], &[other_mean, other_error, other_sd])| {
                let allowed = 0.1 * sd.max(other_sd) + 6.0 * (error + other_error);
                sd.min(other_sd) > 0.0 && (mean - other_mean).abs() > allowed
            },
        )
    }
}
