//! Prints each filter method's variance × time on the Brent returns, as a table.

use smc::FilterMethod::{Auxiliary, Bootstrap, Guided, Twisted};
use smc::prelude::*;

const RUNS: u64 = 200;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = csv::Reader::from_reader(&include_bytes!("../tests/data/brent.csv")[..]);
    let rows: Vec<(String, f64)> = file.into_deserialize().collect::<Result<_, _>>()?;
    let returns = Vec::from_iter(
        rows.windows(2)
            .map(|days| 100.0 * (days[1].1 / days[0].1).ln()),
    );
    let filter = ParticleFilter::new(&models::volatility()?.ignoring_data()).moments(false);

    println!(
        "| method | N | mean | sd | ms | gain in variance × time |\n|---|---|---|---|---|---|"
    );
    for particles in [1000, 10_000] {
        let mut bootstrap = None;
        for method in [Bootstrap, Guided, Auxiliary, Twisted] {
            // Each run learns its own twist, and the clock also covers deriving its programs.
            let (filter, started) = (
                filter.clone().method(method).particles(particles),
                std::time::Instant::now(),
            );
            let run = |seed| {
                Ok(filter
                    .clone()
                    .seed(seed)
                    .run(&Engine::cpu(), &returns)?
                    .log_likelihood())
            };
            let estimates: smc::ndarray::Array1<f64> =
                (0..RUNS).map(run).collect::<smc::Result<_>>()?;
            let milliseconds = 1e3 * started.elapsed().as_secs_f64() / RUNS as f64;
            let (mean, sd) = (estimates.sum() / RUNS as f64, estimates.std(1.0));
            let cost = sd * sd * milliseconds;
            let gain = *bootstrap.get_or_insert(cost) / cost;
            println!(
                "| {method} | {particles} | {mean:.3} | {sd:.3} | {milliseconds:.1} | {gain:.1} |"
            );
        }
    }
    Ok(())
}
