//! The random-walk and independence proposals. The SMC samplers trace them for the backend, and PMMH
//! and SMC² run them on the host.

use smc_core::math;
use smc_engine::Matrix;
use smc_model::Real;
use smc_model::derive::MatrixEntry;

/// `f64`, or a traced [`Real`].
pub(crate) trait Scalar: MatrixEntry {
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn ln(self) -> Self;
    fn ln_1p(self) -> Self;
}

macro_rules! implement_scalar {
    ($type:ty, $ln:path, $ln_1p:path) => {
        impl Scalar for $type {
            fn mul_add(self, factor: Self, term: Self) -> Self {
                <$type>::mul_add(self, factor, term)
            }

            fn ln(self) -> Self {
                $ln(self)
            }

            fn ln_1p(self) -> Self {
                $ln_1p(self)
            }
        }
    };
}

implement_scalar!(f64, math::ln, math::ln_1p);
implement_scalar!(Real, Real::ln, Real::ln_1p);

/// The best step size of a random walk on a normal target (Roberts, Gelman and Gilks, 1997).
pub(crate) fn usual_step_size(dimension: usize) -> f64 {
    2.38 / (dimension as f64).sqrt()
}

/// A lower-triangular L, where L L' is a proposal's covariance: the row, column and value of each entry
/// that may not be zero. A row ends with its diagonal.
pub(crate) struct CovarianceFactor<T>(pub Vec<(usize, usize, T)>);

impl From<&Matrix<f64>> for CovarianceFactor<f64> {
    fn from(factor: &Matrix<f64>) -> Self {
        let row = |i| (0..=i).map(move |j| (i, j, factor[(i, j)]));
        Self((0..factor.rows()).flat_map(row).collect())
    }
}

impl<T: Scalar> CovarianceFactor<T> {
    /// Proposes x + ε L z, for standard normal `noise` z and each coordinate's step size ε.
    pub fn random_walk(&self, x: &[T], step_size: impl Fn(usize) -> T, noise: &[T]) -> Vec<T> {
        let jumps = self.colour(noise).into_iter().enumerate();
        (jumps.map(|(k, jump)| step_size(k).mul_add(jump, x[k]))).collect()
    }

    /// Proposes `centre` + L t, for a Student t vector with two degrees of freedom for each of the
    /// `uniforms`. It also gives ln q(x) - ln q(proposal).
    pub fn independent(&self, centre: &[T], x: &[T], noise: &[T], uniforms: &[T]) -> (Vec<T>, T) {
        let degrees = 2.0 * uniforms.len() as f64;
        let sum = (uniforms.iter()).fold(T::from(0.0), |sum, uniform| sum + uniform.ln());
        let chi_square = T::from(-2.0) * sum;
        let stretch = (T::from(degrees) / chi_square).sqrt();
        let proposal = self.random_walk(centre, |_| stretch, noise);
        let current = self.whiten(x, centre);
        let tails = (squared_length(noise) / chi_square).ln_1p()
            - (squared_length(&current) / degrees.into()).ln_1p();
        (proposal, T::from(0.5 * (degrees + x.len() as f64)) * tails)
    }

    /// L z
    pub fn colour(&self, z: &[T]) -> Vec<T> {
        product(self.0.iter().copied(), z)
    }

    /// L' g
    pub fn colour_gradient(&self, g: &[T]) -> Vec<T> {
        product(self.0.iter().map(|&(i, j, entry)| (j, i, entry)), g)
    }

    /// The z for which x = `centre` + L z.
    pub fn whiten(&self, x: &[T], centre: &[T]) -> Vec<T> {
        let mut z = Vec::from_iter(x.iter().zip(centre).map(|(&x, &centre)| x - centre));
        for &(i, j, entry) in &self.0 {
            z[i] = match i == j {
                true => z[i] * (T::from(1.0) / entry),
                false => z[j].mul_add(T::from(-1.0) * entry, z[i]),
            };
        }
        z
    }
}

pub(crate) fn squared_length<T: Scalar>(x: &[T]) -> T {
    product(x.iter().enumerate().map(|(k, &entry)| (0, k, entry)), x)[0]
}

fn product<T: Scalar>(entries: impl Iterator<Item = (usize, usize, T)>, x: &[T]) -> Vec<T> {
    let mut sums = vec![None; x.len().max(1)];
    for (i, j, entry) in entries {
        sums[i] = Some(sums[i].map_or(entry * x[j], |sum| entry.mul_add(x[j], sum)));
    }
    (sums.into_iter().map(|sum| sum.unwrap_or(0.0.into()))).collect()
}
