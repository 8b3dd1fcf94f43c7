//! A filter's settings. Each field is an option of the command too, with its comment for the help, and
//! a checkpoint compares it.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use smc_core::Resampling;
use smc_engine::{Horizon, SummaryOptions};

use super::method::FilterMethod;
#[cfg(feature = "clap")]
use crate::options::{count, fraction, monitors};

pub(super) const DEFAULT_PARTICLES: usize = 100_000;

/// All that the methods of a [`ParticleFilter`](crate::ParticleFilter) set, but for its checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FilterSettings {
    /// auto, which chooses by the model; kalman; rao-blackwell; twisted; bootstrap; guided or
    /// auxiliary, for a model with a proposal or look-ahead; or ensemble-kalman (default: auto)
    #[cfg_attr(feature = "clap", arg(long))]
    pub method: Option<FilterMethod>,
    /// Particles in each filter. With a method too, one such filter runs (default: grown until the
    /// answer is good)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = count))]
    pub particles: Option<usize>,
    /// The most to which the particles of each filter may grow (default: by the model's cost)
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = count, conflicts_with = "particles"))]
    pub most_particles: Option<usize>,
    /// Independent filters, which give standard errors (default: 16, or 1 if the method and the
    /// particles are both given)
    #[cfg_attr(feature = "clap", arg(long, value_name = "R", value_parser = count))]
    pub replicates: Option<usize>,
    /// Fixes the random numbers (default: a fresh one, which is reported)
    #[cfg_attr(feature = "clap", arg(long, value_name = "S"))]
    pub seed: Option<u64>,
    /// multinomial, stratified, systematic, residual, residual-stratified or residual-systematic
    #[cfg_attr(
        feature = "clap",
        arg(long = "resample", value_name = "SCHEME", default_value_t)
    )]
    pub resampling: Resampling,
    /// Resamples when ESS < F × N: always at 1, never at 0
    #[cfg_attr(feature = "clap", arg(long, value_name = "F", value_parser = fraction, default_value_t = 0.5))]
    pub ess_threshold: f64,
    /// What ensemble-kalman multiplies the particles' spread by at each update (default: 1)
    #[cfg_attr(feature = "clap", arg(long, value_name = "F"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inflation: Option<f64>,
    /// Each state's mean and sd at each step (moments), or the likelihood alone (none)
    #[cfg_attr(feature = "clap", arg(long = "monitors", value_name = "MONITORS", value_parser = monitors, default_value = "moments", action = clap::ArgAction::Set))]
    pub moments: bool,
    /// Adds each step's quantiles at these probabilities
    #[cfg_attr(feature = "clap", arg(long, value_name = "P,..", value_parser = fraction, value_delimiter = ','))]
    pub quantiles: Vec<f64>,
    /// Adds each step's covariance matrix
    #[cfg_attr(feature = "clap", arg(skip))]
    pub covariance: bool,
    /// Adds each step's states and observations as predicted from the rows before it
    #[cfg_attr(feature = "clap", arg(long))]
    pub predictions: bool,
    /// Checks those predictions against the data: PIT values, residuals, interval coverage and CRPS
    #[cfg_attr(feature = "clap", arg(long))]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub checks: bool,
    /// Forecasts the states and observations this many steps past the data, with 95% intervals
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "H", default_value_t, hide_default_value = true)
    )]
    pub forecast: usize,
    /// Forecasts a step for each row of these covariates and times instead
    #[cfg_attr(feature = "clap", arg(skip))]
    pub future_covariates: Option<Array2<f64>>,
    /// Copies the last step's particles and weights into the result
    #[cfg_attr(feature = "clap", arg(skip))]
    pub final_particles: bool,
    /// Gives a result with NaN for each estimate that is withheld, in place of an error
    #[cfg_attr(feature = "clap", arg(skip))]
    pub partial: bool,
}

impl Default for FilterSettings {
    fn default() -> Self {
        Self {
            method: None,
            particles: None,
            most_particles: None,
            replicates: None,
            seed: None,
            resampling: Resampling::default(),
            ess_threshold: 0.5,
            inflation: None,
            moments: true,
            quantiles: Vec::new(),
            covariance: false,
            predictions: false,
            checks: false,
            forecast: 0,
            future_covariates: None,
            final_particles: false,
            partial: false,
        }
    }
}

impl FilterSettings {
    pub(crate) fn named_method(&self) -> Option<FilterMethod> {
        self.method.filter(|&method| method != FilterMethod::Auto)
    }

    pub(crate) fn particle_count(&self) -> usize {
        self.particles.unwrap_or(DEFAULT_PARTICLES)
    }

    pub(crate) fn replicate_count(&self) -> usize {
        self.replicates.unwrap_or(1)
    }

    pub(crate) fn summary_options(&self) -> SummaryOptions {
        SummaryOptions {
            quantiles: self.quantiles.clone(),
            covariance: self.covariance,
        }
    }

    pub(crate) fn horizon(&self) -> Horizon<'_> {
        (self.future_covariates.as_ref()).map_or(self.forecast.into(), Horizon::from)
    }

    pub(crate) fn has_moments(&self) -> bool {
        self.moments || !self.summary_options().is_empty()
    }

    pub(crate) fn has_predictions(&self) -> bool {
        self.predictions || self.checks
    }

    pub(crate) fn has_summaries(&self) -> bool {
        self.has_moments()
            || self.has_predictions()
            || self.horizon().steps() > 0
            || self.final_particles
    }

    /// For the likelihood alone.
    pub(crate) fn without_summaries(&self) -> Self {
        Self {
            moments: false,
            quantiles: Vec::new(),
            covariance: false,
            predictions: false,
            checks: false,
            forecast: 0,
            future_covariates: None,
            final_particles: false,
            ..*self
        }
    }
}
