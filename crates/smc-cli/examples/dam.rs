//! A state-space model with a covariate: the Nile's level, less a drop from a given year on.
//!
//! ```sh
//! cargo run --release -p smckit-cli --example dam -- fit tests/data/nile.csv --prior "drop=normal(0,300)"
//! ```

use smc::prelude::*;

fn main() -> std::process::ExitCode {
    smc_cli::run(StateSpaceModel::build(|m| {
        let (drop, since) = (m.parameter("drop", 250.0), m.parameter("since", 1899.0));
        let level = m.state("level", Normal::new(1000.0, 300.0));
        let level = m.transition(level, Normal::new(level.previous(), 10.0));
        let flow = level - m.covariate("year").ge(since).select(drop, 0.0);
        m.derived("flow", flow);
        m.observe("volume", Normal::new(flow, 125.0));
    }))
}
