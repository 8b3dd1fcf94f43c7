//! How a fault reaches the user.
//!
//! A value whose requirements fail becomes NaN, and NaN spreads to the log-weight, where the
//! backend notices it. Only then are the checks computed, to name the cause.

pub(crate) use crate::causes::dependencies;
pub use crate::causes::explain;
pub(crate) use crate::distributions::family::{has_length, log_density, unless_outside};

use crate::distributions::family::checks_of;
use crate::shape::{self, Components};
use crate::support::CENSORING;
use crate::{Condition, Distribution, Draws, Real, Support};

/// A draw for `subject`, which is NaN where the distribution's requirements fail.
pub(crate) fn draw<D: Distribution + ?Sized>(distribution: &D, subject: &str) -> D::Value {
    draw_if(true.into(), distribution, subject)
}

/// As [`draw`] where `is_wanted` holds. Elsewhere the value is meaningless, and no fault.
pub(crate) fn draw_if<D: Distribution + ?Sized>(
    is_wanted: Condition,
    distribution: &D,
    subject: &str,
) -> D::Value {
    let checks = checks_of(distribution, subject, true);
    let valid = checks.all_hold();
    let draws = Draws {
        is_wanted: is_wanted & valid,
        subject,
    };
    let mut drawn = distribution.raw_draw(&draws).components().to_vec();
    if !has_length(distribution, drawn.len()) {
        drawn = vec![f64::NAN.into(); distribution.dimension()];
    }
    let checked = |x| checks.explain(valid.pick(x, f64::NAN), !is_wanted);
    D::Value::from_components(&shape::map(&drawn, checked))
}

/// What an observation adds to the log-weight: 0 where it is missing, and otherwise NaN where the
/// distribution's requirements fail.
pub(crate) fn log_likelihood<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    observed: &D::Value,
) -> Real {
    let checks = checks_of(distribution, subject, false);
    let missing = Vec::from_iter(observed.components().iter().map(|y| y.is_nan()));
    let density = distribution.raw_marginal_log_density(observed, &missing);
    let density = unless_beyond_ends(distribution, observed, &missing, density);
    let density = unless_beyond_limits(distribution, subject, observed, &missing, density);
    let all_missing = Condition::all(missing.iter().copied());
    let value = all_missing.pick(0.0, checks.all_hold().pick(density, f64::NAN));
    checks.explain(value, all_missing);
    if missing.len() > 1 {
        let none_missing = Condition::all(missing.iter().map(|&missing| !missing));
        let cause = format!(
            "the {} for {subject} is NaN where part of the row is missing",
            distribution.name()
        );
        explain(value, none_missing | !value.is_nan(), cause);
    }
    value
}

/// The log-density at an `x` that the family could give, and given that the requirements hold.
pub(crate) fn trusted_log_density<D: Distribution + ?Sized>(
    distribution: &D,
    x: &D::Value,
) -> Real {
    let none_missing = vec![false.into(); x.components().len()];
    unless_beyond_ends(
        distribution,
        x,
        &none_missing,
        distribution.raw_log_density(x),
    )
}

/// `density`, made a fault beyond a censoring limit, which may be known only at run time.
fn unless_beyond_limits<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    observed: &D::Value,
    missing: &[Condition],
    density: Real,
) -> Real {
    let limits @ Support::Censored { .. } = distribution.support() else {
        return density;
    };
    let is_inside = limits.contains_each(&observed.components(), missing);
    let value = is_inside.pick(density, f64::NAN);
    let cause = format!("the value of {subject} is beyond its censoring limit; {CENSORING}");
    explain(value, is_inside, cause);
    value
}

/// `density`, made -inf beyond ends that depend on the arguments. Any other support is checked
/// beforehand.
fn unless_beyond_ends<D: Distribution + ?Sized>(
    distribution: &D,
    x: &D::Value,
    missing: &[Condition],
    density: Real,
) -> Real {
    match distribution.support() {
        ends @ (Support::Between(..) | Support::Censored { .. }) => ends
            .contains_each(&x.components(), missing)
            .pick(density, f64::NEG_INFINITY),
        _ => density,
    }
}

/// `increment`, made NaN if the particle lives on and one of `values` is not finite.
pub fn unless_invalid(increment: Real, values: &[Real]) -> Real {
    let spoiled = values.iter().fold(increment, |sum, x| x.mul_add(0.0, sum));
    increment.eq(f64::NEG_INFINITY).pick(increment, spoiled)
}

/// `value`, made a fault where the requirements of the distribution for `subject` fail.
pub(crate) fn unless_unmet<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    value: Real,
) -> Real {
    let checks = checks_of(distribution, subject, false);
    checks.explain(checks.all_hold().pick(value, f64::NAN), false.into())
}
