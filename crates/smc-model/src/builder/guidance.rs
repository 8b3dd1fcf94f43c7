//! Declares what helps an algorithm without changing the model.

use super::{ModelBuilder, State};
use crate::definition::Outcome;
use crate::distributions::family::{Family, flatten};
use crate::{Distribution, IntoReal, Shape, faults, recorder};

impl ModelBuilder {
    /// What guided and auxiliary filters draw `state` from, in place of its transition. They derive
    /// the weights.
    ///
    /// It may use the previous state, this step's data, and the new values of states whose
    /// transitions come earlier. It must be able to give every value that the transition can.
    pub fn propose<V: Shape>(&self, state: State<V>, proposal: impl Distribution<Value = V>) {
        propose(&mut self.definition().transitions, state, flatten(proposal));
    }

    /// What guided and auxiliary filters draw the start of `state` from. The first observation must
    /// see the start.
    pub fn propose_start<V: Shape>(&self, state: State<V>, proposal: impl Distribution<Value = V>) {
        propose(&mut self.definition().starts, state, flatten(proposal));
    }

    /// A guess at the log-density of this step's observation given the previous state, by which
    /// the auxiliary filter resamples. It must be finite. A poor one costs accuracy, but adds no bias.
    pub fn look_ahead(&self, log_weight: impl IntoReal) {
        if self
            .definition()
            .look_ahead
            .replace(log_weight.into())
            .is_some()
        {
            recorder::reject("it has two look-aheads");
        }
    }

    /// The log-density of the whole new state given the previous one, for backward sampling
    /// and particle Gibbs.
    ///
    /// It is needed only where smc cannot derive it: if a transition is not a distribution, or
    /// uses an intermediate draw. It may leave out any term with neither `previous()` nor a
    /// parameter.
    pub fn transition_density(&self, log_density: impl IntoReal) {
        let log_density = log_density.into();
        let cause = format!(
            "the transition density is NaN{}",
            faults::dependencies(log_density)
        );
        faults::explain(log_density, !log_density.is_nan(), cause);
        if self
            .definition()
            .transition_density
            .replace(log_density)
            .is_some()
        {
            recorder::reject("it has two transition densities");
        }
    }
}

fn propose<V: Shape>(outcomes: &mut [Outcome], state: State<V>, proposal: Family) {
    let first = state.columns().map(|columns| columns.start);
    let Some(outcome) = outcomes
        .iter_mut()
        .find(|outcome| Some(outcome.first) == first)
    else {
        return recorder::reject("a state's proposal comes before its transition");
    };
    let support = proposal.support();
    let complaint = match outcome.distribution.as_ref().map(|law| law.support()) {
        None => "has nothing to replace, since that is not drawn from a distribution",
        Some(of_model) if of_model.is_discrete() != support.is_discrete() => {
            "must be discrete just if that is"
        }
        Some(of_model) if support.falls_short_of(of_model) => {
            "cannot give every value that the model can"
        }
        Some(_) if outcome.proposal.is_some() => "is given twice",
        Some(_) => {
            if faults::has_length(&*proposal, outcome.values.len()) {
                outcome.proposal = Some(proposal);
            }
            return;
        }
    };
    recorder::reject(format!("the proposal for {} {complaint}", outcome.subject));
}
