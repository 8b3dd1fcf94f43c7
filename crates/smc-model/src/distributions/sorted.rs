//! Order statistics.

use smc_core::math::ln_gamma;

use super::{Distribution, Draws, Requirement};
use crate::{Condition, Real, Support};

/// A draw sorts with count² operations.
const MAX_COUNT: usize = 256;

/// Independent draws from one continuous distribution, in rising order.
///
/// As the prior of a mixture's means it picks one labelling of the components. If their other priors
/// are alike, the evidence is the same as without the order, and is much easier to estimate.
#[derive(Clone, Copy, Debug)]
pub struct Sorted<D> {
    each: D,
    count: usize,
}

impl<D: Distribution<Value = Real>> Sorted<D> {
    /// `count` draws from `each`, and at most 256.
    pub fn new(each: D, count: usize) -> Self {
        Self { each, count }
    }
}

impl<D: Distribution<Value = Real>> Distribution for Sorted<D> {
    type Value = Vec<Real>;

    fn name(&self) -> &str {
        self.each.name()
    }

    fn dimension(&self) -> usize {
        self.count
    }

    fn support(&self) -> Support {
        self.each.support()
    }

    fn requirements(&self) -> Vec<Requirement> {
        let is_continuous = !self.support().has_point_masses();
        let mut all = self.each.requirements();
        all.push(Requirement::new(
            "support",
            is_continuous.into(),
            "is discrete, which `Sorted` does not take",
        ));
        all.push(Requirement::new(
            "count",
            (self.count <= MAX_COUNT).into(),
            "is above 256, the most that `Sorted` takes",
        ));
        all
    }

    fn raw_draw(&self, draws: &Draws) -> Vec<Real> {
        let mut sorted: Vec<Real> = Vec::new();
        for _ in 0..self.count.min(MAX_COUNT) {
            let mut largest = self.each.raw_draw(draws);
            for value in &mut sorted {
                (*value, largest) = (value.min(largest), value.max(largest));
            }
            sorted.push(largest);
        }
        sorted
    }

    fn raw_log_density(&self, x: &Vec<Real>) -> Real {
        let is_falling = |&[low, high]: &[Real; 2]| Condition::decided(low.gt(high).holds);
        let rises = Condition::all(x.array_windows().map(|pair| !is_falling(pair)));
        let independent: Real = x.iter().map(|x| self.each.raw_log_density(x)).sum();
        rises.pick(
            independent + ln_gamma(self.count as f64 + 1.0),
            f64::NEG_INFINITY,
        )
    }
}
