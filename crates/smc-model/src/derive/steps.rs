//! A model's start and transition, drawn in each way that an algorithm may ask for.

use super::{Derivation, Outputs, explain};
use crate::definition::Outcome;
use crate::rewrite::Rewriter;
use crate::{Real, faults, recorder};

/// The part of a model that moves the particles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Draws the first states.
    Start,
    /// Draws the states given the previous ones.
    Transition,
}

/// What one move does to a particle: a Feynman-Kac model's kernel and its potential.
#[derive(Clone, Debug)]
pub struct Mutation {
    /// The new values of the first columns. Any later columns keep theirs.
    pub columns: Vec<Real>,
    /// What is added to the log-weight. NaN or +inf fails the run.
    pub log_weight: Option<Real>,
}

impl From<Mutation> for Outputs {
    fn from(
        Mutation {
            columns,
            log_weight,
        }: Mutation,
    ) -> Self {
        Self {
            columns,
            log_weight,
            ..Self::default()
        }
    }
}

impl Derivation<'_> {
    /// The parts of the first row, in order: the start, then the transition if one comes first.
    pub fn first_parts(&self) -> &'static [Part] {
        match self.definition.transition_first {
            true => &[Part::Start, Part::Transition],
            false => &[Part::Start],
        }
    }

    /// Whether the data see this part. They do not see a start that a transition follows.
    pub fn is_observed(&self, part: Part) -> bool {
        part == Part::Transition || !self.definition.transition_first
    }

    /// Draws from the model, and weighs by the data.
    pub fn bootstrap(&self, part: Part) -> Mutation {
        self.weighed(part, Rewriter::default(), 0.0.into())
    }

    /// Draws from the proposals, and weighs by the data and the ratio of the densities. A state
    /// without a proposal is drawn from the model.
    pub fn guided(&self, part: Part) -> Mutation {
        let (mut rewriter, mut log_ratio) = (Rewriter::default(), Real::from(0.0));
        for outcome in self.outcomes(part) {
            let (Some(law), Some(proposal)) = (&outcome.distribution, &outcome.proposal) else {
                continue;
            };
            let subject = format!("the proposal of {}", outcome.subject);
            let drawn = rewriter.apply(&faults::draw(&**proposal, &subject));
            for (&old, new) in outcome.values.iter().zip(drawn) {
                if !rewriter.replace(old, new) {
                    recorder::reject(format!(
                        "a proposal uses the new value of {}, whose transition does not come \
                         before that of its own state",
                        outcome.subject
                    ));
                }
            }
            log_ratio += faults::log_density(&**law, &outcome.subject, &outcome.values)
                - proposal.raw_log_density(&outcome.values);
        }
        let mut step = self.weighed(part, rewriter, log_ratio);
        step.log_weight = step
            .log_weight
            .map(|weight| self.unless_missed(part, weight));
        step
    }

    /// `log_weight`, made NaN where the model's own draw fits the data but a proposal could not
    /// have given it. Such a proposal would bias every estimate.
    fn unless_missed(&self, part: Part, mut log_weight: Real) -> Real {
        for outcome in self.outcomes(part) {
            if let (Some(law), Some(proposal)) = (&outcome.distribution, &outcome.proposal)
                && proposal.support().may_fall_short_of(law.support())
                && let Some(fit) = self.bootstrap(part).log_weight
            {
                let density = faults::unless_outside(&**proposal, &outcome.values);
                let is_missed = density.eq(f64::NEG_INFINITY) & fit.gt(f64::NEG_INFINITY);
                log_weight = is_missed.pick(f64::NAN, log_weight);
                let cause = format!(
                    "the proposal for {} cannot give every value that the model can",
                    outcome.subject
                );
                explain(log_weight, !is_missed, cause);
            }
        }
        log_weight
    }

    /// Draws the states and then, unless the part is unobserved, the observations, which are the
    /// columns after the states. The log-weight is 0, or NaN after a fault.
    pub fn simulated(&self, part: Part) -> Mutation {
        if !self.is_observed(part) {
            return self.bootstrap(part);
        }
        let mut rewriter = Rewriter::default();
        self.stand_in_for_transitions(part, &mut rewriter);
        let mut observed = Vec::new();
        for observation in &self.definition.observations {
            let subject = &observation.subject;
            let drawn = faults::draw(&*observation.distribution, subject);
            for &value in &drawn {
                explain(
                    value,
                    value.is_finite(),
                    format!("the value drawn for {subject} is not finite"),
                );
            }
            for (&old, new) in observation.values.iter().zip(rewriter.apply(&drawn)) {
                rewriter.replace(old, new);
                observed.push(new);
            }
        }
        let columns = [rewriter.apply(&self.definition.new_states()), observed].concat();
        rewriter.finish();
        Mutation {
            log_weight: Some(faults::unless_invalid(0.0.into(), &columns)),
            columns,
        }
    }

    pub(super) fn outcomes(&self, part: Part) -> &[Outcome] {
        match part {
            Part::Start => &self.definition.starts,
            Part::Transition => &self.definition.transitions,
        }
    }

    /// Functions of the new states, as the observations of this part see them.
    pub(super) fn as_seen(&self, part: Part, values: &[Real]) -> Vec<Real> {
        let mut rewriter = Rewriter::default();
        self.stand_in_for_transitions(part, &mut rewriter);
        let seen = rewriter.apply(values);
        rewriter.finish();
        seen
    }

    /// The first observation sees the start where later ones see the transition.
    fn stand_in_for_transitions(&self, part: Part, rewriter: &mut Rewriter) {
        if part == Part::Start {
            let starts = rewriter.apply(&self.definition.starting_states());
            for (new, start) in self.definition.new_states().into_iter().zip(starts) {
                rewriter.replace(new, start);
            }
        }
    }

    fn weighed(&self, part: Part, mut rewriter: Rewriter, log_ratio: Real) -> Mutation {
        if !self.is_observed(part) {
            return Mutation {
                columns: self.definition.starting_states(),
                log_weight: None,
            };
        }
        self.stand_in_for_transitions(part, &mut rewriter);
        // A proposal may leave the model's support, where the observation need not be defined.
        let seen = log_ratio + self.definition.log_weights.iter().sum::<Real>();
        let increment = log_ratio.eq(f64::NEG_INFINITY).pick(log_ratio, seen);
        let (columns, increment) = (
            rewriter.apply(&self.definition.new_states()),
            rewriter.apply(&[increment])[0],
        );
        rewriter.finish();
        Mutation {
            log_weight: Some(faults::unless_invalid(increment, &columns)),
            columns,
        }
    }
}
