//! The exponential distribution.

use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The exponential distribution, by its rate. Its mean is 1 / `rate`.
#[derive(Clone, Copy, Debug)]
pub struct Exponential {
    rate: Real,
}

impl Exponential {
    /// `rate` must be positive.
    pub fn new(rate: impl IntoReal) -> Self {
        Self { rate: rate.into() }
    }
}

impl Distribution for Exponential {
    type Value = Real;

    fn name(&self) -> &str {
        "Exponential"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.rate]
    }

    fn support(&self) -> Support {
        Support::NonNegative
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::positive("rate", self.rate)]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.uniform().ln() / -self.rate
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        self.rate.mul_add(-x, self.rate.ln())
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(Tails::from_log_survival(-self.rate * x))
    }
}
