//! The binomial distribution.

use smc_core::math::{Count, LN_SQRT_TAU};

use super::cumulative::count_tails;
use super::incomplete::BetaPoint;
use super::requirement::Enforced;
use super::saddle_point::{count_stirling_error, deviance};
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The number of successes in `n` trials that each succeed with probability `p`.
#[derive(Clone, Copy, Debug)]
pub struct Binomial {
    n: Real,
    p: Real,
}

impl Binomial {
    /// `n` must be a whole number, 0 or more, and `p` between 0 and 1.
    pub fn new(n: impl IntoReal, p: impl IntoReal) -> Self {
        Self {
            n: n.into(),
            p: p.into(),
        }
    }
}

impl Distribution for Binomial {
    type Value = Real;

    fn name(&self) -> &str {
        "Binomial"
    }

    fn support(&self) -> Support {
        Support::Count
    }

    fn requirements(&self) -> Vec<Requirement> {
        let mut all = Requirement::trials(self.n).to_vec();
        all.push(Requirement::probability("probability", self.p).enforced(Enforced::ByTheSampler));
        all
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        draws.count(Count::Binomial, self.n, self.p)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let Self { n, p } = *self;
        let failures = n - x;
        let (per_success, per_failure) = (1.0 / x, 1.0 / failures);
        let shortfall = n.mul_add(p, -x);
        let spread = deviance(n * p * per_success, shortfall * per_success).mul_add(
            x,
            deviance(n * (1.0 - p) * per_failure, shortfall * -per_failure) * failures,
        );
        let errors = count_stirling_error(n)
            - LN_SQRT_TAU
            - count_stirling_error(x)
            - count_stirling_error(failures);
        let inner = (per_success + per_failure).ln().mul_add(0.5, errors) - spread;
        let all = failures.eq(0.0).pick(n * p.ln(), f64::NEG_INFINITY);
        let none = n.eq(0.0).pick(0.0, n * (-p).ln_1p());
        x.eq(0.0).pick(none, x.lt(n).pick(inner, all))
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let Self { n, p } = *self;
        count_tails(self, x, |x| {
            let point = BetaPoint {
                a: x + 1.0,
                b: n - x,
                x: p,
                y: 1.0 - p,
                shortfall: (-n).mul_add(p, x) + (1.0 - p),
            };
            Tails::all_below().only_if(x.ge(n), point.tails().mirrored())
        })
    }
}
