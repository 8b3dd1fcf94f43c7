//! Sine and cosine, by minimax polynomials over an eighth of a turn on either side of zero.

use super::Arithmetic;
use super::polynomial::{by_precision, itself_if_tiny, polynomial, rounding_shift};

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

/// 2 / pi as the sum of three numbers of the precision.
const QUARTERS_SINGLE: [f64; 3] = [
    0.6366197466850281,
    2.5682552973194106e-08,
    2.937095479631555e-16,
];
const QUARTERS_DOUBLE: [f64; 3] = [
    std::f64::consts::FRAC_2_PI,
    -3.935735335036497e-17,
    -2.1442872565786008e-33,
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

#[inline(always)]
fn sin_cos<A: Arithmetic>(x: A) -> (A, A) {
    let [high, middle, low] = by_precision::<A, _>(QUARTERS_SINGLE, QUARTERS_DOUBLE);
    let shift = A::constant(rounding_shift::<A>());
    let rough = x.mul_add(A::constant(high), shift);
    let r = x.mul_add(A::constant(high), shift - rough);
    let r = x.mul_add(A::constant(low), x.mul_add(A::constant(middle), r));
    // The lower parts can carry a large x into the next quadrant.
    let shifted = rough + r;
    let (sine, cosine) = sin_cos_quarters(shifted.to_bits(), r - (shifted - rough));
    let limit = by_precision::<A, u64>(1 << 22, 1 << 50) as f64;
    let (in_range, nan) = (
        x.abs().less_or_equal(A::constant(limit)),
        A::constant(f64::NAN),
    );
    (
        A::select(in_range, sine, nan),
        A::select(in_range, cosine, nan),
    )
}

/// The sine, or NaN beyond |x| = 2^22 in f32 and 2^50 in f64.
#[inline(always)]
pub fn sin<A: Arithmetic>(x: A) -> A {
    itself_if_tiny(x, sin_cos(x).0)
}

/// The cosine, over the range of [`sin`].
#[inline(always)]
pub fn cos<A: Arithmetic>(x: A) -> A {
    sin_cos(x).1
}
