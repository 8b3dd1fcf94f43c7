//! A Bayesian model with the whole command line: blood glucose against age.
//!
//! ```sh
//! cargo run --release -p smckit-cli --example regression -- sample tests/data/pima.csv
//! ```

use smc::prelude::*;

fn main() -> std::process::ExitCode {
    smc_cli::run(BayesModel::build(|m| {
        let sd = m.parameter_in("sd", 30.0, Bounds::POSITIVE);
        let intercept = m.unknown("intercept", Normal::new(0.0, 100.0));
        let slope = m.unknown("slope", Normal::new(0.0, 10.0));
        m.observe(
            "glu",
            Normal::new(intercept + slope * m.covariate("age"), sd),
        );
    }))
}
