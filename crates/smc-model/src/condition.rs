//! Comparisons of [`Real`]s, and choosing by them.

use std::ops::{BitAnd, BitOr, Not};

use smc_core::graph::Op;
use smc_core::math::{Binary, Unary};

use crate::recorder::record;
use crate::{IntoReal, Real};

/// The result of comparing [`Real`]s. Combine conditions with `&`, `|` and `!`, and use
/// [`select`](Self::select) in place of `if`.
///
/// A comparison with NaN is undecided, and selecting by it gives NaN, so a fault cannot pass for
/// "false". `false & undecided` is false, and `true | undecided` is true.
///
/// ```
/// use smc_model::Real;
///
/// fn x_ln_x(x: Real) -> Real {
///     x.eq(0.0).select(0.0, x * x.ln())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// 1 where it is true, else 0.
    pub(crate) holds: Real,
    /// 1 where it is false, else 0.
    fails: Real,
}

impl Condition {
    /// `yes` where the condition is true and `no` where it is false.
    ///
    /// Both are computed, but the one not taken has no effect, even if it is NaN.
    pub fn select(self, yes: impl IntoReal, no: impl IntoReal) -> Real {
        self.pick(yes, (!self).pick(no, f64::NAN))
    }

    /// A cheaper [`Self::select`] that takes `otherwise` where the condition is undecided too.
    #[doc(hidden)]
    pub fn pick(self, yes: impl IntoReal, otherwise: impl IntoReal) -> Real {
        match self.holds.as_constant() {
            Some(0.0) => otherwise.into(),
            Some(_) => yes.into(),
            None => record(
                [self.holds, yes.into(), otherwise.into()],
                |graph, [holds, yes, no]| graph.push(Op::Select(holds, yes, no)),
            ),
        }
    }

    pub(crate) fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        conditions.into_iter().fold(true.into(), BitAnd::bitand)
    }

    /// True where `holds` is 1, and never undecided.
    pub(crate) fn decided(holds: Real) -> Self {
        let fails = holds.unary(Unary::Not);
        Self { holds, fails }
    }
}

impl From<bool> for Condition {
    fn from(truth: bool) -> Self {
        Self::decided(f64::from(truth).into())
    }
}

/// 1 for true and 0 for false.
impl From<Condition> for Real {
    fn from(condition: Condition) -> Self {
        condition.select(1.0, 0.0)
    }
}

impl Not for Condition {
    type Output = Self;
    fn not(self) -> Self {
        Self {
            holds: self.fails,
            fails: self.holds,
        }
    }
}

impl BitAnd for Condition {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self {
            holds: self.holds.binary(Binary::And, other.holds),
            fails: self.fails.binary(Binary::Or, other.fails),
        }
    }
}

impl BitOr for Condition {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

/// Comparisons.
impl Real {
    /// `self < other`
    pub fn lt(self, other: impl IntoReal) -> Condition {
        let other = other.into();
        Condition {
            holds: self.binary(Binary::Less, other),
            fails: other.binary(Binary::LessOrEqual, self),
        }
    }

    /// `self <= other`
    pub fn le(self, other: impl IntoReal) -> Condition {
        !self.gt(other)
    }

    /// `self > other`
    pub fn gt(self, other: impl IntoReal) -> Condition {
        other.into().lt(self)
    }

    /// `self >= other`
    pub fn ge(self, other: impl IntoReal) -> Condition {
        !self.lt(other)
    }

    /// `self == other`
    pub fn eq(self, other: impl IntoReal) -> Condition {
        let other = other.into();
        Condition {
            holds: self.binary(Binary::Equal, other),
            fails: (self.lt(other) | self.gt(other)).holds,
        }
    }

    /// `self != other`
    pub fn ne(self, other: impl IntoReal) -> Condition {
        !self.eq(other)
    }

    /// Whether it is NaN.
    pub fn is_nan(self) -> Condition {
        Condition::decided(self.unary(Unary::IsNan))
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> Condition {
        Condition::decided(self.unary(Unary::IsFinite))
    }

    /// Whether 0 < `self` < inf.
    pub(crate) fn is_positive(self) -> Condition {
        Condition::decided(self.unary(Unary::IsPositive))
    }
}
