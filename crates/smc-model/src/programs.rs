//! Cuts the programs that algorithms run from a model's one graph.

use std::collections::HashSet;
use std::sync::Arc;

use smc_core::Result;
use smc_core::graph::{Graph, Op, Outputs, Program, Value};

use crate::Real;
use crate::definition::Definition;
use crate::faults::{self, Check};
use crate::recorder::{self, Recording, Session};
use crate::timeline::Timeline;

/// A model's programs. State k is column k, parameter k is `Op::Parameter(k)` and observation k is
/// `Op::Series(k)`.
#[derive(Debug)]
pub struct Programs {
    /// Draws the start. Unless a transition comes first, it also weighs by the first observation.
    pub initial: Arc<Program>,
    /// Makes a transition, and weighs by the step's observation.
    pub step: Arc<Program>,
    /// Summarises the states.
    pub moments: Arc<Program>,
    /// As `initial`, but draws the observations into the columns after the states instead of
    /// weighing by them. Its log-weight, where `initial` has one, is 0, or NaN after a fault.
    pub simulate_initial: Arc<Program>,
    /// As `step`, likewise.
    pub simulate_step: Arc<Program>,
    /// Summarises the states and the drawn observations.
    pub simulate_report: Arc<Program>,
}

/// The results of a whole step.
struct Results {
    states: Vec<Real>,
    log_weight: Real,
    /// The states, then the drawn observations.
    simulated: Vec<Real>,
    simulated_log_weight: Real,
}

impl Programs {
    pub(crate) fn cut(definition: &Definition, session: &Session) -> Result<Self> {
        let results = record_results(definition);
        session.with(|recording| cut_programs(definition, &results, recording))
    }
}

fn record_results(definition: &Definition) -> Results {
    if definition.states.is_empty() {
        recorder::reject("it has no state");
    }
    let mut states = Vec::new();
    for state in &definition.states {
        let name = &state.name;
        let Some(transition) = &state.transition else {
            recorder::reject(format!("the state `{name}` has no transition"));
            continue;
        };
        let cause = format!(
            "the state `{name}` is not finite{}",
            transition.law.origin()
        );
        faults::explain(transition.value, transition.value.is_finite(), cause);
        states.push(transition.value);
    }
    if definition.observations.is_empty() {
        recorder::reject("it has no observation");
    }
    let (mut increment, mut simulated) = (Real::from(0.0), states.clone());
    for (column, observation) in (0..).zip(&definition.observations) {
        let (distribution, subject) = (
            &*observation.distribution,
            format!("`{}`", observation.name),
        );
        let observed = Real::input(Op::Series(column));
        recorder::name(observed, &observation.name);
        increment += faults::log_likelihood(distribution, &subject, observed);
        let drawn = faults::draw(distribution, &subject);
        let cause = format!("the value drawn for {subject} is not finite");
        faults::explain(drawn, drawn.is_finite(), cause);
        simulated.push(drawn);
    }
    Results {
        log_weight: faults::unless_invalid(increment, &states),
        simulated_log_weight: faults::unless_invalid(0.0.into(), &simulated),
        states,
        simulated,
    }
}

fn cut_programs(
    definition: &Definition,
    results: &Results,
    recording: &mut Recording,
) -> Result<Programs> {
    let starts = definition.states.iter().map(|state| state.start.value);
    let starts = recording.values(&Vec::from_iter(starts));
    let states = recording.values(&results.states);
    let simulated = recording.values(&results.simulated);
    let log_weight = recording.value(results.log_weight);
    let simulated_log_weight = recording.value(results.simulated_log_weight);
    let Recording { graph, checks, .. } = recording;
    checks.sort_by_key(|check| check.explains);

    let mut first = graph.clone();
    for (&state, &start) in states.iter().zip(&starts) {
        first.redirect(state, start);
    }
    let timeline = Timeline {
        definition,
        first: &first,
        later: graph,
        starts: &starts,
        states: &states,
        observed: [log_weight, simulated_log_weight],
    };
    if let Some(mistake) = timeline.mistake() {
        graph.reject(mistake);
    }

    // An unobserved start has no log-weight to fail, so its faults show in the first transition.
    let mut inherited = Vec::new();
    if definition.transition_first {
        inherited = checks_of(graph, checks, starts.iter().copied());
        inherited.retain(|&(holds, _)| graph.node(holds).is_shared());
    }
    let later = |columns, weight| program(graph, checks, &inherited, columns, Some(weight));
    let step = later(&states, log_weight)?;
    let simulate_step = later(&simulated, simulated_log_weight)?;
    let start = |columns, weight| match definition.transition_first {
        true => program(graph, &[], &[], &starts, None),
        false => program(&first, checks, &[], columns, Some(weight)),
    };
    Ok(Programs {
        initial: start(&states, log_weight)?,
        step,
        moments: summarise(states.len())?,
        simulate_initial: start(&simulated, simulated_log_weight)?,
        simulate_step,
        simulate_report: summarise(simulated.len())?,
    })
}

fn program(
    graph: &Graph,
    checks: &[Check],
    inherited: &[(Value, String)],
    columns: &[Value],
    log_weight: Option<Value>,
) -> Result<Arc<Program>> {
    let own = checks_of(graph, checks, columns.iter().copied().chain(log_weight));
    let outputs = Outputs {
        columns: (0..).zip(columns.iter().copied()).collect(),
        log_weight,
        checks: [inherited, &own].concat(),
        ..Outputs::default()
    };
    Program::new(graph.clone(), outputs).map(Arc::new)
}

/// The checks that explain a value on which `roots` depend.
fn checks_of(
    graph: &Graph,
    checks: &[Check],
    roots: impl IntoIterator<Item = Value>,
) -> Vec<(Value, String)> {
    let needed: HashSet<Value> = graph.needed(roots).into_iter().collect();
    checks
        .iter()
        .filter(|check| needed.contains(&check.explains))
        .map(|check| (check.holds, check.cause.clone()))
        .collect()
}

fn summarise(columns: usize) -> Result<Arc<Program>> {
    let mut graph = Graph::default();
    let columns = (0..columns as u32).map(|column| graph.push(Op::Column(column)));
    let outputs = Outputs {
        summaries: columns.collect(),
        ..Outputs::default()
    };
    Program::new(graph, outputs).map(Arc::new)
}
