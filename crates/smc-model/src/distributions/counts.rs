//! The two ways to draw a count: inversion for a small mean, and transformed rejection above.

use super::{Distribution, Draws};
use crate::Real;
use crate::loops::repeat_while;

/// The mean from which Hörmann's hats cover their distributions.
pub(super) const SMALLEST_HAT_MEAN: f64 = 10.0;
/// Below `SMALLEST_HAT_MEAN`, probabilities are negligible in f64 from a count of 48, so no search
/// runs out of steps.
const MAX_INVERSION_STEPS: u32 = 64;

/// Inverts the distribution with P(0) = `none` and P(k) / P(k - 1) = `slope` / k + `offset`.
pub(super) fn by_inversion(draws: &Draws, none: Real, slope: Real, offset: Real) -> Real {
    // Rounding can leave the probabilities' sum below the uniform, so the search also ends where
    // they become too small for any uniform to choose.
    let negligible = Real::epsilon() / 4.0;
    let goes_on = |rest: Real, next: Real| rest.gt(0.0) & next.gt(negligible);
    let (rest, first) = (draws.uniform() - none, none * (slope + offset));
    let enter = draws.is_wanted & goes_on(rest, first);
    let initial = [0.0.into(), rest, first];
    let [count, ..] = repeat_while(
        MAX_INVERSION_STEPS,
        enter,
        initial,
        |index, [_, rest, mass]| {
            let rest = rest - mass;
            let next = mass * slope.mul_add(1.0 / (index + 2.0), offset);
            ([index + 1.0, rest, next], goes_on(rest, next))
        },
    );
    count
}

/// The hat of Hörmann's transformed rejection: the law of (2a / (1/2 - |u|) + b) u + centre, for u
/// uniform on (-1/2, 1/2).
pub(super) struct Hat {
    pub a: Real,
    pub b: Real,
    /// The centre is kept in two parts, so that a huge one does not round the fraction away.
    pub whole_centre: Real,
    pub rest_of_centre: Real,
    /// The multiple of the hat's density that lies above the target's probabilities.
    pub area: Real,
}

impl Hat {
    /// A draw from `target` where one is wanted.
    pub fn draw(
        &self,
        draws: &Draws,
        otherwise: Real,
        target: &impl Distribution<Value = Real>,
    ) -> Real {
        draws.by_rejection(otherwise, || {
            let (u, v) = (draws.uniform() - 0.5, draws.uniform());
            let inverse_gap = 1.0 / (0.5 - u.abs());
            let width = (2.0 * self.a).mul_add(inverse_gap, self.b);
            let count = width.mul_add(u, self.rest_of_centre).floor() + self.whole_centre;
            let slope = (self.a * inverse_gap).mul_add(inverse_gap, self.b);
            let is_under = (v * self.area).lt(slope * target.raw_log_density(&count).exp());
            (count, count.ge(0.0) & is_under)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Binomial, Poisson};

    /// The largest ratio of a probability to the hat above it. A goodness-of-fit test would need
    /// billions of draws to see one just over 1.
    fn highest_ratio(hat: &Hat, target: &impl Distribution<Value = Real>) -> f64 {
        let number = |real: Real| real.as_constant().unwrap();
        let [a, b, area] = [hat.a, hat.b, hat.area].map(number);
        let centre = number(hat.whole_centre + hat.rest_of_centre);
        let slope = |x: f64| {
            let distance = (x - centre).abs();
            let linear = 2.0 * a + b / 2.0 + distance;
            let u = distance / (linear + (linear * linear - 2.0 * b * distance).sqrt());
            a / (0.5 - u).powi(2) + b
        };
        let counts = (-60..=60).map(|k| (centre + f64::from(k) * (b / 20.0).max(1.0)).floor());
        let ratios = counts.filter(|&k| k >= 0.0).map(|k| {
            number(target.raw_log_density(&k.into())).exp() * slope(k).max(slope(k + 1.0)) / area
        });
        ratios.fold(0.0, f64::max)
    }

    #[test]
    fn hats_cover_their_distributions_closely() {
        let small = (0..600).map(|k| SMALLEST_HAT_MEAN + f64::from(k) * 0.05);
        for mean in small.chain((0..200).map(|k| 40.0 * 1.1f64.powi(k))) {
            let poisson = Poisson::new(mean);
            let ratio = highest_ratio(&poisson.hat(), &poisson);
            assert!(0.9 < ratio && ratio < 1.0, "{poisson:?}: {ratio}");
            for trials_per_success in [2.0, 2.3, 3.0, 5.0, 20.0, 1e4] {
                let n = (mean * trials_per_success).ceil();
                let binomial = Binomial::new(n, mean / n);
                let ratio = highest_ratio(&binomial.hat(), &binomial);
                assert!(0.9 < ratio && ratio < 1.0, "{binomial:?}: {ratio}");
            }
        }
    }
}
