//! The vocabulary in which a Bayesian model is declared.

use std::cell::RefCell;
use std::collections::HashMap;

use smc_core::Result;

use super::{Levels, ModelBuilder, UnknownPrior};
use crate::definition::{Definition, Proposed};
use crate::real::BuildId;
use crate::recorder;
use crate::{Bounds, Distribution, IntoReal, Real, Shape, Table};

/// The most proposals that a model may add.
const MAX_PROPOSALS: usize = 1024;

/// Declares the parts of a model, inside [`BayesModel::build`](crate::BayesModel::build).
///
/// No method fails: `build` returns the first mistake.
pub struct BayesBuilder {
    pub(super) parts: ModelBuilder,
    pub(super) levels: Levels,
    proposals: RefCell<Vec<Proposed>>,
}

impl BayesBuilder {
    /// Declares a scalar or vector to infer. Its prior must be continuous, and may use parameters
    /// and earlier unknowns.
    pub fn unknown<P: UnknownPrior>(&self, name: &str, prior: P) -> P::Value {
        prior.declare(self, name)
    }

    /// Declares a vector to infer, from an independent prior for each component.
    pub fn unknowns(
        &self,
        name: &str,
        priors: impl IntoIterator<Item = impl UnknownPrior<Value = Real>>,
    ) -> Vec<Real> {
        self.parts.definition().claim(name);
        let declare = |(k, prior)| self.unknown(&format!("{name}[{k}]"), prior);
        (1..).zip(priors).map(declare).collect()
    }

    /// Declares a fixed number, such as a prior's constant, that can be set without rebuilding.
    pub fn parameter(&self, name: &str, default: f64) -> Real {
        self.parts.parameter(name, default)
    }

    /// As [`parameter`](Self::parameter), with a range.
    pub fn parameter_in(&self, name: &str, default: f64, range: Bounds) -> Real {
        self.parts.parameter_in(name, default, range)
    }

    /// Declares the next column of the data, or one for each component of a vector, and its
    /// distribution in each row. It gives the observed value. A missing one is NaN, and adds nothing
    /// to the likelihood.
    pub fn observe<D: Distribution>(&self, name: &str, distribution: D) -> D::Value {
        self.parts.observe(name, distribution)
    }

    /// Declares a column of the data that is given and not modelled, and gives the row's value.
    /// Covariates come after all the observations, and none may be missing.
    pub fn covariate(&self, name: &str) -> Real {
        self.parts.covariate(name)
    }

    /// The row of the data, counted from 0.
    pub fn row(&self) -> Real {
        self.parts.step()
    }

    /// Adds a term, which may be -inf, to the log-likelihood. One that uses a column of the data or
    /// [`row`](Self::row) is summed over the rows, and any other counts once.
    pub fn log_weight(&self, term: impl IntoReal) {
        self.parts.log_weight(term);
    }

    /// Names a function of the unknowns and parameters, which results report after the unknowns.
    pub fn derived(&self, name: &str, value: impl IntoReal) {
        self.parts.derived(name, value);
    }

    /// As [`ModelBuilder::repeat`].
    pub fn repeat<V: Shape>(
        &self,
        count: impl IntoReal,
        initial: V,
        body: impl FnOnce(Real, V) -> V,
    ) -> V {
        self.parts.repeat(count, initial, body)
    }

    /// As [`ModelBuilder::table`].
    pub fn table(&self, entries: &[f64]) -> Table {
        self.parts.table(entries)
    }

    /// A draw for a [proposal](Self::propose), made afresh each time.
    pub fn draw<D: Distribution>(&self, distribution: D) -> D::Value {
        self.parts.draw(distribution)
    }

    /// Adds a Metropolis-Hastings move of your own, which follows each sweep of the sampler's.
    ///
    /// Each of `changes` pairs a component of an unknown with its proposed value, and `log_ratio` is
    /// ln q(old | new) - ln q(new | old), all on the unknowns' own scale. A value outside the prior's
    /// support is rejected.
    ///
    /// ```
    /// use smc_model::{BayesModel, Bernoulli, Normal};
    ///
    /// BayesModel::build(|m| {
    ///     let x = m.unknown("x", Normal::new(0.0, 10.0));
    ///     m.observe("y", Normal::new(x * x, 0.1));
    ///     let flipped = m.draw(Bernoulli::new(0.5)).eq(1.0).select(-x, x);
    ///     m.propose("flip", [(x, flipped)], 0.0);
    /// })?;
    /// # Ok::<(), smc_core::Error>(())
    /// ```
    pub fn propose(
        &self,
        name: &str,
        changes: impl IntoIterator<Item = (Real, Real)>,
        log_ratio: impl IntoReal,
    ) {
        let changes = Vec::from_iter(changes);
        let mut definition = self.parts.definition();
        let (name, mut values) = (definition.claim(name), definition.starting_states());
        let node = |real| recorder::with_open(|recording| recording.value(real));
        let mut unchanged: HashMap<_, _> =
            values.iter().map(|&value| node(value)).zip(0..).collect();
        for (old, new) in changes {
            match unchanged.remove(&node(old)) {
                Some(index) => values[index] = new,
                None => recorder::reject(format!(
                    "the proposal `{name}` changes something that is not an unknown, or changes one twice"
                )),
            }
        }
        let mut proposals = self.proposals.borrow_mut();
        if proposals.len() == MAX_PROPOSALS {
            recorder::reject(format!("it has more than {MAX_PROPOSALS} proposals"));
        }
        proposals.push(Proposed {
            name,
            values,
            log_ratio: log_ratio.into(),
        });
    }

    pub(crate) fn new(id: BuildId, levels: Levels) -> Self {
        Self {
            parts: ModelBuilder::new(id),
            levels,
            proposals: RefCell::default(),
        }
    }

    pub(crate) fn finish(self) -> Result<(Definition, Vec<Proposed>)> {
        let (definition, mut proposals) = (self.parts.finish()?, self.proposals.into_inner());
        let all = definition.starting_states();
        // A proposal leaves alone the unknowns that were declared after it.
        for proposal in &mut proposals {
            proposal.values.extend(&all[proposal.values.len()..]);
        }
        Ok((definition, proposals))
    }
}
