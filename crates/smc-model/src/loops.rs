//! Loops that are recorded once, and not unrolled.

use smc_core::graph::{Graph, MAX_ITERATIONS, MAX_RUN_TIME_COUNT, Op, Value};
use smc_core::math::Binary;

use crate::recorder::{self, FaultCheck, Recording};
use crate::{Condition, Real, Shape, causes, shape};

/// Where `enter` holds, applies `body` to the index and the carried values until it says to stop,
/// at most `limit` times. Elsewhere it gives `initial`, at no cost.
pub fn repeat_while<V: Shape>(
    limit: u32,
    enter: Condition,
    initial: V,
    body: impl FnOnce(Real, V) -> (V, Condition),
) -> V {
    record_loop(limit, false, enter, initial, body)
}

fn record_loop<V: Shape>(
    limit: u32,
    is_counted: bool,
    enter: Condition,
    initial: V,
    body: impl FnOnce(Real, V) -> (V, Condition),
) -> V {
    if enter.holds.as_constant() == Some(0.0) {
        return initial;
    }
    let (index, carried, earlier_checks) = recorder::with_open(|recording| {
        let enter = recording.value(enter.holds);
        let initial = recording.values(&initial.components());
        let index = recording.graph.open_loop(limit, is_counted, enter);
        let carried = Vec::from_iter(initial.iter().map(|&x| recording.graph.carry(x)));
        (
            recording.real(index),
            recording.reals(&carried),
            recording.checks.len(),
        )
    });
    let (next, again) = body(index, initial.with_components(&carried));
    if next.axes() != initial.axes() && next.components().len() == carried.len() {
        recorder::reject("a loop's body gives an array of other dimensions than it carries");
    }
    let mut results = recorder::with_open(|recording| {
        let (next, again) = (
            recording.values(&next.components()),
            recording.value(again.holds),
        );
        let results = close(recording, next, again, earlier_checks);
        recording.reals(&results)
    });
    results.resize(carried.len(), f64::NAN.into());
    initial.with_components(&results)
}

/// A check cannot look inside a loop, so the loop carries out the number of the first that failed.
fn close(
    recording: &mut Recording,
    mut next: Vec<Value>,
    again: Value,
    earlier_checks: usize,
) -> Vec<Value> {
    let Recording { graph, checks, .. } = recording;
    let is_inside =
        |check: &mut FaultCheck| graph.node(check.holds).scope == graph.innermost_loop();
    let inside: Vec<FaultCheck> = checks.extract_if(earlier_checks.., is_inside).collect();
    if inside.is_empty() {
        return graph.close_loop(&next, again);
    }
    let number = |graph: &mut Graph, k: usize| graph.constant(k as f64 + 1.0);
    let none = graph.constant(0.0);
    let (before, mut failed) = (graph.carry(none), none);
    for (k, check) in inside.iter().enumerate().rev() {
        let check_number = number(graph, k);
        failed = graph.push(Op::Select(check.holds, failed, check_number));
    }
    next.push(graph.push(Op::Select(before, before, failed)));
    let mut results = graph.close_loop(&next, again);
    if let Some(failed) = results.pop()
        && let Op::Result(repeat, _) = graph.node(failed).op
    {
        for (k, FaultCheck { cause, .. }) in inside.into_iter().enumerate() {
            let check_number = number(graph, k);
            let has_failed = graph.binary(Binary::Equal, failed, check_number);
            checks.push(FaultCheck {
                explains: repeat,
                holds: graph.binary(Binary::Equal, has_failed, none),
                cause,
            });
        }
    }
    results
}

/// Applies `body` to the index and the carried values, `count` times.
pub fn repeat<V: Shape>(count: Real, initial: V, body: impl FnOnce(Real, V) -> V) -> V {
    let most = count
        .as_constant()
        .map_or(MAX_RUN_TIME_COUNT, |_| MAX_ITERATIONS);
    let valid = count.abs().floor().eq(count) & count.le(f64::from(most));
    let cause = format!(
        "the count of a loop is not a whole number from 0 to {most}{}",
        causes::dependencies(count)
    );
    if valid.holds.as_constant() == Some(0.0) {
        recorder::reject(&cause);
    }
    let limit = count.as_constant().map_or(most, |count| count as u32);
    let results = record_loop(
        limit,
        true,
        valid & count.gt(0.0),
        initial,
        |index, carried| {
            let again = count
                .as_constant()
                .map_or_else(|| (index + 1.0).lt(count), |_| true.into());
            (body(index, carried), again)
        },
    );
    shape::map(&results, |result| {
        let result = valid.pick(result, f64::NAN);
        causes::explain(result, valid, cause.clone());
        result
    })
}
