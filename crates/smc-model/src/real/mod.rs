//! The number type of a model.

mod composed;
mod functions;
mod operators;
pub(crate) mod special;
mod vectors;

pub use vectors::dot;

use smc_core::graph::{Op, Value};
use smc_core::math::{Binary, Unary};

use crate::recorder::{BuildId, record};

/// A number in a model. It has the operators and methods of `f64`, and mixes with `f64` on either
/// side.
///
/// Operating on a `Real` records the operation, which each particle carries out later. So it has
/// no value to branch on: compare it, and [`select`](crate::Condition::select) by the result.
///
/// A `Real` belongs to the model in which it was made, and using it in another fails that model's
/// build. Constants, made with [`Real::from`], work anywhere.
///
/// ```
/// use smc_model::Real;
///
/// fn logistic(x: Real) -> Real {
///     1.0 / (1.0 + (-x).exp())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Real(pub(crate) Source);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Constant(f64),
    Node(BuildId, Value),
    /// Computed from a node while no model was being built on the thread.
    Stray,
}

impl From<f64> for Real {
    fn from(number: f64) -> Self {
        Self(Source::Constant(number))
    }
}

/// Whatever converts to a [`Real`]: one of those, an `f64`, a reference to either, or a
/// [`Condition`](crate::Condition).
///
/// Integers do not, or `1 / 2 * x` would quietly be 0.
#[diagnostic::on_unimplemented(
    message = "a model cannot compute with `{Self}`",
    label = "this needs a `Real` or an `f64`",
    note = "for a whole number, write `2.0`, not `2`, or `n as f64`",
    note = "for a `State`, use `state.previous()`, or the value that `m.transition(..)` returns",
    note = "for a distribution, use `m.draw(distribution)`"
)]
pub trait IntoReal: Into<Real> {}

#[diagnostic::do_not_recommend]
impl<T: Into<Real>> IntoReal for T {}

impl Real {
    /// A node without operands.
    pub(crate) fn input(op: Op) -> Self {
        record([], |graph, []| graph.push(op))
    }

    /// The gap between 1 and the next number, in the run's precision.
    pub(crate) fn epsilon() -> Self {
        Self::input(Op::Epsilon)
    }

    /// The smallest positive number that has all the digits of the run's precision.
    pub(crate) fn smallest_normal() -> Self {
        let is_single = Self::epsilon().gt(f64::EPSILON);
        is_single.pick(f64::from(f32::MIN_POSITIVE), f64::MIN_POSITIVE)
    }

    pub(crate) fn as_constant(self) -> Option<f64> {
        match self.0 {
            Source::Constant(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn unary(self, function: Unary) -> Self {
        match self.as_constant() {
            Some(x) => function.apply(x).into(),
            None => record([self], |graph, [x]| graph.unary(function, x)),
        }
    }

    pub(crate) fn binary(self, function: Binary, other: impl IntoReal) -> Self {
        let other = other.into();
        match (self.as_constant(), other.as_constant()) {
            (Some(x), Some(y)) => function.apply(x, y).into(),
            _ => record([self, other], |graph, [x, y]| graph.binary(function, x, y)),
        }
    }

    /// `self * factor + term`, with one rounding and at the cost of one operation.
    pub fn mul_add(self, factor: impl IntoReal, term: impl IntoReal) -> Self {
        let operands = [self, factor.into(), term.into()];
        match operands.map(Self::as_constant) {
            [Some(a), Some(b), Some(c)] => a.mul_add(b, c).into(),
            _ => record(operands, |graph, [a, b, c]| graph.push(Op::MulAdd(a, b, c))),
        }
    }
}
