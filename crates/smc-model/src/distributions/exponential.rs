//! The exponential distribution.

use super::family::{Family, Requirement};
use super::sampling::uniform;
use crate::data::Support;
use crate::{Condition, Real};

/// The exponential distribution, by its rate. Its mean is 1 / `rate`.
#[derive(Clone, Copy, Debug)]
pub struct Exponential {
    rate: Real,
}

impl Exponential {
    /// `rate` must be positive.
    pub fn new(rate: impl Into<Real>) -> Self {
        Self { rate: rate.into() }
    }
}

impl Family for Exponential {
    fn name(&self) -> &'static str {
        "Exponential"
    }

    fn support(&self) -> Support {
        Support::NonNegative
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::positive("rate", self.rate)]
    }

    fn draw(&self, _: Condition) -> Real {
        uniform().ln() / -self.rate
    }

    fn log_density(&self, x: Real) -> Real {
        self.rate.mul_add(-x, self.rate.ln())
    }
}
