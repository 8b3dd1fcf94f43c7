//! The arctangent: 0, 1 or 2 eighths of a turn, plus a minimax polynomial in what remains.

use std::f64::consts::{FRAC_PI_4, SQRT_2};

use super::polynomial::{by_precision, polynomial};
use super::{Arithmetic, copysign};

/// (atan(t) / t - 1) / t^2 in powers of t^2, for |t| <= tan(pi / 8).
const SINGLE: [f64; 4] = [
    -0.33332953398376297,
    0.19977851567467472,
    -0.138790052084389,
    0.08057447522506658,
];
const DOUBLE: [f64; 11] = [
    -0.333333333333332,
    0.19999999999953605,
    -0.14285714280198697,
    0.11111110783568627,
    -0.09090897760469259,
    0.0769206025102177,
    -0.06663104263522812,
    0.058478891474958376,
    -0.050392954121124156,
    0.03806409482086128,
    -0.017906441454026523,
];

#[inline(always)]
fn by_range<A: Arithmetic>(size: A, low: A, middle: A, high: A) -> A {
    let upper = A::select(A::constant(SQRT_2 + 1.0).less(size), high, middle);
    A::select(size.less(A::constant(SQRT_2 - 1.0)), low, upper)
}

#[inline(always)]
pub fn atan<A: Arithmetic>(x: A) -> A {
    let (one, size) = (A::constant(1.0), x.abs());
    let eighths = by_range(size, A::constant(0.0), one, A::constant(2.0));
    let t = by_range(size, size, size - one, -one) / by_range(size, one, size + one, size);
    let square = t * t;
    let eighth_error = A::constant(by_precision::<A, _>(
        -2.1855695000931213e-08,
        3.061616997868383e-17,
    ));
    let small = (t * square).mul_add(polynomial(square, &SINGLE, &DOUBLE), eighths * eighth_error);
    copysign(eighths.mul_add(A::constant(FRAC_PI_4), t + small), x)
}
