//! What must be true of a distribution's arguments, and the checks that enforce it.

use crate::causes::{dependencies, explain};
use crate::{Condition, Real, recorder};

/// Something that must be true of a distribution's argument.
#[derive(Clone, Copy, Debug)]
pub struct Requirement {
    pub(crate) argument: &'static str,
    pub(crate) holds: Condition,
    pub(crate) complaint: &'static str,
    pub(crate) enforced: Enforced,
    /// A part of `holds` that has a complaint of its own. Only the diagnosis computes it.
    part: Option<(Condition, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Enforced {
    Always,
    /// A count's sampler gives NaN where it fails, and the density has no need of it.
    ForDraws,
    /// A count's sampler gives NaN where it fails, so only the density has to test it.
    ByTheSampler,
    /// A bad value spreads to the result by itself, so testing for it would be wasted work.
    ByArithmetic,
}

impl Requirement {
    /// Where `holds` is not true, the error says "the `argument` of the ... `complaint`".
    pub fn new(argument: &'static str, holds: Condition, complaint: &'static str) -> Self {
        Self {
            argument,
            holds,
            complaint,
            enforced: Enforced::Always,
            part: None,
        }
    }

    /// That `value` is finite.
    pub fn finite(argument: &'static str, value: Real) -> Self {
        Self::new(argument, value.is_finite(), "is not finite")
    }

    /// That `value` is positive and finite.
    pub fn positive(argument: &'static str, value: Real) -> Self {
        Self::new(argument, value.is_positive(), "is not positive and finite")
    }

    /// That `value` is from 0 to 1.
    pub fn probability(argument: &'static str, value: Real) -> Self {
        let holds = value.ge(0.0) & value.le(1.0);
        Self::new(argument, holds, "is not between 0 and 1")
    }

    pub(super) fn enforced(self, enforced: Enforced) -> Self {
        Self { enforced, ..self }
    }

    /// Those of a distribution, then the `extra` ones of a form that is made from it. A bad argument
    /// does not spread by itself through a form's branches.
    pub(super) fn of_form(inner: Vec<Self>, extra: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let strict = |requirement: Self| match requirement.enforced {
            Enforced::ByArithmetic | Enforced::ByTheSampler => {
                requirement.enforced(Enforced::Always)
            }
            _ => requirement,
        };
        inner.into_iter().map(strict).chain(extra).collect()
    }

    pub(super) fn location(argument: &'static str, value: Real) -> Self {
        Self::finite(argument, value).enforced(Enforced::ByArithmetic)
    }

    pub(super) fn non_negative(argument: &'static str, value: Real) -> Self {
        let holds = value.ge(0.0) & value.lt(f64::INFINITY);
        Self::new(argument, holds, "is negative or not finite")
    }

    /// That counts up to `value` are exact in the run's precision.
    pub(super) fn countable(argument: &'static str, value: Real) -> Self {
        let complaint = "is too large for exact counts, which end at 2^24 in f32 and 2^53 in f64; \
                         use f64 for counts between those";
        Self::new(argument, value.le(2.0 / Real::epsilon()), complaint)
    }

    pub(super) fn trials(n: Real) -> [Self; 2] {
        let (argument, is_count) = ("number of trials", n.abs().floor().eq(n) & n.is_finite());
        [
            Self {
                part: Some((n.is_nan() | n.ge(0.0), "is negative")),
                ..Self::new(argument, is_count, "is not a whole number")
            },
            Self::countable(argument, n),
        ]
        .map(|requirement| requirement.enforced(Enforced::ByTheSampler))
    }

    /// That the weights can be scaled to probabilities.
    pub(super) fn weights(weights: &[Real]) -> Vec<Self> {
        let each = weights
            .iter()
            .map(|&weight| Self::non_negative("weight", weight));
        each.chain([Self::positive("total weight", weights.iter().sum())])
            .collect()
    }
}

/// A distribution's requirements, each with the ways to fail it and their messages.
pub(crate) struct RequirementChecks(Vec<(Requirement, Vec<(Condition, String)>)>);

impl RequirementChecks {
    /// A requirement that can never hold fails the build.
    pub fn new(all: Vec<Requirement>, family: &str, subject: &str, is_drawing: bool) -> Self {
        let with_cause = |requirement: Requirement| {
            let (argument, names) = (requirement.argument, dependencies(requirement.holds.holds));
            let cause = |(holds, complaint): (Condition, &str)| {
                let cause =
                    format!("the {argument} of the {family} for {subject} {complaint}{names}");
                if holds.holds.as_constant() == Some(0.0) {
                    recorder::reject(&cause);
                }
                (holds, cause)
            };
            let whole = (requirement.holds, requirement.complaint);
            let causes = requirement.part.into_iter().chain([whole]).map(cause);
            (requirement, causes.collect())
        };
        let applying = all
            .into_iter()
            .filter(|requirement| is_drawing || requirement.enforced != Enforced::ForDraws)
            .map(|requirement| match requirement.enforced {
                Enforced::ForDraws | Enforced::ByTheSampler if is_drawing => {
                    requirement.enforced(Enforced::ByArithmetic)
                }
                _ => requirement,
            });
        Self(applying.map(with_cause).collect())
    }

    /// Includes the requirements that [`all_hold`](Self::all_hold) leaves to the arithmetic.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        self.0.iter().map(|(requirement, _)| requirement.holds)
    }

    pub fn all_hold(&self) -> Condition {
        let tested = self
            .0
            .iter()
            .filter(|check| check.0.enforced != Enforced::ByArithmetic);
        Condition::all(tested.map(|check| check.0.holds))
    }

    /// Gives `value` back, with each requirement as a cause of its faults.
    pub fn explain(&self, value: Real, is_excused: Condition) -> Real {
        for (holds, cause) in self.0.iter().flat_map(|check| &check.1) {
            explain(value, *holds | is_excused, cause.clone());
        }
        value
    }
}
