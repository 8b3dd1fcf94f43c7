//! The Bernoulli distribution.

use smc_core::math::Unary;

use super::requirement::Enforced;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support, logarithms};

/// The distribution that gives 1 with probability `p`, and otherwise 0.
#[derive(Clone, Copy, Debug)]
pub struct Bernoulli {
    p: Real,
    logit: Option<Real>,
}

impl Bernoulli {
    /// `p` must be between 0 and 1.
    pub fn new(p: impl IntoReal) -> Self {
        Self {
            p: p.into(),
            logit: None,
        }
    }

    /// With p = 1 / (1 + exp(-`logit`)). The log-density stays exact where p rounds to 0 or 1.
    pub fn from_logit(logit: impl IntoReal) -> Self {
        let logit = logit.into();
        Self {
            p: 1.0 / (1.0 + (-logit).exp()),
            logit: Some(logit),
        }
    }
}

impl Distribution for Bernoulli {
    type Value = Real;

    fn name(&self) -> &str {
        "Bernoulli"
    }

    fn support(&self) -> Support {
        Support::Binary
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![match self.logit {
            None => Requirement::probability("probability", self.p),
            Some(logit) => Requirement::new("logit", !logit.is_nan(), "is NaN")
                .enforced(Enforced::ByArithmetic),
        }]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let is_one = draws.uniform().lt(self.p);
        self.logit.map_or(is_one.holds, |_| is_one.into())
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let Some(logit) = self.logit else {
            return x.eq(1.0).pick(self.p.ln(), (-self.p).ln_1p());
        };
        // The two terms meet at 0 on the same side, so the slope there is right.
        let towards_x = logit * x.mul_add(2.0, -1.0);
        let is_for = towards_x.ge(0.0);
        let log_odds = is_for.pick(-towards_x, towards_x);
        let total = 1.0 + log_odds.unary(Unary::RelativeWeight);
        is_for.pick(0.0, towards_x) - logarithms::bounded(log_odds.exp().ln_1p(), total, 2.0)
    }

    fn raw_tails(&self, _: Real) -> Option<Tails> {
        let [zero, one] = [0.0, 1.0].map(|x| self.raw_log_density(&x.into()));
        Some(Tails::new(zero, one))
    }
}
