//! Counts with extra zeros.

use super::cumulative::tails;
use super::tails::log_add;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{Real, Support};

/// 0 with some probability, and otherwise a count. See
/// [`Univariate::zero_inflated`](crate::Univariate::zero_inflated).
#[derive(Clone, Copy, Debug)]
pub struct ZeroInflated<D> {
    pub(super) counts: D,
    pub(super) probability: Real,
}

impl<D: Distribution<Value = Real>> Distribution for ZeroInflated<D> {
    type Value = Real;

    fn name(&self) -> &str {
        self.counts.name()
    }

    fn support(&self) -> Support {
        self.counts.support()
    }

    fn requirements(&self) -> Vec<Requirement> {
        let support = self.support();
        let are_counts = support.ends()[0].eq(0.0) & support.is_discrete().into();
        let all = [
            Requirement::new(
                "values",
                are_counts,
                "are not counts from 0, as zero inflation needs",
            ),
            Requirement::probability("probability of an extra zero", self.probability),
        ];
        Requirement::of_form(self.counts.requirements(), all)
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let is_count = draws.uniform().ge(self.probability);
        is_count.pick(self.counts.raw_draw(&draws.only_if(is_count)), 0.0)
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        let counted = self.counts.raw_log_density(x) + (-self.probability).ln_1p();
        x.eq(0.0)
            .pick(log_add(self.probability.ln(), counted), counted)
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let (counted, share) = (tails(&self.counts, x), (-self.probability).ln_1p());
        let below = log_add(self.probability.ln(), counted.below + share);
        Some(Tails::new(below, counted.above + share))
    }
}
