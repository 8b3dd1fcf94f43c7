//! The densities of a model's states, for the algorithms that weigh states which they did not draw.

use smc_core::graph::Op;
use smc_core::{Error, Result};

use super::{Derivation, Mutation, Part, scratch, substitute, uses};
use crate::definition::Outcome;
use crate::distributions::family::Family;
use crate::{Condition, Real, Unknown, faults};

/// An algorithm that needs densities, as its refusals describe it.
#[derive(Clone, Copy)]
pub struct DensityUser {
    pub name: &'static str,
    /// What to use instead.
    pub others: &'static str,
}

impl DensityUser {
    fn refuse(self, reason: &str) -> Error {
        Error::setting("method", format!("{} {reason}", self.name))
    }

    fn refuse_draw(self) -> Error {
        self.refuse(
            "cannot weigh an observation that uses an intermediate draw; keep that draw as a state",
        )
    }
}

#[doc(hidden)]
impl Derivation<'_> {
    /// The log-density of the step's data, given these new states.
    pub fn observation_density(&self, states: &[Real]) -> Real {
        self.given(states, &[self.definition.log_weights.iter().sum()])[0]
    }

    /// Whether that depends on the previous state.
    pub fn observes_previous(&self) -> bool {
        let seen = self.observation_density(&self.unknown_states());
        uses(&[seen], |op| matches!(op, Op::Column(_)))
    }

    /// As a function of the previous state in the columns, the log-density of moving to `states`
    /// and seeing the step's data. It may lack terms that do not depend on the columns, and leaves the
    /// transitions' requirements to the filter, which has checked them for every particle.
    pub fn backward_density(&self, states: &[Real], user: DensityUser) -> Result<Real> {
        let density = self.transition_density(user, |law, outcome| {
            faults::trusted_log_density(&**law, &outcome.values)
        })?;
        let (seen, sees_previous) = (
            self.definition.log_weights.iter().sum(),
            self.observes_previous(),
        );
        if self.is_random(seen) && (sees_previous || self.has_own_transition_density()) {
            return Err(user.refuse_draw());
        }
        let density = if sees_previous {
            density + seen
        } else {
            density
        };
        Ok(self.given(states, &[density])[0])
    }

    /// The log-density of a part's `states` and of any data that it sees, with every term that
    /// depends on the `unknowns`. The previous state is in the columns.
    pub fn joint_density(
        &self,
        part: Part,
        states: &[Real],
        unknowns: &[Unknown],
        user: DensityUser,
    ) -> Result<Real> {
        let checked = |law: &Family, outcome: &Outcome| {
            faults::log_density(&**law, &outcome.subject, &outcome.values)
        };
        let moved = match part {
            Part::Transition => self.given(states, &[self.transition_density(user, checked)?])[0],
            Part::Start => self.start_density(states, unknowns, user, checked)?,
        };
        match self.is_observed(part) {
            false => Ok(moved),
            true if self.is_random(self.definition.log_weights.iter().sum()) => {
                Err(user.refuse_draw())
            }
            true => Ok(moved + self.observation_density(states)),
        }
    }

    /// The bootstrap step, but a particle that `is_pinned` goes from `previous` to `states`.
    pub fn pinned(
        &self,
        part: Part,
        is_pinned: Condition,
        previous: &[Real],
        states: &[Real],
    ) -> Mutation {
        let either = |pinned: &[Real], drawn: &[Real]| {
            let pairs = pinned.iter().zip(drawn);
            Vec::from_iter(pairs.map(|(&pinned, &drawn)| is_pinned.pick(pinned, drawn)))
        };
        let columns = either(states, &self.bootstrap(part).columns);
        let log_weight = self.is_observed(part).then(|| {
            let (new, old) = (self.unknown_states(), self.columns());
            let pairs = (new.iter().copied().zip(columns.clone()))
                .chain(old.iter().copied().zip(either(previous, &old)));
            let seen = substitute(pairs, &[self.observation_density(&new)])[0];
            faults::unless_invalid(seen, &columns)
        });
        Mutation {
            columns,
            log_weight,
        }
    }

    /// Scratch columns, which mark where the new states are used.
    pub(super) fn unknown_states(&self) -> Vec<Real> {
        (0..self.definition.state_names.len())
            .map(scratch)
            .collect()
    }

    /// Whether `value` depends on a draw, once the new states are given.
    fn is_random(&self, value: Real) -> bool {
        uses(&self.given(&self.unknown_states(), &[value]), Op::is_draw)
    }

    fn transition_density(
        &self,
        user: DensityUser,
        term: impl Fn(&Family, &Outcome) -> Real,
    ) -> Result<Real> {
        if let Some(given) = self.definition.transition_density {
            return Ok(given);
        }
        let checked_term = |outcome: &Outcome| {
            let reason = match outcome.distribution.as_ref().map(|law| term(law, outcome)) {
                None => "is not drawn from a distribution",
                Some(term) if self.is_random(term) => "depends on an intermediate draw",
                Some(term) => return Ok(term),
            };
            Err(user.refuse(&format!(
                "needs a transition density, but {} {reason}; use {}, or give the model a \
                 `transition_density`",
                outcome.subject, user.others
            )))
        };
        self.definition.transitions.iter().map(checked_term).sum()
    }

    /// A start that has no density does no harm, so long as the unknowns cannot move it.
    fn start_density(
        &self,
        states: &[Real],
        unknowns: &[Unknown],
        user: DensityUser,
        term: impl Fn(&Family, &Outcome) -> Real,
    ) -> Result<Real> {
        let is_unknown = |op| {
            unknowns
                .iter()
                .any(|unknown| op == Op::Parameter(unknown.index as u32))
        };
        let (mut density, mut earlier) = (Real::from(0.0), Vec::new());
        for outcome in &self.definition.starts {
            let values = outcome.values.iter().copied();
            let pairs = Vec::from_iter(values.zip(states[outcome.first..].iter().copied()));
            let term = (outcome.distribution.as_ref())
                .map(|family| {
                    substitute([&earlier[..], &pairs].concat(), &[term(family, outcome)])[0]
                })
                .filter(|&term| !uses(&[term], Op::is_draw));
            match term {
                Some(term) => density += term,
                None if !uses(&outcome.values, is_unknown) => {}
                None => {
                    return Err(user.refuse(&format!(
                        "needs the density of {}, which depends on a fitted parameter but is not \
                         drawn directly from a distribution; use {}",
                        outcome.subject, user.others
                    )));
                }
            }
            earlier.extend(pairs);
        }
        Ok(density)
    }
}
