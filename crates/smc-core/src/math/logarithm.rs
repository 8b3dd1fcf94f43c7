//! The natural logarithm: x = 2^k (1 + f) with 1 + f in [sqrt(1/2), sqrt(2)).

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, SQRT_2};

use super::polynomial::{
    by_precision, exponent_bias, itself_if_tiny, polynomial, polynomial_in_halves, split_ln_2,
};
use super::{Arithmetic, is_positive};
use crate::Precision;

/// (ln(1 + f) - f) / f^2
const SINGLE: [f64; 9] = [
    -0.49999988302533477,
    0.33333325617911524,
    -0.25001585599203763,
    0.20001977569031446,
    -0.16609035318136764,
    0.1418176183951392,
    -0.132432718583114,
    0.12904800423937735,
    -0.0762151246331294,
];
/// (2 atanh(s) / s - 2) / s^2 in powers of s^2, where s = f / (2 + f).
const DOUBLE: [f64; 7] = [
    0.6666666666666734,
    0.3999999999941448,
    0.28571428742423766,
    0.22222198569950033,
    0.18183564476569541,
    0.1531404704414913,
    0.14795982117512116,
];

/// That last function again, fitted for its own relative error.
const ATANH_SINGLE: [f64; 4] = [
    0.6666666655409678,
    0.40000122085742784,
    0.2855079848432132,
    0.2333097367989167,
];
const ATANH_DOUBLE: [f64; 8] = [
    0.6666666666666666,
    0.4000000000000088,
    0.2857142857080198,
    0.22222222392046362,
    0.1818179560783074,
    0.1538624131365734,
    0.13268733311884978,
    0.13087012944113854,
];

/// Gives k - `scaled_by` and f, for a positive normal number.
#[inline(always)]
fn split<A: Arithmetic>(x: A, scaled_by: A) -> (A, A) {
    let fraction = A::PRECISION.fraction_bits();
    let (one, lowest) = (A::constant(1.0), A::constant(FRAC_1_SQRT_2).to_bits());
    let raised = x.to_bits() + (one.to_bits() - lowest);
    let f = A::from_bits((raised & A::bits((1 << fraction) - 1)) + lowest) - one;
    // The exponent field becomes a float by standing in the low bits of a large one.
    let large = 1.0 / A::PRECISION.epsilon();
    let k = A::from_bits((raised >> fraction) | A::constant(large).to_bits())
        - (A::constant(large + exponent_bias::<A>() as f64) + scaled_by);
    (k, f)
}

/// Gives k and f, for a positive finite number.
#[inline(always)]
fn split_positive<A: Arithmetic>(x: A) -> (A, A) {
    let smallest_normal = by_precision::<A, _>(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE);
    let is_subnormal = x.less(A::constant(smallest_normal));
    let scale = A::select(
        is_subnormal,
        A::constant(1.0 / A::PRECISION.epsilon()),
        A::constant(1.0),
    );
    let scaled_by = A::select(
        is_subnormal,
        A::constant(A::PRECISION.fraction_bits() as f64),
        A::constant(0.0),
    );
    split(x * scale, scaled_by)
}

/// k ln(2) + ln(1 + f)
#[inline(always)]
fn combine<A: Arithmetic>((k, f): (A, A)) -> A {
    let (high, low) = split_ln_2::<A>();
    let correction = match A::PRECISION {
        Precision::F32 => (f * polynomial(f, &SINGLE, &DOUBLE)).mul_add(f, k * low),
        Precision::F64 => {
            let s = f / (A::constant(2.0) + f);
            let (z, half_square) = (s * s, A::constant(0.5) * f * f);
            let series = z.mul_add(polynomial(z, &SINGLE, &DOUBLE), half_square);
            s.mul_add(series, k * low) - half_square
        }
    };
    k.mul_add(high, f + correction)
}

/// `regular` where x is positive and finite, and elsewhere the logarithm's limit or NaN.
#[inline(always)]
fn with_special_cases<A: Arithmetic>(x: A, regular: A) -> A {
    let zero = A::constant(0.0);
    let special = A::select(x.less(zero), A::constant(f64::NAN), x);
    let special = A::select(x.equals(zero), A::constant(f64::NEG_INFINITY), special);
    A::select(is_positive(x), regular, special)
}

/// ln(1 + f) / s - 2, where s = f / (2 + f).
#[inline(always)]
fn atanh_excess<A: Arithmetic>(s: A) -> A {
    let square = s * s;
    square * polynomial(square, &ATANH_SINGLE, &ATANH_DOUBLE)
}

/// [`ln`] for an argument known to be positive, finite and not subnormal.
#[inline(always)]
pub fn ln_normal<A: Arithmetic>(x: A) -> A {
    combine(split(x, A::constant(0.0)))
}

/// [`ln_normal`] to the precision of f32, which takes no division.
#[inline(always)]
pub(super) fn rough_ln<A: Arithmetic>(x: A) -> A {
    let (k, f) = split(x, A::constant(0.0));
    (f * f).mul_add(
        polynomial_in_halves(f, &SINGLE),
        k.mul_add(A::constant(LN_2), f),
    )
}

#[inline(always)]
pub fn ln<A: Arithmetic>(x: A) -> A {
    with_special_cases(x, combine(split_positive(x)))
}

/// ln(1 + x)
#[inline(always)]
pub fn ln_1p<A: Arithmetic>(x: A) -> A {
    let one = A::constant(1.0);
    let sum = one + x;
    let rounded_away = x - (sum - one);
    itself_if_tiny(
        x,
        with_special_cases(sum, ln_normal(sum) + rounded_away / sum),
    )
}

/// `excess` - ln(`ratio`), where `excess` is `ratio` - 1, given apart to keep its digits.
///
/// Times a count it is the deviance term of Loader's saddle-point densities.
#[inline(always)]
pub fn deviance<A: Arithmetic>(ratio: A, excess: A) -> A {
    let s = excess / (A::constant(2.0) + excess);
    let is_near_one = s.abs().less(A::constant(3.0 - 2.0 * SQRT_2));
    A::select(
        is_near_one,
        s * (excess - atanh_excess(s)),
        excess - ln(ratio),
    )
}

/// ln(x) as a rounded value and, for positive finite x, a correction worth a few more bits.
#[inline(always)]
pub(super) fn ln_extended<A: Arithmetic>(x: A) -> (A, A) {
    let (k, f) = split_positive(x);
    let two = A::constant(2.0);
    let divisor = two + f;
    let s = f / divisor;
    let s_error = ((-s).mul_add(divisor, f) - s * (f - (divisor - two))) / divisor;
    let (high, low) = split_ln_2::<A>();
    let (sum, sum_error) = ordered_sum(k * high, s + s);
    // The derivative of 2 atanh(s) is close to 2 + 2 s^2.
    let small =
        (s_error + s_error).mul_add(s.mul_add(s, A::constant(1.0)), k.mul_add(low, sum_error));
    let (value, correction) = ordered_sum(sum, s.mul_add(atanh_excess(s), small));
    (with_special_cases(x, value), correction)
}

/// A sum and its rounding error. `larger` may also be zero.
#[inline(always)]
fn ordered_sum<A: Arithmetic>(larger: A, smaller: A) -> (A, A) {
    let sum = larger + smaller;
    (sum, smaller - (sum - larger))
}
