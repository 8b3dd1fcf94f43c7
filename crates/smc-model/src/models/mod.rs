//! Ready-made models, each of which is also an example of the model language.
//!
//! A run takes each parameter and prior that has not been set [from its data](StateSpaceModel::for_data).
//! The values declared here serve where there are no data: in a simulation or an online filter.

mod estimates;
mod search;

use std::sync::Arc;

use smc_core::backend::check_count;
use smc_core::{Error, Result};

use crate::{
    BayesModel, Bernoulli, Binomial, Bounds, Dirichlet, Distribution, InverseGamma, Mixture,
    Normal, Poisson, Real, Sorted, StateSpaceModel, StudentT, dot,
};

/// The names that [`by_name`] knows.
pub const NAMES: &[&str] = &["local-level", "volatility", "sir", "tracking"];

/// The ready-made model with one of the [`NAMES`].
///
/// # Errors
///
/// [`Error::Unknown`] for any other name.
pub fn by_name(name: &str) -> Result<StateSpaceModel> {
    match name {
        "local-level" => local_level(),
        "volatility" => volatility(),
        "sir" => sir(),
        "tracking" => tracking(),
        _ => Err(Error::unknown("model", name, NAMES)),
    }
}

/// A random walk `x`, observed with normal noise. The declared values suit the Nile's annual flow.
///
/// Its proposal and look-ahead are the optimal ones for one step.
pub fn local_level() -> Result<StateSpaceModel> {
    let model = StateSpaceModel::build(|m| {
        let obs_sd = m.parameter_in("obs_sd", 15099f64.sqrt(), Bounds::POSITIVE);
        let level_sd = m.parameter_in("level_sd", 1469.1f64.sqrt(), Bounds::POSITIVE);
        let initial_mean = m.parameter("initial_mean", 1000.0);
        let initial_sd = m.parameter_in("initial_sd", 1000.0, Bounds::POSITIVE);
        m.skip_weekends(true);
        let x = m.state("x", Normal::new(initial_mean, initial_sd));
        let level = m.transition(x, Normal::new(x.previous(), level_sd));
        let y = m.observe("y", Normal::new(level, obs_sd));

        let given_y = |mean: Real, sd: Real| {
            let share = sd / sd.hypot(obs_sd);
            Normal::new(share.powi(2).mul_add(y - mean, mean), share * obs_sd)
        };
        m.propose_start(x, given_y(initial_mean, initial_sd));
        m.propose(x, given_y(x.previous(), level_sd));
        m.look_ahead(Normal::new(x.previous(), level_sd.hypot(obs_sd)).log_density(y));
    })?;
    model.following_data(
        estimates::local_level,
        &[("obs_sd", "lognormal(5,1)"), ("level_sd", "lognormal(4,1)")],
    )
}

/// Stochastic volatility: the log-variance `x` of returns is a stationary autoregression. The
/// declared values suit daily percentage returns on Brent crude.
///
/// Its proposal is the transition moved to the mode given the next return, and its look-ahead is
/// Laplace's approximation there.
pub fn volatility() -> Result<StateSpaceModel> {
    let model = StateSpaceModel::build(|m| {
        let mu = m.parameter("mu", 1.2);
        let rho = m.parameter_in("rho", 0.97, Bounds::FINITE.above(-1.0).below(1.0));
        let sigma = m.parameter_in("sigma", 0.2, Bounds::POSITIVE);
        m.skip_weekends(true);
        let stationary_sd = sigma / ((1.0 - rho) * (1.0 + rho)).sqrt();
        let x = m.state("x", Normal::new(mu, stationary_sd));
        let mean = rho.mul_add(x.previous(), mu * (1.0 - rho));
        let returns = |x: Real| Normal::new(0.0, (x / 2.0).exp());
        let y = m.observe("y", returns(m.transition(x, Normal::new(mean, sigma))));

        // The mode is given by Lambert's W, here in Winitzki's approximation. The usual Newton step
        // from the mean overshoots wildly after a crash.
        let half_variance = 0.5 * sigma * sigma;
        let rough = (half_variance * y * y * (half_variance - mean).exp()).ln_1p();
        let lambert = rough * (1.0 - rough.ln_1p() / (2.0 + rough));
        let shift = lambert - half_variance;
        m.propose(x, Normal::new(mean + shift, sigma));
        let cost = (shift / sigma).powi(2) + lambert.ln_1p();
        m.look_ahead(returns(mean + shift).log_density(y) - 0.5 * cost);
    })?;
    model.following_data(
        estimates::volatility,
        &[
            ("mu", "normal(0,2)"),
            ("rho", "beta(9,1)"),
            ("sigma", "halfnormal(0.5)"),
        ],
    )
}

