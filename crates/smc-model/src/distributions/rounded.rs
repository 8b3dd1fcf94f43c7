//! A continuous distribution, rounded to whole numbers.

use super::cumulative::{log_mass, tails};
use super::{Distribution, Draws, Requirement, Tails};
use crate::{Real, Support, causes};

/// The nearest whole number to a draw. See [`Univariate::rounded`](crate::Univariate::rounded).
#[derive(Clone, Copy, Debug)]
pub struct Rounded<D>(pub(super) D);

impl<D: Distribution<Value = Real>> Distribution for Rounded<D> {
    type Value = Real;

    fn name(&self) -> &str {
        self.0.name()
    }

    fn support(&self) -> Support {
        match self.0.support().ends()[0].as_constant() {
            Some(low) if low >= -0.5 => Support::Count,
            _ => Support::Whole,
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        let is_continuous = !self.0.support().has_point_masses();
        let complaint = "are discrete or censored, and so cannot be rounded; round first";
        let values = Requirement::new("values", is_continuous.into(), complaint);
        Requirement::of_form(self.0.requirements(), [values])
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        // Unlike `round`, this never gives -0.
        let x = self.0.raw_draw(draws);
        x.floor() + (x - x.floor()).ge(0.5).holds
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let has_halves = x.abs().lt(1.0 / Real::epsilon());
        let value = has_halves.pick(log_mass(&self.0, x - 0.5, x + 0.5), f64::NAN);
        let cause = "a rounded value is too large to have halves, which end at 2^23 in f32 and \
                     2^52 in f64";
        causes::explain(value, has_halves | x.is_nan(), cause.to_owned());
        value
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(tails(&self.0, x + 0.5))
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        Some(log_mass(&self.0, low.floor() + 0.5, high.floor() + 0.5))
    }
}
