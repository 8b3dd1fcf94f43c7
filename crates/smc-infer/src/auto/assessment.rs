//! How good a run's replicates show it to be.

use ndarray::{Array2, Zip};
use smc_engine::Estimates;
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use crate::filter::{FilterMethod, FilterResult};
use crate::warning::Warning;

/// A run is good if the log-likelihood has no larger standard error than this,
pub(super) const LIKELIHOOD_GOAL: f64 = 0.05;
/// no mean has a larger one than this many of its sds,
pub(super) const MEAN_GOAL: f64 = 0.04;
/// and no row has a lower ESS. The replicates share a bias of about 1 / ESS, which their spread hides.
const ESS_GOAL: f64 = 100.0;
/// A mean with a larger error than this many sds may be a quarter of one off.
pub(super) const ROUGHEST_MEAN: f64 = 0.075;
/// A filter whose log-likelihood is this much below another's has lost track of the data, and from there
/// on its means say nothing.
const LOST_TRACK: f64 = 10.0;

/// A finished run, as far as it is judged.
pub(crate) struct Evidence {
    pub filter: FilterResult,
    /// From the first row, though it may stop short of the last.
    pub smoothed: Option<Estimates>,
}

/// One run of all the replicates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Attempt {
    pub method: FilterMethod,
    pub particles: usize,
    /// Of a smoother that does not follow whole paths.
    pub lag: Option<usize>,
}

stored_as!(Attempt => schema::Attempt { method, particles, lag });

/// A mean, its standard error and its sd.
pub(super) type Cell = [f64; 3];

/// What is remembered of an attempt.
#[derive(Clone, Debug)]
pub(super) struct Assessment {
    pub attempt: Attempt,
    /// The factor by which the particles would have to grow for it to be good. It is infinite if the
    /// attempt gave nothing to go by.
    pub shortfall: f64,
    /// Whether more particles would not help.
    pub is_unsuited: bool,
    pub log_likelihood: f64,
    pub error: f64,
    /// Row after row, if they may be compared with another attempt's.
    pub filtered: Vec<Cell>,
    pub smoothed: Vec<Cell>,
    /// In a row of those.
    pub quantities: usize,
}

stored_as!(Assessment => schema::Assessment { attempt, shortfall, is_unsuited, log_likelihood, error, filtered, smoothed, quantities });

fn cells(table: &Estimates) -> Vec<Cell> {
    let all = table.mean_se().map(|errors| {
        Zip::from(table.mean())
            .and(errors)
            .and(table.sd())
            .map_collect(|&mean, &error, &sd| [mean, error, sd])
    });
    all.into_iter().flatten().collect()
}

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
    pub fn failed(attempt: Attempt, is_unsuited: bool) -> Self {
        Self {
            attempt,
            shortfall: f64::INFINITY,
            is_unsuited,
            log_likelihood: f64::NEG_INFINITY,
            error: f64::INFINITY,
            filtered: Vec::new(),
            smoothed: Vec::new(),
            quantities: 0,
        }
    }

    /// It `keeps_cells` for a comparison with another attempt.
    pub fn of(
        attempt: Attempt,
        Evidence { filter, smoothed }: &Evidence,
        keeps_cells: bool,
    ) -> Self {
        let (error, epsilon) = (filter.rough_error(), filter.backend().precision.epsilon());
        let all_ess = filter.summary_ess().into_iter().chain(filter.ess());
        let lowest_ess = all_ess.fold(f64::INFINITY, |lowest, &ess| lowest.min(ess));
        let tables = [
            Some(filter.filtered()),
            filter.predicted(),
            smoothed.as_ref(),
        ];
        let ratios = tables
            .into_iter()
            .flatten()
            .flat_map(|table| roughness(table, epsilon));
        let shortfalls = [
            error / LIKELIHOOD_GOAL,
            ratios.fold(0.0, f64::max) / MEAN_GOAL,
        ];
        let is_lost = |warning: &Warning| matches!(warning, Warning::NoSummaries { .. });
        let kept =
            |table: Option<&Estimates>| table.filter(|_| keeps_cells).map_or(Vec::new(), cells);
        Self {
            shortfall: match filter.other_warnings.iter().any(is_lost) {
                true => f64::INFINITY,
                false => {
                    (shortfalls.iter()).fold(ESS_GOAL / lowest_ess, |worst, x| worst.max(x * x))
                }
            },
            is_unsuited: false,
            log_likelihood: filter.log_likelihood(),
            filtered: kept(Some(filter.filtered())),
            smoothed: kept(smoothed.as_ref()),
            quantities: smoothed.as_ref().map_or(0, |table| table.names().len()),
            attempt,
            error,
        }
    }

    pub fn is_good(&self) -> bool {
        self.shortfall <= 1.0
    }

    /// An unbiased estimate is seldom much too high, so the lower one has missed some of the posterior.
    pub fn finds_less_likelihood_than(&self, other: &Self) -> bool {
        let error = (self.error.min(1.0) * self.error.min(1.0) + other.error * other.error).sqrt();
        other.log_likelihood - self.log_likelihood > 4.0 * error + 0.02
    }

    /// The filtered and the smoothed cells where the other has pinned down another mean, or a far wider
    /// law, as it does if this one has missed a mode.
    pub fn disputed_by(&self, other: &Self) -> [Vec<usize>; 2] {
        let is_lost = other.log_likelihood < self.log_likelihood - LOST_TRACK;
        let is_disputed =
            |&(&[mean, error, sd], &[other_mean, other_error, other_sd]): &(&Cell, &Cell)| {
                let allowed = 0.1 * sd.max(other_sd) + 6.0 * (error + other_error);
                let differs =
                    other_error < MEAN_GOAL * other_sd && (mean - other_mean).abs() > allowed;
                let is_wider = other_error < ROUGHEST_MEAN * other_sd
                    && other_sd > 2.0 * sd + 1e-6 * mean.abs();
                is_wider || (differs && !is_lost)
            };
        let is_on_track = |(ours, theirs): &(&Cell, &Cell)| {
            !is_lost || (ours[0] - theirs[0]).abs() <= 3.0 * theirs[2]
        };
        let smoothed = if is_lost { &[][..] } else { &other.smoothed };
        [
            (&self.filtered, &other.filtered[..]),
            (&self.smoothed, smoothed),
        ]
        .map(|(ours, theirs)| {
            let pairs = ours.iter().zip(theirs).take_while(is_on_track).enumerate();
            pairs
                .filter(|pair| is_disputed(&pair.1))
                .map(|pair| pair.0)
                .collect()
        })
    }
}
