//! The Poisson distribution.

use smc_core::math::LN_SQRT_TAU;

use super::counts::{Hat, SMALLEST_HAT_MEAN, by_inversion};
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

    /// The hat of Hörmann's PTRS. Its usual area falls up to 0.6% short, so this one is 1% larger.
    pub(super) fn hat(&self) -> Hat {
        let b = self.mean.sqrt().mul_add(2.53, 0.931);
        Hat {
            a: b.mul_add(0.02483, -0.059),
            b,
            whole_centre: self.mean.floor(),
            rest_of_centre: self.mean - self.mean.floor() + 0.43,
            area: 1.01 * 1.1239 + 1.01 * 1.1328 / (b - 3.4),
        }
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
            Requirement::non_negative("mean", self.mean),
            // The margin is 41 standard deviations at the limit of f32.
            Requirement::countable("mean", self.mean * 1.01).enforced(Enforced::ForDraws),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let (mean, is_small) = (self.mean, self.mean.lt(SMALLEST_HAT_MEAN));
        let small = by_inversion(&draws.only_if(is_small), (-mean).exp(), mean, 0.0.into());
        self.hat().draw(&draws.only_if(!is_small), small, self)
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
