//! Rewrites made while recording, so that every backend runs the same simpler graph.
//!
//! Each rewrite keeps NaN a NaN. The rewrites of `exp` also avoid its rounding and overflow, and make
//! a scale written as `exp(..)` cheap in any density.

use super::{Graph, Op, Value, index_below};
use crate::math::{Binary, Unary};

impl Graph {
    /// The number that `value` always is, if it is a constant.
    pub fn as_constant(&self, value: Value) -> Option<f64> {
        match self.node(value).op {
            Op::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub(super) fn simplify(&mut self, op: Op) -> Option<Value> {
        match op {
            Op::Unary(function, x) => self.simplify_unary(function, x),
            Op::Binary(function, x, y) => self.simplify_binary(function, x, y),
            Op::MulAdd(x, y, z) => {
                if let Some(hoisted) = self.hoist_factor_of_square(x, y, z) {
                    return Some(hoisted);
                }
                let [x, y, z] = [
                    self.as_constant(x)?,
                    self.as_constant(y)?,
                    self.as_constant(z)?,
                ];
                Some(self.constant(x.mul_add(y, z)))
            }
            Op::Select(condition, yes, no) => match self.as_constant(condition)? {
                0.0 => Some(no),
                _ => Some(yes),
            },
            Op::Element(list, index) => {
                let (index, items) = (self.as_constant(index)?, self.items(list));
                index_below(index, items.len() as u32).map(|k| items[k])
            }
            _ => None,
        }
    }

    /// In (a b)^2 × -k + c, as in a normal density, a loop that leaves b alone can take sqrt(k) b
    /// once for all its iterations.
    fn hoist_factor_of_square(&mut self, square: Value, factor: Value, c: Value) -> Option<Value> {
        let k = self.as_constant(factor).filter(|&factor| factor < 0.0)?;
        let factors = |value| match self.node(value).op {
            Op::Binary(Binary::Multiply, a, b) => Some((a, b)),
            _ => None,
        };
        let (z, _) = factors(square).filter(|(left, right)| left == right)?;
        let is_hoisted = |&(a, b): &_| self.node(a).scope.is_some() && self.node(b).scope.is_none();
        let (a, b) = factors(z).filter(is_hoisted)?;
        let root = self.constant((-k).sqrt());
        let scaled = self.binary(Binary::Multiply, b, root);
        let z = self.binary(Binary::Multiply, a, scaled);
        let negated = self.unary(Unary::Negate, z);
        Some(self.push(Op::MulAdd(negated, z, c)))
    }

    fn simplify_unary(&mut self, function: Unary, x: Value) -> Option<Value> {
        if let Some(x) = self.as_constant(x) {
            return Some(self.constant(function.apply(x)));
        }
        match (function, self.node(x).op) {
            (Unary::Ln, Op::Unary(Unary::Exp, inner))
            | (Unary::Negate, Op::Unary(Unary::Negate, inner)) => Some(inner),
            (Unary::IsPositive, Op::Unary(Unary::Exp, inner)) => {
                Some(self.unary(Unary::IsFinite, inner))
            }
            _ => None,
        }
    }

    fn simplify_binary(&mut self, function: Binary, x: Value, y: Value) -> Option<Value> {
        match (function, self.as_constant(x), self.as_constant(y)) {
            (_, Some(x), Some(y)) => Some(self.constant(function.apply(x, y))),
            (Binary::Multiply | Binary::And, Some(1.0), _) => Some(y),
            (Binary::Multiply | Binary::Divide | Binary::And | Binary::Pow, _, Some(1.0)) => {
                Some(x)
            }
            (Binary::And, Some(0.0), _) | (Binary::Or, Some(1.0), _) => Some(x),
            (Binary::And, _, Some(0.0)) | (Binary::Or, _, Some(1.0)) => Some(y),
            (Binary::Add | Binary::Or, Some(0.0), _) => Some(y),
            (Binary::Add | Binary::Subtract | Binary::Or, _, Some(0.0)) => Some(x),
            (Binary::Divide, _, Some(divisor)) if has_exact_reciprocal(divisor) => {
                let reciprocal = self.constant(1.0 / divisor);
                Some(self.binary(Binary::Multiply, x, reciprocal))
            }
            (Binary::Divide, Some(1.0), _) => {
                let Op::Unary(Unary::Exp, inner) = self.node(y).op else {
                    return None;
                };
                let negated = self.unary(Unary::Negate, inner);
                Some(self.unary(Unary::Exp, negated))
            }
            _ => None,
        }
    }
}

/// Whether `x` is a power of two that both precisions can invert.
fn has_exact_reciprocal(x: f64) -> bool {
    x.to_bits() << 12 == 0 && (1e-30..1e30).contains(&x.abs())
}
