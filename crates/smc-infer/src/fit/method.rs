//! The ways to fit a model.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use smc_core::{Error, Result};

/// How a [`Fitter`](crate::Fitter) infers the parameters θ. Here p is the prior, and L a filter's
/// unbiased estimate of the likelihood.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FitMethod {
    /// Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein, 2010). It accepts θ'
    /// from the proposal q with probability min(1, p(θ') L' q(θ | θ') / (p(θ) L q(θ' | θ))), and
    /// keeps L' with it. The chain's law is the exact posterior at any N.
    #[default]
    Pmmh,
    /// Particle Gibbs with ancestor sampling (Lindsten, Jordan and Schön, 2014). A filter that
    /// keeps the last path alive draws a new one, and θ is updated given that path. At each step the
    /// kept path takes parent i with probability proportional to W_i f(x_t | x_t-1,i), so the model
    /// needs a transition density f. It is exact for any N from 2.
    Gibbs,
    /// SMC² (Chopin, Jacob and Papaspiliopoulos, 2013). Each of many values of θ has a filter, and
    /// is weighed by that filter's estimate of p(y_t | y_1, ..., y_t-1, θ). When the weights spread
    /// they are resampled and moved by PMMH. It gives the evidence at each step.
    Smc2,
    /// Iterated filtering (Ionides, Nguyen, Atchadé, Stoev and King, 2015), for maximum likelihood.
    /// Each particle carries its own θ, which takes a small random step with every row. Pass after
    /// pass the steps shrink, and the particles gather at a maximum. Where the Kalman filter gives
    /// the likelihood exactly, BFGS climbs it instead.
    ///
    /// It estimates the parameters that have a [box](smc_model::StateSpaceModel::set_search_box) or a
    /// prior, which gives only the starts and the interval that is searched. If none has, it estimates all
    /// that are not [held](smc_model::StateSpaceModel::hold), starting about their values.
    If2,
}

impl FitMethod {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Pmmh, Self::Gibbs, Self::Smc2, Self::If2];
}

impl fmt::Display for FitMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pmmh => "pmmh",
            Self::Gibbs => "gibbs",
            Self::Smc2 => "smc2",
            Self::If2 => "if2",
        })
    }
}

impl FromStr for FitMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|method| method.to_string() == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("method", name, Self::ALL))
    }
}
