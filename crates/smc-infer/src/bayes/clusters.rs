//! Fits a mixture of normals to some particles by EM, adding components for as long as each is worth its cost.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use smc_core::backend::Covariance;
use smc_core::math::{exp, ln};
use smc_engine::Matrix;

use super::covariance::{POINTS_PER_DRAW, shrunk_factor};
use crate::proposal::{CovarianceFactor, squared_length};

const MOST_COMPONENTS: usize = 6;
const ITERATIONS: usize = 12;
/// A further component must add this to the mean log-density, beyond what its parameters would by chance.
const LEAST_GAIN: f64 = 0.05;

pub(super) struct Cluster {
    /// How many points it holds.
    pub size: f64,
    pub moments: Covariance,
    factor: CovarianceFactor<f64>,
}

impl Cluster {
    /// None if it has too few points for a covariance.
    fn new(points: ArrayView2<f64>, shares: &[f64]) -> Option<Self> {
        let (size, d) = (shares.iter().sum::<f64>(), points.ncols());
        let held = || {
            points
                .rows()
                .into_iter()
                .zip(shares)
                .filter(|pair| *pair.1 > 1e-6)
        };
        let mean = held()
            .fold(Array1::zeros(d), |sum, (x, share)| {
                sum + &x * (share / size)
            })
            .to_vec();
        let mut matrix = Array2::<f64>::zeros((d, d));
        for (x, share) in held() {
            matrix.indexed_iter_mut().for_each(|((i, j), entry)| {
                *entry += share / size * (x[i] - mean[i]) * (x[j] - mean[j])
            });
        }
        let sd = matrix.diag().mapv(f64::sqrt);
        if !(size >= 4.0 * (d + 1) as f64 && sd.iter().all(|&sd| sd > 0.0 && sd.is_finite())) {
            return None;
        }
        let unit = shrunk_factor(
            &Matrix::from_fn(d, d, |i, j| matrix[[i, j]] / (sd[i] * sd[j])),
            size / POINTS_PER_DRAW,
        );
        let factor = CovarianceFactor::from(&Matrix::from_fn(d, d, |i, j| sd[i] * unit[(i, j)]));
        Some(Self {
            size,
            moments: Covariance { mean, matrix },
            factor,
        })
    }

    fn squared_distance(&self, x: &[f64], centre: &[f64]) -> f64 {
        squared_length(&self.factor.whiten(x, centre))
    }

    /// Up to a constant, and with its size as its weight.
    fn log_densities(&self, points: &[Vec<f64>]) -> Vec<f64> {
        let diagonal = self.factor.0.iter().filter(|(i, j, _)| i == j);
        let constant = diagonal.fold(ln(self.size), |sum, &(.., entry)| sum - ln(entry));
        points
            .iter()
            .map(|x| constant - 0.5 * self.squared_distance(x, &self.moments.mean))
            .collect()
    }
}

/// Each point's log-density, and each cluster's shares of the points.
fn expect(clusters: &[Cluster], points: &[Vec<f64>]) -> (Vec<f64>, Vec<Vec<f64>>) {
    let mut shares = Vec::from_iter(clusters.iter().map(|cluster| cluster.log_densities(points)));
    let normalise = |point: usize| {
        let largest = shares
            .iter()
            .fold(f64::MIN, |largest, logs| largest.max(logs[point]));
        shares
            .iter_mut()
            .for_each(|logs| logs[point] = exp(logs[point] - largest));
        let total: f64 = shares.iter().map(|shares| shares[point]).sum();
        shares.iter_mut().for_each(|shares| shares[point] /= total);
        largest + ln(total)
    };
    ((0..points.len()).map(normalise).collect(), shares)
}

/// The clusters of equally weighted `points`, the largest first. There are none if the points do not vary.
pub(super) fn clusters(points: ArrayView2<f64>) -> Vec<Cluster> {
    let (rows, (count, d)) = (
        Vec::from_iter(points.axis_iter(Axis(0)).map(|row| row.to_vec())),
        points.dim(),
    );
    let mut best = Vec::from_iter(Cluster::new(points, &vec![1.0; count]));
    let by_chance = POINTS_PER_DRAW * ((d + 1) * (d + 2) / 2) as f64;
    while (1..MOST_COMPONENTS).contains(&best.len()) {
        // The new one starts with the points that lie out from their cluster's mean towards the worst fitted.
        let (before, mut shares) = expect(&best, &rows);
        let worst = &rows[(0..count)
            .min_by(|&a, &b| before[a].total_cmp(&before[b]))
            .unwrap_or(0)];
        let mut taken = vec![0.0; count];
        for (cluster, shares) in best.iter().zip(&mut shares) {
            let is_nearer = |&k: &usize| {
                cluster.squared_distance(&rows[k], worst)
                    - cluster.squared_distance(&cluster.moments.mean, worst)
                    < cluster.squared_distance(&rows[k], &cluster.moments.mean) - 1.0
            };
            (0..count)
                .filter(is_nearer)
                .for_each(|k| taken[k] += std::mem::take(&mut shares[k]));
        }
        shares.push(taken);
        let mut found = None;
        for _ in 0..ITERATIONS {
            let Some(more) = shares
                .iter()
                .map(|shares| Cluster::new(points, shares))
                .collect::<Option<Vec<_>>>()
            else {
                break;
            };
            let after;
            (after, shares) = expect(&more, &rows);
            let gain = after.iter().sum::<f64>() - before.iter().sum::<f64>();
            found = (gain > by_chance + LEAST_GAIN * count as f64).then_some(more);
        }
        let Some(more) = found else { break };
        best = more;
    }
    best.sort_by(|a, b| b.size.total_cmp(&a.size));
    best
}
