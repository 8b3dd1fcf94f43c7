//! The particles' mean and covariance, taken on the backend and factored on the host.

use std::sync::Arc;

use ndarray::Array2;
use smc_core::backend::{Column, Covariance, Report, Stage, Statistics};
use smc_core::math::{LN_SQRT_TAU, ln};
use smc_core::{Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{Input, Inputs, Matrix, PerFilter, Values, stored_as};

use super::blocks::Blocks;
use super::fitted_t::FittedT;
use crate::proposal::{CovarianceFactor, squared_length};

/// Particles come from Markov chains, so this many are worth one independent draw.
pub(super) const POINTS_PER_DRAW: f64 = 2.0;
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

    /// From some populations' reports on a [`covariance_stage`], which count equally. `names` are the coordinates'.
    pub fn update(&mut self, blocks: &Blocks, reports: &[Report], names: &[String]) -> Result<()> {
        let ess = reports.iter().map(|report| report.records[0].ess).sum();
        let of_set = |place: usize| {
            pooled(&Vec::from_iter(
                reports
                    .iter()
                    .map(|report| &report.covariances_of(0)[place]),
            ))
        };
        self.follow(blocks, (0..blocks.correlated.len()).map(of_set), ess, names)
    }

    /// From the `moments` of each correlated set, among this many effective particles.
    pub fn follow(
        &mut self,
        blocks: &Blocks,
        moments: impl IntoIterator<Item = Covariance>,
        ess: f64,
        names: &[String],
    ) -> Result<()> {
        let mut rows = Vec::new();
        for ((set, shared), found) in blocks.sets().zip(moments) {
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
            rows.extend(
                (shared..set.len())
                    .map(|i| (set[i], Vec::from_iter((0..=i).map(|j| factor[(i, j)])))),
            );
        }
        shrink_shared(&mut rows[blocks.shared..], blocks.shared, ess);
        self.factor = rows
            .iter()
            .flat_map(|(k, row)| row.iter().map(|entry| self.sd[*k] * entry))
            .collect();
        Ok(())
    }
}

/// Shrinks many groups' correlations with each of the `shared` coordinates by what noise would give them (James and
/// Stein, 1961). The `rows` are those of the correlations' factor.
fn shrink_shared(rows: &mut [(usize, Vec<f64>)], shared: usize, ess: f64) {
    let noise = rows.len() as f64 * POINTS_PER_DRAW / ess;
    for j in 0..shared {
        let kept =
            (1.0 - noise / rows.iter().map(|(_, row)| row[j] * row[j]).sum::<f64>()).max(0.0);
        for (_, row) in rows.iter_mut() {
            let (last, lost) = (row.len() - 1, (1.0 - kept * kept) * row[j] * row[j]);
            (row[j], row[last]) = (kept * row[j], row[last].mul_add(row[last], lost).sqrt());
        }
    }
}

impl ProposalCovariance {
    /// The furthest that a mean lies from the `other`'s, in that one's sds, or the logarithm of the sds' ratio.
    pub fn distance_from(&self, other: &Self) -> f64 {
        let along = |k: usize| {
            ((self.mean[k] - other.mean[k]) / other.sd[k])
                .abs()
                .max(ln(self.sd[k] / other.sd[k]).abs())
        };
        (0..self.mean.len()).map(along).fold(0.0, f64::max)
    }

    /// A coordinate that fills a good part of the `wide` one, or lies near its edge.
    pub fn unconfined_in(&self, wide: &Self) -> Option<usize> {
        (0..self.mean.len()).find(|&k| {
            (self.mean[k] - wide.mean[k]).abs().max(12.0 * self.sd[k]) > 3.0 * wide.sd[k]
        })
    }

    pub fn log_determinant(&self, blocks: &Blocks) -> f64 {
        blocks
            .entries()
            .zip(&self.factor)
            .filter(|((i, j), _)| i == j)
            .map(|(_, &entry)| ln(entry))
            .sum()
    }

    pub fn normal_log_density(&self, blocks: &Blocks) -> impl Fn(&[f64]) -> f64 + use<> {
        let factor = CovarianceFactor(
            blocks
                .entries()
                .zip(&self.factor)
                .map(|((i, j), &entry)| (i, j, entry))
                .collect(),
        );
        let (mean, constant) = (
            self.mean.clone(),
            self.log_determinant(blocks) + blocks.dimension as f64 * LN_SQRT_TAU,
        );
        move |x| -0.5 * squared_length(&factor.whiten(x, &mean)) - constant
    }

    pub fn moved_to(self, mean: Vec<f64>) -> Self {
        Self { mean, ..self }
    }

    pub fn widened(mut self, times: f64) -> Self {
        self.sd
            .iter_mut()
            .chain(&mut self.factor)
            .for_each(|entry| *entry *= times);
        self
    }
}

/// A [`ProposalCovariance`] as programs see it.
#[derive(Clone, Copy)]
pub(super) struct CovarianceInputs {
    mean: Input<PerFilter>,
    factor: Input<PerFilter>,
}

impl CovarianceInputs {
    pub fn declare(inputs: &mut Inputs, blocks: &Blocks) -> Self {
        Self {
            mean: inputs.parameter("the particles' mean", blocks.dimension),
            factor: inputs.parameter("the covariance's factor", blocks.entries().count()),
        }
    }

    pub fn fitted(self, blocks: &Blocks) -> FittedT {
        let entries = blocks.entries().zip(self.factor.reals());
        FittedT {
            mean: self.mean.reals(),
            factor: CovarianceFactor(entries.map(|((i, j), entry)| (i, j, entry)).collect()),
        }
    }

    pub fn fill(
        self,
        values: Values<PerFilter>,
        covariance: &ProposalCovariance,
    ) -> Result<Values<PerFilter>> {
        (values.with(self.mean, &covariance.mean)?).with(self.factor, &covariance.factor)
    }
}

fn pooled(each: &[&Covariance]) -> Covariance {
    let average = |of: &dyn Fn(&Covariance) -> f64| {
        each.iter().map(|one| of(one)).sum::<f64>() / each.len() as f64
    };
    let mean = Vec::from_iter((0..each[0].mean.len()).map(|k| average(&|one| one.mean[k])));
    let entry = |(i, j): (usize, usize)| {
        average(&|one| one.matrix[[i, j]] + (one.mean[i] - mean[i]) * (one.mean[j] - mean[j]))
    };
    Covariance {
        matrix: Array2::from_shape_fn(each[0].matrix.dim(), entry),
        mean,
    }
}

/// The Cholesky factor of correlations, shrunk towards none: wholly with fewer particles than
/// dimensions, hardly at all with many more, and always enough for the factor to exist.
pub(super) fn shrunk_factor(correlations: &Matrix<f64>, ess: f64) -> Matrix<f64> {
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
