//! The volatility model's log-likelihood on a grid of 4096 values of `rho` and `sigma`, in one batch.
//!
//! Its arguments, all optional, are a file of returns, `f64` or `f32`, the model's `mu`, and how
//! many times to run. It resamples at every step, as the benchmark against JAX does.

use std::time::Instant;

use smc::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |place, default: &str| std::env::args().nth(place).unwrap_or(default.to_owned());
    let engine = Engine::auto().with_precision(argument(2, "f64").parse()?);
    let mut model = models::volatility()?;
    model.set("mu", argument(3, "1.2").parse()?)?;
    let returns: Vec<f64> = match std::env::args().nth(1) {
        Some(path) => csv::Reader::from_path(path)?
            .into_deserialize()
            .collect::<Result<_, _>>()?,
        None => simulate(&model, &Engine::cpu(), 100, 1)?
            .observations()
            .column(0)
            .to_vec(),
    };

    let point = |k: u32| {
        [
            0.9 + 0.0015 * f64::from(k / 64),
            0.1 + 0.003 * f64::from(k % 64),
        ]
    };
    let grid = Vec::from_iter((0..4096).map(point));
    let batch = Batch::new(&returns).parameters(&["rho", "sigma"], &grid);
    let filter = ParticleFilter::new(&model)
        .particles(1024)
        .ess_threshold(1.0)
        .seed(1);
    let mut batched = filter.batched(&engine);
    println!("seconds, mean log-likelihood, best rho, best sigma, backend");
    for _ in 0..argument(4, "1").parse()? {
        let started = Instant::now();
        let run = batched.run(&batch)?;
        let (seconds, found) = (started.elapsed().as_secs_f64(), run.log_likelihoods);
        let best = (0..grid.len()).max_by(|&a, &b| found[a].total_cmp(&found[b]));
        let ([rho, sigma], mean) = (grid[best.unwrap_or(0)], found.iter().sum::<f64>() / 4096.0);
        println!(
            "{seconds:.6}, {mean:.3}, {rho:.4}, {sigma:.3}, {}",
            run.backend.name
        );
    }
    Ok(())
}
