//! Choosing the next exponent.

use std::slice::from_ref;
use std::sync::Arc;

use smc_core::backend::{Column, Inputs, Moments, Stage, Statistics};
use smc_core::math::{exp, ln};
use smc_core::{Precision, Result};
use smc_model::derive::{column, parameter};

use super::density::{Site, tempered};
use super::swarm::{Swarm, reduce};

/// Each round of the search tries this many rises.
const CANDIDATES: usize = 7;
/// It ends when it knows the logarithm of the rise to within this.
const TOLERANCE: f64 = 5e-4;

/// The program that tries rises of the exponent.
pub(super) struct Search {
    /// The moments of the increments for each candidate, then the share of living particles.
    pub trial: Stage,
    /// Finds the largest log-likelihood.
    maximum: Stage,
}

impl Search {
    pub fn new(dimension: usize) -> Result<Self> {
        let likelihood = column(Site::likelihood_column(dimension));
        // A particle of weight zero may lie above the largest.
        let increment = |k| {
            tempered(parameter(1 + k), likelihood - parameter(0))
                .min(20.0)
                .exp()
        };
        let is_living = likelihood.is_finite().pick(1.0, 0.0);
        Ok(Self {
            trial: reduce((0..CANDIDATES).map(increment).chain([is_living]).collect())?,
            maximum: Stage::Statistics(Arc::new(Statistics {
                maxima: vec![Column::State(Site::likelihood_column(dimension))],
                ..Statistics::default()
            })),
        })
    }

    /// The rise of the exponent, up to `most`, that leaves this share as the conditional ESS. None if
    /// the smallest that the precision holds is still too large.
    pub fn rise(&self, swarm: &mut Swarm, share: f64, most: f64) -> Result<Option<f64>> {
        // It draws nothing, so it counts no step.
        swarm
            .ensemble
            .run(from_ref(&self.maximum), 0..1, &Inputs::default())?;
        let largest = swarm.last_report()?.maxima[0];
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
            let is_gentle = |v: &&Moments| {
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
}
