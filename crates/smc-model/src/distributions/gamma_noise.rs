//! The increments of gamma white noise.

use super::{Distribution, Draws, Gamma, Requirement};
use crate::{Condition, IntoReal, Real, Support};

/// The noise `dW` over a time `dt`, as pomp's `rgammawn` has it: gamma with mean `dt` and variance
/// `sigma`² `dt`. A rate times `dW / dt` is that rate with noise. With a `sigma` of 0 it is `dt`.
#[derive(Clone, Copy, Debug)]
pub struct GammaNoise {
    sigma: Real,
    dt: Real,
}

impl GammaNoise {
    /// `sigma` and `dt` must be 0 or more.
    pub fn new(sigma: impl IntoReal, dt: impl IntoReal) -> Self {
        Self {
            sigma: sigma.into(),
            dt: dt.into(),
        }
    }

    /// The gamma distribution, and whether it holds. If not, the noise is too small to show.
    fn gamma(&self) -> (Gamma, Condition) {
        let rate = 1.0 / (self.sigma * self.sigma);
        let shape = self.dt * rate;
        (Gamma::new(shape, rate), shape.is_positive())
    }
}

impl Distribution for GammaNoise {
    type Value = Real;

    fn name(&self) -> &str {
        "GammaNoise"
    }

    fn support(&self) -> Support {
        Support::NonNegative
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::non_negative("sigma", self.sigma),
            Requirement::non_negative("dt", self.dt),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let (gamma, is_noisy) = self.gamma();
        is_noisy.pick(gamma.raw_draw(&draws.only_if(is_noisy)), self.dt)
    }

    fn raw_log_density(&self, x: &Real) -> Real {
        let (gamma, is_noisy) = self.gamma();
        let noisy = x.gt(0.0).pick(gamma.raw_log_density(x), f64::NEG_INFINITY);
        is_noisy.pick(noisy, x.eq(self.dt).pick(0.0, f64::NEG_INFINITY))
    }
}
