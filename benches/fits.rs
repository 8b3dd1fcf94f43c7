//! Prints the effective draws a second of three fits, with default settings on one thread.
//!
//! Any arguments choose among them: `brent`, `nile` and `seasonal`.

#[path = "../tests/suite/seasonal.rs"]
mod seasonal;

use std::time::Instant;

use smc::prelude::*;

const SEEDS: u64 = 3;

fn last_column(text: &str) -> Result<Vec<f64>, csv::Error> {
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    rows.map(|row| row.map(|(_, value): (String, f64)| value))
        .collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prices = last_column(include_str!("../tests/data/brent.csv"))?;
    let returns = prices
        .windows(2)
        .map(|days| 100.0 * (days[1] / days[0]).ln());
    let flows = last_column(include_str!("../tests/data/nile.csv"))?;
    let cases = [
        (
            "brent",
            (models::volatility()?.ignoring_data(), returns.collect()),
        ),
        ("nile", (models::local_level()?.ignoring_data(), flows)),
        ("seasonal", seasonal::seasonal(1.0)),
    ];
    let chosen = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    let cpu = Cpu::new().with_threads(1)?;

    println!("| fit | seed | filter | N | variance | accepted | lowest ESS | s | ESS a second |");
    println!("|---|---|---|---|---|---|---|---|---|");
    for (name, (model, data)) in cases {
        for seed in
            (1..=SEEDS).filter(|_| chosen.is_empty() || chosen.iter().any(|word| word == name))
        {
            let started = Instant::now();
            let fit = Fitter::new(&model).seed(seed).run(&cpu, &data)?;
            let seconds = started.elapsed().as_secs_f64();
            let sizes = fit.convergence().iter().map(|chains| chains.ess_bulk);
            let size = sizes.fold(f64::INFINITY, f64::min);
            println!(
                "| {name} | {seed} | {} | {} | {:.2} | {:.2} | {size:.0} | {seconds:.2} | {:.0} |",
                fit.filter(),
                fit.particles(),
                fit.log_likelihood_variance().unwrap_or(0.0),
                fit.acceptance().unwrap_or(0.0),
                size / seconds,
            );
        }
    }
    Ok(())
}
