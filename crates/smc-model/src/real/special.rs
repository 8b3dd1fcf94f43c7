//! Special functions that densities and derivatives need.

use std::f64::consts::TAU;

use super::Real;

/// The asymptotic series below is good to 2e-15 from this argument.
const DIGAMMA_SHIFT: u8 = 8;
/// B(2k) / 2k, in powers of 1 / x^2.
const DIGAMMA_SERIES: [f64; 7] = [
    1.0 / 12.0,
    -1.0 / 120.0,
    1.0 / 252.0,
    -1.0 / 240.0,
    1.0 / 132.0,
    -691.0 / 32760.0,
    1.0 / 12.0,
];

/// Below this the Bessel function's power series is used, and above it the asymptotic one.
const BESSEL_SWITCH: f64 = 20.0;

fn polynomial(x: Real, coefficients: &[f64]) -> Real {
    let terms = coefficients.iter().rev().map(Real::from);
    terms
        .reduce(|sum, next| sum.mul_add(x, next))
        .unwrap_or(0.0.into())
}

/// The derivative of ln Gamma, for positive x.
pub(crate) fn digamma(x: Real) -> Real {
    let shifted = x + f64::from(DIGAMMA_SHIFT);
    let inverse = 1.0 / shifted;
    let series = polynomial(inverse * inverse, &DIGAMMA_SERIES).mul_add(inverse, 0.5) * inverse;
    let steps = (0..DIGAMMA_SHIFT).rev().map(|k| 1.0 / (x + f64::from(k)));
    shifted.ln() - series - steps.sum::<Real>()
}

/// ln(I0(x) e^-x) for x >= 0, where I0 is the modified Bessel function.
pub(crate) fn log_scaled_bessel_i0(x: Real) -> Real {
    // Both series are in a variable from 0 to 1, so that f32 can hold their coefficients.
    let series = |variable: Real, terms: u8, ratio: fn(f64) -> f64| {
        let later = (1..terms).scan(1.0, |term, k| {
            *term *= ratio(k.into());
            Some(*term)
        });
        polynomial(variable, &Vec::from_iter([1.0].into_iter().chain(later)))
    };
    let small = series((x / BESSEL_SWITCH).powi(2), 38, |k| {
        0.25 * BESSEL_SWITCH * BESSEL_SWITCH / (k * k)
    });
    let large = series(BESSEL_SWITCH / x, 24, |k| {
        (k - 0.5) * (k - 0.5) / (2.0 * k * BESSEL_SWITCH)
    });
    x.lt(BESSEL_SWITCH)
        .pick(small * (-x).exp(), large / (TAU * x).sqrt())
        .ln()
}
