//! Remembers which inputs have been traced in the open graph. The graph itself knows an input only by
//! its place, which a handle of other inputs may share.

use std::cell::RefCell;

use smc_core::graph::Op;
use smc_model::derive::{BuildId, open_graph};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Signature {
    pub name: &'static str,
    pub first: Op,
    pub length: usize,
}

thread_local! {
    static TRACED: RefCell<(Option<BuildId>, Vec<Signature>)> = const { RefCell::new((None, Vec::new())) };
}

fn with_traced<T>(action: impl FnOnce(&mut Vec<Signature>) -> T) -> T {
    TRACED.with_borrow_mut(|(graph, traced)| {
        if std::mem::replace(graph, open_graph()) != open_graph() {
            traced.clear();
        }
        action(traced)
    })
}

pub(crate) fn note(input: Signature) {
    with_traced(|traced| traced.extend((!traced.contains(&input)).then_some(input)));
}

/// The name of such a traced input.
pub(crate) fn find(is_such: impl Fn(&Signature) -> bool) -> Option<&'static str> {
    with_traced(|traced| {
        traced
            .iter()
            .find(|input| is_such(input))
            .map(|input| input.name)
    })
}
