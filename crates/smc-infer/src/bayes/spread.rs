//! The particles' mean and covariance, summed on the backend and factored on the host.

use ndarray::{Array2, ArrayView1, Axis, aview1, concatenate, s};
use serde::{Deserialize, Serialize};
use smc_core::backend::{Report, Stage};
use smc_core::{Error, Result};
use smc_model::derive::{Matrix, column, parameter, series};
use smc_model::{Real, dot};

use super::blocks::Blocks;
use super::path::{NODE_SERIES, node_pass};
use super::swarm::Swarm;

/// With more products than this, each pass takes one row of them, to keep the kernel small.
const PRODUCTS_AT_ONCE: usize = 64;
/// The square of how many standard deviations a pivot may be from the mean.
const FAR_PIVOT: f64 = 25.0;
const MAX_RECENTRINGS: usize = 3;
/// Fewer effective particles say nothing of the scale, so the last one is kept.
const FEWEST_FOR_SCALE: f64 = 4.0;

/// The passes that take the moments of z = (coordinate - pivot) / scale. The first is also a stage's
/// last node, which saves a pass.
pub(super) struct Survey {
    pub stages: [Stage; 2],
    /// The coordinates of each product off the diagonal.
    pairs: Vec<(usize, usize)>,
    /// A row for each pass, which chooses what z is multiplied by: 1, then each z in turn.
    series: Array2<f64>,
}

impl Survey {
    pub fn new(blocks: &Blocks) -> Result<Self> {
        let d = blocks.dimension;
        let z =
            Vec::from_iter((0..d).map(|k| (column(k) - parameter(k)) * parameter(d + k).recip()));
        let pairs = Vec::from_iter(blocks.entries().filter(|(i, j)| i != j));
        let (summaries, series): (Vec<Real>, _) = if pairs.len() <= PRODUCTS_AT_ONCE {
            let products = pairs.iter().map(|&(i, j)| z[i] * z[j]);
            (
                z.iter().copied().chain(products).collect(),
                Array2::zeros((1, 0)),
            )
        } else {
            let chosen = series(NODE_SERIES) + dot((1..=d).map(|k| series(NODE_SERIES + k)), &z);
            (
                z.iter().map(|z| z * chosen).collect(),
                Array2::eye(d + 1).slice_move(s![..d, ..]),
            )
        };
        Ok(Self {
            stages: node_pass(d, summaries)?,
            pairs,
            series,
        })
    }

    pub fn passes(&self) -> usize {
        self.series.nrows()
    }

    fn mean_product(&self, reports: &[Report], dimension: usize, pair: usize) -> f64 {
        let (i, j) = self.pairs[pair];
        match reports {
            [only] => only.moments[dimension + pair].mean,
            _ => reports[1 + i.min(j)].moments[i.max(j)].mean,
        }
    }
}

/// The last estimates, which are also the pivots of the next.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spread {
    mean: Vec<f64>,
    sd: Vec<f64>,
    /// In the order of [`Blocks::entries`].
    factor: Vec<f64>,
}

impl Spread {
    pub fn new(dimension: usize) -> Self {
        Self {
            mean: vec![0.0; dimension],
            sd: vec![1.0; dimension],
            factor: Vec::new(),
        }
    }

    /// What a [`Frame`](super::blocks::Frame) reads.
    pub fn parameters(&self) -> impl Iterator<Item = f64> {
        self.mean.iter().chain(&self.factor).copied()
    }

    /// `node` is the start of the first pass's series.
    pub fn queue(&self, survey: &Survey, swarm: &mut Swarm, node: ArrayView1<f64>) -> Result<()> {
        let mut series = concatenate![
            Axis(1),
            Array2::zeros((survey.passes(), NODE_SERIES)),
            survey.series
        ];
        series.slice_mut(s![0, ..NODE_SERIES]).assign(&node);
        swarm.queue_steps(
            &survey.stages,
            &[&self.mean[..], &self.sd].concat(),
            series.view(),
        )
    }

    /// Takes the reports of the queued passes, and repeats them while the pivots were too far off
    /// for the covariance to keep its digits.
    pub fn update(
        &mut self,
        survey: &Survey,
        blocks: &Blocks,
        swarm: &mut Swarm,
        mut reports: Vec<Report>,
        names: &[&str],
    ) -> Result<()> {
        let ess = reports[0].records[0].ess;
        for _ in 0..MAX_RECENTRINGS {
            let moments = &reports[0].moments[..blocks.dimension];
            if moments
                .iter()
                .all(|z| z.mean * z.mean <= FAR_PIVOT * z.variance)
            {
                break;
            }
            self.recentre(&reports[0], names)?;
            self.queue(survey, swarm, aview1(&[0.0; NODE_SERIES]))?;
            reports = swarm.reports()?;
        }
        self.recentre(&reports[0], names)?;

        let z = &reports[0].moments;
        let mut correlations = survey.pairs.iter().enumerate().map(|(pair, &(i, j))| {
            let covariance =
                survey.mean_product(&reports, blocks.dimension, pair) - z[i].mean * z[j].mean;
            covariance / (z[i].variance.sqrt() * z[j].variance.sqrt())
        });
        self.factor.clear();
        for set in &blocks.correlated {
            let entry = |i, j| match correlations.by_ref().take(usize::from(j < i)).next() {
                Some(correlation) if correlation.is_finite() => correlation.clamp(-1.0, 1.0),
                _ => f64::from(i == j),
            };
            let factor = shrunk_factor(&Matrix::from_fn(set.len(), set.len(), entry), ess);
            for (i, &coordinate) in set.iter().enumerate() {
                self.factor
                    .extend((0..=i).map(|j| self.sd[coordinate] * factor[(i, j)]));
            }
        }
        Ok(())
    }

    fn recentre(&mut self, report: &Report, names: &[&str]) -> Result<()> {
        for (k, z) in report.moments[..self.mean.len()].iter().enumerate() {
            if !z.is_finite() {
                return Err(Error::summary(0, names[k]));
            }
            self.mean[k] += self.sd[k] * z.mean;
            if z.variance > 0.0 && report.records[0].ess >= FEWEST_FOR_SCALE {
                self.sd[k] *= z.variance.sqrt();
            }
        }
        Ok(())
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
