//! The log-normal distribution.

use super::Normal;
use super::family::{Enforced, Family, Requirement};
use crate::data::Support;
use crate::{Condition, Real};

/// The log-normal distribution, by the mean and standard deviation of its logarithm.
#[derive(Clone, Copy, Debug)]
pub struct LogNormal {
    log_mean: Real,
    log_sd: Real,
}

impl LogNormal {
    /// `log_sd` must be positive.
    pub fn new(log_mean: impl Into<Real>, log_sd: impl Into<Real>) -> Self {
        Self {
            log_mean: log_mean.into(),
            log_sd: log_sd.into(),
        }
    }
}

impl Family for LogNormal {
    fn name(&self) -> &'static str {
        "LogNormal"
    }

    fn support(&self) -> Support {
        Support::Positive
    }

    fn requirements(&self) -> Vec<Requirement> {
        // An infinite mean would give draws of 0, which look valid.
        vec![
            Requirement::location("log-mean", self.log_mean).enforced(Enforced::Always),
            Requirement::positive("log-sd", self.log_sd),
        ]
    }

    fn draw(&self, valid: Condition) -> Real {
        Normal::new(self.log_mean, self.log_sd).draw(valid).exp()
    }

    fn log_density(&self, x: Real) -> Real {
        Normal::new(self.log_mean, self.log_sd).log_density(x.ln()) - x.ln()
    }
}
