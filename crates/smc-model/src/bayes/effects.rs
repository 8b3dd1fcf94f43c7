//! Coordinates for a random effect: an unknown whose prior has a scale that depends on other unknowns.
//!
//! As it is written, such an effect makes a funnel where the data are weak, and in units of its prior it makes one
//! where they are strong. A *site* is a normal stand-in for what the data say of it. Its coordinate is then in units of
//! what prior and site say together, which suits both cases (Kleppe, 2019). Any site gives the same posterior.

use crate::Real;

/// A precision of 0 says nothing.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Site {
    pub centre: Real,
    pub precision: Real,
}

/// A random effect at `location` + `scale` × `standard`.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Effect {
    pub coordinate: usize,
    pub location: Real,
    pub scale: Real,
    pub standard: Real,
}

#[doc(hidden)]
impl Site {
    /// The mean and the sd of the standard value, for a normal prior of this `location` and `scale`.
    pub fn law(self, location: Real, scale: Real) -> [Real; 2] {
        let pull = self.precision * scale;
        let variance = pull.mul_add(scale, 1.0).recip();
        [pull * variance * (self.centre - location), variance.sqrt()]
    }
}
