//! The volatility model's log-likelihood on a grid of 4096 values of `rho` and `sigma`, in one batch.

use smc::prelude::*;

fn main() -> smc::Result<()> {
    let model = models::volatility()?.ignoring_data();
    let simulated = simulate(&model, &Engine::cpu(), 100, 1)?;
    let returns = simulated.observations().column(0).to_vec();

    let point = |k: u32| {
        [
            0.9 + 0.0015 * f64::from(k / 64),
            0.1 + 0.003 * f64::from(k % 64),
        ]
    };
    let grid = Vec::from_iter((0..4096).map(point));
    let batch = Batch::new(&returns).parameters(&["rho", "sigma"], &grid);
    let (engine, filter) = (
        Engine::auto(),
        ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(1024),
    );
    let run = filter.seed(1).batched(&engine).run(&batch)?;

    let mut ranked = Vec::from_iter(run.log_likelihoods().into_iter().zip(&grid));
    ranked.sort_by(|a, b| b.0.total_cmp(a.0));
    println!("The five highest, on {}:", run.backend().name);
    for (log_likelihood, [rho, sigma]) in &ranked[..5] {
        println!("rho {rho:.4}, sigma {sigma:.3}: {log_likelihood:.3}");
    }
    Ok(())
}
