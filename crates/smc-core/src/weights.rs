//! One filter's weights, on the host.

use ndarray::{Array1, ArrayView1};

use crate::math::{exp, ln};
use crate::{Error, Result};

/// A copy of one filter's weights, normalised to sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    log_weights: Array1<f64>,
}

impl Weights {
    /// Normalises log-weights. Any finite value works, and -inf is a weight of zero.
    ///
    /// # Errors
    /// If one is NaN or +inf, or none is finite.
    pub fn from_log_weights(log_weights: impl Into<Array1<f64>>) -> Result<Self> {
        let mut log_weights = log_weights.into();
        if let Some(index) = log_weights
            .iter()
            .position(|value| value.is_nan() || *value == f64::INFINITY)
        {
            let reason = format!("number {index} is {}", log_weights[index]);
            return Err(Error::setting("log-weights", reason));
        }
        let largest = log_weights.fold(f64::NEG_INFINITY, |largest, &value| largest.max(value));
        if largest == f64::NEG_INFINITY {
            return Err(Error::setting("log-weights", "none is finite"));
        }
        log_weights -= largest;
        log_weights -= ln(log_weights.iter().map(|&value| exp(value)).sum::<f64>());
        Ok(Self { log_weights })
    }

    /// ln W, for each particle.
    pub fn log_weights(&self) -> ArrayView1<'_, f64> {
        self.log_weights.view()
    }

    /// W, for each particle.
    pub fn normalized(&self) -> Array1<f64> {
        self.log_weights.mapv(exp)
    }

    /// The effective sample size, 1 / Σ W².
    pub fn ess(&self) -> f64 {
        self.log_weights
            .iter()
            .map(|&value| exp(2.0 * value))
            .sum::<f64>()
            .recip()
    }

    /// N (Σ W v)² / Σ W v², for incremental weights v: the effective sample size of one update,
    /// whether or not the weights were equal before it (Zhou, Johansen and Aston, 2016).
    ///
    /// # Errors
    /// If there is not one log-increment for each particle, or the updated weights are invalid.
    pub fn conditional_ess(&self, log_increments: &[f64]) -> Result<f64> {
        let (particles, found) = (self.log_weights.len(), log_increments.len());
        if found != particles {
            let reason = format!("there are {found} for {particles} particles");
            return Err(Error::setting("log-weight increments", reason));
        }
        let pairs = self.log_weights.iter().zip(log_increments);
        let living = pairs.filter(|(before, _)| before.is_finite());
        let (before, after): (Vec<f64>, Vec<f64>) = living
            .map(|(before, step)| (*before, before + step))
            .unzip();
        // With W' the updated weights, the ratio is 1 / Σ W'² / W.
        let after = Self::from_log_weights(after)?.log_weights;
        let spread: f64 = before
            .iter()
            .zip(after)
            .map(|(before, after)| exp(2.0 * after - before))
            .sum();
        Ok(particles as f64 / spread)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn ess_and_conditional_ess_follow_their_formulas() {
        let weights =
            Weights::from_log_weights([5.0, 3.0, 2.0, 0.0].map(|w: f64| w.ln() - 1000.0).to_vec())
                .unwrap();
        assert_relative_eq!(weights.ess(), 1.0 / 0.38, max_relative = 1e-12);
        let increments = [1.0, 2.0, 4.0, f64::NAN].map(|v: f64| v.ln() + 900.0);
        let expected = 4.0 * 1.9 * 1.9 / 4.9;
        assert_relative_eq!(
            weights.conditional_ess(&increments).unwrap(),
            expected,
            max_relative = 1e-12
        );
    }

    #[test]
    fn invalid_log_weights_are_refused() {
        for bad in [
            vec![],
            vec![f64::NEG_INFINITY],
            vec![0.0, f64::NAN],
            vec![f64::INFINITY],
        ] {
            assert!(matches!(
                Weights::from_log_weights(bad),
                Err(Error::Setting { .. })
            ));
        }
    }
}
