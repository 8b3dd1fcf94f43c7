//! The densities that a sampler derives from a Bayesian model.

use std::ops::Range;

use ndarray::ArrayView2;
use smc_core::graph::Op;
use smc_core::math::Unary;
use smc_core::math::exp;

use super::effects::{Effect, Site};
use super::transform::Transform;
use super::{BayesStructure, Purpose, Rows, uses_data};
use crate::definition::{Outcome, Proposed};
use crate::derive::{needed, substitute, uniform};
use crate::distributions::family::{Family, LocationScale};
use crate::rewrite::Rewriter;
use crate::{Condition, Distribution, Real, StudentT, Support, faults, recorder};

/// With a larger power, even f32 holds all but e^-17 of a prior.
const LARGEST_TAIL_POWER: f64 = 0.4;

/// A positive unknown's prior is *vague* if the density of its logarithm, at the first of these from 0, is less than the
/// second below that at 0. Tempering from there would pass through hundreds of orders of magnitude.
const VAGUE: [f64; 2] = [60.0, 10.0];

/// A model, while a copy of its graph is open. `values` are the unknowns' components on their own
/// scale, and `free` their coordinates on the unconstrained one.
#[doc(hidden)]
pub struct Target<'a>(pub(super) &'a BayesStructure);

/// The unknowns at some coordinates.
#[doc(hidden)]
pub struct Point {
    pub values: Vec<Real>,
    /// Of the maps onto the supports of the unknowns that are no `effects`.
    pub log_jacobian: Real,
    /// The prior's log-density at the coordinates, but with each of the `effects` at its standard value.
    pub log_prior: Real,
    /// What the coordinates' log-density has beyond that.
    pub log_stretch: Real,
    /// What the log-density gains if each vague prior gives way to the law that its particles start from.
    pub log_detour: Real,
    pub effects: Vec<Effect>,
    /// How far each coordinate is towards the edge of what the precision can hold, which is at 1.
    pub reach: Vec<Real>,
}

#[doc(hidden)]
impl Point {
    /// The prior's log-density at the coordinates.
    pub fn log_density(&self) -> Real {
        self.log_prior + self.log_stretch
    }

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
    /// Whether an unknown has a flat prior.
    pub fn is_improper(&self) -> bool {
        self.0.definition.is_improper
    }

    /// Whether an unknown has a prior that is flat or vague, so that a first attempt starts it near 0.
    pub fn starts_near_zero(&self) -> bool {
        self.is_improper() || self.0.unknowns().any(|unknown| is_vague(&unknown))
    }

    /// Values drawn from the prior.
    pub fn draw(&self) -> Vec<Real> {
        self.0.definition.starting_states()
    }

    /// The form of an unknown that is a random effect. A model's own proposals know only the unknowns as they are written.
    fn as_effect(&self, unknown: &UnknownBlock) -> Option<LocationScale> {
        let varies = |form: &LocationScale| {
            recorder::with_open(|recording| {
                recording
                    .values(form.scale.entries())
                    .into_iter()
                    .any(|entry| recording.graph.node(entry).varying)
            })
        };
        unknown
            .prior
            .location_scale()
            .filter(|form| self.0.proposals.is_empty() && varies(form))
    }

    /// Each component of a vector counts.
    pub fn effect_count(&self) -> usize {
        self.0
            .unknowns()
            .filter_map(|unknown| Some(self.as_effect(&unknown)?.location.len()))
            .sum()
    }