/// An epidemic as a binomial chain of susceptible `s` and infected `i`, with a transition before
/// the first observation. Reports are Poisson with mean `rho * i`. A run on data needs `population`
/// to be set. The declared values suit the 1978 influenza outbreak in a boarding school.
pub fn sir() -> Result<StateSpaceModel> {
    let model = StateSpaceModel::build(|m| {
        let beta = m.parameter_in("beta", 2.4, Bounds::NON_NEGATIVE);
        let gamma = m.parameter_in("gamma", 0.5, Bounds::NON_NEGATIVE);
        let rho = m.parameter_in("rho", 0.8, Bounds::PROBABILITY);
        let population = m.parameter_in("population", 763.0, Bounds::POSITIVE.whole());
        let infected = m.parameter_in("initial_infected", 1.0, Bounds::NON_NEGATIVE.whole());
        m.skip_weekends(false);
        m.transition_first();
        let s = m.state("s", population - infected);
        let i = m.state("i", infected);
        let risk = -(-beta / population * i.previous()).exp_m1();
        let infections = m.draw(Binomial::new(s.previous(), risk));
        let recoveries = m.draw(Binomial::new(i.previous(), -(-gamma).exp_m1()));
        m.transition(s, s.previous() - infections);
        let i = m.transition(i, i.previous() + infections - recoveries);
        m.observe("y", Poisson::new(rho * i));
    })?;
    model.following_data(
        estimates::sir,
        &[
            ("beta", "lognormal(0.5,1)"),
            ("gamma", "lognormal(-1,1)"),
            ("rho", "beta(2,2)"),
        ],
    )
}

/// A target in the plane with almost constant velocity. Its position `px`, `py` is observed with
/// Student t noise.
pub fn tracking() -> Result<StateSpaceModel> {
    let model = StateSpaceModel::build(|m| {
        let dt = m.parameter_in("dt", 0.1, Bounds::POSITIVE);
        let position_sd = m
            .parameter_in("position_var", 0.02, Bounds::POSITIVE)
            .sqrt();
        let velocity_sd = m
            .parameter_in("velocity_var", 0.001, Bounds::POSITIVE)
            .sqrt();
        let scale = m.parameter_in("obs_scale", 0.1, Bounds::POSITIVE);
        let df = m.parameter_in("obs_df", 10.0, Bounds::POSITIVE);
        let position = ["initial_px", "initial_py"].map(|name| m.parameter(name, 0.0));
        let velocity = ["initial_vx", "initial_vy"].map(|name| m.parameter(name, 0.0));
        let position_start_sd = m.parameter_in("initial_position_sd", 2.0, Bounds::POSITIVE);
        let velocity_start_sd = m.parameter_in("initial_velocity_sd", 1.0, Bounds::POSITIVE);
        m.skip_weekends(true);
        let start = |name, mean, sd| m.state(name, Normal::new(mean, sd));
        let positions = [0, 1].map(|k| start(["px", "py"][k], position[k], position_start_sd));
        let velocities = [0, 1].map(|k| start(["vx", "vy"][k], velocity[k], velocity_start_sd));
        for (axis, observation) in ["obs_x", "obs_y"].into_iter().enumerate() {
            let (position, velocity) = (positions[axis], velocities[axis]);
            let mean = dt.mul_add(velocity.previous(), position.previous());
            let position = m.transition(position, Normal::new(mean, position_sd));
            m.transition(velocity, Normal::new(velocity.previous(), velocity_sd));
            m.observe(observation, StudentT::new(position, scale, df));
        }
    })?;
    model.following_data(
        estimates::tracking,
        &[
            ("position_var", "lognormal(-4,1)"),
            ("obs_scale", "lognormal(-2,1)"),
        ],
    )
}

/// Logistic regression of a 0/1 response on these covariates, with normal priors. The unknowns
/// are `intercept` and a slope named after each covariate, whose column is `column of` that name.
///
/// The default priors suit covariates of mean 0 and standard deviation 1.
pub fn logistic(covariates: &[impl AsRef<str>]) -> Result<BayesModel> {
    BayesModel::build(|m| {
        let prior_sd = m.parameter_in("prior_sd", 10.0, Bounds::POSITIVE);
        let intercept_sd = m.parameter_in("intercept_sd", 10.0, Bounds::POSITIVE);
        let names = || covariates.iter().map(AsRef::as_ref);
        let intercept = m.unknown("intercept", Normal::new(0.0, intercept_sd));
        let slopes = names().map(|name| m.unknown(name, Normal::new(0.0, prior_sd)));
        let columns = names().map(|name| m.covariate(&format!("column of {name}")));
        m.observe(
            "0/1 response",
            Bernoulli::from_logit(intercept + dot(slopes, columns)),
        );
    })
}

/// A mixture of 1 to 64 normal distributions for `y`, with rising means `mu`, variances `v` and
/// weights `w`. The priors are normal, inverse gamma and Dirichlet, on the data's scale.
pub fn mixture(components: usize) -> Result<BayesModel> {
    check_count("number of components", components, 1, 64)?;
    let model = BayesModel::build(|m| {
        let mu_mean = m.parameter("mu_mean", 20.0);
        let mu_sd = m.parameter_in("mu_sd", 10.0, Bounds::POSITIVE);
        let v_shape = m.parameter_in("v_shape", 3.0, Bounds::POSITIVE);
        let v_scale = m.parameter_in("v_scale", 20.0, Bounds::POSITIVE);
        let concentration = m.parameter_in("concentration", 1.0, Bounds::POSITIVE);
        let mu = m.unknown("mu", Sorted::new(Normal::new(mu_mean, mu_sd), components));
        let v = m.unknowns("v", vec![InverseGamma::new(v_shape, v_scale); components]);
        let w = m.unknown("w", Dirichlet::new(vec![concentration; components]));
        let parts = (0..components).map(|k| (w[k], Normal::new(mu[k], v[k].sqrt())));
        m.observe("y", Mixture::new(parts));
    })?;
    Ok(model.following_data(Arc::new(move |defaults| {
        estimates::mixture(defaults, components)
    })))
}
