//! Choosing the next exponent, and reweighing up to it while integrating along the path.

use std::slice::from_ref;

use ndarray::Array2;
use smc_core::backend::{Column, Report, Stage};
use smc_core::math::{exp, ln};
use smc_core::{Precision, Result};
use smc_model::derive::{Outputs, column, parameter, series};

use super::density::tempered;
use super::swarm::{Swarm, map, reduce};

/// Each round of the search tries this many rises.
const CANDIDATES: usize = 7;
/// It ends when it knows the logarithm of the rise to within this.
const TOLERANCE: f64 = 5e-4;
/// The exponent grows by at most this factor across one panel of the quadrature.
const PANEL_RATIO: f64 = 1.3;
/// The quadrature covers this range of a stage. Below it the integrand may be unbounded.
const QUADRATURE_RANGE: f64 = 1e-3;

/// The programs that read a particle's likelihood and nothing else.
pub(super) struct Bridge {
    /// The moments of the increments for each candidate, then the share of living particles.
    trial: Stage,
    /// Reweighs, and takes the mean log-likelihood.
    rise: [Stage; 2],
    likelihood: Column,
}

/// What one stage's reweighing found.
pub(super) struct Crossing {
    pub log_increment: f64,
    /// The same by path sampling.
    pub path_increment: f64,
    pub ess: f64,
}

/// The exponents at which the particles are weighed on the way through a stage, each with its
/// weight in the quadrature.
pub(super) struct Nodes(Vec<(f64, f64)>);

impl Bridge {
    pub fn new(dimension: usize) -> Result<Self> {
        let likelihood = column(dimension + 1);
        // A particle whose weight is too small to count towards the largest may lie above it.
        let increment = |k| {
            tempered(parameter(1 + k), likelihood - parameter(0))
                .min(20.0)
                .exp()
        };
        let is_living = likelihood.is_finite().pick(1.0, 0.0);
        let weigh = Outputs {
            log_weight: Some(tempered(series(0), likelihood)),
            ..Outputs::default()
        };
        Ok(Self {
            trial: reduce((0..CANDIDATES).map(increment).chain([is_living]).collect())?,
            rise: [map(weigh, 0)?, reduce(vec![likelihood])?],
            likelihood: Column::State(dimension + 1),
        })
    }

    pub fn stages(&self) -> [&[Stage]; 2] {
        [from_ref(&self.trial), &self.rise]
    }

    /// The rise of the exponent, up to `most`, that leaves this share as the conditional ESS. None if
    /// the smallest that the precision holds is still too large.
    pub fn search(&self, swarm: &mut Swarm, share: f64, most: f64) -> Result<Option<f64>> {
        let largest = swarm.ensemble.quantiles(self.likelihood, &[1.0])?[0];
        if largest == f64::NEG_INFINITY {
            return Ok(Some(most));
        }
        let least = match swarm.ensemble.info().precision {
            Precision::F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        };
        let mut trial = |logs: [f64; CANDIDATES]| -> Result<usize> {
            let parameters = Vec::from_iter([largest].into_iter().chain(logs.map(exp)));
            swarm.queue(from_ref(&self.trial), &parameters, None)?;
            let moments = swarm.last_report()?.moments;
            let wanted = share * moments[CANDIDATES].mean;
            let is_gentle = |v: &&smc_core::backend::Moments| {
                v.mean * v.mean * (1.0 - wanted) >= wanted * v.variance && v.mean > 0.0
            };
            Ok(moments[..CANDIDATES].iter().take_while(is_gentle).count())
        };
        // The first round has both ends, and is densest near the upper, where rises usually are.
        let depths = [4.0, 8.0, 16.0, 32.0, 64.0].map(|depth| (ln(most) - depth).max(ln(least)));
        let [e, d, c, b, a] = depths;
        let logs = [ln(least), a, b, c, d, e, ln(most)];
        let (mut low, mut high) = match trial(logs)? {
            0 => return Ok(None),
            CANDIDATES => return Ok(Some(most)),
            gentle => (logs[gentle - 1], logs[gentle]),
        };
        while high - low > TOLERANCE {
            let at = |k: usize| low + (high - low) * k as f64 / (CANDIDATES + 1) as f64;
            let gentle = trial(std::array::from_fn(|k| at(k + 1)))?;
            (low, high) = (at(gentle), at(gentle + 1));
        }
        Ok(Some(exp(low)))
    }

    /// Queues a pass for each node.
    pub fn queue(&self, swarm: &mut Swarm, from: f64, nodes: &Nodes) -> Result<()> {
        let before = |k: usize| k.checked_sub(1).map_or(from, |k| nodes.0[k].0);
        let rises = Array2::from_shape_fn((nodes.0.len(), 1), |(k, _)| nodes.0[k].0 - before(k));
        swarm.queue_steps(&self.rise, &[], rises.view())
    }
}

impl Nodes {
    /// Two-point Gauss-Legendre panels of equal ratio, and then `to` itself. If they start above
    /// `from`, a first node of weight 0 marks where.
    pub fn new(from: f64, to: f64) -> Self {
        let start = from
            .max(to * QUADRATURE_RANGE)
            .max(f64::MIN_POSITIVE)
            .min(to);
        let panels = (ln(to / start) / ln(PANEL_RATIO)).ceil().max(1.0) as usize;
        let edge = |k: usize| {
            if k == panels {
                to
            } else {
                start * exp(ln(to / start) * k as f64 / panels as f64)
            }
        };
        let mut nodes = Vec::from_iter((start > from).then_some((start, 0.0)));
        for k in 0..panels {
            let (middle, half) = (0.5 * (edge(k) + edge(k + 1)), 0.5 * (edge(k + 1) - edge(k)));
            nodes.extend([-1.0, 1.0].map(|side| (middle + side * half / 3f64.sqrt(), half)));
        }
        nodes.push((to, 0.0));
        Self(nodes)
    }

    pub fn passes(&self) -> usize {
        self.0.len()
    }

    /// From the report of each node's pass.
    pub fn crossing(&self, reports: &[Report]) -> Crossing {
        let (increment, mean) = (
            |report: &Report| report.records[0].log_increment,
            |report: &Report| report.moments[0].mean,
        );
        let areas = self.0.iter().zip(reports).filter(|(node, _)| node.1 > 0.0);
        let below_quadrature = if self.0[0].1 == 0.0 {
            increment(&reports[0])
        } else {
            0.0
        };
        let last = &reports[self.0.len() - 1];
        Crossing {
            log_increment: reports.iter().map(increment).sum(),
            path_increment: below_quadrature
                + areas
                    .map(|(node, report)| node.1 * mean(report))
                    .sum::<f64>(),
            ess: last.records[0].ess,
        }
    }
}
