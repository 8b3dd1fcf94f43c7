//! Finite mixtures.

use std::marker::PhantomData;
use std::mem::discriminant;

use smc_core::graph::Op;
use smc_core::math::Binary;

use super::cumulative::{log_mass, tails};
use super::family::{Family, flatten};
use super::{Categorical, Distribution, Draws, Requirement, Tails};
use crate::{Condition, IntoReal, Real, Shape, Support, faults, logarithms, recorder};

/// A draw from one of several distributions, chosen in proportion to their weights.
///
/// ```
/// use smc_model::{Mixture, Normal, Real, StudentT};
///
/// fn with_outliers(x: Real) -> Mixture {
///     Mixture::new([(0.95, Normal::new(x, 1.0))]).and(0.05, StudentT::new(x, 5.0, 3.0))
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Mixture<V = Real> {
    weights: Vec<Real>,
    components: Vec<Family>,
    shape: PhantomData<V>,
}

impl<V: Shape> Mixture<V> {
    /// Takes pairs of a weight and a distribution. The weights must be 0 or more, and not all 0.
    /// They need not sum to 1.
    pub fn new(
        components: impl IntoIterator<Item = (impl IntoReal, impl Distribution<Value = V>)>,
    ) -> Self {
        let empty = Self {
            weights: Vec::new(),
            components: Vec::new(),
            shape: PhantomData,
        };
        let add = |mixture: Self, (weight, component)| mixture.and(weight, component);
        components.into_iter().fold(empty, add)
    }

    /// Adds a component, which may be of another family. All must be discrete, or none.
    pub fn and(mut self, weight: impl IntoReal, component: impl Distribution<Value = V>) -> Self {
        self.weights.push(weight.into());
        self.components.push(flatten(component));
        self
    }

    /// The components that could be given a value of the mixture. Any other fails a requirement.
    fn parts(&self) -> impl Iterator<Item = (Real, &Family)> {
        let parts = self.weights.iter().copied().zip(&self.components);
        parts.filter(|(_, part)| part.dimension() == self.dimension())
    }

    /// The logarithm of the weighted sum of the exponentials of each part's `log_density`.
    fn combine(&self, log_density: impl Fn(&Family) -> Real) -> Real {
        let total = self.weights.iter().sum::<Real>();
        let mut terms = self.parts().map(|(weight, part)| {
            let is_absent = weight.eq(0.0);
            let term = shifted(
                log_density(part),
                is_absent.pick(f64::NEG_INFINITY, (weight / total).ln()),
            );
            match part.support() {
                Support::Real => term,
                // The density may be infinite at an end.
                _ => is_absent.pick(f64::NEG_INFINITY, term),
            }
        });
        // The largest term is set apart, since it needs no exponential.
        let mut largest = terms.next().unwrap_or(f64::NAN.into());
        let others = Vec::from_iter(terms.map(|term| {
            let is_larger = largest.lt(term);
            let other = is_larger.pick(largest, term);
            largest = is_larger.pick(term, largest);
            other
        }));
        // If every term is -inf, their differences must not be NaN.
        let lowest = f64::from(f32::MIN);
        let pivot = largest.lt(lowest).pick(lowest, largest);
        let add = |sum: Real, other: &Real| sum.binary(Binary::AddExp, other - pivot);
        let sum = others.iter().fold(Real::from(1.0), add);
        largest + logarithms::bounded(sum.ln(), sum, self.weights.len() as f64)
    }
}

/// `term` + `offset`. A log-density often ends by adding a constant, and that can take the offset
/// once for all the rows.
fn shifted(term: Real, offset: Real) -> Real {
    if term.as_constant().is_some() {
        return term + offset;
    }
    recorder::record([term, offset], |graph, [term, offset]| {
        match graph.node(term).op {
            Op::MulAdd(x, y, constant) => {
                let constant = graph.binary(Binary::Add, constant, offset);
                graph.push(Op::MulAdd(x, y, constant))
            }
            _ => graph.binary(Binary::Add, term, offset),
        }
    })
}

impl<V: Shape> Distribution for Mixture<V> {
    type Value = V;

    fn name(&self) -> &str {
        "Mixture"
    }

    fn dimension(&self) -> usize {
        self.components.first().map_or(1, |first| first.dimension())
    }

    fn support(&self) -> Support {
        let union = |a: Support, b: Support| match (a, b) {
            (Support::Categories(a), Support::Categories(b)) => Support::Categories(a.max(b)),
            (Support::Between(a, b), Support::Between(c, d)) => {
                Support::Between(a.min(c), b.max(d))
            }
            (Support::Binary, Support::Binary) => a,
            _ if a.is_discrete() && a.is_non_negative() && b.is_non_negative() => Support::Count,
            _ if a.is_discrete() => Support::Whole,
            _ if discriminant(&a) == discriminant(&b) => a,
            _ if a.is_non_negative() && b.is_non_negative() => Support::NonNegative,
            _ => Support::Real,
        };
        let supports = self.components.iter().map(|part| part.support());
        supports.reduce(union).unwrap_or(Support::Real)
    }

    fn requirements(&self) -> Vec<Requirement> {
        let is_discrete = self.support().is_discrete();
        let are_alike = self.parts().count() == self.components.len()
            && self
                .parts()
                .all(|(_, part)| part.support().is_discrete() == is_discrete);
        let complaint = "differ in length, or in whether they are discrete";
        let mut all = vec![Requirement::new("components", are_alike.into(), complaint)];
        all.extend(Requirement::weights(&self.weights));
        let is_censored =
            |(_, part): (_, &Family)| !is_discrete && part.support().has_point_masses();
        let are_plain = !self.parts().any(is_censored);
        let complaint = "are censored; censor the mixture instead";
        all.push(Requirement::new("components", are_plain.into(), complaint));
        let is_angle = |(_, part): (_, &Family)| matches!(part.support(), Support::Angle);
        let are_alike = self.parts().all(is_angle) || !self.parts().any(is_angle);
        all.push(Requirement::new(
            "components",
            are_alike.into(),
            "differ in whether they are angles",
        ));
        let of_parts = self.parts().flat_map(|(_, part)| part.requirements());
        all.extend(Requirement::of_form(of_parts.collect(), []));
        all
    }

    fn raw_draw(&self, draws: &Draws) -> V {
        let index = Categorical::new(&self.weights).raw_draw(draws);
        let mut value = vec![Real::from(f64::NAN); self.dimension()];
        for (k, (_, part)) in (0..).zip(self.parts()) {
            let is_chosen = index.eq(f64::from(k));
            for (value, drawn) in value
                .iter_mut()
                .zip(part.raw_draw(&draws.only_if(is_chosen)))
            {
                *value = is_chosen.pick(drawn, *value);
            }
        }
        V::from_components(&value)
    }

    fn raw_log_density(&self, x: &V) -> Real {
        self.combine(|part| faults::unless_outside(&**part, &x.components().to_vec()))
    }

    fn raw_marginal_log_density(&self, x: &V, missing: &[Condition]) -> Real {
        let x = x.components().to_vec();
        self.combine(|part| {
            let is_inside = match part.support() {
                Support::Real => true.into(),
                narrower => narrower.contains_each(&x, missing),
            };
            is_inside.pick(
                part.raw_marginal_log_density(&x, missing),
                f64::NEG_INFINITY,
            )
        })
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let below = self.combine(|part| tails(&**part, x).below);
        Some(Tails::new(
            below,
            self.combine(|part| tails(&**part, x).above),
        ))
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        Some(self.combine(|part| log_mass(&**part, low, high)))
    }
}
