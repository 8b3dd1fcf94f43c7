//! Reweighing up to the next exponent λ, while integrating the mean log-likelihood along the way.
//!
//! The integrand's slope is the log-likelihood's variance, so each node gives both, and the rule is
//! the trapezoid with its end correction.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use smc_core::Result;
use smc_core::backend::{Report, Stage};
use smc_core::math::{exp, ln};
use smc_model::Real;
use smc_model::derive::{Outputs, column, series};

use super::density::{Site, tempered};
use super::swarm::{map, reduce};

/// The exponent grows by at most this factor across one panel of the quadrature.
const PANEL_RATIO: f64 = 1.15;
/// The quadrature covers this range of a stage. Below it the integrand may be unbounded.
const QUADRATURE_RANGE: f64 = 1e-2;
/// A node's series starts with the rise of the exponent, and the exponent.
pub(super) const NODE_SERIES: usize = 2;

/// A pass that reweighs to a node, and takes the moments of `summaries` and last of the integrand.
pub(super) fn node_pass(dimension: usize, mut summaries: Vec<Real>) -> Result<[Stage; 2]> {
    let likelihood = column(Site::likelihood_column(dimension));
    let weigh = Outputs {
        log_weight: Some(tempered(series(0), likelihood)),
        ..Outputs::default()
    };
    // Tempered, its variance is of order 1 and cannot overflow.
    summaries.push(series(1) * likelihood);
    Ok([map(weigh, 0)?, reduce(summaries)?])
}

/// The moments of λ × the log-likelihood, at the exponent λ.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Node {
    exponent: f64,
    mean: f64,
    variance: f64,
}

impl Node {
    /// How far a further stage would part the two estimates, if the moves had changed the mean to this.
    pub fn gap_after(self, mean: f64) -> f64 {
        0.5 * (PANEL_RATIO - 1.0) * (self.mean - mean)
    }

    fn area_up_to(self, end: Self) -> f64 {
        let [left, right] = [self, end].map(|node| (end.exponent - self.exponent) / node.exponent);
        0.5 * (left * self.mean + right * end.mean)
            + (left * left * self.variance - right * right * end.variance) / 12.0
    }
}

/// What one stage's reweighing found.
pub(super) struct Crossing {
    pub log_increment: f64,
    /// The same by path sampling.
    pub path_increment: f64,
    pub ess: f64,
    pub end: Node,
}

/// The exponents at which the particles are weighed on the way through a stage.
pub(super) struct Route {
    from: f64,
    /// Whether the quadrature starts at the first of them, which is above `from`.
    starts_late: bool,
    exponents: Vec<f64>,
}

impl Route {
    pub fn new(from: f64, to: f64) -> Self {
        let start = from
            .max(to * QUADRATURE_RANGE)
            .max(f64::MIN_POSITIVE)
            .min(to);
        let panels = (ln(to / start) / ln(PANEL_RATIO)).ceil() as usize;
        let edge = |k: usize| start * exp(ln(to / start) * k as f64 / panels as f64);
        let starts_late = start > from;
        Self {
            from,
            starts_late,
            exponents: (usize::from(!starts_late)..panels)
                .map(edge)
                .chain([to])
                .collect(),
        }
    }

    /// A row for each node's pass.
    pub fn series(&self) -> Array2<f64> {
        let before = |k: usize| k.checked_sub(1).map_or(self.from, |k| self.exponents[k]);
        Array2::from_shape_fn((self.exponents.len(), NODE_SERIES), |(k, entry)| {
            [self.exponents[k] - before(k), self.exponents[k]][entry]
        })
    }

    /// From the end of the stage before, and the report of each node's pass.
    pub fn crossing(&self, before: Node, reports: &[Report]) -> Crossing {
        let mut crossing = Crossing {
            log_increment: 0.0,
            path_increment: 0.0,
            ess: 0.0,
            end: before,
        };
        for (k, (&exponent, report)) in self.exponents.iter().zip(reports).enumerate() {
            let (record, moments) = (&report.records[0], report.moments[report.moments.len() - 1]);
            let node = Node {
                exponent,
                mean: moments.mean,
                variance: moments.variance,
            };
            crossing.log_increment += record.log_increment;
            crossing.path_increment += match k {
                0 if self.starts_late => record.log_increment,
                _ => crossing.end.area_up_to(node),
            };
            (crossing.ess, crossing.end) = (record.ess, node);
        }
        crossing
    }
}
