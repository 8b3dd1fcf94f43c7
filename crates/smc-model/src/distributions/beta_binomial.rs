//! The beta-binomial distribution.

use smc_core::graph::MAX_RUN_TIME_COUNT;

use super::cumulative::count_tails;
use super::incomplete::BetaPoint;
use super::tails::log_add;
use super::{Beta, Binomial, Dirichlet, Distribution, Draws, Requirement, Tails};
use crate::loops::repeat_while;
use crate::{Condition, IntoReal, Real, Support, causes};

/// The number of successes in `n` trials that share a probability drawn from Beta(`alpha`, `beta`).
///
/// Its CDF sums over all the counts, so for that `n` must be below 2^16.
#[derive(Clone, Copy, Debug)]
pub struct BetaBinomial {
    n: Real,
    alpha: Real,
    beta: Real,
}

impl BetaBinomial {
    /// `n` must be a whole number, 0 or more, and `alpha` and `beta` positive.
    pub fn new(n: impl IntoReal, alpha: impl IntoReal, beta: impl IntoReal) -> Self {
        let (n, alpha, beta) = (n.into(), alpha.into(), beta.into());
        Self { n, alpha, beta }
    }

    fn summed_tails(&self, x: Real) -> Tails {
        let is_wanted = Condition::decided(x.lt(self.n).holds);
        let fits = self.n.lt(f64::from(MAX_RUN_TIME_COUNT));
        let none = [fits.pick(f64::NEG_INFINITY, f64::NAN); 2];
        let sums = repeat_while(
            MAX_RUN_TIME_COUNT,
            is_wanted & fits,
            none,
            |k, [below, above]| {
                let is_below = k.le(x);
                let sum = log_add(is_below.pick(below, above), self.raw_log_density(&k));
                (
                    [is_below.pick(sum, below), is_below.pick(above, sum)],
                    k.lt(self.n),
                )
            },
        );
        let cause = "the CDF of a BetaBinomial needs fewer than 2^16 trials";
        causes::explain(sums[1], fits | !is_wanted, cause.to_owned());
        Tails::all_below().only_if(x.ge(self.n), Tails::new(sums[0], sums[1]))
    }
}

impl Distribution for BetaBinomial {
    type Value = Real;

    fn name(&self) -> &str {
        "BetaBinomial"
    }

    fn support(&self) -> Support {
        Support::Count
    }

    fn requirements(&self) -> Vec<Requirement> {
        let mut all = Requirement::trials(self.n).to_vec();
        all.extend(Beta::new(self.alpha, self.beta).requirements());
        all
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        // A probability keeps its digits near 0 but not near 1, so the rarer outcome is counted.
        let shares = Dirichlet::new([self.alpha, self.beta]).raw_draw(draws);
        let rarer = Binomial::new(self.n, shares[0].min(shares[1])).raw_draw(draws);
        shares[0].gt(shares[1]).pick(self.n - rarer, rarer)
    }

    /// Likelihood × prior / posterior, at the posterior mean of the rarer outcome's probability,
    /// where no large terms cancel.
    fn raw_log_density(&self, &x: &Real) -> Real {
        let Self { n, alpha, beta } = *self;
        let is_rare = (alpha + x).le(beta + (n - x));
        let (a, b) = (is_rare.pick(alpha, beta), is_rare.pick(beta, alpha));
        let count = is_rare.pick(x, n - x);
        let p = (a + count) / (a + b + n);
        let log_factor = |a, b| BetaPoint::new(a, b, p, 1.0 - p).log_factor();
        let ratio = log_factor(a, b) - log_factor(a + count, b + (n - count));
        let density = Binomial::new(n, p).raw_log_density(&count) + ratio;
        x.gt(n).pick(f64::NEG_INFINITY, density)
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        count_tails(self, x, |x| self.summed_tails(x))
    }
}
