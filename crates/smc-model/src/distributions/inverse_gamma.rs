//! The inverse gamma distribution.

use super::gamma::standard_draw;
use super::incomplete::gamma_tails;
use super::{Distribution, Draws, Gamma, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The distribution whose density is proportional to x^-(`shape` + 1) exp(-`scale` / x).
#[derive(Clone, Copy, Debug)]
pub struct InverseGamma {
    shape: Real,
    scale: Real,
}

impl InverseGamma {
    /// `shape` and `scale` must be positive.
    pub fn new(shape: impl IntoReal, scale: impl IntoReal) -> Self {
        Self {
            shape: shape.into(),
            scale: scale.into(),
        }
    }
}

impl Distribution for InverseGamma {
    type Value = Real;

    fn name(&self) -> &str {
        "InverseGamma"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.shape, self.scale]
    }

    fn support(&self) -> Support {
        Support::Positive
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::positive("shape", self.shape),
            Requirement::positive("scale", self.scale),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let (raised, log_shrinkage) = standard_draw(self.shape, draws);
        (self.scale / raised * (-log_shrinkage).exp()).max(Real::smallest_normal())
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        Gamma::new(self.shape, self.scale).raw_log_density(&(1.0 / x)) - 2.0 * x.ln()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let Self { shape, scale } = *self;
        Some(gamma_tails(shape, scale / x, shape.mul_add(x, -scale) / x).mirrored())
    }
}
