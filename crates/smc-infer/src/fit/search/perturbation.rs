//! IF2's step. A particle's columns are its states, any Kalman filter of the linear ones, then its
//! unconstrained parameters.

use smc_engine::{Input, Mutation, Part, PerFilter, PerParticle};
use smc_model::derive::{self, substitute};
use smc_model::{Condition, Unknown};

/// What IF2's step reads besides the model's inputs.
#[derive(Clone, Copy)]
pub(super) struct Perturbation {
    /// The particle's unconstrained parameters.
    pub free: Input<PerParticle>,
    pub is_lost: Input<PerFilter>,
    /// One row's sd, as a share of a pass's.
    pub row_share: Input<PerFilter>,
    pub centre: Input<PerFilter>,
    pub random_walk_sd: Input<PerFilter>,
}

impl Perturbation {
    /// The mutation of the start or the transition, after a random step of the particle's parameters.
    pub fn perturbed(
        self,
        mutations: &[Mutation; 2],
        unknowns: &[Unknown],
        part: Part,
    ) -> Mutation {
        let flat = |part: Part| {
            let mutation = mutations[part as usize].clone();
            Vec::from_iter(mutation.columns.into_iter().chain(mutation.log_weight))
        };
        let (mut free, centre, sds) = (
            self.free.reals(),
            self.centre.reals(),
            self.random_walk_sd.reals(),
        );
        let (mut pairs, mut is_held) = (Vec::new(), Condition::from(true));
        for (k, unknown) in unknowns.iter().enumerate() {
            // One that only the start uses takes its whole step there, where the data can judge it.
            let is_used_later = !unknown.acts_only_at_start;
            let sd = if is_used_later {
                sds[k] * self.row_share.real()
            } else {
                sds[k]
            };
            free[k] = match part {
                Part::Start => derive::normal()
                    .mul_add(sd, self.is_lost.real().eq(1.0).pick(centre[k], free[k])),
                Part::Transition if is_used_later => derive::normal().mul_add(sd, free[k]),
                Part::Transition => free[k],
            };
            is_held = is_held & unknown.reach(free[k]).le(1.0);
            pairs.push((derive::parameter(unknown.index), unknown.constrain(free[k])));
        }
        let mut columns = substitute(pairs, &flat(part));
        let log_weight = columns
            .drain(mutations[part as usize].columns.len()..)
            .next();
        Mutation {
            columns: [columns, free].concat(),
            log_weight: log_weight.map(|seen| is_held.pick(seen, f64::NEG_INFINITY)),
        }
    }
}
