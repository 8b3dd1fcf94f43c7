//! A state-space model with the whole command line: a level whose slope drifts.
//!
//! ```sh
//! cargo run --release -p smckit-cli --example trend -- smooth tests/data/nile.csv --plot trend.svg
//! cargo run --release -p smckit-cli --example trend -- fit tests/data/nile.csv
//! ```

use std::process::ExitCode;

use smc::prelude::*;

fn model() -> smc::Result<StateSpaceModel> {
    let mut model = StateSpaceModel::build(|m| {
        let obs_sd = m.parameter_in("obs_sd", 120.0, Bounds::POSITIVE);
        let level_sd = m.parameter_in("level_sd", 40.0, Bounds::POSITIVE);
        let slope_sd = m.parameter_in("slope_sd", 2.0, Bounds::POSITIVE);
        let level = m.state("level", Normal::new(1000.0, 300.0));
        let slope = m.state("slope", Normal::new(0.0, 10.0));
        let expected = level.previous() + slope.previous();
        let level = m.transition(level, Normal::new(expected, level_sd));
        m.transition(slope, Normal::new(slope.previous(), slope_sd));
        m.observe("y", Normal::new(level, obs_sd));
    })?;
    model.set_prior("obs_sd", LogNormal::new(5.0, 1.0))?;
    model.set_prior("level_sd", LogNormal::new(4.0, 1.0))?;
    Ok(model)
}

fn main() -> ExitCode {
    smc_cli::run(model())
}
