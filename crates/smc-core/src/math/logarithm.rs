//! The natural logarithm: x = 2^k (1 + f) with 1 + f in [sqrt(1/2), sqrt(2)).

use std::f64::consts::FRAC_1_SQRT_2;

use super::polynomial::{by_precision, exponent_bias, polynomial, split_ln_2};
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

/// ln(x) - `scaled_by` ln(2), for a positive normal number.
#[inline(always)]
fn ln_scaled<A: Arithmetic>(x: A, scaled_by: A) -> A {
    let fraction = A::PRECISION.fraction_bits();
    let (one, lowest) = (A::constant(1.0), A::constant(FRAC_1_SQRT_2).to_bits());
    let raised = x.to_bits() + (one.to_bits() - lowest);
    let f = A::from_bits((raised & A::bits((1 << fraction) - 1)) + lowest) - one;
    // The exponent field becomes a float by standing in the low bits of a large one.
    let large = 1.0 / A::PRECISION.epsilon();
    let k = A::from_bits((raised >> fraction) | A::constant(large).to_bits())
        - (A::constant(large + exponent_bias::<A>() as f64) + scaled_by);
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

/// [`ln`] for an argument known to be positive, finite and not subnormal.
#[inline(always)]
pub fn ln_normal<A: Arithmetic>(x: A) -> A {
    ln_scaled(x, A::constant(0.0))
}

#[inline(always)]
pub fn ln<A: Arithmetic>(x: A) -> A {
    let zero = A::constant(0.0);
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
        zero,
    );
    let regular = ln_scaled(x * scale, scaled_by);
    let special = A::select(x.less(zero), A::constant(f64::NAN), x);
    let special = A::select(x.equals(zero), A::constant(f64::NEG_INFINITY), special);
    A::select(is_positive(x), regular, special)
}
