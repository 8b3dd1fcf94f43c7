//! Values that a Bayesian model carries from each row to the next.

use super::BayesBuilder;
use crate::definition::Carried;
use crate::distributions::family::flatten;
use crate::gradient::variable;
use crate::{
    Categorical, Distribution, IntoReal, Mixture, Real, Shape, dot, faults, recorder, shape,
};

impl BayesBuilder {
    /// Carries a value through the rows in their order, as for ARMA, GARCH or the solution of an equation.
    ///
    /// `row` gets the value as a row begins, which is `first` at the first row, and gives it for the next. It may
    /// observe and read covariates. A missing observation is NaN there, so `select` something else in its place.
    ///
    /// ```
    /// use smc_model::{BayesModel, HalfCauchy, Normal, Real, Uniform};
    ///
    /// // A moving average of order 1.
    /// BayesModel::build(|m| {
    ///     let (theta, sd) = (m.unknown("theta", Uniform::new(-1.0, 1.0)), m.unknown("sd", HalfCauchy::new(1.0)));
    ///     m.carry(Real::from(0.0), |error| m.observe("y", Normal::new(theta * error, sd)) - theta * error);
    /// })?;
    /// # Ok::<(), smc_core::Error>(())
    /// ```
    pub fn carry<V: Shape>(&self, first: V, row: impl FnOnce(V) -> V) {
        if recorder::with(|recording| recording.graph.innermost_loop())
            .flatten()
            .is_some()
        {
            return recorder::reject("`carry` cannot be called inside a loop");
        }
        // Standing for the row's number makes whatever reads it a term of each row.
        let current = shape::map(&first, |_| variable(self.row()));
        let next = row(current.clone());
        let [first, current, next] =
            [&first, &current, &next].map(|value| value.components().to_vec());
        if next.len() != first.len() {
            return recorder::reject(format!(
                "`carry` starts with {} numbers, but a row gives {}",
                first.len(),
                next.len()
            ));
        }
        let each = (0..first.len()).map(|k| Carried {
            first: first[k],
            current: current[k],
            next: next[k],
        });
        self.parts.definition().carried.extend(each);
        self.parts.definition().layout.carry(&next);
    }

    /// Declares a column of the data that follows a hidden Markov chain, whose states are summed out.
    ///
    /// At the first row the states have the weights `first`. Row k of `transitions` has those of the next state after
    /// state k, and the k-th of `emissions` is the observation's distribution in that state. No weights need sum to 1.
    pub fn observe_hidden_markov(
        &self,
        name: &str,
        first: impl IntoIterator<Item = impl IntoReal>,
        transitions: impl IntoIterator<Item = impl IntoIterator<Item = impl IntoReal>>,
        emissions: impl IntoIterator<Item = impl Distribution<Value = Real> + Clone>,
    ) {
        let (first, emissions) = (shape::reals(first), Vec::from_iter(emissions));
        let (states, transitions) = (
            emissions.len(),
            Vec::from_iter(transitions.into_iter().map(shape::reals)),
        );
        let has_all = |weights: &Vec<Real>| weights.len() == states;
        if states == 0
            || transitions.len() != states
            || !transitions.iter().chain([&first]).all(has_all)
        {
            return recorder::reject(format!(
                "`{name}` has {states} emissions, so it needs as many first weights, and a square of transitions"
            ));
        }
        // A categorical's density checks and normalises its weights.
        let chance = |from: usize, to: usize| {
            Categorical::new(&transitions[from])
                .log_density(to as f64)
                .exp()
        };
        self.carry(first, |weights| {
            let y = self.observe(
                name,
                Mixture::new(weights.iter().copied().zip(emissions.clone())),
            );
            let log_weight = |(weight, emission): (&Real, _)| {
                weight.ln()
                    + y.is_nan()
                        .pick(0.0, faults::unless_outside(&*flatten(emission), &vec![y]))
            };
            let logs = Vec::from_iter(weights.iter().zip(emissions).map(log_weight));
            let largest = logs.iter().fold(logs[0], |largest, &log| largest.max(log));
            // After a row that no state can give, the likelihood is zero whatever follows.
            let filtered = Vec::from_iter(
                logs.iter()
                    .map(|&log| largest.is_finite().pick((log - largest).exp(), 1.0)),
            );
            (0..states)
                .map(|to| {
                    dot(
                        filtered.iter().copied(),
                        (0..states).map(|from| chance(from, to)),
                    )
                })
                .collect()
        });
    }
}
