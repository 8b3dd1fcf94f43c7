//! Separates the states and normal draws that can be integrated out from those that must be sampled.
//!
//! All begin as linear. One is sampled once something uses it in any other way.

use std::collections::{BTreeSet, HashSet};

use smc_core::graph::{Graph, Op, Value};

use super::affine::Operands;
use super::cut::CutPart;
use crate::recorder::{self, Recording};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Unknown {
    /// Its previous value or its new one.
    State(usize),
    Normal(Value),
}

/// The nodes of both parts.
struct Roots {
    states: Vec<(usize, Value)>,
    /// What each normal observation draws.
    observations: Vec<Vec<Value>>,
    observation_noise: HashSet<Value>,
    others: Vec<Value>,
}

pub(super) struct Separation {
    sampled: HashSet<Unknown>,
    /// The nodes behind which all is sampled.
    given: HashSet<Value>,
}

impl Separation {
    pub fn of(parts: &[CutPart; 2]) -> Self {
        recorder::with_open(|recording| {
            let (roots, graph) = (Roots::of(recording, parts), &recording.graph);
            let mut separation = Self {
                sampled: HashSet::new(),
                given: HashSet::new(),
            };
            let nodes = graph.outline(&roots.all(), |_| false);
            let nonlinear = nodes
                .iter()
                .flat_map(|&node| Operands::of(graph, node).others);
            separation.sample_behind(graph, nonlinear.chain(roots.others.iter().copied()));

            let is_random = separation.random_states(graph, &roots);
            for &node in &nodes {
                if let Some(factors) = Operands::of(graph, node).factors {
                    separation.settle_product(graph, factors, &roots, &is_random);
                }
            }
            let is_other_draw = |&node: &Value| {
                let op = graph.node(node).op;
                op.is_draw() && !matches!(op, Op::Normal(_))
            };
            if !separation.sampled.is_empty() || graph.needed(roots.all()).iter().any(is_other_draw)
            {
                separation.sample_the_idle(graph, &roots);
            }
            separation
        })
    }

    pub fn is_linear(&self, unknown: Unknown) -> bool {
        !self.sampled.contains(&unknown)
    }

    /// The linear unknowns that `roots` are affine functions of.
    pub fn behind(&self, graph: &Graph, roots: &[Value]) -> BTreeSet<Unknown> {
        let (mut found, mut seen, mut unvisited) =
            (BTreeSet::new(), HashSet::new(), roots.to_vec());
        while let Some(node) = unvisited.pop() {
            if !self.given.contains(&node) && seen.insert(node) {
                found.extend(unknown(graph, node).filter(|&unknown| self.is_linear(unknown)));
                unvisited.extend(Operands::of(graph, node).passing());
            }
        }
        found
    }

    fn sample_behind(&mut self, graph: &Graph, roots: impl IntoIterator<Item = Value>) {
        let mut unvisited = Vec::from_iter(roots);
        while let Some(node) = unvisited.pop() {
            if self.given.insert(node) {
                self.sampled.extend(unknown(graph, node));
                unvisited.extend(graph.inputs(node));
            }
        }
    }

    /// Of two factors that are both linear, the one that would integrate out less is sampled.
    fn settle_product(
        &mut self,
        graph: &Graph,
        factors: [Value; 2],
        roots: &Roots,
        is_random: &HashSet<usize>,
    ) {
        if factors.iter().any(|&factor| !graph.node(factor).varying) {
            return;
        }
        let behind = factors.map(|factor| self.behind(graph, &[factor]));
        let worth = behind.each_ref().map(|unknowns| {
            let count = |is_such: &dyn Fn(Unknown) -> bool| {
                unknowns.iter().filter(|&&unknown| is_such(unknown)).count()
            };
            [
                count(&|x| matches!(x, Unknown::Normal(z) if roots.observation_noise.contains(&z))),
                count(&|x| matches!(x, Unknown::Normal(_))),
                count(&|x| matches!(x, Unknown::State(k) if is_random.contains(&k))),
                unknowns.len(),
            ]
        });
        self.sample_behind(graph, [factors[usize::from(worth[1] < worth[0])]]);
    }

    /// The linear states that a linear normal draw reaches.
    fn random_states(&self, graph: &Graph, roots: &Roots) -> HashSet<usize> {
        let linear = (roots.states.iter()).filter(|state| self.is_linear(Unknown::State(state.0)));
        let made = Vec::from_iter(linear.map(|&(k, root)| (k, self.behind(graph, &[root]))));
        let mut random = HashSet::new();
        loop {
            let is_random = |unknown: &Unknown| match unknown {
                Unknown::Normal(_) => true,
                Unknown::State(k) => random.contains(k),
            };
            let reached = made.iter().filter(|state| state.1.iter().any(is_random));
            let reached = HashSet::from_iter(reached.map(|state| state.0));
            if reached.len() == random.len() {
                return random;
            }
            random = reached;
        }
    }

    /// It would only cost time to integrate out a state that has no Gaussian noise, states that nothing
    /// tells of, or a draw that moves only sampled states.
    fn sample_the_idle(&mut self, graph: &Graph, roots: &Roots) {
        let random = self.random_states(graph, roots);
        let states = Vec::from_iter(roots.states.iter().map(|state| state.0));
        let plain = states.iter().filter(|k| !random.contains(k));
        self.sampled.extend(plain.map(|&k| Unknown::State(k)));

        let made = |is_wanted: &dyn Fn(usize) -> bool| {
            let wanted = roots.states.iter().filter(|state| is_wanted(state.0));
            Vec::from_iter(wanted.map(|state| state.1))
        };
        let seen = roots.observations.concat();
        let telling = [made(&|k| !self.is_linear(Unknown::State(k))), seen.clone()].concat();
        let is_state = |unknown: &Unknown| matches!(unknown, Unknown::State(_));
        if !self.behind(graph, &telling).iter().any(is_state) {
            self.sampled.extend(states.into_iter().map(Unknown::State));
        }

        let linear = made(&|k| self.is_linear(Unknown::State(k)));
        let useful = self.behind(graph, &[linear, seen].concat());
        let all = self.behind(graph, &roots.all());
        let idle = all.difference(&useful);
        self.sampled
            .extend(idle.filter(|unknown| matches!(unknown, Unknown::Normal(_))));
    }
}

impl Roots {
    fn of(recording: &mut Recording, parts: &[CutPart; 2]) -> Self {
        let mut roots = Self {
            states: Vec::new(),
            observations: Vec::new(),
            observation_noise: HashSet::new(),
            others: Vec::new(),
        };
        for part in parts {
            let states = part.states.iter();
            (roots.states).extend(states.map(|&(k, made)| (k, recording.value(made))));
            for term in &part.terms {
                match &term.normal {
                    Some(normal) => {
                        roots.observations.push(recording.values(&normal.drawn));
                        roots.observation_noise.extend(&normal.noise);
                    }
                    None => roots.others.push(recording.value(term.log_weight)),
                }
            }
        }
        roots
    }

    fn all(&self) -> Vec<Value> {
        let states = self.states.iter().map(|state| &state.1);
        let all = states.chain(self.observations.iter().flatten());
        all.chain(&self.others).copied().collect()
    }
}

fn unknown(graph: &Graph, node: Value) -> Option<Unknown> {
    match graph.node(node).op {
        Op::Column(k) | Op::Scratch(k) => Some(Unknown::State(k as usize)),
        Op::Normal(_) => Some(Unknown::Normal(node)),
        _ => None,
    }
}
