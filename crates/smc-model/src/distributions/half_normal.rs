//! The half-normal distribution.

use std::f64::consts::LN_2;

use super::{Distribution, Draws, Normal, Requirement};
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
}
