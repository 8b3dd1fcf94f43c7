//! How a fault reaches the user.
//!
//! A value whose requirements fail becomes NaN, and NaN spreads to the log-weight, where the
//! backend notices it. Only then are the checks computed, to name the cause.

use std::collections::{BTreeSet, HashSet};

use smc_core::graph::Value;

use crate::distributions::family::Enforced;
use crate::shape::{self, Components};
use crate::{Condition, Distribution, Draws, Real, Requirement, Support, recorder};

/// How far back a message looks for the names that a value depends on.
const MAX_NODES_SEARCHED: usize = 256;
const MAX_NAMES_LISTED: usize = 8;

/// A reason why a value may be NaN.
#[derive(Clone)]
pub(crate) struct Check {
    pub explains: Value,
    pub holds: Value,
    pub cause: String,
}

/// Notes that `value` is faulty, for this `cause`, wherever `holds` is not true.
pub fn explain(value: Real, holds: Condition, cause: String) {
    if holds.holds.as_constant() == Some(1.0) {
        return;
    }
    recorder::with(|recording| {
        let (explains, holds) = (recording.value(value), recording.value(holds.holds));
        recording.checks.push(Check {
            explains,
            holds,
            cause,
        });
    });
}

/// The end of a message: the nearest parameters and states behind `real`, if there are any.
pub(crate) fn dependencies(real: Real) -> String {
    let names = recorder::with(|recording| {
        let mut unvisited = vec![recording.value(real)];
        let (mut visited, mut names) = (HashSet::new(), BTreeSet::new());
        while let Some(value) = unvisited.pop()
            && visited.len() < MAX_NODES_SEARCHED
            && names.len() < MAX_NAMES_LISTED
        {
            if let Some(name) = recording.graph.name_of(value) {
                names.insert(format!("`{name}`"));
            } else if visited.insert(value) {
                unvisited.extend(recording.graph.node(value).op.operands());
            }
        }
        Vec::from_iter(names).join(", ")
    });
    match names {
        Some(names) if !names.is_empty() => format!(" (it depends on {names})"),
        _ => String::new(),
    }
}

/// A draw for `subject`, which is NaN where the distribution's requirements fail.
pub(crate) fn draw<D: Distribution + ?Sized>(distribution: &D, subject: &str) -> D::Value {
    draw_if(true.into(), distribution, subject)
}

/// As [`draw`], but of no use where it is not wanted.
pub(crate) fn draw_if<D: Distribution + ?Sized>(
    is_wanted: Condition,
    distribution: &D,
    subject: &str,
) -> D::Value {
    let rules = Rules::new(distribution, subject, true);
    let valid = rules.all_hold();
    let draws = Draws {
        is_wanted: is_wanted & valid,
        subject,
    };
    let mut drawn = distribution.raw_draw(&draws).components().to_vec();
    if !has_length(distribution, drawn.len()) {
        drawn = vec![f64::NAN.into(); distribution.dimension()];
    }
    let checked = |x| rules.explain(valid.pick(x, f64::NAN), !is_wanted);
    D::Value::from_components(&shape::map(&drawn, checked))
}

/// What an observation adds to the log-weight: 0 where it is missing, and otherwise NaN where the
/// distribution's requirements fail.
pub(crate) fn log_likelihood<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    observed: &D::Value,
) -> Real {
    let rules = Rules::new(distribution, subject, false);
    let missing = Vec::from_iter(observed.components().iter().map(|y| y.is_nan()));
    let density = distribution.raw_marginal_log_density(observed, &missing);
    let density = unless_beyond_ends(distribution, observed, &missing, density);
    let all_missing = Condition::all(missing.iter().copied());
    let value = all_missing.pick(0.0, rules.all_hold().pick(density, f64::NAN));
    rules.explain(value, all_missing);
    if missing.len() > 1 {
        let none_missing = Condition::all(missing.iter().map(|&missing| !missing));
        let cause = format!(
            "the {} for {subject} is NaN where part of the row is missing",
            distribution.name()
        );
        explain(value, none_missing | !value.is_nan(), cause);
    }
    value
}

