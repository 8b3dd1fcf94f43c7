//! Measles in twenty towns that are coupled by travel, from Ionides, Ning and Wheeler (2024), Statistica Sinica 34,
//! 1241-1262. Each town is the model of the example `measles`. docs/reference/panels.md fits it.
//!
//! ```sh
//! cd tests/data
//! cargo run --release -p smckit-cli --example towns -- filter measles_cases.csv --unit town --particles 2000 \
//!     --covariate-table measles_covariates.csv --parameters measles_mle.csv --coupling measles_coupling.csv
//! ```

#[expect(dead_code, reason = "it has a `main` of its own")]
mod measles;

use smc::prelude::*;

/// Travel evens out the towns' prevalences, at a rate `g` times the coupling's gravity weights.
pub fn towns() -> smc::Result<StateSpaceModel> {
    measles::with_travel(|m, prevalence| {
        let g = m.parameter_in("g", 0.0, Bounds::NON_NEGATIVE);
        g * (m.coupled(prevalence) - prevalence * m.coupled(1.0))
    })
}

fn main() -> std::process::ExitCode {
    smc_cli::run(towns())
}
