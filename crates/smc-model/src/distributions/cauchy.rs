//! The Cauchy distribution.

use std::f64::consts::PI;

use super::family::LocationScale;
use super::{Distribution, Draws, Requirement, Tails};
use crate::{IntoReal, Real, Support};

/// The Cauchy distribution, by its location and scale.
#[derive(Clone, Copy, Debug)]
pub struct Cauchy {
    location: Real,
    scale: Real,
}

impl Cauchy {
    /// `scale` must be positive.
    pub fn new(location: impl IntoReal, scale: impl IntoReal) -> Self {
        Self {
            location: location.into(),
            scale: scale.into(),
        }
    }
}

impl Distribution for Cauchy {
    type Value = Real;

    fn name(&self) -> &str {
        "Cauchy"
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
        (side / (PI * tail).tan()).mul_add(self.scale, self.location)
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        let z = (x - self.location) * (1.0 / self.scale);
        -(PI * self.scale).ln() - (z * z).ln_1p()
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        Some(Tails::symmetric(
            (x - self.location) / self.scale,
            |distance| {
                let angle = distance
                    .lt(1.0)
                    .pick(0.5 * PI - distance.atan(), (1.0 / distance).atan());
                (angle / PI).ln()
            },
        ))
    }
}
