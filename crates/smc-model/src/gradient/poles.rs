//! Keeps 0 × ∞ out of a derivative. The root in sqrt(c e^x) has an infinite slope at c = 0, yet the
//! whole does not change with x there.
//!
//! Only a factor that is 0 whatever the inputs are cancels such a pole: one that merely passes through
//! 0 leaves the limit open. A path that meets no pole gains no operations.

use smc_core::graph::{Graph, Op, Value};
use smc_core::math::{Binary, Unary};

use super::Sweep;
use super::rules::{Edge, real};
use crate::{Condition, Real, recorder};

/// How far into a factor's operands a constant 0 is looked for.
const MOST_DEPTH: usize = 6;

/// What the paths from an output to a node have met.
#[derive(Clone, Copy, Default)]
pub(super) struct Poles {
    /// Where one has passed a root of 0.
    root: Option<Condition>,
    /// Where one has passed the logarithm or reciprocal of 0, and since then only products and sums.
    /// These are in most densities, so they are not followed further.
    infinity: Option<Condition>,
    /// Where all have passed a constant factor of 0, if a root lies ahead.
    cut: Option<Condition>,
}

impl Poles {
    pub fn join(all: impl Iterator<Item = Self>) -> Self {
        let both = |a: Self, b: Self| Self {
            root: either(a.root, b.root),
            infinity: either(a.infinity, b.infinity),
            cut: a.cut.zip(b.cut).map(|(a, b)| a & b),
        };
        all.reduce(both).unwrap_or_default()
    }
}

/// Whether its slope can be infinite where its value is finite.
pub(super) fn is_root(graph: &Graph, value: Value) -> bool {
    match graph.node(value).op {
        Op::Unary(Unary::Sqrt, _) | Op::Binary(Binary::Pow, ..) => true,
        Op::Repeat(id) => {
            let ends = Vec::from_iter(graph.body(id).operands());
            let body = graph.outline(&ends, |inner| graph.node(inner).scope != Some(id));
            body.into_iter().any(|inner| is_root(graph, inner))
        }
        _ => false,
    }
}

impl Sweep {
    /// Takes a part of a derivative along an edge from this node.
    pub(super) fn pass(
        &self,
        amount: Real,
        poles: Poles,
        (value, op): (Value, Op),
        edge: &Edge,
    ) -> (Real, Poles) {
        use Binary::{Add, Divide, Multiply, Pow, Subtract};
        let is_zero = || Some(real(edge.to).eq(0.0));
        let (root, infinity) = match op {
            Op::Unary(Unary::Sqrt, _) => (is_zero(), None),
            Op::Binary(Pow, base, _) if base == edge.to => (is_zero(), None),
            Op::Result(..) if self.steep.contains(&value) => (
                Some(real(value).is_finite() & !edge.factor.is_finite()),
                None,
            ),
            Op::Unary(Unary::Ln, _) => (None, is_zero()),
            Op::Binary(Divide, _, divisor) if divisor == edge.to => (None, is_zero()),
            Op::Alias(_)
            | Op::Select(..)
            | Op::MulAdd(..)
            | Op::Binary(Add | Subtract | Multiply | Divide, ..) => (None, poles.infinity),
            _ => (None, None),
        };
        let scale = match op {
            Op::Binary(Multiply, a, b) | Op::MulAdd(a, b, _) if a != b => {
                let is_term = matches!(op, Op::MulAdd(_, _, term) if term == edge.to);
                let other = [(a, b), (b, a)].into_iter().find(|pair| pair.0 == edge.to);
                other.filter(|_| !is_term).map(|pair| pair.1)
            }
            Op::Binary(Divide, dividend, _) if dividend != edge.to => Some(dividend),
            _ => None,
        };
        let (behind, is_ahead) = (
            either(poles.root, poles.infinity),
            self.steep.contains(&edge.to),
        );
        let vanishes = scale
            .filter(|_| behind.is_some() || is_ahead)
            .and_then(|scale| self.vanishes(scale, MOST_DEPTH));
        let cancels = [behind.zip(vanishes), root.zip(poles.cut)]
            .map(|pair| pair.map(|(pole, zero)| pole & zero));
        let product = amount * edge.factor;
        (
            either(cancels[0], cancels[1]).map_or(product, |cancels| cancels.pick(0.0, product)),
            Poles {
                root: either(poles.root, root),
                infinity,
                cut: either(poles.cut, vanishes).filter(|_| is_ahead),
            },
        )
    }

    /// Where a value is 0 whatever the inputs are, if it can be.
    fn vanishes(&self, value: Value, depth: usize) -> Option<Condition> {
        if !self.active.contains(&value) {
            let may_vanish = real(value).as_constant().is_none_or(|x| x == 0.0);
            return may_vanish.then(|| real(value).eq(0.0));
        } else if depth == 0 || self.inputs.contains(&value) {
            return None;
        }
        let of = |operand| self.vanishes(operand, depth - 1);
        match recorder::with_open(|recording| recording.graph.node(value).op) {
            Op::Alias(a)
            | Op::Unary(Unary::Negate | Unary::Abs | Unary::Sqrt, a)
            | Op::Binary(Binary::Divide, a, _) => of(a),
            Op::Binary(Binary::Multiply, a, b) => either(of(a), of(b)),
            Op::Binary(Binary::Add | Binary::Subtract, a, b) => Some(of(a)? & of(b)?),
            _ => None,
        }
    }
}

fn either(a: Option<Condition>, b: Option<Condition>) -> Option<Condition> {
    a.into_iter().chain(b).reduce(|a, b| a | b)
}
