//! The Poisson distribution.

use smc_core::math::{Count, LN_SQRT_TAU};

use super::cumulative::count_tails;
use super::incomplete::gamma_tails;
use super::requirement::Enforced;
use super::saddle_point::{count_stirling_error, deviance};
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The Poisson distribution, by its mean.
#[derive(Clone, Copy, Debug)]
pub struct Poisson {
    mean: Real,
}

impl Poisson {
    /// `mean` must be 0 or more.
    pub fn new(mean: impl IntoReal) -> Self {
        Self { mean: mean.into() }
    }
}

impl Distribution for Poisson {
    type Value = Real;

    fn name(&self) -> &str {
        "Poisson"
    }

    fn support(&self) -> Support {
        Support::Count
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::non_negative("mean", self.mean).enforced(Enforced::ByTheSampler),
            // The margin is 41 standard deviations at the limit of f32.
            Requirement::countable("mean", self.mean * 1.01).enforced(Enforced::ForDraws),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.count(Count::Poisson, self.mean, 0.0.into())
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let inverse = 1.0 / x;
        let constant = x.ln().mul_add(-0.5, -LN_SQRT_TAU) - count_stirling_error(x);
        let spread = deviance(self.mean * inverse, (self.mean - x) * inverse);
        x.eq(0.0).pick(-self.mean, spread.mul_add(-x, constant))
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        count_tails(self, x, |x| {
            gamma_tails(x + 1.0, self.mean, x - self.mean + 1.0).mirrored()
        })
    }
}
