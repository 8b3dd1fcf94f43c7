//! The half-Cauchy distribution.

use std::f64::consts::{FRAC_2_PI, LN_2};

use super::{Cauchy, Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The distribution of the absolute value of a [`Cauchy`] with location 0.
#[derive(Clone, Copy, Debug)]
pub struct HalfCauchy {
    scale: Real,
}

impl HalfCauchy {
    /// `scale` must be positive.
    pub fn new(scale: impl IntoReal) -> Self {
        Self {
            scale: scale.into(),
        }
    }
}

impl Distribution for HalfCauchy {
    type Value = Real;

    fn name(&self) -> &str {
        "HalfCauchy"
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
        Cauchy::new(0.0, self.scale).raw_draw(draws).abs()
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        Cauchy::new(0.0, self.scale).raw_log_density(x) + LN_2
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let log_share = |ratio: Real| (ratio.atan() * FRAC_2_PI).ln();
        Some(Tails::new(
            log_share(x / self.scale),
            log_share(self.scale / x),
        ))
    }
}
