//! The continuous uniform distribution.

use super::family::{Family, Requirement};
use super::sampling::uniform;
use crate::data::Support;
use crate::{Condition, Real};

/// The uniform distribution on an interval.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    low: Real,
    high: Real,
}

impl Uniform {
    /// `low` must be below `high`.
    pub fn new(low: impl Into<Real>, high: impl Into<Real>) -> Self {
        Self {
            low: low.into(),
            high: high.into(),
        }
    }
}

impl Family for Uniform {
    fn name(&self) -> &'static str {
        "Uniform"
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::positive("width", self.high - self.low)]
    }

    fn draw(&self, _: Condition) -> Real {
        uniform().mul_add(self.high - self.low, self.low)
    }

    fn log_density(&self, x: Real) -> Real {
        let is_inside = x.ge(self.low) & x.le(self.high);
        is_inside.pick(-(self.high - self.low).ln(), f64::NEG_INFINITY)
    }
}
