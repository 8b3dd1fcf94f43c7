//! The multinomial distribution.

use super::requirement::Enforced;
use super::{Binomial, Distribution, Draws, Poisson, Requirement};
use crate::{Condition, IntoReal, Real, Support, shape};

/// The counts in each category of `n` trials, with probabilities in proportion to the weights.
///
/// Missing counts are taken as one category that holds the rest.
#[derive(Clone, Debug)]
pub struct Multinomial {
    n: Real,
    weights: Vec<Real>,
}

impl Multinomial {
    /// `n` must be a whole number, 0 or more. The weights must be 0 or more, and not all 0.
    pub fn new(n: impl IntoReal, weights: impl IntoIterator<Item = impl IntoReal>) -> Self {
        Self {
            n: n.into(),
            weights: shape::reals(weights),
        }
    }
}

impl Distribution for Multinomial {
    type Value = Vec<Real>;

    fn name(&self) -> &str {
        "Multinomial"
    }

    fn dimension(&self) -> usize {
        self.weights.len()
    }

    fn support(&self) -> Support {
        Support::Count
    }

    fn requirements(&self) -> Vec<Requirement> {
        // With one category there is no sampler to refuse the trials.
        let trials = Requirement::trials(self.n).map(|trials| trials.enforced(Enforced::Always));
        [&trials[..], &Requirement::weights(&self.weights)].concat()
    }

    fn raw_draw(&self, draws: &Draws) -> Vec<Real> {
        share_out(self.n, &self.weights, draws)
    }

    fn raw_log_density(&self, x: &Vec<Real>) -> Real {
        self.raw_marginal_log_density(x, &vec![false.into(); x.len()])
    }

    /// The probability of independent Poisson counts, given their sum.
    fn raw_marginal_log_density(&self, x: &Vec<Real>, missing: &[Condition]) -> Real {
        let poisson = |mean: Real, count| Poisson::new(mean).raw_log_density(&count);
        let scale = self.n / self.weights.iter().sum::<Real>();
        let (mut sum, mut unseen, mut rest) = (-poisson(self.n, self.n), Real::from(0.0), self.n);
        for ((&weight, &count), missing) in self.weights.iter().zip(x).zip(missing) {
            sum += missing.pick(0.0, poisson(weight * scale, count));
            unseen += missing.pick(weight * scale, 0.0);
            rest -= missing.pick(0.0, count);
        }
        rest.lt(0.0)
            .pick(f64::NEG_INFINITY, sum + poisson(unseen, rest))
    }
}

/// Shares `n` trials out by weight. From the last category down, each takes a binomial share of those
/// that are left.
pub(super) fn share_out(n: Real, weights: &[Real], draws: &Draws) -> Vec<Real> {
    let add = |total: &mut Real, weight| {
        *total += weight;
        Some(*total)
    };
    let totals: Vec<Real> = weights.iter().scan(0.0.into(), add).collect();
    let mut counts = vec![n; totals.len()];
    for k in (1..totals.len()).rev() {
        // The smaller share is drawn, since 1 less a tiny one would lose its digits.
        let is_smaller = weights[k].le(totals[k - 1]);
        let share = is_smaller.pick(weights[k], totals[k - 1]) / totals[k];
        let fewer = Binomial::new(counts[0], totals[k].gt(0.0).pick(share, 0.0)).raw_draw(draws);
        let more = counts[0] - fewer;
        (counts[k], counts[0]) = (is_smaller.pick(fewer, more), is_smaller.pick(more, fewer));
    }
    counts
}
