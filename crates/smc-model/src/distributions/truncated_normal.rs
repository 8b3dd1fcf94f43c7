//! The normal distribution, restricted to an interval.

use smc_core::math::LN_SQRT_TAU;

use super::{Distribution, Draws, Requirement};
use crate::real::special::scaled_normal_tail;
use crate::{Condition, IntoReal, Real, Support};

/// From this many sds, an interval around the mean holds about half of the normal's draws.
const WIDE: f64 = 2.5;
/// Where the log-density changes by less than this, two tails cancel and quadrature is exact.
const NARROW: f64 = 0.25;
/// The five-point Gauss-Legendre rule on (0, 1).
const QUADRATURE: [(f64, f64); 5] = [
    (0.046910077030668004, 0.11846344252809454),
    (0.23076534494715845, 0.23931433524968324),
    (0.5, 0.28444444444444444),
    (0.7692346550528415, 0.23931433524968324),
    (0.953089922969332, 0.11846344252809454),
];

/// The normal distribution with this mean and standard deviation, given that it lies between `low`
/// and `high`. It stays accurate however far into a tail they are.
#[derive(Clone, Copy, Debug)]
pub struct TruncatedNormal {
    mean: Real,
    sd: Real,
    low: Real,
    high: Real,
}

/// The interval in sds from the mean, mirrored if need be so that it reaches further up than down.
struct Standard {
    start: Real,
    end: Real,
    width: Real,
    /// Whether all of it is above the mean.
    is_tail: Condition,
    /// Where the density is highest, before standardising and after.
    mode: Real,
    peak: Real,
    /// The sd, negated if mirrored.
    unit: Real,
}

impl TruncatedNormal {
    /// `sd` must be positive, and `low` below `high`. Either of those may be infinite.
    pub fn new(
        mean: impl IntoReal,
        sd: impl IntoReal,
        low: impl IntoReal,
        high: impl IntoReal,
    ) -> Self {
        Self {
            mean: mean.into(),
            sd: sd.into(),
            low: low.into(),
            high: high.into(),
        }
    }

    fn standard(&self) -> Standard {
        // An infinite end is set aside first, or it would make the derivatives NaN.
        let scaled = |gap: Real| gap.is_finite().pick(gap / self.sd, gap);
        let (low, high) = (scaled(self.low - self.mean), scaled(self.high - self.mean));
        let is_mirrored = high.lt(-low);
        let start = is_mirrored.pick(-high, low);
        Standard {
            start,
            end: is_mirrored.pick(-low, high),
            width: scaled(self.high - self.low),
            is_tail: start.ge(0.0),
            mode: self.mean.max(self.low).min(self.high),
            peak: start.max(0.0),
            unit: is_mirrored.pick(-self.sd, self.sd),
        }
    }
}

impl Standard {
    /// The logarithm of the density relative to the peak's, at this distance above the peak.
    fn fall(&self, offset: Real) -> Real {
        offset * offset.mul_add(-0.5, -self.peak)
    }

    /// The logarithm of the integral of the density relative to the peak's.
    fn log_area(&self) -> Real {
        let beyond = |point: Real, offset: Real| {
            point
                .is_finite()
                .pick(scaled_normal_tail(point) * self.fall(offset).exp(), 0.0)
        };
        let above = beyond(self.end, self.is_tail.pick(self.width, self.end));
        let from_start = self.is_tail.pick(
            scaled_normal_tail(self.start),
            1.0 - beyond(-self.start, -self.start),
        );
        let first = self.start - self.peak;
        let heights =
            QUADRATURE.map(|(at, weight)| weight * self.fall(self.width.mul_add(at, first)).exp());
        let narrow = self.width * heights.iter().sum::<Real>();
        let is_narrow = (self.width * (1.0 + self.end)).lt(NARROW);
        is_narrow.pick(narrow.ln(), (from_start - above).ln() + LN_SQRT_TAU)
    }
}

impl Distribution for TruncatedNormal {
    type Value = Real;

    fn name(&self) -> &str {
        "TruncatedNormal"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.mean, self.sd, self.low, self.high]
    }

    fn support(&self) -> Support {
        Support::Between(self.low, self.high)
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::finite("mean", self.mean),
            Requirement::positive("sd", self.sd),
            Requirement::new(
                "lower end",
                self.low.lt(self.high),
                "is not below the upper one",
            ),
        ]
    }

    /// Robert's (1995) three proposals: exponential in a tail, else normal or uniform.
    fn raw_draw(&self, draws: &Draws) -> Real {
        let standard = self.standard();
        let Standard {
            start,
            end,
            width,
            is_tail,
            ..
        } = standard;
        let excess = 2.0 / (start.hypot(2.0) + start);
        let (rate, best) = (start + excess, excess.min(width));
        let reach = (-rate * width).exp_m1();
        let offset = draws.by_rejection(f64::NAN.into(), || {
            let (u, v, normal) = (draws.uniform(), draws.uniform(), draws.normal());
            let (in_tail, flat) = ((u * reach).ln_1p() / -rate, u.mul_add(width, start));
            let tail_fall = (best - in_tail) * (0.5 * (in_tail + best) - excess);
            let is_normal = !is_tail & width.gt(WIDE);
            let is_under = v.ln().lt(is_tail.pick(tail_fall, -0.5 * flat * flat));
            let accept = (is_normal & normal.ge(start) & normal.le(end)) | (!is_normal & is_under);
            (is_normal.pick(normal, is_tail.pick(in_tail, flat)), accept)
        });
        offset
            .mul_add(standard.unit, standard.mode)
            .max(self.low)
            .min(self.high)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let standard = self.standard();
        standard.fall((x - standard.mode) / standard.unit) - (standard.log_area() + self.sd.ln())
    }
}
