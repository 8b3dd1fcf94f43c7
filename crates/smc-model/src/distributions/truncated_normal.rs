//! The normal distribution, restricted to an interval.

use super::normal_interval::NormalInterval;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// From this many sds, an interval around the mean holds about half of the normal's draws.
const WIDE: f64 = 2.5;

/// The normal distribution with this mean and standard deviation, given that it lies between `low`
/// and `high`. It stays accurate however far into a tail they are.
#[derive(Clone, Copy, Debug)]
pub struct TruncatedNormal {
    mean: Real,
    sd: Real,
    low: Real,
    high: Real,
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

    fn standard(&self) -> NormalInterval {
        NormalInterval::new(self.mean, self.sd, self.low, self.high)
    }

    /// ln P(`low` < X ≤ `high`) for ends inside its own. Each area is relative to its own peak, so
    /// that nothing cancels in a far tail.
    fn log_share(&self, low: Real, high: Real) -> Real {
        let (whole, part) = (self.standard(), Self { low, high, ..*self }.standard());
        part.log_area() - whole.log_area() + whole.fall((part.mode - whole.mode) / whole.unit)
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
        let NormalInterval {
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

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(Tails::new(
            self.log_share(self.low, x),
            self.log_share(x, self.high),
        ))
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        let (low, high) = (low.max(self.low), high.min(self.high));
        Some(
            high.le(low)
                .pick(f64::NEG_INFINITY, self.log_share(low, high)),
        )
    }
}
