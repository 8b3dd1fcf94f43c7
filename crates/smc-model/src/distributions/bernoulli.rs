//! The Bernoulli distribution.

use super::family::{Family, Requirement};
use super::sampling::uniform;
use crate::data::Support;
use crate::{Condition, Real};

/// The distribution that gives 1 with probability `p`, and otherwise 0.
#[derive(Clone, Copy, Debug)]
pub struct Bernoulli {
    p: Real,
}

impl Bernoulli {
    /// `p` must be between 0 and 1.
    pub fn new(p: impl Into<Real>) -> Self {
        Self { p: p.into() }
    }
}

impl Family for Bernoulli {
    fn name(&self) -> &'static str {
        "Bernoulli"
    }

    fn support(&self) -> Support {
        Support::Binary
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::probability("probability", self.p)]
    }

    fn draw(&self, _: Condition) -> Real {
        uniform().lt(self.p).holds
    }

    fn log_density(&self, x: Real) -> Real {
        x.eq(1.0).pick(self.p.ln(), (-self.p).ln_1p())
    }
}