    /// There is a site for each random effect, or none if they stay as they are written.
    pub fn constrain(&self, free: &[Real], sites: &[Site]) -> Point {
        let zero = Real::from(0.0);
        let mut point = Point {
            values: Vec::new(),
            log_jacobian: zero,
            log_prior: zero,
            log_stretch: zero,
            log_detour: zero,
            effects: Vec::new(),
            reach: Vec::new(),
        };
        let mut earlier = Rewriter::default();
        for unknown in self.0.unknowns() {
            let (transform, free) = (
                Transform::onto(unknown.prior.support(), |end| earlier.apply(&[end])[0]),
                &free[unknown.free.clone()],
            );
            let UnknownBlock { outcome, prior, .. } = unknown;
            let (values, log_density) = match self.as_effect(&unknown).filter(|_| !sites.is_empty())
            {
                Some(form) => {
                    let (mut standards, mut unconstrained) = (Vec::new(), Vec::new());
                    for (coordinate, &z) in unknown.free.clone().zip(free) {
                        let [location, scale] = form
                            .after(&standards)
                            .map(|argument| earlier.apply(&[argument])[0]);
                        let [mean, sd] = sites[point.effects.len()].law(location, scale);
                        let standard = sd.mul_add(z, mean);
                        point.effects.push(Effect {
                            coordinate,
                            location,
                            scale,
                            standard,
                        });
                        point.log_stretch += sd.ln();
                        standards.push(standard);
                        unconstrained.push(scale.mul_add(standard, location));
                    }
                    point
                        .reach
                        .extend(unconstrained.iter().map(|&u| transform.reach(u)));
                    // Beside a tiny scale, the values themselves have lost the standard ones in rounding.
                    let terms = standards.iter().map(|&standard| {
                        faults::log_density(&*form.standard, &outcome.subject, &vec![standard])
                    });
                    (
                        transform.constrain(&unconstrained).values,
                        faults::unless_unmet(&**prior, &outcome.subject, terms.sum()),
                    )
                }
                None => {
                    let tail = self.tail_power(&unknown);
                    let held = Vec::from_iter(
                        free.iter()
                            .map(|&u| tail.map_or(u, |_| u.max(Transform::lowest_log()))),
                    );
                    let constrained = transform.constrain(&held);
                    let log_jacobian = tail.map_or(constrained.log_jacobian, |power| {
                        (free[0] - held[0]).mul_add(power, constrained.log_jacobian)
                    });
                    point.log_jacobian += log_jacobian;
                    if is_vague(&unknown) {
                        point.log_detour += vague_start().log_density(free[0])
                            - log_jacobian
                            - prior.raw_log_density(&constrained.values);
                    }
                    point.reach.extend(
                        free.iter()
                            .map(|&u| transform.reach(tail.map_or(u, |_| u.max(0.0)))),
                    );
                    (
                        constrained.values,
                        faults::log_density(&**prior, &outcome.subject, &outcome.values),
                    )
                }
            };
            (outcome.values.iter().zip(&values))
                .for_each(|(&old, &new)| _ = earlier.replace(old, new));
            point.log_prior += earlier.apply(&[log_density])[0];
            point.values.extend(values);
        }
        earlier.finish();
        point.log_prior += point.log_jacobian;
        point
    }

    /// The coordinates of a draw from the prior. For an attempt, random effects have sites that say nothing, and
    /// vague priors give way.
    pub fn draw_free(&self, is_attempt: bool) -> Vec<Real> {
        let (mut earlier, mut free) = (Rewriter::default(), Vec::new());
        for unknown in self.0.unknowns() {
            let transform =
                Transform::onto(unknown.prior.support(), |end| earlier.apply(&[end])[0]);
            if let Some(form) = self.as_effect(&unknown).filter(|_| is_attempt) {
                let (mut standards, mut unconstrained) = (Vec::new(), Vec::new());
                for _ in unknown.free {
                    let [location, scale] = form.after(&standards);
                    let standard = faults::draw(&*form.standard, &unknown.outcome.subject)[0];
                    standards.push(standard);
                    unconstrained.push(scale.mul_add(standard, location));
                }
                let values = transform.constrain(&earlier.apply(&unconstrained)).values;
                (unknown.outcome.values.iter().zip(values))
                    .for_each(|(&old, new)| _ = earlier.replace(old, new));
                free.extend(earlier.apply(&standards));
                continue;
            } else if is_attempt && is_vague(&unknown) {
                free.push(faults::draw(&vague_start(), &unknown.outcome.subject));
                earlier.replace(
                    unknown.outcome.values[0],
                    transform.constrain(&free[unknown.free]).values[0],
                );
                continue;
            }
            free.extend(transform.unconstrain(&earlier.apply(&unknown.outcome.values)));
            if let Some(power) = self.tail_power(&unknown) {
                let (u, lowest) = (&mut free[unknown.free.start], Transform::lowest_log());
                *u = u.lt(lowest).pick(lowest + uniform().ln() / power, *u);
            }
        }
        earlier.finish();
        free
    }

