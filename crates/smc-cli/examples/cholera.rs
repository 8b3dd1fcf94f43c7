//! Cholera in Dacca, from King, Ionides, Pascual and Bouma (2008), Nature 454, 877-880. Time is in years.
//! The defaults are the paper's estimates, whose log-likelihood is about -3748.
//!
//! ```sh
//! cd tests/data
//! cargo run --release -p smckit-cli --example cholera -- filter dacca_deaths.csv \
//!     --covariate-table dacca_covariates.csv --parameters dacca_mle.csv
//! ```
//!
//! The manual's `docs/how-to/cholera.md` finds the maximum likelihood, and profiles the trend.

use std::array::from_fn;

use smc::prelude::*;

const LOG_BETA: [f64; 6] = [0.747, 6.38, -3.44, 4.23, 3.33, 4.55];
const LOG_OMEGA: [f64; 6] = [-1.69282, -2.54338, -2.84044, -4.69182, -8.47797, -4.39006];
const COMPARTMENTS: [&str; 6] = ["S", "I", "Y", "R1", "R2", "R3"];
const SHARES: [f64; 6] = [0.621, 0.378, 0.0, 0.000843, 0.000972, 1.16e-7];

/// The model, with flat priors for the parameters that the paper fits. Those bound a search, unless
/// `--box dacca_box.csv` takes their place.
pub fn cholera() -> smc::Result<StateSpaceModel> {
    let mut model = StateSpaceModel::build(|m| {
        let positive = |name: &str, value| m.parameter_in(name, value, Bounds::NON_NEGATIVE);
        let seasonal = |name, values: [f64; 6]| -> [Real; 6] {
            from_fn(|j| m.parameter(&format!("{name}{}", j + 1), values[j]))
        };
        let (gamma, eps) = (positive("gamma", 20.8), positive("eps", 19.1));
        let (delta, delta_i) = (positive("delta", 0.02), positive("deltaI", 0.06));
        let (rho, alpha) = (positive("rho", 0.0), positive("alpha", 1.0));
        let (sd_beta, tau) = (positive("sd_beta", 3.13), positive("tau", 0.23));
        let clin = m.parameter_in("clin", 1.0, Bounds::PROBABILITY);
        let beta_trend = m.parameter("beta_trend", -0.00498);
        let (log_beta, log_omega) = (
            seasonal("logbeta", LOG_BETA),
            seasonal("logomega", LOG_OMEGA),
        );
        let shares: [Real; 6] = from_fn(|k| positive(&format!("{}_0", COMPARTMENTS[k]), SHARES[k]));

        m.time_step(TimeStep::Every(1.0 / 12.0));
        let time = m.time_with_lead("time", 1.0 / 12.0).in_years();
        let [pop, growth, trend] =
            ["pop", "dpopdt", "trend"].map(|name| m.interpolated(time, name));
        let seasons: [_; 6] = from_fn(|j| m.interpolated(time, &format!("seas_{}", j + 1)));

        let people = pop.initial() / shares.iter().sum::<Real>();
        let [s, i, y, r1, r2, r3] =
            from_fn(|k| m.state(COMPARTMENTS[k], (shares[k] * people).round()));
        let (deaths, shortfall) = (m.accumulator("M"), m.accumulator("shortfall"));
        let states = [s, i, y, r1, r2, r3, deaths, shortfall];

        let [.., deaths, shortfall] = m.euler_transition(time, 1.0 / 240.0, states, |step, now| {
            let [s, i, y, r1, r2, r3, deaths, shortfall] = now;
            let (dt, pop, seasons) = (step.dt(), pop.at(step), seasons.map(|x| x.at(step)));
            let beta = (dot(seasons, log_beta) + beta_trend * trend.at(step)).exp();
            let beta = beta + sd_beta / dt.sqrt() * m.draw(Normal::new(0.0, 1.0));
            let omega = dot(seasons, log_omega).exp();
            let infections = (omega + beta * (i * pop.recip()).powf(alpha)) * s;
            let (births, k) = (growth.at(step) + delta * pop, 3.0 * eps);
            let next = [
                s + dt * (births - infections - delta * s + k * r3 + rho * y),
                i + dt * (clin * infections - (delta_i + delta + gamma) * i),
                y + dt * ((1.0 - clin) * infections - (delta + rho) * y),
                r1 + dt * (gamma * i - (k + delta) * r1),
                r2 + dt * (k * r1 - (k + delta) * r2),
                r3 + dt * (k * r2 - (k + delta) * r3),
            ];
            let [s, infected, y, r1, r2, r3] = next.map(|x| x.max(0.0));
            let shortfall = next.into_iter().fold(shortfall, Real::min);
            [
                s,
                infected,
                y,
                r1,
                r2,
                r3,
                deaths + dt * delta_i * i,
                shortfall,
            ]
        });

        let report = Normal::new(deaths, tau * deaths + 1e-18).with_tolerance(1e-18);
        m.observe("deaths", report.ruled_out_if(shortfall.lt(0.0)));
    })?;
    let mut within =
        |name: &str, low: f64, high: f64| model.set_prior(name, Uniform::new(low, high));
    within("gamma", 10.0, 40.0)?;
    within("deltaI", 0.03, 0.6)?;
    within("eps", 0.2, 30.0)?;
    within("beta_trend", -0.01, 0.0)?;
    within("sd_beta", 1.0, 5.0)?;
    within("tau", 0.1, 0.5)?;
    for (j, low) in (1..).zip([-4.0, 0.0, -4.0, 0.0, 0.0, 0.0]) {
        within(&format!("logbeta{j}"), low, low + 8.0)?;
        within(&format!("logomega{j}"), -10.0, 0.0)?;
    }
    for share in ["S_0", "I_0", "R1_0", "R2_0", "R3_0"] {
        within(share, 0.0, 1.0)?;
    }
    Ok(model)
}

fn main() -> std::process::ExitCode {
    smc_cli::run(cholera())
}
