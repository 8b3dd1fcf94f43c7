//! The probabilities on each side of a point, kept as logarithms so that neither tail is lost.

use std::f64::consts::LN_2;

use crate::{Condition, IntoReal, Real};

/// Below this, the exponential is 0 in either precision.
const UNDERFLOW: f64 = -750.0;
/// Below this, the exponential is lost beside 1 in either precision.
pub(super) const NEGLIGIBLE: f64 = -40.0;

/// ln P(X ≤ x) and ln P(X > x), as [`Distribution::raw_tails`](super::Distribution::raw_tails)
/// gives them.
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub(super) below: Real,
    pub(super) above: Real,
}

impl Tails {
    /// From a formula for each. Only the smaller one needs to be accurate.
    pub fn new(log_cdf: impl IntoReal, log_survival: impl IntoReal) -> Self {
        let (below, above) = (log_cdf.into(), log_survival.into());
        let is_below = below.lt(above);
        Self::of_smaller(is_below, is_below.pick(below, above))
    }

    /// From ln P(X ≤ x), which must keep its digits near 0 if the upper tail is to be accurate.
    pub fn from_log_cdf(log_cdf: impl IntoReal) -> Self {
        Self::from_log_survival(log_cdf).mirrored()
    }

    /// From ln P(X > x), which must keep its digits near 0 if the lower tail is to be accurate.
    pub fn from_log_survival(log_survival: impl IntoReal) -> Self {
        let above = log_survival.into();
        Self {
            below: log_complement(above),
            above,
        }
    }

    /// From a tail that holds half the probability or less.
    pub(super) fn of_smaller(is_below: Condition, log_tail: Real) -> Self {
        let smaller_below = Self {
            below: log_tail,
            above: log_complement_of_small(log_tail),
        };
        smaller_below.only_if(is_below, smaller_below.mirrored())
    }

    /// At `z`, for a distribution that is symmetric about 0, from its tail beyond a distance.
    pub(super) fn symmetric(z: Real, log_tail: impl FnOnce(Real) -> Real) -> Self {
        // Unlike `abs`, this gives the two sides the same slope at 0.
        let is_below = z.lt(0.0);
        Self::of_smaller(is_below, log_tail(is_below.pick(-z, z)))
    }

    /// At a point that no value exceeds.
    pub(super) fn all_below() -> Self {
        Self {
            below: 0.0.into(),
            above: f64::NEG_INFINITY.into(),
        }
    }

    /// At a point that every value exceeds.
    pub(super) fn all_above() -> Self {
        Self::all_below().mirrored()
    }

    pub(super) fn mirrored(self) -> Self {
        Self {
            below: self.above,
            above: self.below,
        }
    }

    pub(super) fn only_if(self, condition: Condition, otherwise: Self) -> Self {
        Self {
            below: condition.pick(self.below, otherwise.below),
            above: condition.pick(self.above, otherwise.above),
        }
    }
}

/// ln(1 - e^x), by Mächler's (2012) two forms. An x that has rounded to above 0 counts as 0.
pub(super) fn log_complement(x: Real) -> Real {
    let of_large = (-x.exp_m1()).max(0.0).ln();
    x.gt(-LN_2).pick(of_large, log_complement_of_small(x))
}

fn log_complement_of_small(x: Real) -> Real {
    // The branch keeps an infinite slope of x from being multiplied by 0.
    x.lt(UNDERFLOW).pick(0.0, (-x.exp()).ln_1p())
}

/// ln(e^a + e^b)
pub(super) fn log_add(a: Real, b: Real) -> Real {
    let is_first = a.gt(b);
    let (larger, smaller) = (is_first.pick(a, b), is_first.pick(b, a));
    let sum = larger + (smaller - larger).max(NEGLIGIBLE).exp().ln_1p();
    smaller.le(larger + NEGLIGIBLE).pick(larger, sum)
}
