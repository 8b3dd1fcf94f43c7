//! Derivatives through a loop. Going backwards would mean keeping every iteration, so a copy of the
//! loop carries the derivatives forwards. For a sum over rows, that is one term for each input.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use smc_core::graph::{LoopId, Op, Value};
use smc_core::math::Binary;

use super::rules::Edge;
use super::sparse_jacobian;
use crate::rewrite::Rewriter;
use crate::{Real, recorder};

/// The derivative of a result by a value from outside the loop, where it is not always 0.
pub(super) struct LoopJacobian(Vec<(usize, Value, Real)>);

impl LoopJacobian {
    /// Puts the copy in the loop's place, and gives the copy's `Repeat`.
    pub fn record(
        rewriter: &mut Rewriter,
        repeat: Value,
        id: LoopId,
        active: &HashSet<Value>,
    ) -> (Value, Self) {
        let (outside, mut copy, next, inputs) = recorder::with_open(|recording| {
            let graph = &mut recording.graph;
            let old = graph.inputs(repeat);
            let new = old.iter().zip(rewriter.rewrite(graph, &old));
            let moving = new.filter_map(|(old, new)| active.contains(old).then_some(new));
            let outside = Vec::from_iter(BTreeSet::from_iter(moving));
            let copy = rewriter.open_copy(graph, id);
            let inputs = recording.reals(&[&copy.carried[..], &outside].concat());
            let next = recording.reals(&copy.next);
            (outside, copy, next, inputs)
        });
        let (mut next, partials) = sparse_jacobian(&next, &inputs);
        let count = next.len();

        let pattern = pattern(&partials, &copy.initial, &outside);
        let carry = |&(k, input): &(usize, usize)| {
            let at_first = f64::from(copy.initial[k] == outside[input]);
            let carried = recorder::record([at_first.into()], |graph, [x]| graph.carry(x));
            ((k, input), carried)
        };
        let so_far: BTreeMap<_, _> = pattern.iter().map(carry).collect();
        for &(k, input) in &pattern {
            let through =
                (0..count).filter_map(|c| Some(partials[k][c]? * so_far.get(&(c, input))?));
            next.push(add_fused(through.sum(), partials[k][count + input]));
        }
        recorder::with_open(|recording| {
            copy.next = recording.values(&next);
            let (new, results) = rewriter.close_copy(&mut recording.graph, repeat, copy);
            let derivatives = pattern
                .iter()
                .zip(recording.reals(&results).into_iter().skip(count));
            let entries = derivatives.map(|(&(k, input), value)| (k, outside[input], value));
            (new, Self(entries.collect()))
        })
    }

    pub fn edges(&self, result: u32) -> Vec<Edge> {
        let entries = self.0.iter().filter(|entry| entry.0 == result as usize);
        entries
            .map(|&(_, to, factor)| Edge::new(to, factor))
            .collect()
    }
}

/// A sum over rows mostly adds a product, which then takes one operation.
fn add_fused(sum: Real, term: Option<Real>) -> Real {
    let Some(term) = term else {
        return sum;
    };
    let factors = recorder::with_open(|recording| {
        let value = recording.value(term);
        match recording.graph.node(value).op {
            Op::Binary(Binary::Multiply, a, b) => Some([a, b].map(|factor| recording.real(factor))),
            _ => None,
        }
    });
    factors.map_or_else(|| sum + term, |[a, b]| a.mul_add(b, sum))
}

/// The pairs of a carried value and an input from outside that it comes to depend on.
fn pattern(
    partials: &[Vec<Option<Real>>],
    initial: &[Value],
    outside: &[Value],
) -> BTreeSet<(usize, usize)> {
    let count = initial.len();
    let pairs = (0..count).flat_map(|k| (0..outside.len()).map(move |input| (k, input)));
    let is_direct = |&(k, input): &(usize, usize)| {
        initial[k] == outside[input] || partials[k][count + input].is_some()
    };
    let (mut unvisited, mut found) = (Vec::from_iter(pairs.filter(is_direct)), BTreeSet::new());
    while let Some((c, input)) = unvisited.pop() {
        if found.insert((c, input)) {
            unvisited.extend(
                (0..count)
                    .filter(|&k| partials[k][c].is_some())
                    .map(|k| (k, input)),
            );
        }
    }
    found
}
