//! The probability that any scalar distribution gives to a tail or an interval. Its requirements
//! must hold.

use super::Distribution;
use super::family::unless_outside;
use super::tails::{Tails, log_add, log_complement};
use crate::shape::Components;
use crate::{Real, recorder};

/// The three-point Gauss-Legendre rule on (0, 1).
const QUADRATURE: [(f64, f64); 3] = [
    (0.1127016653792583, 5.0 / 18.0),
    (0.5, 8.0 / 18.0),
    (0.8872983346207417, 5.0 / 18.0),
];
/// How far off a tail's logarithm may be, in epsilons of 1 plus its size.
const TAIL_ERROR: f64 = 16.0;

/// The tails at any `x`. A family without a CDF fails the build.
pub(super) fn tails<D: Distribution + ?Sized>(distribution: &D, x: Real) -> Tails {
    let support = distribution.support();
    let [low, high] = support.ends();
    let x = if support.is_discrete() { x.floor() } else { x };
    let is_before = match support.has_point_masses() {
        true => x.lt(low) | x.eq(f64::NEG_INFINITY),
        false => x.le(low),
    };
    let is_after = x.ge(high);
    // No loop is entered for NaN.
    let inside = (is_before | is_after).pick(f64::NAN, x);
    let found = distribution.raw_tails(inside).unwrap_or_else(|| {
        recorder::reject(format!(
            "it needs the CDF of a {}, which has none; a family of your own gives one in `raw_tails`",
            distribution.name()
        ));
        Tails::from_log_cdf(f64::NAN)
    });
    Tails::all_above().only_if(is_before, Tails::all_below().only_if(is_after, found))
}

/// The tails of a count at `x`, from `beyond_zero` unless they are simply the probability of 0.
pub(super) fn count_tails(
    distribution: &impl Distribution<Value = Real>,
    x: Real,
    beyond_zero: impl FnOnce(Real) -> Tails,
) -> Option<Tails> {
    let at_zero = Tails::from_log_cdf(distribution.raw_log_density(&0.0.into()));
    Some(at_zero.only_if(x.eq(0.0), beyond_zero(x.eq(0.0).pick(f64::NAN, x))))
}

/// ln P(`low` < X ≤ `high`), for any ends.
pub(super) fn log_mass<D: Distribution + ?Sized>(distribution: &D, low: Real, high: Real) -> Real {
    let mass = match (low.as_constant(), high.as_constant()) {
        (Some(f64::NEG_INFINITY), _) => return tails(distribution, high).below,
        (_, Some(f64::INFINITY)) => return tails(distribution, low).above,
        _ => distribution.raw_log_mass(low, high),
    };
    let mass = mass.unwrap_or_else(|| difference_of_tails(distribution, low, high));
    high.le(low).pick(f64::NEG_INFINITY, mass)
}

fn difference_of_tails<D: Distribution + ?Sized>(distribution: &D, low: Real, high: Real) -> Real {
    let (at_low, at_high) = (tails(distribution, low), tails(distribution, high));
    let is_lower = at_high.below.lt(at_low.above);
    let outer = is_lower.pick(at_high.below, at_low.above);
    let inner = is_lower.pick(at_low.below, at_high.above);
    let log_share = log_complement(inner - outer);
    let difference = inner.eq(f64::NEG_INFINITY).pick(outer, outer + log_share);
    if distribution.support().has_point_masses() {
        return difference;
    }
    // Over a narrow interval the tails cancel, and quadrature is exact unless the density has a
    // corner there. So quadrature is taken where the two agree to the tails' rounding.
    let width = high - low;
    let terms = QUADRATURE.map(|(at, weight)| {
        let x = D::Value::from_components(&[width.mul_add(at, low)]);
        unless_outside(distribution, &x) + Real::from(weight).ln()
    });
    let integral = log_add(log_add(terms[0], terms[1]), terms[2]) + width.ln();
    let gap = ((integral - outer).exp() - log_share.exp()).abs();
    let rounding = TAIL_ERROR * Real::epsilon() * (1.0 - outer) * (inner - outer).exp();
    gap.le(rounding).pick(integral, difference)
}
