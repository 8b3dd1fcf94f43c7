//! Declares the columns of the data, and how they weigh a particle.

use super::ModelBuilder;
use crate::definition::Observation;
use crate::distributions::family::flatten;
use crate::shape::Components;
use crate::{Distribution, IntoReal, Real, faults, recorder};

/// The times of irregular steps.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    now: Real,
    elapsed: Real,
}

impl Time {
    /// The time of this step's row.
    pub fn now(self) -> Real {
        self.now
    }

    /// The time since the row before, or since the start. The difference is taken in f64.
    pub fn elapsed(self) -> Real {
        self.elapsed
    }
}

impl ModelBuilder {
    /// Declares the next column of the data, or one for each component of a vector, and its
    /// distribution given the state.
    ///
    /// It gives the observed value, which is NaN where it is missing. Proposals and look-aheads
    /// need that, and so do states that are updated from the data.
    pub fn observe<D: Distribution>(&self, name: &str, distribution: D) -> D::Value {
        let mut definition = self.definition();
        let (subject, distribution) = (format!("`{name}`"), flatten(distribution));
        let names = definition.claim_components::<D::Value>(name, distribution.dimension());
        let values = definition
            .layout
            .add_observation(names, distribution.support());
        let log_likelihood = faults::log_likelihood(&*distribution, &subject, &values);
        definition.log_weights.push(log_likelihood);
        let observed = D::Value::from_components(&values);
        definition.observations.push(Observation {
            subject,
            distribution,
            values,
        });
        observed
    }

    /// Adds a term to each step's log-likelihood, as a likelihood that has no sampler would. It may
    /// be -inf. A model that has one cannot be simulated.
    pub fn log_weight(&self, term: impl IntoReal) {
        let (mut definition, term) = (self.definition(), term.into());
        let cause = format!(
            "a raw log-weight is NaN or +inf{}",
            faults::dependencies(term)
        );
        faults::explain(term, term.lt(f64::INFINITY), cause);
        definition.log_weights.push(term);
        definition.has_raw_log_weight = true;
    }

    /// Declares a column of the data that is given and not modelled, and gives this step's value.
    /// Covariates come after all the observations, and none may be missing.
    pub fn covariate(&self, name: &str) -> Real {
        let mut definition = self.definition();
        let name = definition.claim(name);
        definition.layout.add_covariate(name)
    }

    /// Declares a covariate that holds each row's time, which must not decrease. The start of the
    /// state is at the first row's time.
    pub fn time(&self, name: &str) -> Time {
        self.clock(name, None)
    }

    /// As [`time`](Self::time), but the state starts at time `start`, and a transition comes before
    /// the first observation.
    pub fn time_since(&self, name: &str, start: f64) -> Time {
        if !start.is_finite() {
            recorder::reject(format!("the start of `{name}` is not finite"));
        }
        self.transition_first();
        self.clock(name, Some(start))
    }

    fn clock(&self, name: &str, start: Option<f64>) -> Time {
        let now = self.covariate(name);
        let elapsed = self.definition().layout.add_clock(start);
        Time { now, elapsed }
    }
}
