//! The reasons why a value may be NaN, which are computed only once a run has failed.

use std::collections::{BTreeSet, HashSet};

use crate::recorder::{self, FaultCheck};
use crate::{Condition, Real};

/// How far back a message looks for the names that a value depends on.
const MAX_NODES_SEARCHED: usize = 256;
const MAX_NAMES_LISTED: usize = 8;

/// Notes that `value` is faulty, for this `cause`, wherever `holds` is not true.
pub fn explain(value: Real, holds: Condition, cause: String) {
    if holds.holds.as_constant() == Some(1.0) {
        return;
    }
    recorder::with(|recording| {
        let (explains, holds) = (recording.value(value), recording.value(holds.holds));
        recording.checks.push(FaultCheck {
            explains,
            holds,
            cause,
        });
    });
}

/// The end of a message: the nearest parameters and states behind `real`, if there are any.
pub(crate) fn dependencies(real: Real) -> String {
    let names = recorder::with(|recording| {
        let mut unvisited = vec![recording.value(real)];
        let (mut visited, mut names) = (HashSet::new(), BTreeSet::new());
        while let Some(value) = unvisited.pop()
            && visited.len() < MAX_NODES_SEARCHED
            && names.len() < MAX_NAMES_LISTED
        {
            if let Some(name) = recording.graph.name_of(value) {
                names.insert(format!("`{name}`"));
            } else if visited.insert(value) {
                let (graph, op) = (&recording.graph, recording.graph.node(value).op);
                unvisited.extend(op.list().into_iter().flat_map(|list| graph.items(list)));
                unvisited.extend(op.operands());
            }
        }
        Vec::from_iter(names).join(", ")
    });
    match names {
        Some(names) if !names.is_empty() => format!(" (it depends on {names})"),
        _ => String::new(),
    }
}
