//! IF2's step. A particle's columns are its states, any Kalman filter of the linear ones, then its
//! unconstrained parameters.

use smc_engine::{Input, Inputs, Mutation, Part, PerFilter, PerParticle};
use smc_model::derive::{self, substitute};
use smc_model::{Condition, Real};

use crate::fit::unknowns::Fitted;

/// What IF2's step reads besides the model's inputs. Those of more than one number have one for each fitted
/// parameter.
#[derive(Clone, Copy)]
pub(super) struct Perturbation {
    /// The particle's unconstrained parameters.
    pub free: Input<PerParticle>,
    /// Whether it starts afresh from the centre.
    pub is_lost: Input<PerFilter>,
    pub centre: Input<PerFilter>,
    /// What is added to it otherwise.
    pub shift: Input<PerFilter>,
    /// Of each step that it takes.
    pub random_walk_sd: Input<PerFilter>,
    /// If units take turns: the page of the store that has this one's own parameters.
    pub page: Option<Input<PerFilter>>,
}

impl Perturbation {
    pub fn declare(inputs: &mut Inputs, size: usize, has_store: bool) -> Self {
        Self {
            free: inputs.column("unconstrained parameters", size),
            is_lost: inputs.parameter("whether the search is lost", size),
            centre: inputs.parameter("centre", size),
            shift: inputs.parameter("shift", size),
            random_walk_sd: inputs.parameter("random walk's sd", size),
            page: has_store.then(|| inputs.parameter("page", 1)),
        }
    }

    /// The page and its fields, which are the specific parameters.
    pub fn kept(self, fitted: &[Fitted]) -> Option<(Real, Vec<Real>)> {
        let own = self
            .free
            .reals()
            .into_iter()
            .zip(fitted)
            .filter(|pair| pair.1.is_specific);
        Some((self.page?.real(), own.map(|pair| pair.0).collect()))
    }

    /// The mutation of the start or the transition, after a random step of the particle's parameters.
    pub fn perturbed(self, mutation: &Mutation, fitted: &[Fitted], part: Part) -> Mutation {
        let [is_lost, centre, shift, sds] =
            [self.is_lost, self.centre, self.shift, self.random_walk_sd].map(Input::reals);
        let (mut free, mut pairs, mut is_held, mut fields) =
            (self.free.reals(), Vec::new(), Condition::from(true), 0..);
        for (
            k,
            Fitted {
                unknown,
                is_specific,
                ..
            },
        ) in fitted.iter().enumerate()
        {
            free[k] = match part {
                Part::Start => {
                    let last = match self
                        .page
                        .filter(|_| *is_specific)
                        .zip(is_specific.then(|| fields.next()).flatten())
                    {
                        Some((page, field)) => {
                            derive::fetch(field, page.real(), derive::particle())
                        }
                        None => free[k] + shift[k],
                    };
                    derive::normal().mul_add(sds[k], is_lost[k].eq(1.0).pick(centre[k], last))
                }
                // One that only the start uses takes its whole step there, where the data can judge it.
                Part::Transition if unknown.acts_only_at_start => free[k],
                Part::Transition => derive::normal().mul_add(sds[k], free[k]),
            };
            is_held = is_held & unknown.reach(free[k]).le(1.0);
            pairs.push((derive::parameter(unknown.index), unknown.constrain(free[k])));
        }
        let flat = Vec::from_iter(mutation.columns.iter().copied().chain(mutation.log_weight));
        let mut columns = substitute(pairs, &flat);
        let log_weight = columns.drain(mutation.columns.len()..).next();
        Mutation {
            columns: [columns, free].concat(),
            log_weight: log_weight.map(|seen| is_held.pick(seen, f64::NEG_INFINITY)),
        }
    }
}
