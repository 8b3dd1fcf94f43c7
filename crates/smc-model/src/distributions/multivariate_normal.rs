//! The multivariate normal distribution.

use ndarray::{Array2, aview1};
use smc_core::math::LN_SQRT_TAU;

use super::family::{LocationScale, flatten};
use super::{Distribution, Draws, Normal, Requirement};
use crate::layout::{Layout, Whitened};
use crate::matrix::Matrix;
use crate::{Condition, IntoReal, Real, Support, matrix_product, recorder, shape};

/// How far two entries that mirror each other may differ, as a correlation.
const ASYMMETRY: f64 = 1e-5;
/// Up to this size, factoring an observation's covariance at each row is a small part of a program.
const LARGEST_IN_GRAPH: usize = 12;

/// The multivariate normal distribution, by its mean and covariance matrix.
///
/// An observation with missing components has the marginal density of the others. It may have hundreds
/// of components if its covariance is constant, and about 60 otherwise.
#[derive(Clone, Debug)]
pub struct MultivariateNormal {
    mean: Vec<Real>,
    covariance: Matrix<Real>,
    /// For an observation whose covariance the host factors.
    whitened: Option<Whitened>,
}

impl MultivariateNormal {
    /// `covariance` is given row by row. It must be symmetric and positive definite.
    pub fn new(
        mean: impl IntoIterator<Item = impl IntoReal>,
        covariance: impl IntoIterator<Item = impl IntoIterator<Item = impl IntoReal>>,
    ) -> Self {
        let mean = shape::reals(mean);
        let (size, rows) = (
            mean.len(),
            Vec::from_iter(covariance.into_iter().map(shape::reals)),
        );
        let is_square = rows.len() == size && rows.iter().all(|row| row.len() == size);
        if !is_square {
            recorder::reject(format!(
                "a MultivariateNormal has {size} means, but its covariance is not {size} × {size}"
            ));
        }
        let entry = |i: usize, j: usize| {
            if is_square {
                rows[i][j]
            } else {
                f64::NAN.into()
            }
        };
        let covariance = Matrix::from_fn(size, size, entry);
        Self {
            mean,
            covariance,
            whitened: None,
        }
    }

    /// The squared Mahalanobis length of a `residual`, and the logarithm of the density's normaliser. A missing
    /// component is made an independent standard normal at its mean, and not counted.
    pub(super) fn standardised(&self, residual: &[Real], missing: &[Condition]) -> [Real; 2] {
        let size = self.mean.len();
        let residual = Matrix::from_fn(size, 1, |i, _| missing[i].pick(0.0, residual[i]));
        let entry = |i: usize, j: usize| {
            (missing[i] | missing[j]).pick(f64::from(i == j), self.covariance[(i, j)])
        };
        let factor = Matrix::from_fn(size, size, entry).cholesky();
        let z = factor.solve_lower(&residual);
        let constants = factor.diagonal().zip(missing);
        let constants = constants.map(|(sd, missing)| missing.pick(0.0, sd.ln() + LN_SQRT_TAU));
        [z.dot(&z), constants.sum()]
    }

    /// Whether an observation of it should be [factored on the host](Self::factored_on_host).
    pub(crate) fn is_large_and_constant(&self) -> bool {
        let is_constant = self
            .covariance
            .entries()
            .iter()
            .all(|entry| entry.as_constant().is_some());
        is_constant && self.mean.len() > LARGEST_IN_GRAPH
    }

    /// The distribution for the observation `name`, whose columns of the data start at `first`.
    pub(crate) fn factored_on_host(self, layout: &mut Layout, first: usize, name: &str) -> Self {
        let entry = |i, j| self.covariance[(i, j)].as_constant().unwrap_or(f64::NAN);
        let covariance = Matrix::from_fn(self.mean.len(), self.mean.len(), entry);
        Self {
            whitened: Some(layout.add_whitening(first, covariance, name)),
            ..self
        }
    }
}

impl Distribution for MultivariateNormal {
    type Value = Vec<Real>;

    fn name(&self) -> &str {
        "MultivariateNormal"
    }

    fn dimension(&self) -> usize {
        self.mean.len()
    }

    fn location_scale(&self) -> Option<LocationScale> {
        Some(LocationScale {
            location: self.mean.clone(),
            scale: self.covariance.cholesky(),
            standard: flatten(Normal::new(0.0, 1.0)),
        })
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        let matrix = &self.covariance;
        let pairs = (0..matrix.rows()).flat_map(|i| (0..i).map(move |j| (i, j)));
        let is_mirrored = |(i, j)| {
            let scale = matrix[(i, i)].sqrt() * matrix[(j, j)].sqrt();
            (matrix[(i, j)] - matrix[(j, i)])
                .abs()
                .le(ASYMMETRY * scale)
        };
        let is_definite = Condition::all(matrix.cholesky().diagonal().map(Real::is_positive));
        let means = self
            .mean
            .iter()
            .map(|&mean| Requirement::location("mean", mean));
        means
            .chain([
                Requirement::new("covariance", is_definite, "is not positive definite"),
                Requirement::new(
                    "covariance",
                    Condition::all(pairs.map(is_mirrored)),
                    "is not symmetric",
                ),
            ])
            .collect()
    }

    fn raw_draw(&self, draws: &Draws) -> Vec<Real> {
        let (size, factor) = (self.mean.len(), self.covariance.cholesky());
        let noise = Matrix::from_fn(size, 1, |_, _| draws.normal());
        if self.is_large_and_constant() {
            // Each row is then one operation.
            let rows = Array2::from_shape_fn((size, size), |at| factor[at]);
            return (matrix_product(&rows, &aview1(noise.entries())) + aview1(&self.mean)).to_vec();
        }
        let draw = &Matrix::vector(&self.mean) + &(&factor * &noise);
        draw.entries().to_vec()
    }

    fn raw_log_density(&self, x: &Vec<Real>) -> Real {
        self.raw_marginal_log_density(x, &vec![false.into(); x.len()])
    }

    fn raw_marginal_log_density(&self, x: &Vec<Real>, missing: &[Condition]) -> Real {
        let residual = Vec::from_iter(x.iter().zip(&self.mean).map(|(&x, &mean)| x - mean));
        if let Some(whitened) = self.whitened {
            let seen = residual
                .iter()
                .zip(missing)
                .map(|(&residual, missing)| missing.pick(0.0, residual));
            return whitened.log_density(&Vec::from_iter(seen));
        }
        let [squares, log_normaliser] = self.standardised(&residual, missing);
        squares.mul_add(-0.5, -log_normaliser)
    }
}
