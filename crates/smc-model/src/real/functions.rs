//! The methods of [`Real`] that backends compute in one operation.

use smc_core::math::{Binary, Unary};

use super::Real;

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

    /// The smaller number. Unlike `f64::min` it is NaN if either is, so that no fault is hidden.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The larger number. Unlike `f64::max` it is NaN if either is, so that no fault is hidden.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Max, other)
    }
}
