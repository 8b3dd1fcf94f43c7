//! The continuous uniform distribution.

use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The uniform distribution on an interval.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    low: Real,
    high: Real,
}

impl Uniform {
    /// `low` must be below `high`.
    pub fn new(low: impl IntoReal, high: impl IntoReal) -> Self {
        Self {
            low: low.into(),
            high: high.into(),
        }
    }
}

impl Distribution for Uniform {
    type Value = Real;

    fn name(&self) -> &str {
        "Uniform"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.low, self.high]
    }

    fn support(&self) -> Support {
        Support::Between(self.low, self.high)
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::positive("width", self.high - self.low)]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws
            .uniform()
            .mul_add(self.high - self.low, self.low)
            .min(self.high)
    }

    fn raw_log_density(&self, _: &Real) -> Real {
        -(self.high - self.low).ln()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let log_share = |length: Real| (length / (self.high - self.low)).ln();
        Some(Tails::new(
            log_share(x - self.low),
            log_share(self.high - x),
        ))
    }
}
