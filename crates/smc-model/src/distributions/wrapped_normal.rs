//! The normal distribution, wrapped around the circle.

use std::f64::consts::{PI, TAU};

use super::{Distribution, Draws, Normal, Requirement};
use crate::{IntoReal, Real, Support};

/// Below this sd two turns each way give the density to the last digit, and above it five waves do.
const WIDE: f64 = 1.5;

/// A normal angle in radians, less whole turns. Its draws are from -π to π.
#[derive(Clone, Copy, Debug)]
pub struct WrappedNormal {
    mean: Real,
    sd: Real,
}

impl WrappedNormal {
    /// `sd` is that of the normal before wrapping, and must be positive.
    pub fn new(mean: impl IntoReal, sd: impl IntoReal) -> Self {
        let (mean, sd) = (mean.into(), sd.into());
        Self { mean, sd }
    }
}

impl Distribution for WrappedNormal {
    type Value = Real;

    fn name(&self) -> &str {
        "WrappedNormal"
    }

    fn support(&self) -> Support {
        Support::Angle
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::finite("mean", self.mean),
            Requirement::positive("sd", self.sd),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        Normal::new(self.mean, self.sd).raw_draw(draws).wrap_angle()
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let (gap, variance) = ((x - self.mean).wrap_angle(), self.sd * self.sd);
        let turn = |k: f64| ((gap + PI * k) * (-TAU * k / variance)).min(0.0).exp();
        let turns: Real = [-2.0, 2.0, -1.0, 1.0].map(turn).iter().sum();
        let narrow = Normal::new(0.0, self.sd).raw_log_density(&gap) + turns.ln_1p();
        let wave = |k: f64| (-0.5 * k * k * variance).exp() * (k * gap).cos();
        let waves: Real = [5.0, 4.0, 3.0, 2.0, 1.0].map(wave).iter().sum();
        let wide = (2.0 * waves).ln_1p() - Real::from(TAU).ln();
        self.sd.lt(WIDE).pick(narrow, wide)
    }
}
