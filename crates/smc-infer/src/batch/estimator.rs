//! One method of estimating a log-likelihood, and what it costs.

use ndarray::{ArrayView1, ArrayView2};
use smc_core::backend::{Request, Total};
use smc_core::math::ln;
use smc_core::{Error, Result};

use crate::filter::{Contender, FilterMethod, ParticleFilter};
use crate::kalman::LinearModel;
use crate::reused::ReusedSystem;
use crate::twist::TwistLearner;

/// Costs are in operations on one particle. They are counts and never times, so that a seed's bits
/// hold on every machine. These are of a row apart from its particles, of a particle apart from its
/// step, and of the host's work for each row and each entry of a twist.
const ROW_COST: f64 = 2000.0;
const PARTICLE_COST: f64 = 20.0;
const TWIST_COSTS: [f64; 2] = [600.0, 40.0];
/// An operation takes as long to start as to do for this many particles.
const IDLE_PARTICLES: f64 = 24.0;
/// A filter is padded to a multiple of this, so fewer would save nothing.
const FEWEST_PARTICLES: usize = 16;
/// A larger N must save this share of the cost, and so must a smaller one.
const WORTHWHILE_SAVING: f64 = 0.02;

#[expect(clippy::large_enum_variant, reason = "a run has two at most")]
pub(super) enum Machinery {
    Exact(Box<LinearModel>),
    Particles(Filters),
}

pub(super) struct Filters {
    pub systems: ReusedSystem,
    pub twists: Option<Box<TwistLearner>>,
    /// How many filters in turn are coupled, and so must run in one piece.
    pub group: usize,
}

pub(super) struct Estimator {
    pub method: FilterMethod,
    pub reason: String,
    pub machinery: Machinery,
}

impl Estimator {
    pub fn new(filter: &ParticleFilter, Contender { method, reason }: Contender) -> Result<Self> {
        let particles = filter.settings.particle_count();
        let machinery = if method == FilterMethod::Kalman {
            Request::new(1, particles, 0).check()?;
            (filter.settings.resampling).with_threshold(filter.settings.ess_threshold)?;
            Machinery::Exact(LinearModel::new(&filter.model)?.into())
        } else {
            let step = filter.without_summaries().method(method).compiled_step()?;
            Request::new(1, particles, step.inputs().columns()).check()?;
            let twists =
                (method == FilterMethod::Twisted).then(|| TwistLearner::new(&filter.model));
            Machinery::Particles(Filters {
                systems: ReusedSystem::new(step, particles),
                twists: twists.transpose()?.map(Box::new),
                group: filter.links.as_ref().map_or(1, |links| links.leaders.len()),
            })
        };
        Ok(Self {
            method,
            reason,
            machinery,
        })
    }

    pub fn filters(&self) -> Option<&Filters> {
        match &self.machinery {
            Machinery::Exact(_) => None,
            Machinery::Particles(filters) => Some(filters),
        }
    }

    pub fn twists(&self) -> Option<&TwistLearner> {
        self.filters()?.twists.as_deref()
    }

    /// The operations of one particle's step.
    pub fn step_cost(&self) -> usize {
        self.filters()
            .map_or(0, |filters| filters.systems.step.cost())
    }

    pub fn row_cost(&self, particles: usize) -> f64 {
        let host = |twists: &TwistLearner| TWIST_COSTS[0] + TWIST_COSTS[1] * twists.width() as f64;
        let each = self.step_cost() as f64 + PARTICLE_COST;
        ROW_COST + self.twists().map_or(0.0, host) + each * (particles as f64 + IDLE_PARTICLES)
    }

    /// The logarithm of the cost of a chain's effective draw, if N × the log-likelihood's variance is
    /// `noise`. Where a filter costs N alone, it is least at a variance of 1 (Doucet, Pitt,
    /// Deligiannidis and Kohn, 2015).
    pub fn log_draw_cost(&self, particles: usize, noise: f64) -> f64 {
        let variance = (noise / particles as f64).min(1e30 / particles as f64);
        ln(self.row_cost(particles)) + 0.9 * variance.sqrt() + 0.55 * variance
    }

    /// The N in this range at which that is least, or else the `present` one if it is nearly as good.
    pub fn cheapest(&self, present: usize, [low, high]: [usize; 2], noise: f64) -> usize {
        let round = |particles: usize| particles.max(1).next_multiple_of(FEWEST_PARTICLES);
        let ladder = std::iter::successors(Some(round(low)), |&n| Some(round(n + 1 + n / 16)));
        let cost =
            |n: usize| self.log_draw_cost(n, noise) - f64::from(n == present) * WORTHWHILE_SAVING;
        let all = ladder.take_while(|&n| n < high).chain([high, present]);
        all.min_by(|&a, &b| cost(a).total_cmp(&cost(b)))
            .unwrap_or(present)
    }
}

/// One exact log-likelihood, and why there is none if the model has a fault or rules the data out.
pub(super) fn exact_total(
    model: &LinearModel,
    parameters: ArrayView1<f64>,
    series: ArrayView2<f64>,
) -> (Total, Option<Error>) {
    let (log_normalizing_constant, failure) =
        match model.log_likelihood(&parameters.to_vec(), series) {
            Ok(found) => (found, None),
            Err(collapse @ Error::Collapse { .. }) => (f64::NEG_INFINITY, Some(collapse)),
            Err(fault) => (f64::NAN, Some(fault)),
        };
    let total = Total {
        log_normalizing_constant,
        ..Total::START
    };
    (total, failure)
}
