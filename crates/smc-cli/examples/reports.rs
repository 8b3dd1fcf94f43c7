//! Daily case reports, which dip at weekends. The file needs a column of dates, in any order.
//!
//! ```sh
//! cargo run --release -p smckit-cli --example reports -- filter tests/data/boarding_school.csv --forecast 7
//! ```

use smc::prelude::*;

fn main() -> std::process::ExitCode {
    smc_cli::run(StateSpaceModel::build(|m| {
        let step_sd = m.parameter_in("step_sd", 0.5, Bounds::POSITIVE);
        let weekend_share = m.parameter_in("weekend_share", 0.6, Bounds::POSITIVE);
        m.time_step(TimeStep::Day);
        let is_weekend = m.weekday(m.time("date")).gt(5.0);
        let log_rate = m.state("log_rate", Normal::new(3.0, 3.0));
        let log_rate = m.transition(log_rate, Normal::new(log_rate.previous(), step_sd));
        let expected = is_weekend.select(weekend_share, 1.0) * log_rate.exp();
        m.derived("expected", expected);
        m.derived("weekend_dip", 1.0 - weekend_share);
        m.observe("cases", Poisson::new(expected));
    }))
}
