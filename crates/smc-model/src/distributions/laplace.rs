//! The Laplace distribution.

use std::f64::consts::LN_2;

use super::family::LocationScale;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The double exponential distribution, by its location and scale. Its variance is 2 `scale`².
#[derive(Clone, Copy, Debug)]
pub struct Laplace {
    location: Real,
    scale: Real,
}

impl Laplace {
    /// `scale` must be positive.
    pub fn new(location: impl IntoReal, scale: impl IntoReal) -> Self {
        Self {
            location: location.into(),
            scale: scale.into(),
        }
    }
}

impl Distribution for Laplace {
    type Value = Real;

    fn name(&self) -> &str {
        "Laplace"
    }

    fn arguments(&self) -> Vec<Real> {
        vec![self.location, self.scale]
    }

    fn location_scale(&self) -> Option<LocationScale> {
        LocationScale::scalar(self.location, self.scale, Self::new(0.0, 1.0))
    }

    fn support(&self) -> Support {
        Support::Real
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![
            Requirement::location("location", self.location),
            Requirement::positive("scale", self.scale),
        ]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        let (tail, side) = draws.tail_and_side();
        (side * -(2.0 * tail).ln()).mul_add(self.scale, self.location)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        (x - self.location)
            .abs()
            .mul_add(-(1.0 / self.scale), -LN_2 - self.scale.ln())
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        let z = (x - self.location) / self.scale;
        Some(Tails::symmetric(z, |distance| -LN_2 - distance))
    }
}
