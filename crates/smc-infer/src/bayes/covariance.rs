//! The particles' mean and covariance, taken on the backend and factored on the host.

use std::sync::Arc;

use smc_core::backend::{Column, Report, Stage, Statistics};
use smc_core::{Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{Input, Inputs, Matrix, PerFilter, Values, stored_as};
use smc_model::Real;

use super::blocks::Blocks;
use crate::proposal::CovarianceFactor;

/// Fewer effective particles say nothing of the scale, so the last one is kept.
const FEWEST_FOR_SCALE: f64 = 4.0;

/// The stage that takes the covariance of each correlated set of coordinates.
pub(super) fn covariance_stage(blocks: &Blocks) -> Stage {
    let columns = |set: &Vec<usize>| set.iter().map(|&k| Column::State(k)).collect();
    Stage::Statistics(Arc::new(Statistics {
        covariances: blocks.correlated.iter().map(columns).collect(),
        ..Statistics::default()
    }))
}

/// The particles' mean, and the factor L of the covariance that the moves follow.
#[derive(Clone)]
pub(super) struct ProposalCovariance {
    mean: Vec<f64>,
    sd: Vec<f64>,
    /// In the order of [`Blocks::entries`].
    factor: Vec<f64>,
}

stored_as!(ProposalCovariance => schema::sampler::ProposalCovariance { mean, sd, factor });

impl ProposalCovariance {
    pub fn new(dimension: usize) -> Self {
        Self {
            mean: vec![0.0; dimension],
            sd: vec![1.0; dimension],
            factor: Vec::new(),
        }
    }

    /// From the report on a [`covariance_stage`]. `names` are the coordinates'.
    pub fn update(&mut self, blocks: &Blocks, report: &Report, names: &[String]) -> Result<()> {
        let ess = report.records[0].ess;
        self.factor.clear();
        for (set, found) in blocks.correlated.iter().zip(report.covariances_of(0)) {
            let sds = found
                .matrix
                .diag()
                .mapv(|variance| variance.max(0.0).sqrt());
            for (i, &k) in set.iter().enumerate() {
                if !(found.mean[i].is_finite() && found.matrix[[i, i]].is_finite()) {
                    return Err(Error::summary(0, &names[k]));
                } else if sds[i] > 0.0 && ess >= FEWEST_FOR_SCALE {
                    self.sd[k] = sds[i];
                }
                self.mean[k] = found.mean[i];
            }
            let correlation = |i, j| match found.matrix[[i, j]] / (sds[i] * sds[j]) {
                correlation if correlation.is_finite() => correlation.clamp(-1.0, 1.0),
                _ => 0.0,
            };
            let factor = shrunk_factor(&Matrix::from_fn(set.len(), set.len(), correlation), ess);
            for (i, &k) in set.iter().enumerate() {
                self.factor
                    .extend((0..=i).map(|j| self.sd[k] * factor[(i, j)]));
            }
        }
        Ok(())
    }
}

/// A [`ProposalCovariance`] as programs see it.
#[derive(Clone, Copy)]
pub(super) struct CovarianceInputs {
    pub mean: Input<PerFilter>,
    factor: Input<PerFilter>,
}

impl CovarianceInputs {
    pub fn declare(inputs: &mut Inputs, blocks: &Blocks) -> Self {
        Self {
            mean: inputs.parameter("the particles' mean", blocks.dimension),
            factor: inputs.parameter("the covariance's factor", blocks.entries().count()),
        }
    }

    pub fn factor(self, blocks: &Blocks) -> CovarianceFactor<Real> {
        let entries = blocks.entries().zip(self.factor.reals());
        CovarianceFactor(entries.map(|((i, j), entry)| (i, j, entry)).collect())
    }

    pub fn fill(
        self,
        values: Values<PerFilter>,
        covariance: &ProposalCovariance,
    ) -> Result<Values<PerFilter>> {
        (values.with(self.mean, &covariance.mean)?).with(self.factor, &covariance.factor)
    }
}

/// The Cholesky factor of correlations, shrunk towards none: wholly with fewer particles than
/// dimensions, hardly at all with many more, and always enough for the factor to exist.
fn shrunk_factor(correlations: &Matrix<f64>, ess: f64) -> Matrix<f64> {
    let size = correlations.rows();
    let ratio = size as f64 / ess;
    let mut shrinkage = ((ratio * ratio) * (ratio * ratio)).max(f64::EPSILON);
    while shrinkage < 1.0 {
        let entry = |i, j| {
            if i == j {
                1.0
            } else {
                correlations[(i, j)] * (1.0 - shrinkage)
            }
        };
        let factor = Matrix::from_fn(size, size, entry).cholesky();
        if factor.diagonal().all(|pivot| pivot > 0.0) {
            return factor;
        }
        shrinkage *= 10.0;
    }
    Matrix::identity(size)
}
