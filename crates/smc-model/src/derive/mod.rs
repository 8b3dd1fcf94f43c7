//! What algorithms derive from a model, and the tools with which they add to its graph.
//!
//! State k is column k. The model's parameters and series come before any that an algorithm declares.

mod affine;
mod cut;
mod densities;
mod exchanges;
mod fingerprints;
mod gaussian;
mod linear;
mod moments;
mod separation;
mod steps;
mod structure;
mod tools;

pub use crate::matrix::{Matrix, MatrixEntry};
pub use densities::DensityUser;
pub use exchanges::{Iterations, Piece, cut_at_exchanges};
pub use linear::{Affine, Equations, LinearForm, Source, Subject};
pub use moments::ObservedMoments;
pub use steps::{Mutation, Part};
pub use structure::Structure;
pub use tools::*;

pub use crate::bayes::{Effect, Point, Proposed, Purpose, Rows, Site, Target};
pub use crate::distributions::family::{Family, flatten};
pub use crate::faults::{explain, unless_invalid};
pub use crate::gradient::{jacobian, variable};
pub use crate::layout::{FactorColumn, Layout, Position, StoredTails};
pub use crate::loops::{repeat, repeat_while};
pub use crate::rewrite::substitute;

use std::sync::Arc;

use smc_core::graph::{Op, Program};
use smc_core::{Error, Result};

use crate::definition::Definition;
use crate::{Real, Support, faults};

/// A model, while [`derive`](crate::StateSpaceModel::derive) has a copy of its graph open.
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

    /// The model's parameter of this name, or the row's observation or covariate.
    ///
    /// # Errors
    /// If the model has none of that name.
    pub fn value(&self, name: &str) -> Result<Real> {
        let parameters = &self.definition.parameters;
        match parameters
            .iter()
            .position(|parameter| parameter.name() == name)
        {
            Some(index) => Ok(parameter(index)),
            None => self.entry_of(name).map(series),
        }
    }

    /// The mutation with `new` wherever it used `old`, such as a column in place of a parameter.
    pub fn replace(&self, mutation: Mutation, old: Real, new: Real) -> Mutation {
        let values = Vec::from_iter(mutation.columns.iter().copied().chain(mutation.log_weight));
        let mut columns = substitute([(old, new)], &values);
        let log_weight = mutation.log_weight.and_then(|_| columns.pop());
        Mutation {
            columns,
            log_weight,
        }
    }

    /// The entry of the series that holds this observation or covariate.
    #[doc(hidden)]
    pub fn entry_of(&self, name: &str) -> Result<usize> {
        let layout = &self.definition.layout;
        let known = [&layout.observation_names[..], &layout.covariate_names].concat();
        (layout.entry_of(name)).ok_or_else(|| Error::unknown("column of the data", name, known))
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

    /// The names of the states, derived quantities and observations that are angles.
    #[doc(hidden)]
    pub fn angle_names(&self) -> Vec<String> {
        let definition = self.definition;
        let is_angle = |family: &Family| matches!(family.support(), Support::Angle);
        let mut names = definition.declared_angles.clone();
        for outcome in definition.starts.iter().chain(&definition.transitions) {
            if outcome.distribution.as_ref().is_some_and(is_angle) {
                names.extend_from_slice(
                    &definition.state_names[outcome.first..][..outcome.values.len()],
                );
            }
        }
        let families = (definition.observations.iter())
            .flat_map(|observed| observed.values.iter().map(|_| &observed.distribution));
        let columns = definition.layout.observation_names.iter().zip(families);
        names.extend(
            columns
                .filter(|(_, family)| is_angle(family))
                .map(|(name, _)| name.clone()),
        );
        names
    }

    /// `states`, then the quantities derived from them.
    pub fn reported(&self, states: &[Real]) -> Vec<Real> {
        let derived = Vec::from_iter(self.definition.derived.iter().map(|&(_, value)| value));
        [states, &self.given(states, &derived)].concat()
    }

    /// The entries of the row that is being run: the observations and whatever else the model reads.
    #[doc(hidden)]
    pub fn series(&self) -> Vec<Real> {
        (0..self.definition.layout.width()).map(series).collect()
    }

    /// `values` at the row of this number, whose `entries` take the place of [`Self::series`].
    #[doc(hidden)]
    pub fn at_row(&self, values: &[Real], number: Real, entries: &[Real]) -> Vec<Real> {
        let row = self.series().into_iter().zip(entries.iter().copied());
        substitute(Vec::from_iter(row.chain([(step(), number)])), values)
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

    #[doc(hidden)]
    pub fn has_proposal(&self) -> bool {
        let mut outcomes = self
            .definition
            .starts
            .iter()
            .chain(&self.definition.transitions);
        outcomes.any(|outcome| outcome.proposal.is_some())
    }

    #[doc(hidden)]
    pub fn has_own_transition_density(&self) -> bool {
        self.definition.transition_density.is_some()
    }

    #[doc(hidden)]
    pub fn has_raw_log_weight(&self) -> bool {
        self.definition.has_raw_log_weight
    }

    /// The entries of the series that the proposals and, if asked, the look-ahead read.
    #[doc(hidden)]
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
    #[doc(hidden)]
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
