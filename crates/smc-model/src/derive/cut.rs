//! A part of a model cut at its new states, so that each can be looked at with the others given.

use std::collections::HashSet;

use smc_core::graph::{Op, Value};

use super::{Derivation, Part, needed, scratch, substitute};
use crate::{Real, faults, recorder};

/// Scratch column k stands for the new value of state k.
pub(super) struct CutPart {
    /// Each state and how it is made, in the order declared.
    pub states: Vec<(usize, Real)>,
    pub terms: Vec<Term>,
}

/// A term of the log-likelihood.
pub(super) struct Term {
    pub log_weight: Real,
    pub normal: Option<NormalObservation>,
}

/// An observation that is an affine function of standard normal draws of its own.
pub(super) struct NormalObservation {
    pub seen: Vec<Real>,
    pub drawn: Vec<Real>,
    pub noise: Vec<Value>,
}

impl Derivation<'_> {
    pub(super) fn cut(&self, part: Part) -> CutPart {
        let outcomes = self.outcomes(part);
        let made = outcomes
            .iter()
            .flat_map(|outcome| (outcome.first..).zip(outcome.values.iter().copied()));
        let made = Vec::from_iter(made);
        let new = self.definition.new_states().into_iter().enumerate();
        let pairs = (made.iter().copied().chain(new)).map(|(k, value)| (value, scratch(k)));
        let pairs = Vec::from_iter(pairs);
        let cut = |values: &[Real]| substitute(pairs.iter().copied(), values);

        let definitions = Vec::from_iter(made.iter().map(|&(_, value)| self.definition_of(value)));
        let states = made.iter().map(|state| state.0).zip(cut(&definitions));
        let seen = match self.is_observed(part) {
            true => &self.definition.log_weights[..],
            false => &[],
        };
        let term = |(index, log_weight)| Term {
            log_weight,
            normal: (self.normal_observation(index)).map(|normal| NormalObservation {
                drawn: cut(&normal.drawn),
                ..normal
            }),
        };
        CutPart {
            states: states.collect(),
            terms: cut(seen).into_iter().enumerate().map(term).collect(),
        }
    }

    /// What a state's variable stands for.
    fn definition_of(&self, variable: Real) -> Real {
        recorder::with_open(|recording| {
            let value = recording.value(variable);
            match recording.graph.node(value).op {
                Op::Alias(operand) => recording.real(operand),
                _ => variable,
            }
        })
    }

    fn normal_observation(&self, term: usize) -> Option<NormalObservation> {
        let observation = (self.definition.observations.iter()).find(|seen| seen.term == term)?;
        // Any other would only add nodes to the graph.
        if !matches!(observation.distribution.support(), crate::Support::Real) {
            return None;
        }
        let draws = |roots: &[Real]| {
            let nodes = needed(roots).into_iter();
            nodes.filter(|node| node.1.is_draw())
        };
        let given = draws(&[self.definition.log_weights[term]]).map(|draw| draw.0);
        let given = HashSet::<Value>::from_iter(given);
        let drawn = faults::draw(&*observation.distribution, &observation.subject);
        let fresh = Vec::from_iter(draws(&drawn).filter(|draw| !given.contains(&draw.0)));
        let noise = Vec::from_iter(fresh.iter().map(|draw| draw.0));
        let are_normal = fresh.iter().all(|draw| matches!(draw.1, Op::Normal(_)));
        let is_noise = |value, _| noise.binary_search(&value).is_ok();
        (are_normal && noise.len() >= drawn.len() && super::affine::is_affine(&drawn, is_noise))
            .then(|| NormalObservation {
                seen: observation.values.clone(),
                drawn,
                noise,
            })
    }
}
