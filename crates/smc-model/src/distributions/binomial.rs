//! The binomial distribution.

use smc_core::math::LN_SQRT_TAU;

use super::counts::{Hat, SMALLEST_HAT_MEAN, by_inversion};
use super::cumulative::count_tails;
use super::incomplete::BetaPoint;
use super::saddle_point::{count_stirling_error, deviance};
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// No less than the sd times the largest probability, once the rarer outcome has a mean of 10.
const PEAK_BOUND: f64 = 0.403;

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

    /// The hat of Hörmann's BTRS, for p <= 1/2. Its area has the factor sd times the mode's
    /// probability, for which a bound saves computing a density.
    pub(super) fn hat(&self) -> Hat {
        let Self { n, p } = *self;
        let mean = n * p;
        let b = (mean * (1.0 - p)).sqrt().mul_add(2.53, 1.15);
        Hat {
            a: b.mul_add(0.0248, p.mul_add(0.01, -0.0873)),
            b,
            whole_centre: mean.floor(),
            rest_of_centre: n.mul_add(p, -mean.floor()) + 0.5,
            area: 2.83 * PEAK_BOUND + 5.1 * PEAK_BOUND / b,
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
        all.push(Requirement::probability("probability", self.p));
        all
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        // Both methods count the rarer outcome.
        let (n, p) = (self.n, self.p.min(1.0 - self.p));
        let (is_small, odds) = ((n * p).lt(SMALLEST_HAT_MEAN), p / (1.0 - p));
        let none = (n * (-p).ln_1p()).exp();
        let small =
            by_inversion(&draws.only_if(is_small), none, n.mul_add(odds, odds), -odds).min(n);
        let folded = Self { n, p };
        let rarer = folded.hat().draw(&draws.only_if(!is_small), small, &folded);
        self.p.gt(0.5).pick(n - rarer, rarer)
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
