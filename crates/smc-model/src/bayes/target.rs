//! The densities that a sampler derives from a Bayesian model.

use std::ops::Range;

use ndarray::ArrayView2;

use super::transform::Transform;
use super::{BayesStructure, Purpose, Rows, uses_data};
use crate::definition::{Outcome, Proposed};
use crate::derive::substitute;
use crate::distributions::family::Family;
use crate::{Condition, Real, Support, faults};

/// A model, while a copy of its graph is open. `values` are the unknowns' components on their own
/// scale, and `free` their coordinates on the unconstrained one.
#[doc(hidden)]
pub struct Target<'a>(pub(super) &'a BayesStructure);

/// The unknowns at some coordinates.
#[doc(hidden)]
pub struct Point {
    pub values: Vec<Real>,
    pub log_jacobian: Real,
    /// How far each coordinate is towards the edge of what the precision can hold, which is at 1.
    pub reach: Vec<Real>,
}

#[doc(hidden)]
impl Point {
    /// Whether a coordinate is past what the precision can hold. NaN is not.
    pub fn is_beyond_reach(&self) -> Condition {
        let is_past = |reach: &Real| Condition::decided(reach.gt(1.0).holds);
        self.reach
            .iter()
            .map(is_past)
            .fold(false.into(), |any, this| any | this)
    }
}

/// One call of `unknown`, with its place among the values and among the coordinates.
pub(super) struct UnknownBlock<'a> {
    pub outcome: &'a Outcome,
    pub prior: &'a Family,
    pub values: Range<usize>,
    pub free: Range<usize>,
}

impl BayesStructure {
    pub(super) fn unknowns(&self) -> impl Iterator<Item = UnknownBlock<'_>> {
        let mut end = 0;
        self.definition.starts.iter().filter_map(move |outcome| {
            let (prior, length) = (outcome.distribution.as_ref()?, outcome.values.len());
            let is_simplex = matches!(prior.support(), Support::Simplex);
            let start = end;
            end += length.saturating_sub(is_simplex.into());
            Some(UnknownBlock {
                outcome,
                prior,
                values: outcome.first..outcome.first + length,
                free: start..end,
            })
        })
    }
}

#[doc(hidden)]
impl Target<'_> {
    /// Values drawn from the prior.
    pub fn draw(&self) -> Vec<Real> {
        self.0.definition.starting_states()
    }

    pub fn constrain(&self, free: &[Real]) -> Point {
        let mut point = Point {
            values: Vec::new(),
            log_jacobian: 0.0.into(),
            reach: Vec::new(),
        };
        for unknown in self.0.unknowns() {
            let (transform, free) = (
                self.transform(&unknown, &point.values),
                &free[unknown.free.clone()],
            );
            let constrained = transform.constrain(free);
            point.values.extend(constrained.values);
            point.log_jacobian += constrained.log_jacobian;
            point.reach.extend(free.iter().map(|&u| transform.reach(u)));
        }
        point
    }

    pub fn unconstrain(&self, values: &[Real]) -> Vec<Real> {
        let free = |unknown: UnknownBlock| {
            self.transform(&unknown, values)
                .unconstrain(&values[unknown.values])
        };
        self.0.unknowns().flat_map(free).collect()
    }

    /// The prior's log-density on the values' scale, with no Jacobian.
    pub fn log_prior(&self, values: &[Real]) -> Real {
        let term = |UnknownBlock { outcome, prior, .. }| {
            faults::log_density(&**prior, &outcome.subject, &outcome.values)
        };
        self.given(values, &[self.0.unknowns().map(term).sum()])[0]
    }

    /// Puts checked data into the graph.
    pub fn store(&self, data: ArrayView2<f64>) -> Rows {
        Rows::store(&self.0.definition.layout, data)
    }

    /// The log-likelihood of the rows from the first of `range` up to the second.
    pub fn rows_likelihood(
        &self,
        values: &[Real],
        rows: &Rows,
        range: [Real; 2],
        purpose: Purpose,
    ) -> Real {
        let (term, pairs) = (self.terms(true), self.pairs(values));
        match &self.0.definition.carried[..] {
            [] => rows.sum(term, &pairs, range, purpose),
            carried => rows.sum_carrying(term, carried, &pairs, range, purpose),
        }
    }

    /// That of all the rows, in a form with a cheaper gradient, if there is one.
    pub fn grouped_likelihood(&self, values: &[Real], rows: &Rows) -> Option<Real> {
        let are_independent = self.0.definition.carried.is_empty();
        are_independent.then(|| rows.sum_by_groups(self.terms(true), &self.pairs(values)))?
    }

    /// What the model carries into its first row.
    pub fn first_carried(&self, values: &[Real]) -> Vec<Real> {
        self.given(
            values,
            &Vec::from_iter(self.0.definition.carried.iter().map(|each| each.first)),
        )
    }

    /// At one `row`: its log-likelihood and a draw of its observations; and what is `carried` on from it.
    pub fn one_row(
        &self,
        values: &[Real],
        carried: &[Real],
        rows: &Rows,
        row: Real,
    ) -> [Vec<Real>; 2] {
        let definition = &self.0.definition;
        let draws = (definition.observations.iter())
            .flat_map(|observation| faults::draw(&*observation.distribution, &observation.subject));
        let next = definition.carried.iter().map(|each| each.next);
        let roots = Vec::from_iter(std::iter::once(self.terms(true)).chain(draws).chain(next));
        let current = definition
            .carried
            .iter()
            .map(|each| each.current)
            .zip(carried.iter().copied());
        let pairs = Vec::from_iter(self.pairs(values).into_iter().chain(current));
        let mut found = rows.at(row, &pairs, &roots, Purpose::Diagnosis);
        let next = found.split_off(found.len() - carried.len());
        [found, next]
    }

    /// The terms of the log-likelihood that belong to no row.
    pub fn other_likelihood(&self, values: &[Real]) -> Real {
        self.given(values, &[self.terms(false)])[0]
    }

    /// `values`, then the quantities derived from them.
    pub fn reported(&self, values: &[Real]) -> Vec<Real> {
        let derived = Vec::from_iter(self.0.definition.derived.iter().map(|&(_, value)| value));
        [values, &self.given(values, &derived)].concat()
    }

    pub fn proposals(&self, values: &[Real]) -> Vec<Proposed> {
        let proposed = |proposal: &Proposed| Proposed {
            name: proposal.name.clone(),
            values: self.given(values, &proposal.values),
            log_ratio: self.given(values, &[proposal.log_ratio])[0],
        };
        self.0.proposals.iter().map(proposed).collect()
    }

    fn terms(&self, are_by_row: bool) -> Real {
        let terms = self.0.definition.log_weights.iter();
        terms
            .filter(|&&term| uses_data(&[term]) == are_by_row)
            .sum()
    }

    /// The map onto the unknown's support. `values` must hold all the earlier unknowns.
    fn transform(&self, unknown: &UnknownBlock, values: &[Real]) -> Transform {
        Transform::onto(unknown.prior.support(), |end| self.given(values, &[end])[0])
    }

    fn pairs(&self, values: &[Real]) -> Vec<(Real, Real)> {
        self.draw()
            .into_iter()
            .zip(values.iter().copied())
            .collect()
    }

    pub(super) fn given(&self, values: &[Real], roots: &[Real]) -> Vec<Real> {
        substitute(self.pairs(values), roots)
    }
}
