//! Which of its operands a node is an affine function of.

use std::collections::HashSet;

use smc_core::graph::{Graph, Op, Value};
use smc_core::math::{Binary, Unary};

use crate::{Real, recorder};

/// The operands of a node, by what they are to it.
#[derive(Default)]
pub(super) struct Operands {
    pub affine: Vec<Value>,
    /// It is affine in either if the other is given.
    pub factors: Option<[Value; 2]>,
    pub others: Vec<Value>,
}

impl Operands {
    pub fn of(graph: &Graph, value: Value) -> Self {
        let (affine, factors, others) = match graph.node(value).op {
            Op::Alias(a) | Op::Unary(Unary::Negate, a) => (vec![a], None, vec![]),
            Op::Binary(Binary::Add | Binary::Subtract, a, b) => (vec![a, b], None, vec![]),
            Op::Binary(Binary::Multiply, a, b) => (vec![], Some([a, b]), vec![]),
            Op::Binary(Binary::Divide | Binary::AddExp, a, b) => (vec![a], None, vec![b]),
            Op::MulAdd(a, b, c) => (vec![c], Some([a, b]), vec![]),
            Op::Select(holds, yes, no) => (vec![yes, no], None, vec![holds]),
            Op::Dot(list, _) => (graph.items(list).to_vec(), None, vec![]),
            Op::Element(list, index) => (graph.items(list).to_vec(), None, vec![index]),
            _ => (vec![], None, graph.inputs(value)),
        };
        Self {
            affine,
            factors,
            others,
        }
    }

    /// Those through which it can be affine.
    pub fn passing(&self) -> impl Iterator<Item = Value> + '_ {
        (self.affine.iter().copied()).chain(self.factors.into_iter().flatten())
    }
}

/// Whether `roots` are jointly affine in the nodes that `is_variable` picks, all others being given.
pub(super) fn is_affine(roots: &[Real], is_variable: impl Fn(Value, Op) -> bool) -> bool {
    recorder::with_open(|recording| {
        let (roots, graph) = (recording.values(roots), &recording.graph);
        let mut varying = HashSet::new();
        graph.outline(&roots, |_| false).into_iter().all(|value| {
            let operands = Operands::of(graph, value);
            let varies = |operand: &Value| varying.contains(operand);
            let holds = !operands.others.iter().any(varies)
                && !operands.factors.is_some_and(|both| both.iter().all(varies));
            if is_variable(value, graph.node(value).op) || operands.passing().any(|x| varies(&x)) {
                varying.insert(value);
            }
            holds
        })
    })
}
