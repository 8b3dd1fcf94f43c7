//! Takes the skew out of a coordinate, by the power transformation of Yeo and Johnson (2000). The
//! logarithm of a small sd has a long left tail and a short right one, which no Student t fits.

use smc_core::math::{exp, ln, ln_1p};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

/// The powers tried lie this many tenths to each side of 1, which changes nothing.
const REACH: i32 = 7;

/// A map of the whole line onto itself.
#[derive(Clone, Copy)]
pub(super) struct Skew {
    centre: f64,
    scale: f64,
    power: f64,
}

stored_as!(Skew => schema::fit::Skew { centre, scale, power });

impl Skew {
    /// The one under which the draws are most likely normal, unless they are all equal.
    pub fn fit(draws: &[f64]) -> Option<Self> {
        let moments = |values: &[f64]| {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let squares: f64 = values.iter().map(|x| (x - mean) * (x - mean)).sum();
            (mean, (squares / values.len() as f64).sqrt())
        };
        let (centre, scale) = moments(draws);
        let scored = (-REACH..=REACH).map(|tenths| {
            let power = 1.0 + f64::from(tenths) / 10.0;
            let skew = Self {
                centre,
                scale,
                power,
            };
            let (mapped, slopes): (Vec<_>, Vec<_>) = draws.iter().map(|&x| skew.remove(x)).unzip();
            (moments(&slopes).0 - ln(moments(&mapped).1), skew)
        });
        let best = scored
            .filter(|(score, _)| score.is_finite())
            .max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, skew)| skew)
    }

    pub fn scale(self) -> f64 {
        self.scale
    }

    /// Also gives the logarithm of the map's slope times its [scale](Self::scale).
    pub fn remove(self, x: f64) -> (f64, f64) {
        let standard = (x - self.centre) / self.scale;
        let (power, logarithm) = (self.power_at(standard), ln_1p(standard.abs()));
        let mapped = (exp(power * logarithm) - 1.0) / power;
        (mapped.copysign(standard), (power - 1.0) * logarithm)
    }

    pub fn restore(self, mapped: f64) -> f64 {
        let power = self.power_at(mapped);
        let standard = exp(ln_1p(power * mapped.abs()) / power) - 1.0;
        self.centre + self.scale * standard.copysign(mapped)
    }

    fn power_at(self, side: f64) -> f64 {
        if side < 0.0 {
            2.0 - self.power
        } else {
            self.power
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_of_an_exponential_is_evened_out_and_restored() {
        let draws = Vec::from_iter((0..500).map(|k| ln(-ln((f64::from(k) + 0.5) / 500.0))));
        let skew = Skew::fit(&draws).unwrap();
        let [low, middle, high] = [487, 250, 12].map(|k| skew.remove(draws[k]).0);
        assert!(((middle - low) / (high - middle) - 1.0).abs() < 0.1);
        for x in draws {
            assert!((skew.restore(skew.remove(x).0) - x).abs() < 1e-12);
            let slope = (skew.remove(x + 1e-6).0 - skew.remove(x - 1e-6).0) / 2e-6;
            assert!((ln(slope * skew.scale) - skew.remove(x).1).abs() < 1e-6);
        }
        assert!(Skew::fit(&[1.0; 9]).is_none());
    }
}
