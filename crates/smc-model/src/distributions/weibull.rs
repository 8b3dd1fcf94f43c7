//! The Weibull distribution.

use super::tails::NEGLIGIBLE;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The Weibull distribution, whose survival function is exp(-(x / `scale`)^`shape`).
///
/// A draw below the smallest normal number of the precision is raised to it, so none is 0.
#[derive(Clone, Copy, Debug)]
pub struct Weibull {
    shape: Real,
    scale: Real,
}

impl Weibull {
    /// `shape` and `scale` must be positive.
    pub fn new(shape: impl IntoReal, scale: impl IntoReal) -> Self {
        let (shape, scale) = (shape.into(), scale.into());
        Self { shape, scale }
    }

    fn log_cumulative_hazard(&self, x: Real) -> Real {
        self.shape * (x / self.scale).ln()
    }
}

impl Distribution for Weibull {
    type Value = Real;

    fn name(&self) -> &str {
        "Weibull"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.shape, self.scale]
    }

    fn support(&self) -> Support {
        Support::Positive
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::positive("shape", self.shape),
            Requirement::positive("scale", self.scale),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let standard = ((-draws.uniform().ln()).ln() / self.shape).exp();
        (self.scale * standard).max(Real::smallest_normal())
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let log_hazard = self.log_cumulative_hazard(x);
        self.shape.ln() - x.ln() + log_hazard - log_hazard.exp()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let log_hazard = self.log_cumulative_hazard(x);
        let mut tails = Tails::from_log_survival(-log_hazard.exp());
        tails.below = log_hazard.lt(NEGLIGIBLE).pick(log_hazard, tails.below);
        Some(tails)
    }
}
