//! The half-normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::normal_interval::log_standard_tail;
use super::{Distribution, Draws, Normal, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The distribution of the absolute value of a normal with mean 0 and standard deviation `scale`.
#[derive(Clone, Copy, Debug)]
pub struct HalfNormal {
    scale: Real,
}

impl HalfNormal {
    /// `scale` must be positive.
    pub fn new(scale: impl IntoReal) -> Self {
        Self {
            scale: scale.into(),
        }
    }
}

impl Distribution for HalfNormal {
    type Value = Real;

    fn name(&self) -> &str {
        "HalfNormal"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.scale]
    }

    fn support(&self) -> Support {
        Support::NonNegative
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::positive("scale", self.scale)]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.normal().abs() * self.scale
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        Normal::new(0.0, self.scale).raw_log_density(&x) + LN_2
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let z = x / self.scale;
        Some(Tails::new(
            (z * FRAC_1_SQRT_2).erf().ln(),
            log_standard_tail(z) + LN_2,
        ))
    }
}
