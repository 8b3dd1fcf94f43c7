//! The normal's probability of a tail or an interval, however far out or narrow.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use smc_core::math::{LN_SQRT_TAU, Unary};

use super::tails::Tails;
use crate::{Condition, Real};

/// Where the log-density changes by less than this, two tails cancel and a series is exact.
const NARROW: f64 = 0.25;
/// The last Hermite polynomial of that series.
const NARROW_DEGREE: u8 = 10;

/// P(Z > z) exp(z^2 / 2) for z >= 0. It does not underflow.
fn scaled_tail(z: Real) -> Real {
    0.5 * (z * FRAC_1_SQRT_2).unary(Unary::ScaledErfc)
}

/// ln P(Z > z) for z >= 0.
pub(super) fn log_standard_tail(z: Real) -> Real {
    (-0.5 * z).mul_add(z, scaled_tail(z).ln())
}

pub(super) fn standard_tails(z: Real) -> Tails {
    Tails::symmetric(z, log_standard_tail)
}

/// An interval in sds from the mean, mirrored if need be so that it reaches further up than down.
pub(super) struct NormalInterval {
    pub start: Real,
    pub end: Real,
    pub width: Real,
    /// Whether all of it is above the mean.
    pub is_tail: Condition,
    /// Where the density is highest, before standardising and after.
    pub mode: Real,
    peak: Real,
    /// The sd, negated if mirrored.
    pub unit: Real,
}

impl NormalInterval {
    pub fn new(mean: Real, sd: Real, low: Real, high: Real) -> Self {
        // An infinite end is set aside first, or it would make the derivatives NaN.
        let scaled = |gap: Real| gap.is_finite().pick(gap / sd, gap);
        let (from, to) = (scaled(low - mean), scaled(high - mean));
        let is_mirrored = to.lt(-from);
        let start = is_mirrored.pick(-to, from);
        Self {
            start,
            end: is_mirrored.pick(-from, to),
            width: scaled(high - low),
            is_tail: start.ge(0.0),
            mode: mean.max(low).min(high),
            peak: start.max(0.0),
            unit: is_mirrored.pick(-sd, sd),
        }
    }

    /// The logarithm of the density relative to the peak's, at this distance above the peak.
    pub fn fall(&self, offset: Real) -> Real {
        offset * offset.mul_add(-0.5, -self.peak)
    }

    /// The logarithm of the integral of the density relative to the peak's.
    pub fn log_area(&self) -> Real {
        let beyond = |scaled: Real, offset: Real| {
            let share = self.fall(offset).exp();
            share.eq(0.0).pick(0.0, scaled * share)
        };
        let above = beyond(
            scaled_tail(self.end),
            self.is_tail.pick(self.width, self.end),
        );
        let at_start = scaled_tail(self.is_tail.pick(self.start, -self.start));
        let from_start = self
            .is_tail
            .pick(at_start, 1.0 - beyond(at_start, -self.start));
        let is_narrow = (self.width * (1.0 + self.end)).lt(NARROW);
        let narrow = self.width * self.mean_over_middle();
        let area = is_narrow.pick(narrow, (from_start - above) * TAU.sqrt());
        let middle = self.width.mul_add(0.5, self.start - self.peak);
        area.ln() + is_narrow.pick(self.fall(middle), 0.0)
    }

    /// The logarithm of its probability.
    pub fn log_mass(&self) -> Real {
        self.log_area() + (-0.5 * self.peak).mul_add(self.peak, -LN_SQRT_TAU)
    }

    /// The mean density over that at the middle c: the sum of He_n(c) h^n / (n + 1)! over even n,
    /// for a half-width h.
    fn mean_over_middle(&self) -> Real {
        let half = 0.5 * self.width;
        let (slope, square) = ((self.start + half) * half, half * half);
        let (mut previous, mut term) = (Real::from(1.0), slope);
        let (mut sum, mut factorial) = (Real::from(0.0), 2.0);
        for n in 2..=NARROW_DEGREE {
            let lower = square * previous * -f64::from(n - 1);
            (previous, term) = (term, slope.mul_add(term, lower));
            factorial *= f64::from(n + 1);
            if n % 2 == 0 {
                sum = term.mul_add(1.0 / factorial, sum);
            }
        }
        1.0 + sum
    }
}
