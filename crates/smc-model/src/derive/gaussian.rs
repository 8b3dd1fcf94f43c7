//! Finds whether a part of a model is Gaussian given the past.

use std::collections::HashMap;

use smc_core::graph::{Graph, Op, Value};
use smc_core::math::{Binary, Unary};

use super::{Derivation, Part};
use crate::{Real, recorder};

/// How a value depends on the standard normal draws.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    None,
    Affine,
    Other,
}

impl Derivation<'_> {
    /// The standard normal draws of which the part's states are an affine function. If there are
    /// none such, it gives the first state that is at fault.
    pub fn gaussian_noise(&self, part: Part) -> Result<Vec<Real>, String> {
        recorder::with_open(|recording| {
            let (mut known, mut noise) = (HashMap::new(), Vec::new());
            for outcome in self.outcomes(part) {
                let (roots, graph) = (recording.values(&outcome.values), &recording.graph);
                for value in graph.outline(&roots, |value| known.contains_key(&value)) {
                    known.insert(value, dependence(graph, value, &known));
                    noise.extend(matches!(graph.node(value).op, Op::Normal(_)).then_some(value));
                }
                if roots.iter().any(|root| known[root] == Dependence::Other) {
                    return Err(outcome.subject.clone());
                }
            }
            Ok(recording.reals(&noise))
        })
    }
}

fn dependence(graph: &Graph, value: Value, known: &HashMap<Value, Dependence>) -> Dependence {
    let of = |operand: Value| known[&operand];
    let unless_random = |operand, result| {
        if of(operand) == Dependence::None {
            result
        } else {
            Dependence::Other
        }
    };
    let product = |a, b| unless_random(a, of(b)).min(unless_random(b, of(a)));
    let op = graph.node(value).op;
    match op {
        Op::Normal(_) => Dependence::Affine,
        Op::Alias(a) | Op::Unary(Unary::Negate, a) => of(a),
        Op::Binary(Binary::Add | Binary::Subtract, a, b) => of(a).max(of(b)),
        Op::Binary(Binary::Multiply, a, b) => product(a, b),
        Op::Binary(Binary::Divide, a, b) => unless_random(b, of(a)),
        Op::MulAdd(a, b, c) => product(a, b).max(of(c)),
        Op::Select(holds, yes, no) => unless_random(holds, of(yes).max(of(no))),
        Op::Dot(list, _) | Op::Element(list, _) => {
            let items = graph.items(list).iter().map(|&item| of(item));
            let result = items.max().unwrap_or(Dependence::None);
            op.operands()
                .fold(result, |result, index| unless_random(index, result))
        }
        Op::Uniform(_) => Dependence::Other,
        Op::Repeat(_)
            if graph
                .needed([value])
                .iter()
                .any(|&x| graph.node(x).op.is_draw()) =>
        {
            Dependence::Other
        }
        _ => graph
            .inputs(value)
            .into_iter()
            .fold(Dependence::None, |result, input| {
                unless_random(input, result)
            }),
    }
}
