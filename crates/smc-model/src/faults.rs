//! How a fault reaches the user.
//!
//! A value whose requirements fail becomes NaN, and NaN spreads to the log-weight, where the
//! backend notices it. Only then are the checks computed, to name the cause.

use std::collections::{BTreeSet, HashSet};

use smc_core::graph::Value;

use crate::distributions::family::{Enforced, Family, Requirement};
use crate::{Condition, Real, recorder};

/// How far back a message looks for the names that a value depends on.
const MAX_NODES_SEARCHED: usize = 256;
const MAX_NAMES_LISTED: usize = 8;

/// A reason why a value may be NaN.
pub(crate) struct Check {
    pub explains: Value,
    pub holds: Value,
    pub cause: String,
}

/// Notes that `value` is faulty, for this `cause`, wherever `holds` is not true.
pub(crate) fn explain(value: Real, holds: Condition, cause: String) {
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
            if let Some(name) = recording.names.get(&value) {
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
pub(crate) fn draw(distribution: &dyn Family, subject: &str) -> Real {
    let requirements = distribution.requirements();
    let valid = all_hold(&requirements);
    let value = valid.pick(distribution.draw(valid), f64::NAN);
    for requirement in &requirements {
        let cause = cause(requirement, distribution, subject);
        explain(value, requirement.holds, cause);
    }
    value
}

/// What an observation adds to the log-weight: 0 where it is missing, and otherwise NaN where the
/// distribution's requirements fail.
pub(crate) fn log_likelihood(distribution: &dyn Family, subject: &str, observed: Real) -> Real {
    let mut requirements = distribution.requirements();
    requirements.retain(|requirement| requirement.enforced != Enforced::ForDraws);
    let density = all_hold(&requirements).pick(distribution.log_density(observed), f64::NAN);
    let missing = observed.is_nan();
    let value = missing.pick(0.0, density);
    for requirement in &requirements {
        let cause = cause(requirement, distribution, subject);
        explain(value, requirement.holds | missing, cause);
    }
    value
}

/// The log-density at any `x`: -inf outside the support, and NaN where the requirements fail.
pub(crate) fn log_density(distribution: &dyn Family, subject: &str, x: Real) -> Real {
    let is_inside = distribution.support().contains(x);
    let inside = is_inside.pick(distribution.log_density(x), f64::NEG_INFINITY);
    let mut requirements = distribution.requirements();
    requirements.retain(|requirement| requirement.enforced != Enforced::ForDraws);
    let valid = requirements
        .iter()
        .fold(!x.is_nan(), |all, next| all & next.holds);
    let value = valid.pick(inside, f64::NAN);
    for requirement in &requirements {
        let cause = cause(requirement, distribution, subject);
        explain(value, requirement.holds, cause);
    }
    value
}

/// `increment`, made NaN if the particle lives on and one of `values` is not finite.
pub(crate) fn unless_invalid(increment: Real, values: &[Real]) -> Real {
    let spoiled = values.iter().fold(increment, |sum, x| x.mul_add(0.0, sum));
    increment.eq(f64::NEG_INFINITY).pick(increment, spoiled)
}

fn all_hold(requirements: &[Requirement]) -> Condition {
    requirements
        .iter()
        .filter(|requirement| requirement.enforced != Enforced::ByArithmetic)
        .fold(true.into(), |all, requirement| all & requirement.holds)
}

/// The message for a requirement. One that can never hold also fails the build.
fn cause(requirement: &Requirement, distribution: &dyn Family, subject: &str) -> String {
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
    cause
}
