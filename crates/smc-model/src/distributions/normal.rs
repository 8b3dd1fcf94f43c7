//! The normal distribution.

use smc_core::math::LN_SQRT_TAU;

use super::family::LocationScale;
use super::normal_interval::{NormalInterval, standard_tails};
use super::{Distribution, Draws, Requirement, Tails, TruncatedNormal};
use crate::{IntoReal, Real, Support};

/// The normal distribution, by its mean and standard deviation.
#[derive(Clone, Copy, Debug)]
pub struct Normal {
    mean: Real,
    sd: Real,
}

impl Normal {
    /// `sd` must be positive.
    pub fn new(mean: impl IntoReal, sd: impl IntoReal) -> Self {
        let (mean, sd) = (mean.into(), sd.into());
        Self { mean, sd }
    }

    /// As [`Univariate::truncated`](crate::Univariate::truncated), with the normal's faster sampler.
    pub fn truncated(self, low: impl IntoReal, high: impl IntoReal) -> TruncatedNormal {
        TruncatedNormal::new(self.mean, self.sd, low, high)
    }
}

impl Distribution for Normal {
    type Value = Real;

    fn name(&self) -> &str {
        "Normal"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.mean, self.sd]
    }

    fn location_scale(&self) -> Option<LocationScale> {
        LocationScale::scalar(self.mean, self.sd, Self::new(0.0, 1.0))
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

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.normal().mul_add(self.sd, self.mean)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        // In this form an sd of exp(..) simplifies to one exp, with no logarithm or division.
        let z = (x - self.mean) * (1.0 / self.sd);
        (z * z).mul_add(-0.5, -LN_SQRT_TAU - self.sd.ln())
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(standard_tails((x - self.mean) / self.sd))
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        Some(NormalInterval::new(self.mean, self.sd, low, high).log_mass())
    }
}
