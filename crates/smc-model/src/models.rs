//! Ready-made models. They use the public API alone, so each is also an example.

use smc_core::{Error, Result};

use crate::{Bounds, Normal, StateSpaceModel};

/// The names that [`by_name`] knows.
pub const NAMES: &[&str] = &["local-level", "volatility"];

/// The ready-made model with one of the [`NAMES`].
///
/// # Errors
///
/// [`Error::Unknown`] for any other name.
pub fn by_name(name: &str) -> Result<StateSpaceModel> {
    match name {
        "local-level" => local_level(),
        "volatility" => volatility(),
        _ => Err(Error::unknown("model", name, NAMES)),
    }
}

/// A random walk `x`, observed with normal noise. The defaults suit the Nile's annual flow.
pub fn local_level() -> Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        let obs_sd = m.parameter_in("obs_sd", 15099f64.sqrt(), Bounds::POSITIVE);
        let level_sd = m.parameter_in("level_sd", 1469.1f64.sqrt(), Bounds::POSITIVE);
        let initial_mean = m.parameter("initial_mean", 1000.0);
        let initial_sd = m.parameter_in("initial_sd", 1000.0, Bounds::POSITIVE);
        let x = m.state("x", Normal::new(initial_mean, initial_sd));
        let x = m.transition(x, Normal::new(x.previous(), level_sd));
        m.observe("y", Normal::new(x, obs_sd));
    })
}

/// Stochastic volatility: the log-variance `x` of returns is a stationary autoregression. The
/// defaults suit daily percentage returns on Brent crude.
pub fn volatility() -> Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        let mu = m.parameter("mu", 1.2);
        let rho = m.parameter_in("rho", 0.97, Bounds::FINITE.above(-1.0).below(1.0));
        let sigma = m.parameter_in("sigma", 0.2, Bounds::POSITIVE);
        let stationary_sd = sigma / ((1.0 - rho) * (1.0 + rho)).sqrt();
        let x = m.state("x", Normal::new(mu, stationary_sd));
        let mean = rho.mul_add(x.previous(), mu * (1.0 - rho));
        let x = m.transition(x, Normal::new(mean, sigma));
        m.observe("y", Normal::new(0.0, (x / 2.0).exp()));
    })
}
