//! Gaussian laws on the host, and their exact summaries.

use smc_core::math::erfc;
use smc_engine::Summary;
use smc_model::derive::{self, Affine, Source};

use super::joint::{Backward, Joint, Law, dot};

type Matrix = derive::Matrix<f64>;

/// The law of `mean` + `root` × u, where u is standard normal.
#[derive(Clone, Debug)]
pub(super) struct Gaussian {
    mean: Matrix,
    root: Matrix,
}

impl From<&Law<f64>> for Gaussian {
    fn from(law: &Law<f64>) -> Self {
        let size = law.mean.len();
        Self {
            mean: Matrix::vector(&law.mean),
            root: Matrix::from_fn(size, size, |i, j| law.row(i).get(j).map_or(0.0, |&x| x)),
        }
    }
}

impl Gaussian {
    pub fn standard(size: usize) -> Self {
        Self {
            mean: Matrix::zeros(size, 1),
            root: Matrix::identity(size),
        }
    }

    /// From each quantity's mean and loadings, which are as many for all.
    pub fn from_rows(rows: &[(f64, Vec<f64>)]) -> Self {
        let width = rows.first().map_or(0, |row| row.1.len());
        Self {
            mean: Matrix::from_fn(rows.len(), 1, |i, _| rows[i].0),
            root: Matrix::from_fn(rows.len(), width, |i, j| rows[i].1[j]),
        }
    }

    fn row(&self, index: usize) -> &[f64] {
        &self.root.entries()[index * self.root.columns()..][..self.root.columns()]
    }

    /// Its law if u has another one.
    pub fn given(&self, normals: &Self) -> Self {
        Self {
            mean: &self.mean + &(&self.root * &normals.mean),
            root: &self.root * &normals.root,
        }
    }

    /// If this is the law of a state's normals, that of the previous state's.
    pub fn earlier(&self, kernel: &Backward<f64>) -> Self {
        let (size, rest) = (self.mean.rows(), Self::from(&kernel.rest));
        let moved = Self {
            mean: rest.mean.clone(),
            root: Matrix::from_fn(size, size, |i, j| kernel.gain[i * size + j]),
        };
        let moved = moved.given(self);
        let row = |k| (moved.mean[(k, 0)], [moved.row(k), rest.row(k)].concat());
        Self::from(&Self::from_rows(&Vec::from_iter((0..size).map(row))).triangular(size))
    }

    /// The law of its first `size` quantities, with a triangular root.
    pub fn triangular(&self, size: usize) -> Law<f64> {
        let mut joint = Joint::new(Law::zero(size));
        joint.begin(self.root.columns());
        for k in 0..size {
            joint.mean = self.mean[(k, 0)];
            joint.loadings[size..].copy_from_slice(self.row(k));
            joint.keep_as_state(k);
        }
        joint.finish();
        joint.law
    }

    /// With these functions of its first quantities, the `states`, put after them. One that is None is 0.
    pub fn with_derived(&self, states: usize, derived: &[Option<Affine<f64>>]) -> Self {
        let row = |k: usize| (self.mean[(k, 0)], self.row(k).to_vec());
        let derive = |affine: &Option<Affine<f64>>| {
            let mut loadings = vec![0.0; self.root.columns()];
            let mut mean = affine.as_ref().map_or(0.0, |affine| affine.constant);
            for &(source, factor) in affine.iter().flat_map(|affine| &affine.terms) {
                if let Source::New(k) = source {
                    mean += factor * self.mean[(k, 0)];
                    (loadings.iter_mut().zip(self.row(k))).for_each(|(sum, x)| *sum += factor * x);
                }
            }
            (mean, loadings)
        };
        let rows = ((0..states).map(row).chain(derived.iter().map(derive)))
            .chain((states..self.mean.rows()).map(row));
        Self::from_rows(&Vec::from_iter(rows))
    }

    /// With a quantile at each of these numbers of sds. It fails with the first quantity that is not finite.
    pub fn summary(&self, scores: &[f64], covariance: bool) -> Result<Summary, usize> {
        let (mean, all) = (self.mean.entries(), 0..self.mean.rows());
        let sd = Vec::from_iter(all.clone().map(|k| dot(self.row(k), self.row(k)).sqrt()));
        if let Some(k) = all.clone().find(|&k| !(mean[k] + sd[k]).is_finite()) {
            return Err(k);
        }
        let quantiles = all.flat_map(|k| {
            let (mean, sd) = (mean[k], sd[k]);
            (scores.iter()).map(move |z| if sd == 0.0 { mean } else { mean + z * sd })
        });
        Ok(Summary {
            mean: mean.to_vec(),
            quantiles: quantiles.collect(),
            covariance: match covariance {
                true => (&self.root * &self.root.transposed()).entries().to_vec(),
                false => Vec::new(),
            },
            sd,
            ..Summary::default()
        })
    }
}

/// The standard normal's quantile, by bisection on our own `erfc`, so that every host gives the same bits.
pub(super) fn normal_score(probability: f64) -> f64 {
    let tail = probability.min(1.0 - probability);
    if tail == 0.0 {
        return f64::INFINITY.copysign(probability - 0.5);
    }
    let (mut low, mut high) = (0.0, 40.0);
    for _ in 0..60 {
        let middle = 0.5 * (low + high);
        match 0.5 * erfc(middle * std::f64::consts::FRAC_1_SQRT_2) > tail {
            true => low = middle,
            false => high = middle,
        }
    }
    f64::copysign(low, probability - 0.5)
}
