//! The ways in which a filter can move and weigh its particles.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use smc_core::{Error, Result};
use smc_engine::checkpoint::Stored;

/// How a filter moves its particles, and the factor G by which it weighs them. Here f is the
/// transition density, and g that of the observation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FilterMethod {
    /// Whichever of the others suits the model's structure. The result tells which, and why.
    #[default]
    Auto,
    /// The exact answers for a linear and Gaussian model, in f64 on the host.
    Kalman,
    /// Integrates out the states that are linear and Gaussian given the others. Each particle draws
    /// the rest, and carries a Kalman filter (Chen and Liu, 2000; Schön, Gustafsson and Nordlund, 2005).
    RaoBlackwell,
    /// Draws from f, with G = g (Gordon, Salmond and Smith, 1993).
    Bootstrap,
    /// Draws from the model's [proposals](smc_model::ModelBuilder::propose) q, with G = g f / q.
    /// A step that lacks an observation which they use is a bootstrap step.
    Guided,
    /// Weighs by the model's [look-ahead](smc_model::ModelBuilder::look_ahead) η before it
    /// resamples, then moves as the guided filter does, with G = g f / (q η) (Pitt and Shephard,
    /// 1999). Without a proposal, q is f.
    Auxiliary,
    /// Looks ahead to all later data, for a far steadier likelihood. It needs nothing from the
    /// user but a transition that is Gaussian given the past, of at most 64 components.
    ///
    /// A Laplace approximation of the whole path gives quadratics ln ψ_t(x) ≈ ln p(y_t, ..., y_T | x)
    /// and ln φ_t(x) ≈ ln p(y_t+1, ..., y_T | x). They are frozen; then the filter draws from
    /// q ∝ f ψ_t, with G = g f φ_t / (q φ_t-1) (Guarniero, Johansen and Lee, 2017; Vihola, Helske
    /// and Franks, 2020).
    ///
    /// Its particles do not follow the filtering law. So all but the likelihood and the ESS come
    /// from a second pass, in which each row is twisted by the data up to it.
    Twisted,
    /// Moves the particles as the bootstrap filter does, then shifts them by a Kalman update from their own
    /// covariances (Burgers, van Leeuwen and Evensen, 1998). It needs only the observations' means and variances,
    /// and few particles for many states, but is approximate unless the model is linear and Gaussian. So `Auto`
    /// never chooses it, and only [`run`](crate::ParticleFilter::run) and
    /// [`run_panel`](crate::ParticleFilter::run_panel) take it.
    EnsembleKalman,
}

impl FilterMethod {
    /// Every method.
    pub const ALL: &[Self] = &[
        Self::Auto,
        Self::Kalman,
        Self::RaoBlackwell,
        Self::Bootstrap,
        Self::Guided,
        Self::Auxiliary,
        Self::Twisted,
        Self::EnsembleKalman,
    ];
}

/// A name that no release has written is taken as `Auto`.
impl Stored for FilterMethod {
    type Item = String;

    fn to_item(&self) -> String {
        self.to_string()
    }

    fn from_item(name: String) -> Self {
        name.parse().unwrap_or_default()
    }
}

impl fmt::Display for FilterMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Kalman => "kalman",
            Self::RaoBlackwell => "rao-blackwell",
            Self::Bootstrap => "bootstrap",
            Self::Guided => "guided",
            Self::Auxiliary => "auxiliary",
            Self::Twisted => "twisted",
            Self::EnsembleKalman => "ensemble-kalman",
        })
    }
}

impl FromStr for FilterMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|method| method.to_string() == name);
        found
            .copied()
            .ok_or_else(|| Error::unknown("method", name, Self::ALL))
    }
}
