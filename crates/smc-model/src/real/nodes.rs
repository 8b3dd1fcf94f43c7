//! The methods of [`Real`] that add a node to the graph, on which all the others are built.

use smc_core::graph::Op;
use smc_core::math::{Binary, Unary};

use super::{IntoReal, Real};
use crate::recorder::record;

impl Real {
    /// A node without operands.
    pub(crate) fn input(op: Op) -> Self {
        record([], |graph, []| graph.push(op))
    }

    /// The gap between 1 and the next number, in the run's precision.
    #[doc(hidden)]
    pub fn epsilon() -> Self {
        Self::input(Op::Epsilon)
    }

    /// The smallest positive number that has all the digits of the run's precision.
    pub(crate) fn smallest_normal() -> Self {
        let is_single = Self::epsilon().gt(f64::EPSILON);
        is_single.pick(f64::from(f32::MIN_POSITIVE), f64::MIN_POSITIVE)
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
