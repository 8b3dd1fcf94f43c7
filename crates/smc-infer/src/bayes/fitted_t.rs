//! A multivariate t about some particles, as programs see it.

use std::f64::consts::PI;

use smc_core::math::{ln, ln_gamma};
use smc_model::Real;
use smc_model::derive::{normal, uniform};

use crate::proposal::{CovarianceFactor, squared_length};

/// The degrees of freedom are the dimension, but even and within these. In many dimensions heavy tails waste most draws
/// on the wrong radius.
const DEGREES: [usize; 2] = [8, 1000];

/// A multivariate t about the particles' mean, with their covariance as its scale.
pub(super) struct FittedT {
    pub mean: Vec<Real>,
    pub factor: CovarianceFactor<Real>,
}

impl FittedT {
    fn half_degrees(&self) -> usize {
        self.mean.len().clamp(DEGREES[0], DEGREES[1]) / 2
    }

    /// A draw, and ln q(`x`) - ln q(the draw).
    pub fn propose(&self, x: &[Real]) -> (Vec<Real>, Real) {
        let noise = Vec::from_iter(x.iter().map(|_| normal()));
        let uniforms = Vec::from_iter((0..self.half_degrees()).map(|_| uniform()));
        self.factor.independent(&self.mean, x, &noise, &uniforms)
    }

    pub fn draw(&self) -> Vec<Real> {
        self.propose(&self.mean).0
    }

    pub fn log_density(&self, x: &[Real]) -> Real {
        let [half, half_size] = [self.half_degrees() as f64, 0.5 * x.len() as f64];
        let constant =
            ln_gamma(half + half_size) - ln_gamma(half) - half_size * ln(2.0 * half * PI);
        let diagonal = self.factor.0.iter().filter(|(i, j, _)| i == j);
        let log_determinant: Real = diagonal.map(|&(.., entry)| entry.ln()).sum();
        let squares = squared_length(&self.factor.whiten(x, &self.mean));
        (squares * (0.5 / half))
            .ln_1p()
            .mul_add(-(half + half_size), constant - log_determinant)
    }
}
