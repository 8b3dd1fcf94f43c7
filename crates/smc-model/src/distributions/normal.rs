//! The normal distribution.

use super::family::{Family, Requirement};
use crate::data::Support;
use crate::recorder::record;
use crate::{Condition, Real};

/// ln(2 pi) / 2
pub(super) const LN_SQRT_TAU: f64 = 0.9189385332046728;

/// The normal distribution, by its mean and standard deviation.
#[derive(Clone, Copy, Debug)]
pub struct Normal {
    mean: Real,
    sd: Real,
}

impl Normal {
    /// `sd` must be positive.
    pub fn new(mean: impl Into<Real>, sd: impl Into<Real>) -> Self {
        let (mean, sd) = (mean.into(), sd.into());
        Self { mean, sd }
    }
}

impl Family for Normal {
    fn name(&self) -> &'static str {
        "Normal"
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::location("mean", self.mean),
            Requirement::positive("sd", self.sd),
        ]
    }

    fn draw(&self, _: Condition) -> Real {
        record([], |graph, []| graph.normal()).mul_add(self.sd, self.mean)
    }

    fn log_density(&self, x: Real) -> Real {
        // In this form an sd of exp(..) simplifies to one exp, with no logarithm or division.
        let z = (x - self.mean) * (1.0 / self.sd);
        (z * z).mul_add(-0.5, -LN_SQRT_TAU - self.sd.ln())
    }
}
