//! The gamma distribution.

use smc_core::math::LN_SQRT_TAU;

use super::incomplete::gamma_tails;
use super::saddle_point::{deviance, stirling_error};
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// Up to this shape little cancels, so the plain density is accurate. Most priors have such a shape.
const SMALL_SHAPE: f64 = 4.0;

/// The gamma distribution, by its shape and rate. Its mean is `shape` / `rate`.
///
/// A draw below the smallest normal number of the precision is raised to it, so none is 0.
#[derive(Clone, Copy, Debug)]
pub struct Gamma {
    shape: Real,
    rate: Real,
}

impl Gamma {
    /// `shape` and `rate` must be positive.
    pub fn new(shape: impl IntoReal, rate: impl IntoReal) -> Self {
        Self {
            shape: shape.into(),
            rate: rate.into(),
        }
    }
}

impl Distribution for Gamma {
    type Value = Real;

    fn name(&self) -> &str {
        "Gamma"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.shape, self.rate]
    }

    fn support(&self) -> Support {
        Support::Positive
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::positive("shape", self.shape),
            Requirement::positive("rate", self.rate),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let (raised, log_shrinkage) = standard_draw(self.shape, draws);
        (raised / self.rate * log_shrinkage.exp()).max(Real::smallest_normal())
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let Self { shape, rate } = *self;
        if shape
            .as_constant()
            .is_some_and(|shape| shape <= SMALL_SHAPE)
        {
            let constant = shape.mul_add(rate.ln(), -shape.ln_gamma());
            return (-rate).mul_add(x, (shape - 1.0).mul_add(x.ln(), constant));
        }
        let ratio = rate * x / shape;
        let near = deviance(ratio, rate.mul_add(x, -shape) / shape) * shape;
        // Far out the ratio may overflow or underflow, but there nothing cancels.
        let far = shape.mul_add(shape.ln() - 1.0 - rate.ln() - x.ln(), rate * x);
        let constant = shape.ln().mul_add(0.5, -LN_SQRT_TAU) - stirling_error(shape);
        constant - x.ln() - (ratio.gt(1e-15) & ratio.lt(1e15)).pick(near, far)
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let Self { shape, rate } = *self;
        Some(gamma_tails(shape, rate * x, (-rate).mul_add(x, shape)))
    }
}

/// A draw at rate 1 as a factor and the logarithm of another, since their product can underflow.
pub(super) fn standard_draw(shape: Real, draws: &Draws) -> (Real, Real) {
    // Marsaglia and Tsang's method needs a shape of 1 or more. A smaller one is raised by 1, and
    // the draw is then shrunk by a power of a uniform.
    let is_small = shape.lt(1.0);
    let d = shape + is_small.pick(2.0 / 3.0, -1.0 / 3.0);
    let c = (1.0 / 3.0) / d.sqrt();
    let [raised, log_uniform] = draws.by_rejection([Real::from(f64::NAN); 2], || {
        let z = draws.normal();
        let t = c * z;
        // The usual test, z^2 / 2 + d (1 - v + ln v) with v = (1 + t)^3, without its cancellation.
        let cubic = (z * z) * t.mul_add(-1.0 / 9.0, 1.0 / 6.0);
        let log_ratio = (deviance(1.0 + t, t) * -3.0).mul_add(d, cubic);
        let excess = t * t.mul_add(t + 3.0, 3.0);
        let value = t
            .lt(-0.25)
            .pick(d * (1.0 + t).powi(3), d.mul_add(excess, d));
        // Given that it accepts, the test's uniform over its limit is uniform, and independent.
        let log_uniform = draws.uniform().ln() - log_ratio;
        ([value, log_uniform], log_uniform.lt(0.0))
    });
    (raised, is_small.pick(log_uniform / shape, 0.0))
}
