//! An observation whose likelihood has a floor.

use super::family::unless_outside;
use super::tails::log_add;
use super::{Distribution, Draws, Requirement};
use crate::{Condition, Real, Support};

/// A distribution with a small number added to its density. See
/// [`Univariate::with_tolerance`](crate::Univariate::with_tolerance).
#[derive(Clone, Debug)]
pub struct Tolerant<D> {
    exact: D,
    name: String,
    tolerance: Real,
    is_ruled_out: Condition,
}

impl<D: Distribution<Value = Real>> Tolerant<D> {
    pub(super) fn new(exact: D, tolerance: Real) -> Self {
        Self {
            name: format!("{} with a tolerance", exact.name()),
            exact,
            tolerance,
            is_ruled_out: false.into(),
        }
    }

    /// Where `condition` holds, the density is the tolerance alone. Draws are not changed.
    #[must_use]
    pub fn ruled_out_if(mut self, condition: Condition) -> Self {
        self.is_ruled_out = self.is_ruled_out | condition;
        self
    }
}

impl<D: Distribution<Value = Real>> Distribution for Tolerant<D> {
    type Value = Real;

    fn name(&self) -> &str {
        &self.name
    }

    fn support(&self) -> Support {
        match self.exact.support() {
            Support::Between(..) => Support::Real,
            support => support,
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        let is_decided = self.is_ruled_out | !self.is_ruled_out;
        let all = [
            Requirement::non_negative("tolerance", self.tolerance),
            Requirement::new("condition", is_decided, "compares with NaN"),
        ];
        Requirement::of_form(self.exact.requirements(), all)
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        self.exact.raw_draw(draws)
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        let exact = match self.exact.support() {
            Support::Between(..) => unless_outside(&self.exact, x),
            _ => self.exact.raw_log_density(x),
        };
        let floor = self.tolerance.ln();
        self.is_ruled_out.pick(floor, log_add(exact, floor))
    }
}
