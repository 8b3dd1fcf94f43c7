//! Powers: exp(y ln x), with extra bits in the logarithm because exp magnifies its error.

use super::logarithm::ln_extended;
use super::{Arithmetic, copysign, exp, is_positive};

/// x^y, with the special cases of `f64::powf`.
#[inline(always)]
pub fn pow<A: Arithmetic>(x: A, y: A) -> A {
    let (zero, one) = (A::constant(0.0), A::constant(1.0));
    let (logarithm, correction) = ln_extended(x.abs());
    let exponent = y * logarithm;
    let exponent_error = y.mul_add(correction, y.mul_add(logarithm, -exponent));
    let rough = exp(exponent);
    let magnitude = A::select(
        is_positive(rough),
        rough.mul_add(exponent_error, rough),
        rough,
    );
    let is_one = x.abs().equals(one) | y.equals(zero);
    let magnitude = A::select(is_one, one, magnitude);

    let half = y * A::constant(0.5);
    let is_whole = y.floor().equals(y);
    let is_odd = is_whole & half.floor().less(half);
    let signed = A::select(is_odd, copysign(magnitude, x), magnitude);
    let power = A::select(is_positive(-x) & !is_whole, A::constant(f64::NAN), signed);
    // Exactly, so that a backend may skip the work where a parameter is 1.
    A::select(y.equals(one), x, power)
}
