//! The log-normal distribution.

use super::family::LocationScale;
use super::{Distribution, Draws, Normal, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The log-normal distribution, by the mean and standard deviation of its logarithm.
#[derive(Clone, Copy, Debug)]
pub struct LogNormal {
    log_mean: Real,
    log_sd: Real,
}

impl LogNormal {
    /// `log_sd` must be positive.
    pub fn new(log_mean: impl IntoReal, log_sd: impl IntoReal) -> Self {
        Self {
            log_mean: log_mean.into(),
            log_sd: log_sd.into(),
        }
    }
}

impl Distribution for LogNormal {
    type Value = Real;

    fn name(&self) -> &str {
        "LogNormal"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.log_mean, self.log_sd]
    }

    fn location_scale(&self) -> Option<LocationScale> {
        LocationScale::scalar(self.log_mean, self.log_sd, Normal::new(0.0, 1.0))
    }

    fn support(&self) -> Support {
        Support::Positive
    }

    fn requirements(&self) -> Vec<Requirement> {
        // An infinite mean would give draws of 0, which look valid.
        vec![
            Requirement::finite("log-mean", self.log_mean),
            Requirement::positive("log-sd", self.log_sd),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        Normal::new(self.log_mean, self.log_sd)
            .raw_draw(draws)
            .exp()
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        Normal::new(self.log_mean, self.log_sd).raw_log_density(&x.ln()) - x.ln()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Normal::new(self.log_mean, self.log_sd).raw_tails(x.ln())
    }
}
