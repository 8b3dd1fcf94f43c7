//! What a distribution provides.

use std::fmt::Debug;

use crate::data::Support;
use crate::{Condition, Real};

/// A distribution that a model can draw from or observe. Its arguments are [`Real`]s or `f64`s.
///
/// An argument out of range fails the build if it is a constant, and otherwise fails the run with
/// an error that names it.
pub trait Distribution: Family {}

impl<F: Family> Distribution for F {}

/// The definition of a distribution. The builder enforces its requirements.
pub trait Family: Debug + Send + Sync + 'static {
    fn name(&self) -> &'static str;

    fn support(&self) -> Support;

    fn requirements(&self) -> Vec<Requirement>;

    /// Records a draw. Where `valid` is false the result is unused, and no loop may be entered.
    fn draw(&self, valid: Condition) -> Real;

    /// Records the log-density at `x`, which is in the support.
    fn log_density(&self, x: Real) -> Real;
}

/// Something that must be true of an argument.
pub struct Requirement {
    pub(crate) argument: &'static str,
    pub(crate) holds: Condition,
    /// Follows the argument in the message for when it does not hold.
    pub(crate) complaint: &'static str,
    pub(crate) enforced: Enforced,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Enforced {
    Always,
    ForDraws,
    /// A bad value spreads to the result by itself, so testing for it would be wasted work.
    ByArithmetic,
}

impl Requirement {
    pub(super) fn new(argument: &'static str, holds: Condition, complaint: &'static str) -> Self {
        Self {
            argument,
            holds,
            complaint,
            enforced: Enforced::Always,
        }
    }

    pub(super) fn enforced(self, enforced: Enforced) -> Self {
        Self { enforced, ..self }
    }

    pub(super) fn location(argument: &'static str, value: Real) -> Self {
        Self::new(argument, value.is_finite(), "is not finite").enforced(Enforced::ByArithmetic)
    }

    pub(super) fn positive(argument: &'static str, value: Real) -> Self {
        Self::new(argument, value.is_positive(), "is not positive and finite")
    }

    pub(super) fn probability(argument: &'static str, value: Real) -> Self {
        Self::new(
            argument,
            value.ge(0.0) & value.le(1.0),
            "is not between 0 and 1",
        )
    }

    /// That counts up to `value` are exact in the run's precision.
    pub(super) fn countable(argument: &'static str, value: Real) -> Self {
        let complaint = "is too large for exact counts, which end at 2^24 in f32 and 2^53 in f64; \
                         use f64 for counts between those";
        Self::new(argument, value.le(2.0 / Real::epsilon()), complaint)
    }
}
