//! Special functions that densities and derivatives need.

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

/// (1 + x) times [`scaled_normal_tail`], as a Chebyshev fit in (x - 5) / (x + 5), good to 2e-17.
const TAIL: [f64; 24] = [
    0.46151582985003775,
    -0.09155228183400893,
    0.03103036842596369,
    0.010002352385220747,
    -0.02640104296630763,
    0.02453696324390185,
    -0.015170415402525146,
    0.006522000665119207,
    -0.0016760723444742157,
    7.79161509574746e-06,
    0.00018233414474988366,
    -5.3607652870422455e-05,
    -9.896096712884405e-06,
    9.060011716331426e-06,
    -7.034836922558877e-08,
    -1.3077682743993349e-06,
    1.278804945396261e-07,
    1.9663442631364518e-07,
    -2.6287875968778985e-08,
    -3.120147211147667e-08,
    3.6280682399194867e-09,
    4.500725392479864e-09,
    -2.8233272215141205e-10,
    -3.9886338590692045e-10,
];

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

/// P(Z > x) exp(x^2 / 2) for a standard normal Z and x >= 0. It does not underflow.
pub(crate) fn scaled_normal_tail(x: Real) -> Real {
    polynomial(1.0 - 10.0 / (x + 5.0), &TAIL) / (1.0 + x)
}
