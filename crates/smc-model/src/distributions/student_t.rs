//! Student's t distribution.

use std::f64::consts::LN_2;

use smc_core::math::{LN_SQRT_TAU, Unary};

use super::family::LocationScale;
use super::incomplete::BetaPoint;
use super::saddle_point::stirling_error;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// Student's t distribution, by its location, scale and degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub struct StudentT {
    location: Real,
    scale: Real,
    df: Real,
}

impl StudentT {
    /// `scale` and `df` must be positive.
    pub fn new(location: impl IntoReal, scale: impl IntoReal, df: impl IntoReal) -> Self {
        Self {
            location: location.into(),
            scale: scale.into(),
            df: df.into(),
        }
    }
}

impl Distribution for StudentT {
    type Value = Real;

    fn name(&self) -> &str {
        "StudentT"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.location, self.scale, self.df]
    }

    fn location_scale(&self) -> Option<LocationScale> {
        LocationScale::scalar(self.location, self.scale, Self::new(0.0, 1.0, self.df))
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::location("location", self.location),
            Requirement::positive("scale", self.scale),
            Requirement::positive("df", self.df),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        // Bailey's polar method, with the angle drawn directly so that nothing is rejected.
        let square = self.df * (draws.uniform().ln() * (-2.0 / self.df)).exp_m1();
        let standard = square.sqrt() * draws.uniform().unary(Unary::CosTurns);
        standard.mul_add(self.scale, self.location)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        // The ratio of gamma functions is written with Stirling's error, so a large df loses nothing.
        let half = self.df * 0.5;
        let constant = half.mul_add((1.0 / self.df).ln_1p(), -0.5 - LN_SQRT_TAU)
            + (stirling_error(half + 0.5) - stirling_error(half));
        let z = (x - self.location) * (1.0 / self.scale * (1.0 / self.df.sqrt()));
        (z * z)
            .ln_1p()
            .mul_add(-0.5 - half, constant - self.scale.ln())
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let Self {
            location,
            scale,
            df,
        } = *self;
        Some(Tails::symmetric((x - location) / scale, |t| {
            let ratio = t * t / df;
            let point = BetaPoint::new(
                0.5 * df,
                0.5.into(),
                1.0 / (1.0 + ratio),
                1.0 / (1.0 + 1.0 / ratio),
            );
            // At the centre the beta's slope is infinite, and the CDF is a straight line.
            let peak = Self::new(0.0, 1.0, df).raw_log_density(&0.0.into()).exp();
            let is_central = t.mul_add(t, ratio).lt(Real::epsilon());
            is_central.pick((-2.0 * peak * t).ln_1p(), point.tails().below) - LN_2
        }))
    }
}
