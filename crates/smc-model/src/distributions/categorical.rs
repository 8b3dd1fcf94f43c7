//! The categorical distribution.

use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support, shape};

/// An index from 0, with probabilities in proportion to the weights.
#[derive(Clone, Debug)]
pub struct Categorical {
    weights: Vec<Real>,
}

impl Categorical {
    /// The weights must be 0 or more, and not all 0. They need not sum to 1.
    pub fn new(weights: impl IntoIterator<Item = impl IntoReal>) -> Self {
        let weights = shape::reals(weights);
        Self { weights }
    }
}

impl Distribution for Categorical {
    type Value = Real;

    fn name(&self) -> &str {
        "Categorical"
    }

    fn support(&self) -> Support {
        Support::Categories(self.weights.len())
    }

    fn requirements(&self) -> Vec<Requirement> {
        Requirement::weights(&self.weights)
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        // The point is above 0 and not above the total, so a weight of zero is never chosen.
        let point = draws.uniform() * self.weights.iter().sum::<Real>();
        let (mut end, mut index) = (Real::from(0.0), Real::from(0.0));
        for weight in &self.weights[..self.weights.len().saturating_sub(1)] {
            end += weight;
            index += end.lt(point).holds;
        }
        index
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let pick = |other, (index, &weight): (i32, _)| x.eq(f64::from(index)).pick(weight, other);
        let weight = (0..).zip(&self.weights).fold(0.0.into(), pick);
        (weight / self.weights.iter().sum::<Real>()).ln()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let (mut below, mut above) = (Real::from(0.0), Real::from(0.0));
        for (index, &weight) in (0..).zip(&self.weights) {
            let is_below = x.ge(f64::from(index));
            below += is_below.pick(weight, 0.0);
            above += is_below.pick(0.0, weight);
        }
        let log_share = |part: Real| (part / (below + above)).ln();
        Some(Tails::new(log_share(below), log_share(above)))
    }
}
