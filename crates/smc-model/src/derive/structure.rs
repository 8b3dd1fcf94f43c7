//! What a model's graph says of it, from which the default methods are chosen.

use smc_core::graph::Op;
use smc_core::math::Unary;

use super::linear::{Equations, Source, Subject};
use super::{DensityUser, Derivation, Part, needed, uses};
use crate::{Real, Support, recorder};

/// What the algorithms may count on in a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Structure {
    /// The columns of the states that are linear and Gaussian given the others, if integrating
    /// them out can gain anything.
    pub linear_states: Vec<usize>,
    /// Whether the whole model is linear and Gaussian.
    pub is_linear: bool,
    /// Whether a normal observation reads one of the linear states.
    pub observes_linear_states: bool,
    /// The equations of a transition that involve those states, and the normal draws in them.
    #[doc(hidden)]
    pub linear_size: [usize; 2],
    /// The number of normal draws behind a transition that is Gaussian given the past, in a model
    /// that has any Gaussian noise.
    pub gaussian_noises: Option<usize>,
    /// Whether the log-likelihood of a row has no steps or edges in the state.
    pub has_smooth_likelihood: bool,
    /// Whether backward sampling can weigh a transition.
    pub has_transition_density: bool,
    /// Whether it has a [proposal](crate::ModelBuilder::propose).
    pub has_proposal: bool,
    /// Whether a state or an observation's distribution uses an observed value.
    pub reads_observations: bool,
    /// Whether it [sums over the units](crate::ModelBuilder::coupled) of a panel. It then counts as a simulator.
    pub is_coupled: bool,
}

impl Derivation<'_> {
    pub(crate) fn structure(&self) -> Structure {
        if self.definition.is_coupled {
            return Structure {
                is_coupled: true,
                ..Structure::default()
            };
        }
        let form = self.linear_form();
        let parts = [&form.start, &form.transition];
        let numbers = Vec::from_iter(
            parts
                .iter()
                .flat_map(|part| part.each.iter().flat_map(|equation| equation.1.numbers())),
        );
        let is_integrated = |part: &&Equations<Real>| part.log_weight.as_constant() == Some(0.0);
        let is_state = |term: &(Source, Real)| !matches!(term.0, Source::Noise(_));
        let layout = &self.definition.layout;
        let [start, transition] = [Part::Start, Part::Transition].map(|p| self.gaussian_noise(p));
        let has_noise = start.is_ok_and(|noise| !noise.is_empty());
        let user = DensityUser {
            name: "",
            others: "",
        };
        let each = &form.transition.each;
        let structure = Structure {
            is_linear: form.states.len() == self.definition.state_names.len()
                && parts.iter().all(is_integrated)
                && !uses(&numbers, Op::is_draw),
            observes_linear_states: each.iter().any(|(subject, affine)| {
                matches!(subject, Subject::Observed(_)) && affine.terms.iter().any(is_state)
            }),
            linear_size: [
                each.iter()
                    .filter(|equation| !equation.1.terms.is_empty())
                    .count(),
                form.transition.noises,
            ],
            gaussian_noises: (transition.ok().map(|noise| noise.len()))
                .filter(|&noises| noises > 0 || has_noise),
            has_smooth_likelihood: self.has_smooth_likelihood(),
            has_transition_density: self.backward_density(&self.unknown_states(), user).is_ok(),
            has_proposal: self.has_proposal(),
            reads_observations: uses(
                &numbers,
                |op| matches!(op, Op::Series(k) if layout.is_observation(k)),
            ),
            linear_states: form.states,
            is_coupled: false,
        };
        // A graph too large to analyse is a simulator.
        let is_sound = recorder::with_open(|recording| recording.graph.mistake().is_none());
        if is_sound {
            structure
        } else {
            Structure::default()
        }
    }

    fn has_smooth_likelihood(&self) -> bool {
        let new = self.unknown_states();
        let is_state = |op| matches!(op, Op::Scratch(_) | Op::Column(_));
        let has_moving_edge = |support| match support {
            Support::Between(low, high) | Support::Censored { low, high, .. } => {
                uses(&self.given(&new, &[low, high]), is_state)
            }
            _ => false,
        };
        let seen = [self.observation_density(&new)];
        let stepped = needed(&seen).into_iter().filter_map(|(_, op)| match op {
            Op::Unary(Unary::Floor, operand) | Op::Lookup(_, operand) | Op::Element(_, operand) => {
                Some(operand)
            }
            _ => None,
        });
        let stepped = Vec::from_iter(stepped);
        let stepped = recorder::with_open(|recording| recording.reals(&stepped));
        let mut observations = self.definition.observations.iter();
        uses(&seen, |op| matches!(op, Op::Scratch(_)))
            && !uses(&stepped, is_state)
            && !observations.any(|seen| has_moving_edge(seen.distribution.support()))
    }
}
