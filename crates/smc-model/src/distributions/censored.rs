//! A distribution whose values beyond a limit are recorded as the limit.

use super::cumulative::tails;
use super::family::unless_outside;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{Real, Support};

/// A draw, or the limit if the draw is beyond it. See
/// [`Univariate::censored_below`](crate::Univariate::censored_below).
#[derive(Clone, Copy, Debug)]
pub struct Censored<D> {
    pub(super) uncensored: D,
    pub(super) limit: Real,
    pub(super) is_lower: bool,
}

impl<D: Distribution<Value = Real>> Censored<D> {
    /// The ends beyond which an uncensored observation would be an error.
    fn uncensored_ends(&self) -> [Real; 2] {
        match self.uncensored.support() {
            Support::Between(..) => Support::Real.ends(),
            support => support.ends(),
        }
    }
}

impl<D: Distribution<Value = Real>> Distribution for Censored<D> {
    type Value = Real;

    fn name(&self) -> &str {
        self.uncensored.name()
    }

    fn support(&self) -> Support {
        let is_whole = self.uncensored.support().is_discrete();
        let [low, high] = match (self.uncensored_ends(), self.is_lower) {
            ([low, high], true) => [self.limit.max(low), high],
            ([low, high], false) => [low, self.limit.min(high)],
        };
        match (is_whole, low.as_constant(), high.as_constant()) {
            (true, Some(0.0), Some(f64::INFINITY)) => Support::Count,
            _ => Support::Censored {
                low,
                high,
                is_whole,
            },
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        let (limit, support, [low, high]) = (
            self.limit,
            self.uncensored.support(),
            self.uncensored_ends(),
        );
        let leaves_values = if self.is_lower {
            limit.lt(high)
        } else {
            limit.gt(low)
        };
        let mut all = vec![Requirement::new(
            "limit",
            leaves_values,
            "is NaN, or censors every value",
        )];
        if support.is_discrete() {
            all.push(Requirement::new(
                "limit",
                limit.floor().eq(limit),
                "is not a whole number",
            ));
        } else if support.has_point_masses() && !self.is_lower {
            all.push(Requirement::new(
                "limit",
                limit.lt(high),
                "is not below its earlier one",
            ));
        }
        Requirement::of_form(self.uncensored.requirements(), all)
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let x = self.uncensored.raw_draw(draws);
        if self.is_lower {
            x.max(self.limit)
        } else {
            x.min(self.limit)
        }
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        let is_censored = x.eq(self.limit);
        // No CDF's loop is entered for NaN.
        let limit = is_censored.pick(self.limit, f64::NAN);
        let tail = match (self.is_lower, self.uncensored.support().is_discrete()) {
            (true, _) => tails(&self.uncensored, limit).below,
            (false, true) => tails(&self.uncensored, limit - 1.0).above,
            (false, false) => tails(&self.uncensored, limit).above,
        };
        is_censored.pick(tail, unless_outside(&self.uncensored, x))
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(tails(&self.uncensored, x))
    }
}
