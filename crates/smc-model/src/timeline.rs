//! Finds the parts that a model lacks, and the values that it uses when they do not exist.

use std::collections::HashSet;

use smc_core::graph::Op;
use smc_core::{Error, Result};

use crate::definition::Definition;
use crate::derive::{Derivation, Outputs, Part, cut_at_exchanges, needed, scratch, uses};
use crate::{Real, recorder};

/// Gives the first mistake in a model whose recording is still open.
pub(crate) fn check(definition: &Definition) -> Result<()> {
    let recorded = || recorder::with_open(|recording| recording.graph.mistake().map(str::to_owned));
    let model = Derivation::new(definition);
    let mistake = recorded()
        .or_else(|| missing_part(definition))
        .or_else(|| misplaced_value(definition, &model));
    if let Some(mistake) = recorded().or(mistake) {
        return Err(Error::Model(mistake));
    }
    // Cutting finds the values that have escaped from a loop or another model.
    let extras = definition
        .look_ahead
        .iter()
        .chain(&definition.transition_density);
    let summaries = extras
        .chain(definition.derived.iter().map(|(_, value)| value))
        .copied()
        .collect();
    let step = model.guided(Part::Transition).into();
    let program = Outputs { summaries, ..step }.cut()?;
    match program.is_coupled() {
        true => cut_at_exchanges(&program).map(drop),
        false => Ok(()),
    }
}

fn missing_part(definition: &Definition) -> Option<String> {
    let moves = |first| {
        definition
            .transitions
            .iter()
            .any(|outcome| outcome.first == first)
    };
    if let Some(start) = definition.starts.iter().find(|start| !moves(start.first)) {
        let name = &definition.state_names[start.first];
        return Some(format!("the state `{name}` has no transition"));
    }
    let is_start_guided = definition
        .starts
        .iter()
        .any(|start| start.proposal.is_some());
    let mistake = if definition.starts.is_empty() {
        "it has no state"
    } else if definition.log_weights.is_empty() {
        "it has no observation"
    } else if definition.transition_first && definition.layout.lacks_starting_time() {
        "a transition comes first, so it needs the time of the start; use `time_since` or \
         `time_with_lead`"
    } else if definition.transition_first && is_start_guided {
        "a transition comes first, so the start is not observed and takes no proposal"
    } else {
        return None;
    };
    Some(mistake.to_owned())
}

fn misplaced_value(definition: &Definition, model: &Derivation) -> Option<String> {
    let (starts, states) = (definition.starting_states(), definition.new_states());
    // Scratch columns stand for the new states, and so mark where they are used.
    let unknown = Vec::from_iter((0..states.len()).map(scratch));
    let reaches = |values: &[Real], is_such: &dyn Fn(Op) -> bool| {
        uses(&model.given(&unknown, values), is_such)
    };
    let is_previous = |op| matches!(op, Op::Column(_));
    let is_new = |op| matches!(op, Op::Scratch(_));
    let is_observed = |op| matches!(op, Op::Series(k) if definition.layout.is_observation(k));
    let is_initial = |op| matches!(op, Op::Series(k) if definition.layout.is_initial(k));
    let derived = Vec::from_iter(definition.derived.iter().map(|&(_, value)| value));
    let later = Vec::from_iter(model.guided(Part::Transition).log_weight);

    let mistake = if reaches(&starts, &|op| is_previous(op) || is_new(op)) {
        "a state's start uses `previous()` or the result of a transition; use `initial()` for \
         another state's starting value"
    } else if reaches(&starts, &is_observed) {
        "a state's start uses an observation, whose distribution depends on that start"
    } else if share_a_draw(&starts, &[&later[..], &states].concat()) {
        "a transition or observation uses `initial()` or a draw made for a state's start, which is \
         not kept; make it a state of its own"
    } else if uses(&[&later[..], &states, &derived].concat(), is_initial) {
        "only a state's start may use a covariate's `initial()`; use `previous()` or `now()`"
    } else if reaches(&derived, &|op| matches!(op, Op::SeriesAt(..))) {
        "a derived quantity takes sub-steps; make it a state of its own"
    } else if reaches(&derived, &|op| matches!(op, Op::Coupled(_))) {
        "a derived quantity sums over the units; make it a state of its own"
    } else if reaches(definition.look_ahead.as_slice(), &|op| {
        is_new(op) || op.is_draw()
    }) {
        "its look-ahead uses a draw or the result of a transition, but comes before them"
    } else if reaches(definition.transition_density.as_slice(), &Op::is_draw) {
        "its transition density uses a draw"
    } else if reaches(&derived, &|op| {
        is_previous(op) || op.is_draw() || is_observed(op)
    }) {
        "a derived quantity uses `previous()`, a draw or an observation; make it a state of its own"
    } else {
        return first_observation_uses_transition(definition, model);
    };
    Some(mistake.to_owned())
}

fn first_observation_uses_transition(
    definition: &Definition,
    model: &Derivation,
) -> Option<String> {
    let first = [model.guided(Part::Start).log_weight?];
    let unknown = Vec::from_iter((0..definition.state_names.len()).map(scratch));
    let seen = needed(&[model.observation_density(&unknown)]);
    let seen = Vec::from_iter(seen.into_iter().filter_map(|(_, op)| match op {
        Op::Scratch(column) => Some(column as usize),
        _ => None,
    }));
    let accumulator = seen.iter().find(|k| definition.accumulators.contains(k));
    if let Some(&column) = accumulator.filter(|_| !definition.transition_first) {
        let remedy = match definition.layout.timing.covariate {
            Some(_) => "start earlier, with `time_with_lead` or `time_since`",
            None => "call `transition_first()`",
        };
        return Some(format!(
            "an observation uses the accumulator `{}`, which is 0 at the first row, since no time has \
             passed; {remedy}",
            definition.state_names[column]
        ));
    }
    let named = seen.into_iter().find(|k| definition.named.contains(k));
    let previous = needed(&first).into_iter().find_map(|(_, op)| match op {
        Op::Column(column) => definition.state_names.get(column as usize),
        _ => None,
    });
    let used = match (previous, named) {
        (Some(name), _) => format!("the previous value of `{name}`"),
        (_, Some(column)) => format!("the named value `{}`", definition.state_names[column]),
        _ if share_a_draw(&definition.new_states(), &first) => "a transition's draw".to_owned(),
        _ => return None,
    };
    Some(format!(
        "an observation uses {used}, but no transition comes before the first observation; call \
         `transition_first()`, or keep that value as a state"
    ))
}

fn share_a_draw(some: &[Real], others: &[Real]) -> bool {
    let draws = |roots| -> HashSet<Op> {
        needed(roots)
            .into_iter()
            .map(|(_, op)| op)
            .filter(|op| op.is_draw())
            .collect()
    };
    !draws(some).is_disjoint(&draws(others))
}
