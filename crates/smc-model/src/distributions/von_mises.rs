//! The von Mises distribution.

use std::f64::consts::PI;

use smc_core::math::LN_SQRT_TAU;

use super::{Distribution, Draws, Requirement};
use crate::real::special::log_scaled_bessel_i0;
use crate::{IntoReal, Real, Support};

/// An angle in radians, with density in proportion to exp(`concentration` × cos(x - `mean`)). Its
/// draws are from -π to π.
#[derive(Clone, Copy, Debug)]
pub struct VonMises {
    mean: Real,
    concentration: Real,
}

impl VonMises {
    /// `concentration` must be 0 or more. At 0 the angle is uniform on the circle.
    pub fn new(mean: impl IntoReal, concentration: impl IntoReal) -> Self {
        let (mean, concentration) = (mean.into(), concentration.into());
        Self {
            mean,
            concentration,
        }
    }
}

impl Distribution for VonMises {
    type Value = Real;

    fn name(&self) -> &str {
        "VonMises"
    }

    fn support(&self) -> Support {
        Support::Angle
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::finite("mean", self.mean),
            Requirement::non_negative("concentration", self.concentration),
        ]
    }

    /// Best and Fisher's (1979) wrapped Cauchy proposal, in the tangent of half the angle so that a
    /// high concentration costs no digits. It accepts about two thirds or more.
    fn raw_draw(&self, draws: &Draws) -> Real {
        let scale = 0.5 / (self.concentration + 0.25).sqrt();
        let tangent = draws.by_rejection(f64::NAN.into(), || {
            let (tail, side) = draws.tail_and_side();
            let tangent = side * scale / (PI * tail).tan();
            let squared_sine = tangent * tangent / tangent.mul_add(tangent, 1.0);
            let level = (2.0 * squared_sine).mul_add(self.concentration, 0.5);
            (tangent, draws.uniform().lt(level * (1.0 - level).exp()))
        });
        tangent.atan().mul_add(2.0, self.mean).wrap_angle()
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let sine = (0.5 * (x - self.mean)).sin();
        let constant = -2.0 * LN_SQRT_TAU - log_scaled_bessel_i0(self.concentration);
        (-2.0 * sine * sine).mul_add(self.concentration, constant)
    }
}
