//! The number type of a model.

pub(crate) mod arrays;
mod composed;
mod functions;
mod nodes;
mod operators;
pub(crate) mod special;
mod vectors;

pub use arrays::{cholesky, matrix_product};
pub use vectors::dot;

use std::sync::atomic::{AtomicU64, Ordering};

use smc_core::graph::Value;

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

/// Tells the values of one build from those of any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct BuildId(u64);

impl BuildId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Real {
    pub(crate) fn as_constant(self) -> Option<f64> {
        match self.0 {
            Source::Constant(number) => Some(number),
            _ => None,
        }
    }
}

impl From<f64> for Real {
    fn from(number: f64) -> Self {
        Self(Source::Constant(number))
    }
}

/// Whatever converts to a [`Real`]: a `Real`, an `f64`, a reference to either, or a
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
