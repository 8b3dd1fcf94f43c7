//! Classification, sign and order. They read bits, which fast-maths options cannot fold away.

use super::Arithmetic;

#[inline(always)]
fn infinity_bits<A: Arithmetic>() -> A::Bits {
    let magnitude = u64::MAX >> (65 - 8 * A::PRECISION.bytes());
    let fraction = A::PRECISION.fraction_bits();
    A::bits(magnitude >> fraction << fraction)
}

#[inline(always)]
pub fn is_nan<A: Arithmetic>(x: A) -> A::Mask {
    A::bits_less(infinity_bits::<A>() << 1, x.to_bits() << 1)
}

#[inline(always)]
pub fn is_finite<A: Arithmetic>(x: A) -> A::Mask {
    A::bits_less(x.to_bits() << 1, infinity_bits::<A>() << 1)
}

/// Whether 0 < x < inf.
#[inline(always)]
pub fn is_positive<A: Arithmetic>(x: A) -> A::Mask {
    let one = A::bits(1);
    A::bits_less(x.to_bits() - one, infinity_bits::<A>() - one)
}

/// `magnitude` with the sign of `sign`, or NaN if that is NaN, whose sign differs by machine.
#[inline(always)]
pub fn copysign<A: Arithmetic>(magnitude: A, sign: A) -> A {
    let sign_bit = sign.to_bits() & A::bits(1 << (8 * A::PRECISION.bytes() - 1));
    let signed = A::from_bits(magnitude.abs().to_bits() | sign_bit);
    A::select(is_nan(sign), sign, signed)
}

/// The smaller number, or NaN if either is: a fault must not vanish.
#[inline(always)]
pub fn min<A: Arithmetic>(a: A, b: A) -> A {
    A::select(a.less(b) | is_nan(a), a, b)
}

/// The larger number, or NaN if either is.
#[inline(always)]
pub fn max<A: Arithmetic>(a: A, b: A) -> A {
    A::select(b.less(a) | is_nan(a), a, b)
}
