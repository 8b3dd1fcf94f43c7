//! Records a part of the graph again, with some of its values replaced.

use std::collections::HashMap;

use smc_core::graph::{Graph, LoopId, Op, Table, Value};
use smc_core::math::Binary;

use crate::Real;
use crate::recorder::{self, FaultCheck, Recording};

/// Each of `roots` with every `(old, new)` pair replaced at once. Draws keep their random numbers.
pub fn substitute(pairs: impl IntoIterator<Item = (Real, Real)>, roots: &[Real]) -> Vec<Real> {
    substitute_with_tails(None, pairs, roots)
}

/// As [`substitute`]. Where it changes the place of an entry in the series' tail, that place is then one
/// in the table of `tails`.
pub(crate) fn substitute_with_tails(
    tails: Option<Table>,
    pairs: impl IntoIterator<Item = (Real, Real)>,
    roots: &[Real],
) -> Vec<Real> {
    let mut rewriter = Rewriter {
        tails,
        ..Rewriter::default()
    };
    for (old, new) in pairs {
        rewriter.replace(old, new);
    }
    let rewritten = rewriter.apply(roots);
    rewriter.finish();
    rewritten
}

/// Remembers what each value has become, so that replacements can build on one another.
#[derive(Default)]
pub(crate) struct Rewriter {
    done: HashMap<Value, Value>,
    /// For each loop being copied, the copy's index and carried values.
    variables: HashMap<LoopId, (Value, Vec<Value>)>,
    /// For each copied `Repeat`, the copy's results.
    results: HashMap<Value, Vec<Value>>,
    tails: Option<Table>,
}

/// A copy of a loop, to which more can be added.
pub(crate) struct OpenCopy {
    pub carried: Vec<Value>,
    pub initial: Vec<Value>,
    pub next: Vec<Value>,
    again: Value,
}

impl Rewriter {
    /// One that puts each `(old, new)` pair's new value in the place of the old.
    pub fn of(pairs: impl IntoIterator<Item = (Value, Value)>) -> Self {
        Self {
            done: pairs.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Puts `new` in the place of `old`. False if `old` has already been used as it was.
    pub fn replace(&mut self, old: Real, new: Real) -> bool {
        recorder::with_open(|recording| {
            let (old, new) = (recording.value(old), recording.value(new));
            self.done.insert(old, new).is_none()
        })
    }

    pub fn apply(&mut self, roots: &[Real]) -> Vec<Real> {
        recorder::with_open(|recording| {
            let roots = recording.values(roots);
            let rewritten = self.rewrite(&mut recording.graph, &roots);
            recording.reals(&rewritten)
        })
    }

    /// Gives the new values the explanations that the old ones have.
    pub fn finish(mut self) {
        recorder::with_open(|Recording { graph, checks, .. }| {
            for index in 0..checks.len() {
                let FaultCheck {
                    explains, holds, ..
                } = checks[index];
                if let Some(&new) = self.done.get(&explains).filter(|&&new| new != explains) {
                    checks.push(FaultCheck {
                        explains: new,
                        holds: self.rewrite(graph, &[holds])[0],
                        cause: checks[index].cause.clone(),
                    });
                }
            }
        });
    }

    pub fn rewrite(&mut self, graph: &mut Graph, roots: &[Value]) -> Vec<Value> {
        if graph.mistake().is_none() {
            for value in graph.outline(roots, |value| self.done.contains_key(&value)) {
                let new = self.copy(graph, value);
                self.done.insert(value, new);
            }
        }
        roots.iter().map(|&root| self.get(root)).collect()
    }

    /// Starts a copy of a loop, whose inputs must have been rewritten.
    pub fn open_copy(&mut self, graph: &mut Graph, id: LoopId) -> OpenCopy {
        let body = graph.body(id).clone();
        let index = graph.open_loop(body.limit, body.is_counted, self.get(body.enter));
        let initial: Vec<Value> = body.initial.iter().map(|&x| self.get(x)).collect();
        let carried: Vec<Value> = initial.iter().map(|&x| graph.carry(x)).collect();
        self.variables.insert(id, (index, carried.clone()));
        let mut next = self.rewrite(graph, &[&body.next[..], &[body.again]].concat());
        let again = next.remove(body.next.len());
        OpenCopy {
            carried,
            initial,
            next,
            again,
        }
    }

    /// Puts the copy in the place of `repeat`, and gives the new `Repeat` and its results.
    pub fn close_copy(
        &mut self,
        graph: &mut Graph,
        repeat: Value,
        copy: OpenCopy,
    ) -> (Value, Vec<Value>) {
        let results = graph.close_loop(&copy.next, copy.again);
        let new = match results.first().map(|&first| graph.node(first).op) {
            Some(Op::Result(new, _)) => new,
            _ => repeat,
        };
        self.done.insert(repeat, new);
        self.results.insert(repeat, results.clone());
        (new, results)
    }

    fn get(&self, value: Value) -> Value {
        self.done.get(&value).copied().unwrap_or(value)
    }

    fn copy(&mut self, graph: &mut Graph, value: Value) -> Value {
        let is_changed = |input| self.get(input) != input;
        if !graph.has_ended(value) && !graph.inputs(value).into_iter().any(is_changed) {
            return value;
        }
        let new = match graph.node(value).op {
            Op::Index(id) => self.variables.get(&id).map(|loop_| loop_.0),
            Op::Carried(id, k) => self.variables.get(&id).map(|loop_| loop_.1[k as usize]),
            Op::Result(repeat, k) => self.results.get(&repeat).map(|results| results[k as usize]),
            draw @ (Op::LoopUniform(_) | Op::LoopNormal(_)) => Some(graph.loop_draw(draw)),
            Op::Repeat(id) => {
                let copy = self.open_copy(graph, id);
                Some(self.close_copy(graph, value, copy).0)
            }
            Op::SeriesAt(base, offset) if let Some(tails) = self.tails => {
                let offset = graph.constant(offset.into());
                let place = graph.binary(Binary::Add, self.get(base), offset);
                Some(graph.push(Op::Lookup(tails, place)))
            }
            Op::Alias(operand) => Some(self.get(operand)),
            op => Some(graph.push_mapped(op, |operand| self.get(operand))),
        };
        new.unwrap_or_else(|| {
            graph.reject("a value computed inside a loop is used after it; return it instead");
            value
        })
    }
}
