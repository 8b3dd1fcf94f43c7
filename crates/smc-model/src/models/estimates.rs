//! How each ready-made model takes its parameters and priors from the data.
//!
//! Each rule works in the data's own scale, so scaling or shifting the data does the same to the
//! answers. A value that the data do not show comes out as NaN, and is then required.

use ndarray::ArrayView1;
use smc_core::math::{exp, exp_m1, ln, ln_1p};
use smc_core::{Error, Result};

use super::search::{Coordinate, maximise, root_mean_square, rounded};
use crate::defaults::Defaults;

/// A penalty this wide only breaks ties, so the estimate is the maximum likelihood.
const FLAT: f64 = 100.0;

fn present(column: ArrayView1<f64>) -> Vec<f64> {
    column.iter().copied().filter(|y| !y.is_nan()).collect()
}

fn differences(values: &[f64]) -> Vec<f64> {
    values.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// How many rows come before the first observation, and its value.
fn first_observation(column: ArrayView1<f64>) -> (usize, f64) {
    let first = column.indexed_iter().find(|(_, y)| !y.is_nan());
    first.map_or((0, f64::NAN), |(row, &y)| (row, y))
}

/// The maximum of the Kalman filter's likelihood under a diffuse start.
pub fn local_level(defaults: &mut Defaults) -> Result<()> {
    let y = defaults.column(0);
    let (lead, first) = first_observation(y);
    let unit = root_mean_square(differences(&present(y)).into_iter());
    let log_likelihood = |sds: [f64; 2]| {
        let [noise, step] = sds.map(|sd| (sd / unit) * (sd / unit));
        let (mut mean, mut variance, mut total) = (0.0, noise, 0.0);
        // The spread soon settles, and its logarithm is most of the work.
        let (mut settled, mut log_spread) = (f64::NAN, 0.0);
        for &y in y.iter().skip(lead + 1) {
            variance += step;
            if !y.is_nan() {
                let (error, spread) = ((y - first) / unit - mean, variance + noise);
                if spread != settled {
                    (settled, log_spread) = (spread, ln(spread));
                }
                total -= 0.5 * (log_spread + error * error / spread);
                mean += variance / spread * error;
                variance *= noise / spread;
            }
        }
        total
    };
    let sds = ["obs_sd", "level_sd"];
    let coordinates = sds.map(|name| Coordinate::log(unit / 2.0, FLAT).of(defaults, name));
    let [obs_sd, level_sd] = maximise(coordinates, log_likelihood);
    // The maximum is often at an sd of 0, as for prices. These floors cost next to no likelihood.
    let floored = |sd: f64, floor: f64| rounded(if sd < floor { floor } else { sd });
    let obs_sd = defaults.value("obs_sd", floored(obs_sd, level_sd / 100.0))?;
    let level_sd = defaults.value("level_sd", floored(level_sd, 0.1 * obs_sd / y.len() as f64))?;
    defaults.value("initial_mean", first)?;
    let start_sd = 10.0 * obs_sd.max(level_sd) + level_sd * (lead as f64).sqrt();
    defaults.value("initial_sd", rounded(start_sd))?;
    let unit = if unit.is_nan() {
        obs_sd.max(level_sd)
    } else {
        unit
    };
    (sds.iter()).try_for_each(|name| defaults.prior(name, "lognormal", [ln(unit / 2.0), 1.5]))
}

/// The mode, under weak priors, of a filter that makes Laplace's approximation at each step.
pub fn volatility(defaults: &mut Defaults) -> Result<()> {
    let y = defaults.column(0);
    let returns = present(y);
    refuse_prices(&returns)?;
    let unit = root_mean_square(returns.iter().copied());
    let level = 2.0 * ln(unit);
    let log_likelihood = |[mu, rho, sigma]: [f64; 3]| {
        let (mu, step) = (mu - level, sigma * sigma);
        let (mut mean, mut variance, mut total) = (mu, step / (1.0 - rho * rho), 0.0);
        for y in y.iter().map(|y| y / unit) {
            // A return of exactly 0 comes of a holiday or a rounded price, and has no mode.
            if y.abs() > 0.0 {
                let half = variance / 2.0;
                // Winitzki's approximation of Lambert's W, as in the model's proposal.
                let rough = ln_1p(half * y * y * exp(half - mean));
                let lambert = rough * (1.0 - ln_1p(rough) / (2.0 + rough));
                let (shift, mode) = (lambert - half, mean + lambert - half);
                total -= 0.5 * (mode + y * y * exp(-mode) + shift * shift / variance);
                total -= 0.5 * ln_1p(lambert);
                variance /= 1.0 + lambert;
                mean = mode + 0.5 * variance * lambert / (1.0 + lambert);
            }
            (mean, variance) = (mu + rho * (mean - mu), rho * rho * variance + step);
        }
        total
    };
    let [mu, rho, sigma] = maximise(
        [
            Coordinate::linear(level, 2.0).of(defaults, "mu"),
            Coordinate::logit(0.95, 1.0).of(defaults, "rho"),
            Coordinate::log(0.25, 0.7).of(defaults, "sigma"),
        ],
        log_likelihood,
    );
    defaults.value("mu", (mu * 1e4).round() / 1e4)?;
    defaults.value("rho", rounded(rho).min(0.99999))?;
    defaults.value("sigma", rounded(sigma))?;
    defaults.prior("mu", "normal", [level, 2.0])
}

/// Returns scatter about 0. Twenty in a row are not all positive, nor are a few alike.
fn refuse_prices(values: &[f64]) -> Result<()> {
    let count = values.len() as f64;
    let mean = values.iter().map(|y| y / count).sum::<f64>();
    let spread = root_mean_square(values.iter().map(|y| y - mean));
    let is_far_from_0 =
        count >= 20.0 || count >= 3.0 && mean * (count - 1.0).sqrt() > 10.0 * spread;
    if is_far_from_0 && values.iter().all(|&y| y > 0.0) {
        let reason = "the model needs returns, which scatter about 0, but these are all positive, \
                      as prices are; take their log returns";
        return Err(Error::setting("returns", reason));
    }
    Ok(())
}

/// The mode, under the model's priors, of the likelihood of the epidemic's mean path.
pub fn sir(defaults: &mut Defaults) -> Result<()> {
    let (y, population) = (defaults.column(0), defaults.value("population", f64::NAN)?);
    let log_likelihood = |[beta, gamma, rho, start]: [f64; 4]| {
        let (mut susceptible, mut infected, mut total) = (population - start, start, 0.0);
        for &y in y {
            let infections = -susceptible * exp_m1(-beta * infected / population);
            susceptible -= infections;
            infected = infected * exp(-gamma) + infections;
            if !y.is_nan() {
                // Early chance shifts the real path in time, so a miss counts in proportion.
                let miss = ln_1p(y) - ln_1p(rho * infected);
                total -= 0.5 * miss * miss / (0.01 + 1.0 / (1.0 + y));
            }
        }
        total
    };
    let given = defaults.given("initial_infected");
    let search = |start| {
        let coordinates = [
            Coordinate::log(exp(0.5), 1.0).of(defaults, "beta"),
            Coordinate::log(exp(-1.0), 1.0).of(defaults, "gamma"),
            Coordinate::logit(0.5, 1.0).of(defaults, "rho"),
            Coordinate::log(1.0, 2.0).held_at(start),
        ];
        maximise(coordinates, log_likelihood)
    };
    // An outbreak is noticed more often if it takes off early, so the start is rounded down.
    let start = given.unwrap_or_else(|| search(None)[3].floor().clamp(1.0, population));
    let [beta, gamma, rho, _] = search(Some(start));
    let values = [("beta", beta), ("gamma", gamma), ("rho", rho)];
    for (name, value) in values {
        defaults.value(name, rounded(value))?;
    }
    defaults.value("initial_infected", start).map(drop)
}

/// The mode, under weak priors, of the Kalman filter's likelihood with normal noise.
pub fn tracking(defaults: &mut Defaults) -> Result<()> {
    let (axes, dt) = (
        [0, 1].map(|axis| defaults.column(axis)),
        defaults.value("dt", 0.1)?,
    );
    let bends = axes.map(|y| differences(&differences(&present(y))));
    let unit = root_mean_square(bends.iter().flatten().copied());
    let log_likelihood = |[scale, position_var, velocity_var]: [f64; 3]| {
        let steps = [position_var, velocity_var * dt * dt].map(|variance| variance / unit / unit);
        let noise = (scale / unit) * (scale / unit);
        (axes
            .iter()
            .map(|&y| trend_log_likelihood(y, unit, noise, steps)))
        .sum()
    };
    let [scale, position_var, velocity_var] = maximise(
        [
            Coordinate::log(unit / 3.0, 0.5).of(defaults, "obs_scale"),
            Coordinate::log(unit * unit / 9.0, 2.0).of(defaults, "position_var"),
            Coordinate::log(unit * unit / (100.0 * dt * dt), 3.0).of(defaults, "velocity_var"),
        ],
        log_likelihood,
    );
    // A Student t of 10 degrees of freedom has 1.25 times the variance of its scale.
    let scale = defaults.value("obs_scale", rounded(scale / 1.25f64.sqrt()))?;
    let position_var = defaults.value("position_var", rounded(position_var))?;
    let velocity_var = defaults.value("velocity_var", rounded(velocity_var))?;

    let error = (2.0 * scale * scale + position_var + velocity_var * dt * dt).sqrt();
    let mut most_lead = 0;
    for (y, axis) in axes.into_iter().zip(["x", "y"]) {
        let (lead, first) = first_observation(y);
        let (gap, second) = first_observation(y.slice_move(ndarray::s![lead + 1..]));
        let pace = Some((second - first) / (gap + 1) as f64).filter(|pace| !pace.is_nan());
        let pace = pace.unwrap_or(0.0);
        defaults.value(&format!("initial_p{axis}"), first - lead as f64 * pace)?;
        defaults.value(&format!("initial_v{axis}"), rounded(pace / dt))?;
        most_lead = most_lead.max(lead);
    }
    let position_sd = 2.0 * error * (most_lead + 1) as f64;
    defaults.value("initial_position_sd", rounded(position_sd))?;
    defaults.value("initial_velocity_sd", rounded(1.5 * error / dt))?;
    defaults.prior("position_var", "lognormal", [2.0 * ln(error / 2.0), 2.0])?;
    defaults.prior("obs_scale", "lognormal", [ln(error / 2.0), 1.0])
}

/// The log-likelihood of a local linear trend, in `unit`s, given its first two observations.
fn trend_log_likelihood(y: ArrayView1<f64>, unit: f64, noise: f64, steps: [f64; 2]) -> f64 {
    const DIFFUSE: f64 = 1e7;
    let (lead, first) = first_observation(y);
    let (mut level, mut slope, mut total, mut seen) = (0.0, 0.0, 0.0, 1);
    let [mut level_var, mut covariance, mut slope_var] = [noise, 0.0, DIFFUSE];
    for &y in y.iter().skip(lead + 1) {
        level += slope;
        level_var += 2.0 * covariance + slope_var + steps[0];
        covariance += slope_var;
        slope_var += steps[1];
        if y.is_nan() {
            continue;
        }
        let (error, spread) = ((y - first) / unit - level, level_var + noise);
        seen += 1;
        if seen > 2 {
            total -= 0.5 * (ln(spread) + error * error / spread);
        }
        level += level_var / spread * error;
        slope += covariance / spread * error;
        slope_var -= covariance * covariance / spread;
        [level_var, covariance] = [level_var, covariance].map(|entry| entry * noise / spread);
    }
    total
}

/// Means that range over the data, and variances of about the data's over the squared number of
/// components, as in Fraley and Raftery (2007).
pub fn mixture(defaults: &mut Defaults, components: usize) -> Result<()> {
    let y = present(defaults.column(0));
    let count = y.len() as f64;
    let mean = y
        .iter()
        .map(|y| y / count)
        .reduce(|a, b| a + b)
        .unwrap_or(f64::NAN);
    let is_constant = y.iter().all(|&value| value == y[0]);
    let sd = root_mean_square(y.iter().map(|y| if is_constant { 0.0 } else { y - mean }));
    defaults.value("mu_mean", mean)?;
    defaults.value("mu_sd", rounded(2.0 * sd))?;
    let (shape, width) = (defaults.value("v_shape", 3.0)?, sd / components as f64);
    let scale = (shape - 1.0).max(0.5) * width * width;
    defaults.value("v_scale", rounded(scale)).map(drop)
}
