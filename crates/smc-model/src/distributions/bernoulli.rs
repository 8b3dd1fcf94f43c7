//! The Bernoulli distribution.

use super::{Distribution, Draws, Requirement};
use crate::{Real, Support};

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

impl Distribution for Bernoulli {
    type Value = Real;

    fn name(&self) -> &str {
        "Bernoulli"
    }

    fn support(&self) -> Support {
        Support::Binary
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::probability("probability", self.p)]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.uniform().lt(self.p).holds
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        x.eq(1.0).pick(self.p.ln(), (-self.p).ln_1p())
    }
}
