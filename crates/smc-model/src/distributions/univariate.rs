//! What every scalar distribution offers: its CDF, and the forms that are made from it.

use super::cumulative::tails;
use super::family::checks_of;
use super::{Censored, Distribution, Rounded, Tails, Tolerant, Truncated, ZeroInflated};
use crate::{Condition, IntoReal, Real};

/// The CDF of a scalar distribution, and its rounded, censored, truncated and zero-inflated forms.
///
/// A form is a distribution too, so it can be observed, drawn from, and given another form:
///
/// ```
/// use smc_model::{ModelBuilder, Normal, Real, Univariate};
///
/// fn report(m: &ModelBuilder, mean: Real, sd: Real) {
///     m.observe("cases", Normal::new(mean, sd).rounded().censored_below(0.0));
/// }
/// ```
///
/// The build fails if it needs the CDF of a family without [`raw_tails`](Distribution::raw_tails).
pub trait Univariate: Distribution<Value = Real> + Sized {
    /// P(X ≤ `x`)
    fn cdf(&self, x: impl IntoReal) -> Real {
        self.log_cdf(x).exp()
    }

    /// P(X > `x`)
    fn survival(&self, x: impl IntoReal) -> Real {
        self.log_survival(x).exp()
    }

    /// ln P(X ≤ `x`), which stays accurate where the probability would underflow or round to 1.
    fn log_cdf(&self, x: impl IntoReal) -> Real {
        checked_tail(self, x.into(), |tails| tails.below)
    }

    /// ln P(X > `x`), which stays accurate where the probability would underflow or round to 1.
    fn log_survival(&self, x: impl IntoReal) -> Real {
        checked_tail(self, x.into(), |tails| tails.above)
    }

    /// The nearest whole number to a continuous value.
    fn rounded(self) -> Rounded<Self> {
        Rounded(self)
    }

    /// A value below `limit` is recorded as `limit`. In the data, the limit itself stands for a
    /// censored value, and anything below it is an error.
    fn censored_below(self, limit: impl IntoReal) -> Censored<Self> {
        Censored {
            uncensored: self,
            limit: limit.into(),
            is_lower: true,
        }
    }

    /// A value above `limit` is recorded as `limit`. In the data, the limit itself stands for a
    /// censored value, and anything above it is an error.
    fn censored_above(self, limit: impl IntoReal) -> Censored<Self> {
        Censored {
            uncensored: self,
            limit: limit.into(),
            is_lower: false,
        }
    }

    /// The distribution given that `low` ≤ X ≤ `high`. Either end may be infinite.
    fn truncated(self, low: impl IntoReal, high: impl IntoReal) -> Truncated<Self> {
        Truncated {
            whole: self,
            low: low.into(),
            high: high.into(),
        }
    }

    /// 0 with this `probability`, and otherwise one of these counts.
    fn zero_inflated(self, probability: impl IntoReal) -> ZeroInflated<Self> {
        ZeroInflated {
            counts: self,
            probability: probability.into(),
        }
    }

    /// Adds `tolerance` to an observation's density, as pomp's models add `tol`, so that one wild
    /// row cannot rule out every particle. Draws are not changed. It comes after any other form.
    fn with_tolerance(self, tolerance: impl IntoReal) -> Tolerant<Self> {
        Tolerant::new(self, tolerance.into())
    }
}

impl<D: Distribution<Value = Real>> Univariate for D {}

/// One tail at any `x`, and a fault that names the argument where a requirement fails.
fn checked_tail(distribution: &impl Distribution, x: Real, side: fn(Tails) -> Real) -> Real {
    let checks = checks_of(distribution, "a CDF", false);
    let valid = Condition::all(checks.conditions()) & !x.is_nan();
    let tail = side(tails(distribution, valid.pick(x, f64::NAN)));
    checks.explain(valid.pick(tail, f64::NAN), false.into())
}
