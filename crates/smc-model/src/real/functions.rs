//! The methods of [`Real`] that backends compute in one operation.

use smc_core::math::{Binary, Unary};

use super::{IntoReal, Real};

impl Real {
    /// The absolute value.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    /// The largest whole number that is not above `self`.
    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    /// e to the power `self`.
    pub fn exp(self) -> Self {
        self.unary(Unary::Exp)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.unary(Unary::Ln)
    }

    /// e^`self` - 1, accurate near 0.
    pub fn exp_m1(self) -> Self {
        self.unary(Unary::ExpM1)
    }

    /// ln(1 + `self`), accurate near 0.
    pub fn ln_1p(self) -> Self {
        self.unary(Unary::Ln1p)
    }

    /// The sine, or NaN beyond ±2^22 in f32 and ±2^50 in f64.
    pub fn sin(self) -> Self {
        self.unary(Unary::Sin)
    }

    /// The cosine, over the range of [`sin`](Self::sin).
    pub fn cos(self) -> Self {
        self.unary(Unary::Cos)
    }

    /// The arctangent.
    pub fn atan(self) -> Self {
        self.unary(Unary::Atan)
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.unary(Unary::Tanh)
    }

    /// The error function.
    pub fn erf(self) -> Self {
        self.unary(Unary::Erf)
    }

    /// 1 - erf(`self`), accurate however small it is.
    pub fn erfc(self) -> Self {
        self.unary(Unary::Erfc)
    }

    /// The logarithm of the gamma function, or NaN for a negative number.
    pub fn ln_gamma(self) -> Self {
        self.unary(Unary::LnGamma)
    }

    /// `self` to any power.
    pub fn powf(self, exponent: impl IntoReal) -> Self {
        self.binary(Binary::Pow, exponent)
    }

    /// The size of `self` with the sign of `sign`, or NaN if either is.
    pub fn copysign(self, sign: impl IntoReal) -> Self {
        self.binary(Binary::CopySign, sign)
    }

    /// The smaller number. Unlike `f64::min` it is NaN if either is, so that no fault is hidden.
    pub fn min(self, other: impl IntoReal) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The larger number. Unlike `f64::max` it is NaN if either is, so that no fault is hidden.
    pub fn max(self, other: impl IntoReal) -> Self {
        self.binary(Binary::Max, other)
    }
}
