//! The negative binomial distribution.

use smc_core::math::LN_SQRT_TAU;

use super::cumulative::count_tails;
use super::incomplete::BetaPoint;
use super::saddle_point::{count_stirling_error, deviance, stirling_error};
use super::{Distribution, Draws, Gamma, Poisson, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// Overdispersed counts, with variance `mean` + `mean`² / `size`.
#[derive(Clone, Copy, Debug)]
pub struct NegativeBinomial {
    mean: Real,
    size: Real,
}

impl NegativeBinomial {
    /// `mean` must be 0 or more, and `size` positive.
    pub fn new(mean: impl IntoReal, size: impl IntoReal) -> Self {
        Self {
            mean: mean.into(),
            size: size.into(),
        }
    }
}

impl Distribution for NegativeBinomial {
    type Value = Real;

    fn name(&self) -> &str {
        "NegativeBinomial"
    }

    fn support(&self) -> Support {
        Support::Count
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::non_negative("mean", self.mean),
            Requirement::positive("size", self.size),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let multiple = Gamma::new(self.size, self.size).raw_draw(draws);
        draws.draw(&Poisson::new(self.mean * multiple))
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let Self { mean, size } = *self;
        let (total, per_sum) = (size + x, 1.0 / (size + mean));
        let (ratio, excess) = (total * per_sum, (x - mean) * per_sum);
        let spread = deviance(ratio, excess)
            .mul_add(size, deviance(ratio * (mean / x), excess * (-size / x)) * x);
        let errors = count_stirling_error(total) - stirling_error(size) - count_stirling_error(x);
        let constant = (x.ln() + (x / size).ln_1p()).mul_add(-0.5, errors - LN_SQRT_TAU);
        x.eq(0.0)
            .pick(-size * (mean / size).ln_1p(), constant - spread)
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let Self { mean, size } = *self;
        let (p, q) = (size / (size + mean), mean / (size + mean));
        count_tails(self, x, |x| {
            BetaPoint {
                a: size,
                b: x + 1.0,
                x: p,
                y: q,
                shortfall: p * (mean - x - 1.0),
            }
            .tails()
        })
    }
}
