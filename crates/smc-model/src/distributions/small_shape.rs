//! The lower tail of a beta or gamma whose shape is near 0.
//!
//! That tail is near 1, and the upper one is about the size of the shape. So each term of the lower
//! tail's logarithm is kept in proportion to the shape, and nothing larger has to cancel.

use crate::loops::repeat_while;
use crate::real::special::{GAUSS_LEGENDRE, digamma, polynomial};
use crate::{Condition, Real};

/// The series below are exact in f64 up to this shape.
pub(super) const SMALL_SHAPE: f64 = 0.01;
/// The terms fall by about half or more.
const TERMS: u32 = 56;
/// ln Γ(1 + a) / a in powers of a: minus Euler's constant, then ±ζ(k) / k.
const LN_GAMMA_SERIES: [f64; 8] = [
    -0.5772156649015329,
    0.8224670334241132,
    -0.40068563438653143,
    0.27058080842778454,
    -0.20738555102867398,
    0.1695571769974082,
    -0.1440498967688461,
    0.12550966952474304,
];

/// ln P(X ≤ `x`) for Gamma(`a`, 1), up to an `x` of 1 + `a`.
pub(super) fn gamma_log_cdf(is_wanted: Condition, a: Real, x: Real) -> Real {
    power_series(is_wanted, a, 0.0.into(), x)
}

/// ln P(X ≤ `x`) for Beta(`a`, `b`), up to an `x` of (`a` + 1) / (`a` + `b` + 2).
pub(super) fn beta_log_cdf(is_wanted: Condition, a: Real, b: Real, x: Real) -> Real {
    // ln Γ(a + b) - ln Γ(b) - a ln b, as an integral of the digamma function.
    let slopes = GAUSS_LEGENDRE.map(|(at, weight)| weight * digamma(a.mul_add(at, b + 1.0)));
    let ratio = a * (slopes.iter().sum::<Real>() - b.ln()) - (a / b).ln_1p();
    power_series(is_wanted, a, x, b * x) + ratio
}

/// The logarithm of (b x)^a / Γ(1 + a) × (1 + a Σ (1 - b)...(n - b) x^n / (n! (a + n))).
fn power_series(is_wanted: Condition, a: Real, x: Real, b_x: Real) -> Real {
    let initial = [1.0, 0.0].map(Real::from);
    let [_, sum] = repeat_while(TERMS, is_wanted, initial, |index, [power, sum]| {
        let n = index + 1.0;
        let power = power * (x - b_x / n);
        ([power, sum + power / (a + n)], true.into())
    });
    a.mul_add(
        b_x.ln() - polynomial(a, &LN_GAMMA_SERIES),
        (a * sum).ln_1p(),
    )
}
