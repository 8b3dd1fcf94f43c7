//! The resampling schemes.

#[doc(hidden)]
pub mod placement;

use std::{fmt, str::FromStr};

use crate::backend::{Children, Column, PassInputs, Request, Resample, Stage, with_fallback};
use crate::{Backend, Ensemble, Error, Result, math};

/// How N children are drawn from N weighted parents. Under each scheme, a parent of normalised
/// weight W has N W children on average.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Resampling {
    /// Independent draws.
    Multinomial,
    /// One independent point in each of N equal strata.
    Stratified,
    /// N evenly spaced points with one random offset.
    #[default]
    Systematic,
    /// floor(N W) children each, and independent draws on the remainders.
    Residual,
    /// floor(N W) children each, and stratified draws on the remainders.
    ResidualStratified,
    /// floor(N W) children each, and systematic draws on the remainders. For one offset this is
    /// the same map as [`Systematic`](Self::Systematic), so the two share their code and results.
    ResidualSystematic,
}

impl Resampling {
    /// Every scheme.
    pub const ALL: &[Self] = &[
        Self::Multinomial,
        Self::Stratified,
        Self::Systematic,
        Self::Residual,
        Self::ResidualStratified,
        Self::ResidualSystematic,
    ];

    /// The parent of each of `weights.len()` children. The weights need not sum to 1.
    ///
    /// # Errors
    /// If there are no weights, one is negative or not finite, or all are zero.
    pub fn ancestors(
        self,
        backend: &impl Backend,
        weights: &[f64],
        seed: u64,
    ) -> Result<Vec<usize>> {
        let is_valid = |weight: &f64| *weight >= 0.0 && weight.is_finite();
        if let Some(index) = weights.iter().position(|weight| !is_valid(weight)) {
            let reason = format!("weight {index} is {}", weights[index]);
            return Err(Error::setting("weights", reason));
        }
        with_fallback(backend, |backend| self.resample(backend, weights, seed))
    }

    fn resample(self, backend: &dyn Backend, weights: &[f64], seed: u64) -> Result<Vec<usize>> {
        let request = Request {
            scratch: 1,
            ancestors: true,
            scheme: self,
            ..Request::new(1, weights.len(), 0)
        };
        let mut ensemble = Ensemble::new(backend, request, seed)?;
        let largest = weights.iter().copied().fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(Error::setting("weights", "all are zero"));
        }
        let log_weights: Vec<f64> = weights
            .iter()
            .map(|weight| math::ln(weight / largest))
            .collect();
        ensemble.add_log_weights(&log_weights)?;
        drop(log_weights);
        let resample = Stage::Resample(self.with_threshold(1.0)?);
        ensemble.run(&[resample], 0..1, &PassInputs::default())?;
        let parents = ensemble.read(Column::Ancestor, 0)?;
        Ok(parents.into_iter().map(|parent| parent as usize).collect())
    }
}

#[doc(hidden)]
impl Resampling {
    /// Whether parents are found by merging scanned arrays, ahead of the pass that uses them.
    pub fn is_merged(self) -> bool {
        matches!(
            self,
            Self::Multinomial | Self::Residual | Self::ResidualStratified
        )
    }

    /// Whether whole copies are set aside first.
    pub fn is_residual(self) -> bool {
        matches!(self, Self::Residual | Self::ResidualStratified)
    }

    pub fn is_stratified(self) -> bool {
        matches!(self, Self::Stratified | Self::ResidualStratified)
    }

    /// Refuses an ESS threshold outside 0..=1.
    pub fn with_threshold(self, threshold: f64) -> Result<Resample> {
        if !(0.0..=1.0).contains(&threshold) {
            let reason = format!("{threshold} is not between 0 and 1");
            return Err(Error::setting("ESS threshold", reason));
        }
        Ok(Resample {
            scheme: self,
            threshold,
            children: Children::Each,
        })
    }
}

impl fmt::Display for Resampling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Multinomial => "multinomial",
            Self::Stratified => "stratified",
            Self::Systematic => "systematic",
            Self::Residual => "residual",
            Self::ResidualStratified => "residual-stratified",
            Self::ResidualSystematic => "residual-systematic",
        })
    }
}

impl FromStr for Resampling {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|scheme| scheme.to_string() == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("resampling scheme", name, Self::ALL))
    }
}
