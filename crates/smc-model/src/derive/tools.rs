//! The inputs and outputs of programs, as [`Real`]s.

use std::collections::HashSet;
use std::sync::Arc;

use smc_core::Result;
use smc_core::graph::{self, Keep, Op, Program, Value};

use crate::Real;
pub use crate::real::BuildId;
use crate::recorder::{self, Recording, record};

pub fn column(index: usize) -> Real {
    Real::input(Op::Column(index as u32))
}

pub fn scratch(index: usize) -> Real {
    Real::input(Op::Scratch(index as u32))
}

pub fn parameter(index: usize) -> Real {
    Real::input(Op::Parameter(index as u32))
}

pub fn series(index: usize) -> Real {
    Real::input(Op::Series(index as u32))
}

/// A fresh standard normal draw for each particle.
pub fn normal() -> Real {
    record([], |graph, []| graph.normal())
}

pub fn step() -> Real {
    Real::input(Op::Step)
}

pub fn particle() -> Real {
    Real::input(Op::Particle)
}

pub fn log_weight() -> Real {
    Real::input(Op::LogWeight)
}

/// A fresh draw from (0, 1) for each particle.
pub fn uniform() -> Real {
    record([], |graph, []| graph.uniform())
}

pub fn fetch(field: usize, page: Real, position: Real) -> Real {
    record([page, position], |graph, [page, position]| {
        graph.push(Op::Fetch(field as u32, page, position))
    })
}

/// Which graph is open, if one is.
pub fn open_graph() -> Option<BuildId> {
    recorder::with(|recording| recording.id)
}

/// Notes a mistake, which fails the cutting of any program from the open graph.
pub fn reject(mistake: String) {
    recorder::reject(mistake);
}

pub fn has_mistake() -> bool {
    recorder::with(|recording| recording.graph.mistake().is_some()) == Some(true)
}

/// The nodes on which `roots` depend, in order.
pub(crate) fn needed(roots: &[Real]) -> Vec<(Value, Op)> {
    recorder::with_open(|recording| {
        let roots = recording.values(roots);
        let needed = recording.graph.needed(roots).into_iter();
        needed
            .map(|value| (value, recording.graph.node(value).op))
            .collect()
    })
}

/// Whether `roots` depend on such an operation.
pub fn uses(roots: &[Real], is_such: impl Fn(Op) -> bool) -> bool {
    needed(roots).into_iter().any(|(_, op)| is_such(op))
}

/// What a program gives. [`graph::Outputs`] explains the fields.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    /// New values of the first columns.
    pub columns: Vec<Real>,
    pub log_weight: Option<Real>,
    pub accepted: Option<Real>,
    /// New values of the first scratch columns.
    pub scratch: Vec<Real>,
    /// A page of the store, and its fields.
    pub keep: Option<(Real, Vec<Real>)>,
    pub summaries: Vec<Real>,
    /// Values from an earlier program, whose shared faults may show only in this one.
    pub suspects: Vec<Real>,
}

impl Outputs {
    pub fn cut(self) -> Result<Arc<Program>> {
        recorder::with_open(|recording| {
            let mut numbered = |reals| Vec::from_iter((0..).zip(recording.values(reals)));
            let mut outputs = graph::Outputs {
                columns: numbered(&self.columns),
                scratch: numbered(&self.scratch),
                log_weight: self.log_weight.map(|x| recording.value(x)),
                accepted: self.accepted.map(|x| recording.value(x)),
                keep: self.keep.map(|(page, fields)| Keep {
                    page: recording.value(page),
                    fields: recording.values(&fields),
                }),
                summaries: recording.values(&self.summaries),
                checks: Vec::new(),
            };
            if let Some(log_weight) = self.log_weight {
                outputs.checks = checks_of(recording, &self.suspects);
                outputs
                    .checks
                    .retain(|&(holds, _)| recording.graph.node(holds).is_shared());
                outputs.checks.extend(checks_of(
                    recording,
                    &[&self.columns[..], &[log_weight]].concat(),
                ));
            }
            Program::new(recording.graph.clone(), outputs).map(Arc::new)
        })
    }
}

/// The checks that explain a value on which `roots` depend, the earliest value's first.
fn checks_of(recording: &mut Recording, roots: &[Real]) -> Vec<(Value, String)> {
    let roots = recording.values(roots);
    let needed: HashSet<Value> = recording.graph.needed(roots).into_iter().collect();
    let mut checks = Vec::from_iter(
        recording
            .checks
            .iter()
            .filter(|check| needed.contains(&check.explains)),
    );
    checks.sort_by_key(|check| check.explains);
    let mut seen = HashSet::new();
    checks.retain(|check| seen.insert(check.holds));
    checks
        .iter()
        .map(|check| (check.holds, check.cause.clone()))
        .collect()
}