    /// The k for which the prior's mass below a small x is in proportion to x^k, if so much of it lies below the least
    /// value that the precision holds that it matters, as for Gamma(0.001, 0.001). The logarithm then goes on with its
    /// exact density, while the value stays at that least one. A model's own proposals could not reach there.
    fn tail_power(&self, unknown: &UnknownBlock) -> Option<f64> {
        let at = |u| density_of_logarithm(unknown, u).filter(|_| self.0.proposals.is_empty());
        let [far, near] = [
            (at(-200.0)? - at(-300.0)?) / 100.0,
            (at(-40.0)? - at(-140.0)?) / 100.0,
        ];
        (far > 0.0 && far < LARGEST_TAIL_POWER && (near / far - 1.0).abs() < 1e-6).then_some(far)
    }

    pub fn unconstrain(&self, values: &[Real]) -> Vec<Real> {
        let free = |unknown: UnknownBlock| {
            Transform::onto(unknown.prior.support(), |end| self.given(values, &[end])[0])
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
        let (mut term, pairs) = (self.terms(true), self.pairs(values));
        if purpose == Purpose::Diagnosis {
            term = zero_where_it_overflows(term);
        }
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

    pub(super) fn terms(&self, are_by_row: bool) -> Real {
        let terms = self.0.definition.log_weights.iter();
        terms
            .filter(|&&term| uses_data(&[term]) == are_by_row)
            .sum()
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

/// Under a log link, some draws of a wide prior take a mean past what the precision holds. That is no mistake of the
/// model's, so where a row's log-likelihood then fails, its likelihood is zero.
fn zero_where_it_overflows(term: Real) -> Real {
    let exponents = needed(&[term]).into_iter().filter_map(|(value, op)| {
        let Op::Unary(Unary::Exp, exponent) = op else {
            return None;
        };
        recorder::with_open(|recording| {
            recording
                .graph
                .node(value)
                .scope
                .is_none()
                .then(|| recording.real(exponent))
        })
    });
    match exponents.map(Real::abs).reduce(Real::max) {
        Some(largest) => {
            let overflows = term.is_nan()
                & largest
                    .is_finite()
                    .pick(largest, 0.0)
                    .gt(-Transform::lowest_log());
            overflows.pick(f64::NEG_INFINITY, term)
        }
        None => term,
    }
}

/// The log-density at `u` of the logarithm of one positive number, if its prior has constant arguments.
fn density_of_logarithm(unknown: &UnknownBlock, u: f64) -> Option<f64> {
    let is_positive = matches!(
        unknown.prior.support(),
        Support::Positive | Support::NonNegative
    );
    let has_constants = unknown
        .prior
        .arguments()
        .iter()
        .all(|argument| argument.as_constant().is_some());
    let density = || {
        unknown
            .prior
            .raw_log_density(&vec![exp(u).into()])
            .as_constant()
    };
    Some((is_positive && has_constants && unknown.values.len() == 1).then(density)?? + u)
}

fn is_vague(unknown: &UnknownBlock) -> bool {
    let (at, [far, fall]) = (|u| density_of_logarithm(unknown, u), VAGUE);
    [-far, far].into_iter().any(|u| {
        at(u)
            .zip(at(0.0))
            .is_some_and(|(there, here)| there > here - fall)
    })
}

/// Its heavy tails let the particles spread to any scale as it fades.
fn vague_start() -> StudentT {
    StudentT::new(0.0, 2.0, 3.0)
}
