//! The logarithm of the gamma function, by minimax rational functions and Stirling's formula.

use super::polynomial::polynomial;
use super::{Arithmetic, ln};

/// ln(2 pi) / 2
pub const LN_SQRT_TAU: f64 = 0.9189385332046728;
const STIRLING_FROM: f64 = 8.0;

/// ln Gamma(1 + w) / (w (w - 1)) for w in [0, 7], as a numerator and a denominator.
const MIDDLE_SINGLE: [&[f64]; 2] = [
    &[
        0.5772156478723679,
        0.68899281515828,
        0.2097135491778211,
        0.01452021578945432,
        5.428854249493963e-05,
    ],
    &[
        1.0,
        1.618533605565704,
        0.7817547865404137,
        0.120841457800352,
        0.004300000911468035,
    ],
];
const MIDDLE_DOUBLE: [&[f64]; 2] = [
    &[
        0.5772156649015329,
        1.7869525622179672,
        2.179073868582687,
        1.337511472423365,
        0.43957585206692373,
        0.07647293791890773,
        0.0065725786316752815,
        0.00024029455102193514,
        2.6582977154166626e-06,
        1.7144728977671559e-09,
    ],
    &[
        1.0,
        3.5207012808413896,
        5.001763787019074,
        3.693783692137598,
        1.526627741431528,
        0.35558269872125503,
        0.04494091089959573,
        0.0028239140083706716,
        7.428286066550668e-05,
        5.487182835719017e-07,
    ],
];
/// x times Stirling's error, in powers of 1 / x in [0, 1].
const STIRLING_SINGLE: [&[f64]; 2] = [
    &[
        0.08333333287995083,
        0.27126299931021175,
        0.21425758722953464,
        0.08903620578730127,
    ],
    &[
        1.0,
        3.2551548716060634,
        2.6044603334826992,
        1.1765099540648143,
        0.07981642071733962,
    ],
];
const STIRLING_DOUBLE: [&[f64]; 2] = [
    &[
        0.08333333333333334,
        0.4397283934661944,
        1.286439520028792,
        2.147480231335451,
        2.2076104085965778,
        1.2793179613221572,
        0.3590658222912884,
        0.01972451779600371,
        -3.155270069266443e-05,
    ],
    &[
        1.0,
        5.276740721594407,
        15.470607573666392,
        25.94565413423609,
        26.997487984142168,
        16.166416603428864,
        5.068501440163758,
        0.5662468686581446,
        0.011269488197546682,
    ],
];

#[inline(always)]
fn rational<A: Arithmetic>(x: A, single: [&[f64]; 2], double: [&[f64]; 2]) -> A {
    polynomial(x, single[0], double[0]) / polynomial(x, single[1], double[1])
}

/// ln(x!) - ln(sqrt(2 pi x) (x / e)^x), for x >= 1.
#[inline(always)]
pub fn stirling_error<A: Arithmetic>(x: A) -> A {
    let inverse = A::constant(1.0) / x;
    inverse * rational(inverse, STIRLING_SINGLE, STIRLING_DOUBLE)
}

/// ln Gamma(x), or NaN for a negative x.
#[inline(always)]
pub fn ln_gamma<A: Arithmetic>(x: A) -> A {
    let (one, logarithm) = (A::constant(1.0), ln(x));
    // Below 1, Gamma(x) = Gamma(1 + x) / x. The factors keep the zeros at 1 and 2 exact.
    let is_small = x.less(one);
    let w = A::select(is_small, x, x - one);
    let middle = (w * (w - one)).mul_add(
        rational(w, MIDDLE_SINGLE, MIDDLE_DOUBLE),
        A::select(is_small, -logarithm, A::constant(0.0)),
    );
    let large = (x - A::constant(0.5)).mul_add(
        logarithm - one,
        A::constant(LN_SQRT_TAU - 0.5) + stirling_error(x),
    );
    A::select(x.less(A::constant(STIRLING_FROM)), middle, large)
}