/// The log-density at any `x`: -inf outside the support, and NaN where the requirements fail.
pub(crate) fn log_density<D: Distribution + ?Sized>(
    distribution: &D,
    subject: &str,
    x: &D::Value,
) -> Real {
    if !has_length(distribution, x.components().len()) {
        return f64::NAN.into();
    }
    let rules = Rules::new(distribution, subject, false);
    let are_numbers = x.components().iter().map(|x| !x.is_nan());
    let valid = Condition::all(are_numbers.chain(rules.0.iter().map(|rule| rule.0.holds)));
    rules.explain(
        valid.pick(unless_outside(distribution, x), f64::NAN),
        false.into(),
    )
}

/// The log-density at any `x`, given that the requirements hold.
pub(crate) fn unless_outside<D: Distribution + ?Sized>(distribution: &D, x: &D::Value) -> Real {
    let is_inside = distribution.support().contains(x.components());
    is_inside.pick(distribution.raw_log_density(x), f64::NEG_INFINITY)
}

/// The log-density at an `x` that the family could give, and given that the requirements hold.
pub(crate) fn trusted_log_density<D: Distribution + ?Sized>(
    distribution: &D,
    x: &D::Value,
) -> Real {
    let none_missing = vec![false.into(); x.components().len()];
    unless_beyond_ends(
        distribution,
        x,
        &none_missing,
        distribution.raw_log_density(x),
    )
}

/// Only these ends of a support depend on the arguments, so only they cannot be checked beforehand.
fn unless_beyond_ends<D: Distribution + ?Sized>(
    distribution: &D,
    x: &D::Value,
    missing: &[Condition],
    density: Real,
) -> Real {
    match distribution.support() {
        ends @ Support::Between(..) => ends
            .contains_each(x.components(), missing)
            .pick(density, f64::NEG_INFINITY),
        _ => density,
    }
}

/// `increment`, made NaN if the particle lives on and one of `values` is not finite.
pub(crate) fn unless_invalid(increment: Real, values: &[Real]) -> Real {
    let spoiled = values.iter().fold(increment, |sum, x| x.mul_add(0.0, sum));
    increment.eq(f64::NEG_INFINITY).pick(increment, spoiled)
}

/// Any other length fails the build.
pub(crate) fn has_length<D: Distribution + ?Sized>(distribution: &D, length: usize) -> bool {
    let (name, dimension) = (distribution.name(), distribution.dimension());
    if dimension != length {
        recorder::reject(format!(
            "a {name} of dimension {dimension} is used for {length} numbers"
        ));
    }
    dimension == length
}

/// A distribution's requirements, each with its message.
struct Rules(Vec<(Requirement, String)>);

impl Rules {
    /// A requirement that can never hold fails the build.
    fn new<D: Distribution + ?Sized>(distribution: &D, subject: &str, is_drawing: bool) -> Self {
        let with_cause = |requirement: Requirement| {
            let cause = format!(
                "the {} of the {} for {subject} {}{}",
                requirement.argument,
                distribution.name(),
                requirement.complaint,
                dependencies(requirement.holds.holds)
            );
            if requirement.holds.holds.as_constant() == Some(0.0) {
                recorder::reject(&cause);
            }
            (requirement, cause)
        };
        let all = distribution.requirements().into_iter();
        let applying =
            all.filter(|requirement| is_drawing || requirement.enforced != Enforced::ForDraws);
        Self(applying.map(with_cause).collect())
    }

    fn all_hold(&self) -> Condition {
        let tested = self
            .0
            .iter()
            .filter(|rule| rule.0.enforced != Enforced::ByArithmetic);
        Condition::all(tested.map(|rule| rule.0.holds))
    }

    /// Gives `value` back, with each requirement as a cause of its faults.
    fn explain(&self, value: Real, is_excused: Condition) -> Real {
        for (requirement, cause) in &self.0 {
            explain(value, requirement.holds | is_excused, cause.clone());
        }
        value
    }
}
