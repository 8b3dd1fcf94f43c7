//! The exponential: e^x = 2^k e^r with |r| <= ln(2) / 2, and a minimax polynomial for e^r.

use std::f64::consts::{LN_2, LOG2_E};

use super::polynomial::{
    by_precision, exponent_bias, itself_if_tiny, polynomial, rounding_shift, split_ln_2,
};
use super::{Arithmetic, copysign};

/// (e^r - 1 - r) / r^2
const SINGLE: [f64; 5] = [
    0.49999993406937265,
    0.1666652005496499,
    0.041668395339000915,
    0.008368785315894632,
    0.001381441261180761,
];
const DOUBLE: [f64; 10] = [
    0.5000000000000011,
    0.1666666666666641,
    0.04166666666652901,
    0.008333333333495481,
    0.0013888888943964844,
    0.00019841269505216523,
    2.480149272246282e-05,
    2.7557586852932596e-06,
    2.763039199251965e-07,
    2.5000139569007326e-08,
];

/// The same function, fitted for the relative error of e^r - 1.
const M1_SINGLE: [f64; 5] = [
    0.4999999813980888,
    0.16666543118724084,
    0.04166720333163595,
    0.00836658598939427,
    0.0013882403576012438,
];
const M1_DOUBLE: [f64; 11] = [
    0.5,
    0.16666666666666677,
    0.041666666666666505,
    0.008333333333321601,
    0.0013888888888963097,
    0.00019841269886220327,
    2.4801587171474164e-05,
    2.755724409316371e-06,
    2.7557403242911185e-07,
    2.5109084864188353e-08,
    2.0875238511944155e-09,
];

/// (2^r - 1) / r, for |r| <= 1 / 2
const BINARY_SINGLE: [f64; 5] = [
    0.6931470036506653,
    0.24022242426872253,
    0.05550733581185341,
    0.009671512991189957,
    0.0013264729641377926,
];
const BINARY_DOUBLE: [f64; 11] = [
    LN_2,
    0.24022650695910097,
    0.0555041086648216,
    0.009618129107606888,
    0.0013333558146416936,
    0.0001540353044173605,
    1.525273382983612e-05,
    1.321544258792169e-06,
    1.0178062445845774e-07,
    7.072585949269223e-09,
    4.4549605981865186e-10,
];

/// Gives r, and bits whose low end holds k + `offset`.
#[inline(always)]
fn split<A: Arithmetic>(x: A, offset: u64) -> (A, A::Bits) {
    let shift = A::constant(rounding_shift::<A>() + offset as f64);
    let shifted = x.mul_add(A::constant(LOG2_E), shift);
    let minus_k = shift - shifted;
    let (high, low) = split_ln_2::<A>();
    let r = minus_k.mul_add(low, minus_k.mul_add(high, x));
    (r, shifted.to_bits())
}

/// Gives e^r, and bits whose low end holds k + `offset`.
#[inline(always)]
fn reduce<A: Arithmetic>(x: A, offset: u64) -> (A, A::Bits) {
    let (r, k) = split(x, offset);
    let one = A::constant(1.0);
    let power = polynomial(r, &SINGLE, &DOUBLE)
        .mul_add(r, one)
        .mul_add(r, one);
    (power, k)
}

/// NaN stays NaN.
#[inline(always)]
fn clamp<A: Arithmetic>(x: A, lowest: f64, highest: f64) -> A {
    let (lowest, highest) = (A::constant(lowest), A::constant(highest));
    let x = A::select(x.less(lowest), lowest, x);
    A::select(highest.less(x), highest, x)
}

#[inline(always)]
pub fn exp<A: Arithmetic>(x: A) -> A {
    let beyond_range = by_precision::<A, _>(105.0, 750.0);
    let x = clamp(x, -beyond_range, beyond_range);
    // 2^k is applied in halves, so that overflow and gradual underflow come out right.
    let (power, exponents) = reduce(x, 2 * exponent_bias::<A>());
    let (half, fraction) = (exponents >> 1, A::PRECISION.fraction_bits());
    power * A::from_bits(half << fraction) * A::from_bits((exponents - half) << fraction)
}

/// e^x - 1
#[inline(always)]
pub fn exp_m1<A: Arithmetic>(x: A) -> A {
    let in_range = clamp(x, -40.0, by_precision::<A, _>(89.0, 710.0));
    let (r, exponent) = split(in_range, exponent_bias::<A>() - 1);
    let excess = (r * r).mul_add(polynomial(r, &M1_SINGLE, &M1_DOUBLE), r);
    // Half of 2^k, since the whole may overflow where the result does not.
    let scale = A::from_bits(exponent << A::PRECISION.fraction_bits());
    let half = scale.mul_add(excess, scale - A::constant(0.5));
    itself_if_tiny(x, half + half)
}

#[inline(always)]
pub fn tanh<A: Arithmetic>(x: A) -> A {
    let excess = exp_m1(clamp(x.abs() + x.abs(), 0.0, 40.0));
    copysign(excess / (excess + A::constant(2.0)), x)
}

/// A weight from a log-weight x <= 0. It is zero for NaN, and below e^-41 in f32 or e^-300 in
/// f64, where its square would come near the slow subnormal numbers.
#[inline(always)]
pub fn relative_weight<A: Arithmetic>(x: A) -> A {
    let (power, k) = reduce(x, 0);
    let weight = A::from_bits(power.to_bits() + (k << A::PRECISION.fraction_bits()));
    // On bits, so that NaN and -inf give zero under any compiler option.
    let cutoff = A::constant(by_precision::<A, _>(41.0, 300.0));
    let counts = A::bits_less(x.to_bits() << 1, cutoff.to_bits() << 1);
    A::select(counts, weight, A::constant(0.0))
}

/// `total` + e^x, for x <= 0 and a `total` of 1 or more. Digits that the sum would lose are never
/// computed.
#[inline(always)]
pub fn add_exp<A: Arithmetic>(total: A, x: A) -> A {
    let negligible = A::constant(-50.0);
    let x = A::select(x.less(negligible), negligible, x);
    let shift = A::constant(rounding_shift::<A>() + exponent_bias::<A>() as f64);
    let shifted = x.mul_add(A::constant(LOG2_E), shift);
    let r = x.mul_add(A::constant(LOG2_E), shift - shifted);
    let power = polynomial(r, &BINARY_SINGLE, &BINARY_DOUBLE).mul_add(r, A::constant(1.0));
    let scale = A::from_bits(shifted.to_bits() << A::PRECISION.fraction_bits());
    power.mul_add(scale, total)
}
