//! The basic draws and the loops that samplers are made of.

use crate::recorder::{self, record};
use crate::{Condition, Real};

/// Every rejection sampler here accepts more than half its attempts, so all of these fail with
/// probability below 2^-128.
const MAX_ATTEMPTS: u32 = 128;

/// A draw from (0, 1).
pub(super) fn uniform() -> Real {
    record([], |graph, []| graph.uniform())
}

pub(super) fn standard_normal() -> Real {
    record([], |graph, []| graph.normal())
}

/// Where `enter` holds, applies `body` to the index and the carried values until it says to stop,
/// at most `limit` times. Elsewhere it gives `initial`, at no cost.
pub(super) fn repeat<const N: usize>(
    limit: u32,
    enter: Condition,
    initial: [Real; N],
    body: impl FnOnce(Real, [Real; N]) -> ([Real; N], Condition),
) -> [Real; N] {
    if enter.holds.as_constant() == Some(0.0) {
        return initial;
    }
    let opened = recorder::with(|recording| {
        let (enter, initial) = (recording.value(enter.holds), recording.values(&initial));
        let (index, carried) = recording.graph.open_loop(limit, enter, &initial);
        let carried = std::array::from_fn(|k| recording.real(carried[k]));
        (recording.real(index), carried)
    });
    let closed = opened.and_then(|(index, carried)| {
        let (next, again) = body(index, carried);
        recorder::with(|recording| {
            let (next, again) = (recording.values(&next), recording.value(again.holds));
            let results = recording.graph.close_loop(&next, again);
            std::array::from_fn(|k| recording.real(results[k]))
        })
    });
    closed.expect("only a builder draws, and it exists only during a build")
}

/// Where `enter` holds, the first candidate that `attempt` accepts, or NaN if it accepts none.
pub(super) fn by_rejection(
    enter: Condition,
    otherwise: Real,
    attempt: impl FnOnce() -> (Real, Condition),
) -> Real {
    let [accepted] = repeat(MAX_ATTEMPTS, enter, [otherwise], |_, _| {
        let (candidate, accept) = attempt();
        // An undecided test rejects.
        let accept = Condition::decided(accept.holds);
        ([accept.pick(candidate, f64::NAN)], !accept)
    });
    accepted
}
