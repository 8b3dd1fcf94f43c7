//! Derivatives, by one reverse sweep over the graph for each output.

mod loops;
mod poles;
mod rules;

use std::collections::{HashMap, HashSet};

use smc_core::graph::{Op, Value};
use smc_core::math::Binary;

use crate::real::Source;
use crate::recorder::{self, record};
use crate::rewrite::Rewriter;
use crate::{Condition, Real};
use loops::LoopJacobian;
use poles::Poles;

/// The gradient of `function` at a point, for use inside a model.
///
/// It passes through every operation, log-density and loop, and can be nested. Comparisons, `floor`
/// and table entries have derivative 0. A branch that `select` does not take adds nothing, even if
/// it is NaN. Nor does a product with a constant factor of 0, even where it meets an infinite slope, as
/// under a square root.
///
/// ```
/// use smc_model::{Real, gradient};
///
/// fn slope(x: Real) -> Real {
///     gradient(&[x], |x| x[0].sin() * x[0])[0]
/// }
/// ```
pub fn gradient(at: &[Real], function: impl FnOnce(&[Real]) -> Real) -> Vec<Real> {
    if recorder::with(|_| ()).is_none() {
        return vec![Real(Source::Stray); at.len()];
    }
    let inputs: Vec<Real> = at.iter().map(|&x| variable(x)).collect();
    jacobian(&[function(&inputs)], &inputs).1.remove(0)
}

/// The same number, under a node of its own that can be differentiated by or replaced.
pub fn variable(value: Real) -> Real {
    record([value], |graph, [value]| graph.alias(value))
}

/// The outputs, now sharing their loops with the derivatives, and a row of derivatives for each.
/// An input is a [`variable`], a column or a draw.
pub fn jacobian(outputs: &[Real], inputs: &[Real]) -> (Vec<Real>, Vec<Vec<Real>>) {
    let (outputs, rows) = sparse_jacobian(outputs, inputs);
    let dense = |row: Vec<Option<Real>>| row.iter().map(|x| x.unwrap_or(0.0.into())).collect();
    (outputs, rows.into_iter().map(dense).collect())
}

/// As [`jacobian`], with None for a derivative that is 0 everywhere.
pub(crate) fn sparse_jacobian(
    outputs: &[Real],
    inputs: &[Real],
) -> (Vec<Real>, Vec<Vec<Option<Real>>>) {
    let (mut rewriter, mut loops) = (Rewriter::default(), HashMap::new());
    inputs
        .iter()
        .for_each(|&input| _ = rewriter.replace(input, input));
    let before = Sweep::new(outputs, inputs);
    for &(repeat, op) in &before.nodes {
        if let Op::Repeat(id) = op {
            loops.extend([LoopJacobian::record(
                &mut rewriter,
                repeat,
                id,
                &before.active,
            )]);
        }
    }
    let outputs = rewriter.apply(outputs);
    rewriter.finish();
    let sweep = Sweep::new(&outputs, inputs);
    let rows = sweep
        .outputs
        .iter()
        .map(|&output| sweep.run(output, &loops));
    (outputs, rows.collect())
}

/// A part of a derivative, and where it counts: always, if None.
#[derive(Clone, Copy)]
struct Term {
    amount: Real,
    only_if: Option<Real>,
    poles: Poles,
}

struct Sweep {
    outputs: Vec<Value>,
    inputs: Vec<Value>,
    /// The nodes between the inputs and the outputs, in order.
    nodes: Vec<(Value, Op)>,
    /// `nodes` and `inputs` together.
    active: HashSet<Value>,
    /// The roots and powers among the `nodes`, and the nodes that depend on one.
    steep: HashSet<Value>,
}

impl Sweep {
    fn new(outputs: &[Real], inputs: &[Real]) -> Self {
        recorder::with_open(|recording| {
            let (outputs, inputs) = (recording.values(outputs), recording.values(inputs));
            let (graph, mut nodes) = (&recording.graph, Vec::new());
            let mut active: HashSet<Value> = inputs.iter().copied().collect();
            let mut steep = HashSet::new();
            let roots = if graph.mistake().is_none() {
                &outputs[..]
            } else {
                &[]
            };
            for value in graph.outline(roots, |value| active.contains(&value)) {
                let op = graph.node(value).op;
                let operands = graph.inputs(value);
                if !rules::is_flat(op) && operands.iter().any(|x| active.contains(x)) {
                    if poles::is_root(graph, value) || operands.iter().any(|x| steep.contains(x)) {
                        steep.insert(value);
                    }
                    active.insert(value);
                    nodes.push((value, op));
                }
            }
            Self {
                outputs,
                inputs,
                nodes,
                active,
                steep,
            }
        })
    }

    fn run(&self, output: Value, loops: &HashMap<Value, LoopJacobian>) -> Vec<Option<Real>> {
        let seed = Term {
            amount: 1.0.into(),
            only_if: None,
            poles: Poles::default(),
        };
        let mut terms = HashMap::from([(output, vec![seed])]);
        for &(value, op) in self.nodes.iter().rev() {
            let Some(adjoint) = terms.remove(&value).map(|terms| total(&terms)) else {
                continue;
            };
            let edges = match op {
                Op::Result(repeat, k) => loops
                    .get(&repeat)
                    .map(|found| found.edges(k))
                    .unwrap_or_default(),
                _ => rules::edges(value, op),
            };
            for edge in edges.iter().filter(|edge| self.active.contains(&edge.to)) {
                let both = adjoint.only_if.into_iter().chain(edge.only_if);
                let (amount, poles) = self.pass(adjoint.amount, adjoint.poles, (value, op), edge);
                terms.entry(edge.to).or_default().push(Term {
                    amount,
                    only_if: both.reduce(|a, b| a.binary(Binary::And, b)),
                    poles,
                });
            }
        }
        let derivative = |input| Some(masked(total(terms.get(input)?)));
        self.inputs.iter().map(derivative).collect()
    }
}

/// Conditions travel beside the amounts until paths join, since 0 × NaN would not be 0.
fn total(terms: &[Term]) -> Term {
    let node = |term: &Term| {
        term.only_if
            .map(|x| recorder::with_open(|recording| recording.value(x)))
    };
    let poles = Poles::join(terms.iter().map(|term| term.poles));
    if terms.iter().all(|term| node(term) == node(&terms[0])) {
        let amount = terms.iter().map(|term| term.amount).sum();
        return Term {
            amount,
            poles,
            ..terms[0]
        };
    }
    let conditions: Option<Vec<Real>> = terms.iter().map(|term| term.only_if).collect();
    Term {
        amount: terms.iter().copied().map(masked).sum(),
        only_if: conditions.and_then(|all| all.into_iter().reduce(|a, b| a.binary(Binary::Or, b))),
        poles,
    }
}

fn masked(
    Term {
        amount, only_if, ..
    }: Term,
) -> Real {
    only_if.map_or(amount, |holds| Condition::decided(holds).pick(amount, 0.0))
}
