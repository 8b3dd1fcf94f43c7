//! Pieces that the approximations share.

use super::Arithmetic;
use crate::Precision;

/// Horner's rule, on the coefficients for this precision. The constant term comes first.
#[inline(always)]
pub(super) fn polynomial<A: Arithmetic>(x: A, single: &[f64], double: &[f64]) -> A {
    let coefficients = by_precision::<A, _>(single, double);
    let mut degree = coefficients.len() - 1;
    let mut sum = A::constant(coefficients[degree]);
    while degree > 0 {
        degree -= 1;
        sum = sum.mul_add(x, A::constant(coefficients[degree]));
    }
    sum
}

/// As [`polynomial`], with the even and the odd powers apart, which halves the chain of operations.
#[inline(always)]
pub(super) fn polynomial_in_halves<A: Arithmetic, const N: usize>(
    x: A,
    coefficients: &[f64; N],
) -> A {
    let square = x * x;
    let mut sums = [
        A::constant(coefficients[N - 1]),
        A::constant(coefficients[N - 2]),
    ];
    let mut degree = N - 2;
    while degree > 0 {
        degree -= 1;
        let sum = &mut sums[(N - 1 - degree) % 2];
        *sum = sum.mul_add(square, A::constant(coefficients[degree]));
    }
    sums[N % 2].mul_add(x, sums[1 - N % 2])
}

/// `value`, or x where a function that starts as x + O(x^2) rounds to it. This keeps subnormal
/// numbers and the sign of zero.
#[inline(always)]
pub(super) fn itself_if_tiny<A: Arithmetic>(x: A, value: A) -> A {
    let tiny = A::constant(A::PRECISION.epsilon() / 4.0);
    A::select(x.abs().less(tiny), x, value)
}

#[inline(always)]
pub(super) fn by_precision<A: Arithmetic, T>(single: T, double: T) -> T {
    match A::PRECISION {
        Precision::F32 => single,
        Precision::F64 => double,
    }
}

/// Adding this to a small number rounds it to an integer, which the sum's low bits then hold.
#[inline(always)]
pub(super) fn rounding_shift<A: Arithmetic>() -> f64 {
    1.5 / A::PRECISION.epsilon()
}

#[inline(always)]
pub(super) fn exponent_bias<A: Arithmetic>() -> u64 {
    by_precision::<A, _>(127, 1023)
}

/// ln 2 as a leading part, whose product with any exponent is exact, and the rest.
#[inline(always)]
pub(super) fn split_ln_2<A: Arithmetic>() -> (A, A) {
    let (high, low) = by_precision::<A, _>(
        (0.693145751953125, 1.4286068203094173e-6),
        (0.6931471803691238, 1.9082149292705877e-10),
    );
    (A::constant(high), A::constant(low))
}
