//! The instructions of a Bayesian model.

use smc::prelude::*;

use super::instructions::{BayesOp as Op, Operand, UnknownPrior as PriorOf};
use super::laws::Scalar;
use super::replay::{Replay, Slot, Slots, done, of_reals};

/// Either kind of prior that one number can have.
#[derive(Clone)]
enum ScalarPrior {
    Flat(Flat),
    Drawn(Scalar),
}

impl UnknownPrior for ScalarPrior {
    type Value = Real;

    fn declare(self, m: &BayesBuilder, name: &str) -> Real {
        match self {
            Self::Flat(flat) => m.unknown(name, flat),
            Self::Drawn(law) => m.unknown(name, law),
        }
    }
}

impl<'m> Replay<'m> {
    pub fn of_bayes(&self, m: &BayesBuilder, op: &Op) -> Slots<'m> {
        match op {
            Op::Unknown(name, PriorOf::Lkj(size, concentration)) => {
                of_reals(m.unknown(name, Lkj::new(*size, self.real(*concentration)?)))
            }
            Op::Unknown(name, PriorOf::Drawn(law)) if let Some(law) = self.vector(law) => {
                of_reals(m.unknown(name, law))
            }
            Op::Unknown(name, prior) => of_reals([m.unknown(name, self.scalar_prior(prior)?)]),
            Op::Unknowns(name, priors) => of_reals(
                m.unknowns(
                    name,
                    priors
                        .iter()
                        .map(|prior| self.scalar_prior(prior))
                        .collect::<Option<Vec<_>>>()?,
                ),
            ),
            Op::Factor(name) => Some(vec![Slot::Factor(m.factor(name))]),
            Op::Effects(name, factor, PriorOf::Drawn(law)) if let Some(law) = self.vector(law) => {
                of_reals(m.effects(name, &self.factor(*factor)?, law))
            }
            Op::Effects(name, factor, prior) => {
                of_reals([m.effects(name, &self.factor(*factor)?, self.scalar_prior(prior)?)])
            }
            Op::Carry(first, row) => {
                done!(m.carry(self.reals(first)?, |carried| self.call(row, carried, &[])))
            }
            Op::ObserveHiddenMarkov(name, first, transitions, emissions) => {
                let transitions: Vec<_> = transitions
                    .iter()
                    .map(|row| self.reals(row))
                    .collect::<Option<_>>()?;
                let emissions: Vec<_> = emissions
                    .iter()
                    .map(|law| self.scalar(law))
                    .collect::<Option<_>>()?;
                done!(m.observe_hidden_markov(name, self.reals(first)?, transitions, emissions))
            }
            Op::ProposeMove(name, changes, log_ratio) => {
                let changes: Vec<_> = changes
                    .iter()
                    .map(|&[old, new]| self.real(old).zip(self.real(new)))
                    .collect::<Option<_>>()?;
                done!(m.propose(name, changes, self.real(*log_ratio)?))
            }
        }
    }

    fn scalar_prior(&self, prior: &PriorOf) -> Option<ScalarPrior> {
        Some(match prior {
            PriorOf::Flat(None, None) => ScalarPrior::Flat(Flat::new()),
            PriorOf::Flat(Some(low), None) => ScalarPrior::Flat(Flat::above(low.0)),
            PriorOf::Flat(None, Some(high)) => ScalarPrior::Flat(Flat::below(high.0)),
            PriorOf::Drawn(law) => ScalarPrior::Drawn(self.scalar(law)?),
            _ => return None,
        })
    }

    fn factor(&self, slot: usize) -> Option<Factor> {
        let Slot::Factor(factor) = self.slot(Operand::Slot(slot))? else {
            return None;
        };
        Some(factor)
    }
}
