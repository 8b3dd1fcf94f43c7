//! What algorithms derive from a model, and the tools with which they add to its graph.
//!
//! State k is column k. The model's parameters and series come first, and an algorithm's own follow.

mod densities;
mod gaussian;
mod layout;
mod matrix;
mod steps;
mod tools;

pub use densities::Asker;
pub(crate) use layout::DatePart;
pub use layout::{Layout, Position};
pub use matrix::{Entry, Matrix};
pub use steps::{Part, Step};
pub use tools::*;

pub use crate::bayes::{Point, Proposed, Purpose, Rows, Target};
pub use crate::faults::explain;
pub use crate::gradient::{jacobian, variable};
pub use crate::loops::{repeat, repeat_while};
pub use crate::rewrite::substitute;

use std::sync::Arc;

use smc_core::Result;
use smc_core::graph::{Op, Program};

use crate::definition::Definition;
use crate::{Real, faults};

/// A model, while a copy of its graph is open.
pub struct Derivation<'a> {
    definition: &'a Definition,
}

impl<'a> Derivation<'a> {
    pub(crate) fn new(definition: &'a Definition) -> Self {
        Self { definition }
    }

    /// The columns that hold the state.
    pub fn columns(&self) -> Vec<Real> {
        (0..self.definition.state_names.len()).map(column).collect()
    }

    /// The algorithm's own parameter.
    pub fn parameter(&self, index: usize) -> Real {
        Real::input(Op::Parameter(
            (self.definition.parameters.len() + index) as u32,
        ))
    }

    /// How many entries of a step's row are the model's.
    pub fn series_width(&self) -> usize {
        self.definition.layout.width()
    }

    /// The algorithm's own entry of the step's row.
    pub fn series(&self, index: usize) -> Real {
        Real::input(Op::Series((self.definition.layout.width() + index) as u32))
    }

    /// `values` at another step. If `is_second_row`, that step's series follows the usual one.
    pub fn at_step(&self, values: &[Real], other: Real, is_second_row: bool) -> Vec<Real> {
        let slots = if is_second_row {
            self.definition.layout.width()
        } else {
            0
        };
        let row = (0..slots).map(|k| (Real::input(Op::Series(k as u32)), self.series(k)));
        substitute(Vec::from_iter(row.chain([(step(), other)])), values)
    }

    /// The names of the states, then of the derived quantities.
    pub fn reported_names(&self) -> Vec<String> {
        let derived = self.definition.derived.iter().map(|(name, _)| name);
        self.definition
            .state_names
            .iter()
            .chain(derived)
            .cloned()
            .collect()
    }

    /// `states`, then the quantities derived from them.
    pub fn reported(&self, states: &[Real]) -> Vec<Real> {
        let derived = Vec::from_iter(self.definition.derived.iter().map(|&(_, value)| value));
        [states, &self.given(states, &derived)].concat()
    }

    /// The logarithm of the look-ahead, from the columns. Where it is not finite, it is a fault.
    pub fn look_ahead(&self) -> Option<Real> {
        let given = self.definition.look_ahead?;
        let value = given.is_finite().pick(given, f64::NAN);
        let cause = format!(
            "the look-ahead is not finite{}",
            faults::dependencies(given)
        );
        explain(value, given.is_finite(), cause);
        Some(value)
    }

    pub fn has_proposal(&self) -> bool {
        let mut outcomes = self
            .definition
            .starts
            .iter()
            .chain(&self.definition.transitions);
        outcomes.any(|outcome| outcome.proposal.is_some())
    }

    pub fn has_own_transition_density(&self) -> bool {
        self.definition.transition_density.is_some()
    }

    pub fn has_raw_log_weight(&self) -> bool {
        self.definition.has_raw_log_weight
    }

    /// The entries of the series that the proposals and, if asked, the look-ahead read.
    pub fn guiding_series(&self, with_look_ahead: bool) -> Vec<usize> {
        let outcomes = self
            .definition
            .starts
            .iter()
            .chain(&self.definition.transitions);
        let proposals = outcomes.filter_map(|outcome| outcome.proposal.as_ref());
        let mut roots =
            Vec::from_iter(proposals.flat_map(|proposal| faults::draw(&**proposal, "")));
        roots.extend(self.definition.look_ahead.filter(|_| with_look_ahead));
        let slot = |(_, op)| match op {
            Op::Series(k) => Some(k as usize),
            _ => None,
        };
        needed(&roots).into_iter().filter_map(slot).collect()
    }

    /// Cuts a program that may move the model's particles.
    pub fn program(&self, mut outputs: Outputs) -> Result<Arc<Program>> {
        // An unobserved start has no log-weight to fail, so its faults show in the first transition.
        if self.definition.transition_first && outputs.log_weight.is_some() {
            outputs.suspects = self.definition.starting_states();
        }
        outputs.cut()
    }

    /// `values`, with `states` for the new ones.
    pub(crate) fn given(&self, states: &[Real], values: &[Real]) -> Vec<Real> {
        let new = self.definition.new_states();
        substitute(new.into_iter().zip(states.iter().copied()), values)
    }
}
