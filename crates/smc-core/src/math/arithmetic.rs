//! The exactly specified operations from which every maths function is built.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use crate::Precision;

/// A floating-point number, or a recorder that writes what is done to it as OpenCL C.
///
/// IEEE 754 fixes the result of each operation, apart from the sign and payload of a NaN. Code
/// over this trait cannot branch on a value, so it also vectorises.
pub trait Arithmetic:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// An unsigned integer of the same width, with wrapping arithmetic.
    type Bits: Copy
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<usize, Output = Self::Bits>
        + Shr<usize, Output = Self::Bits>;
    /// The result of a comparison.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    const PRECISION: Precision;

    /// The nearest number to `value`.
    fn constant(value: f64) -> Self;
    /// The low bits of `value`.
    fn bits(value: u64) -> Self::Bits;

    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;

    fn less(self, other: Self) -> Self::Mask;
    fn less_or_equal(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn bits_less(left: Self::Bits, right: Self::Bits) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    /// The nearest number to the low 32 bits, read as a signed integer.
    fn from_i32(bits: Self::Bits) -> Self;
}

macro_rules! implement_arithmetic {
    ($float:ident, $bits:ident, $precision:ident) => {
        impl Arithmetic for $float {
            type Bits = Wrapping<$bits>;
            type Mask = bool;

            const PRECISION: Precision = Precision::$precision;

            #[inline(always)]
            fn constant(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn bits(value: u64) -> Self::Bits {
                Wrapping(value as $bits)
            }
            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                $float::mul_add(self, factor, term)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                $float::sqrt(self)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }
            #[inline(always)]
            fn floor(self) -> Self {
                $float::floor(self)
            }
            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }
            #[inline(always)]
            fn less_or_equal(self, other: Self) -> bool {
                self <= other
            }
            #[inline(always)]
            fn equals(self, other: Self) -> bool {
                self == other
            }
            #[inline(always)]
            fn bits_less(left: Self::Bits, right: Self::Bits) -> bool {
                left < right
            }
            #[inline(always)]
            fn select(mask: bool, yes: Self, no: Self) -> Self {
                std::hint::select_unpredictable(mask, yes, no)
            }
            #[inline(always)]
            fn to_bits(self) -> Self::Bits {
                Wrapping($float::to_bits(self))
            }
            #[inline(always)]
            fn from_bits(bits: Self::Bits) -> Self {
                $float::from_bits(bits.0)
            }
            #[inline(always)]
            fn from_i32(bits: Self::Bits) -> Self {
                bits.0 as i32 as $float
            }
        }
    };
}

implement_arithmetic!(f32, u32, F32);
implement_arithmetic!(f64, u64, F64);
