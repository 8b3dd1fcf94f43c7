//! Sine and cosine, by minimax polynomials over an eighth of a turn on either side of zero.

use super::Arithmetic;
use super::polynomial::{polynomial, rounding_shift};

/// sin(r pi / 2) / r in powers of r^2.
const SINE_SINGLE: [f64; 4] = [
    1.5707963219667203,
    -0.6459634786354718,
    0.07968022800059688,
    -0.004602176819008935,
];
const SINE_DOUBLE: [f64; 7] = [
    std::f64::consts::FRAC_PI_2,
    -0.6459640975062443,
    0.07969262624604308,
    -0.004681754132342253,
    0.00016044115075204482,
    -3.598643388017825e-06,
    5.633938452872629e-08,
];
/// (cos(r pi / 2) - 1) / r^2 in powers of r^2.
const COSINE_SINGLE: [f64; 4] = [
    -1.2337005433501484,
    0.2536692439600875,
    -0.02086028806842988,
    0.0009040208106885087,
];
const COSINE_DOUBLE: [f64; 7] = [
    -1.2337005501361697,
    0.2536695079010469,
    -0.020863480763315432,
    0.0009192602742249297,
    -2.520203699096023e-05,
    4.7106156416920875e-07,
    -6.321890687771452e-09,
];

/// The sine and cosine of `quadrant + r` quarter turns, for |r| <= 1/2.
#[inline(always)]
fn sin_cos_quarters<A: Arithmetic>(quadrant: A::Bits, r: A) -> (A, A) {
    let square = r * r;
    let sine = r * polynomial(square, &SINE_SINGLE, &SINE_DOUBLE);
    let cosine = square.mul_add(
        polynomial(square, &COSINE_SINGLE, &COSINE_DOUBLE),
        A::constant(1.0),
    );
    let is_even = A::bits_less(quadrant & A::bits(1), A::bits(1));
    (
        negate_in_second_half(A::select(is_even, sine, cosine), quadrant),
        negate_in_second_half(A::select(is_even, cosine, sine), quadrant + A::bits(1)),
    )
}

#[inline(always)]
fn negate_in_second_half<A: Arithmetic>(x: A, quadrant: A::Bits) -> A {
    let sign = (quadrant & A::bits(2)) << (8 * A::PRECISION.bytes() - 2);
    A::from_bits(x.to_bits() ^ sign)
}

/// The sine and cosine of 2 pi `turns`, for |turns| < 2^20.
#[inline(always)]
pub fn sin_cos_turns<A: Arithmetic>(turns: A) -> (A, A) {
    let (four, shift) = (A::constant(4.0), A::constant(rounding_shift::<A>()));
    let shifted = turns.mul_add(four, shift);
    sin_cos_quarters(shifted.to_bits(), turns.mul_add(four, shift - shifted))
}
