//! The reproduction number behind daily case reports, which dip at weekends and catch up on Mondays.
//! docs/tutorials/outbreak.md takes it from a file to a forecast.
//!
//! ```sh
//! cargo run --release -p smckit-cli --example weekly_report -- fit tests/data/daily_cases.csv --save cases.fit
//! ```

use smc::prelude::*;

fn model() -> smc::Result<StateSpaceModel> {
    let mut model = StateSpaceModel::build(|m| {
        let [drift, weekend, monday, size] = ["drift", "weekend", "monday", "size"]
            .map(|name| m.parameter_in(name, 1.0, Bounds::POSITIVE));
        let generation = m.parameter_in("generation", 5.0, Bounds::POSITIVE);
        let contacts = m.parameter_in("contacts", 1.0, Bounds::POSITIVE);
        m.time_step(TimeStep::Day);
        let day = m.weekday(m.time("date"));

        let log_r = m.state("log_r", Normal::new(0.0, 0.3));
        let log_cases = m.state("log_cases", Normal::new(4.0, 2.0));
        let log_r = m.transition(log_r, Normal::new(log_r.previous(), drift));
        let growth = (log_r + contacts.ln()) / generation;
        let log_cases = m.transition(log_cases, log_cases.previous() + growth);
        m.derived("R", contacts * log_r.exp());

        let reported = day.gt(5.0).select(weekend, day.lt(2.0).select(monday, 1.0));
        m.observe(
            "cases",
            NegativeBinomial::new(reported * log_cases.exp(), size),
        );
    })?;
    model.set_prior("drift", LogNormal::new(-3.0, 0.7))?;
    model.set_prior("weekend", LogNormal::new(0.0, 0.5))?;
    model.set_prior("monday", LogNormal::new(0.0, 0.5))?;
    model.set_prior("size", LogNormal::new(3.0, 1.0))?;
    Ok(model)
}

fn main() -> std::process::ExitCode {
    smc_cli::run(model())
}
