//! Prints what quantiles and covariances cost, as multiples of the filter without them.

use smc::Result;
use smc::cl::{Device, OpenCl};
use smc::prelude::*;

const TIMED_RUNS: usize = 5;
const WIDE: &str = "40 random walks";
/// The model, its particles and its steps. The counts of `sir` tie, and `tracking` has four columns.
const WORKLOADS: [(&str, usize, usize); 7] = [
    ("volatility", 1024, 500),
    ("volatility", ParticleFilter::DEFAULT_PARTICLES, 200),
    ("volatility", 1 << 20, 50),
    ("tracking", ParticleFilter::DEFAULT_PARTICLES, 50),
    ("sir", ParticleFilter::DEFAULT_PARTICLES, 14),
    (WIDE, 40, 200),
    (WIDE, 1 << 14, 10),
];

/// Only the first walk is observed, so that the weights do not degenerate.
fn random_walks(count: usize) -> Result<StateSpaceModel> {
    StateSpaceModel::build(|m| {
        for k in 0..count {
            let x = m.state(&format!("x{k}"), Normal::new(0.0, 1.0));
            let x = m.transition(x, Normal::new(x.previous(), 1.0));
            if k == 0 {
                m.observe("y", Normal::new(x, 1.0));
            }
        }
    })
}

fn print_row(engine: &Engine, (name, particles, steps): (&str, usize, usize)) -> Result<()> {
    let model = match name {
        WIDE => random_walks(40)?,
        _ => models::by_name(name)?.ignoring_data(),
    };
    let simulation = simulate(&model, &Engine::cpu(), steps, 1)?;
    let plain = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(particles)
        .seed(1);
    let percentiles = Vec::from_iter((1..100).map(|k| f64::from(k) / 100.0));
    let filters = [
        plain.clone(),
        plain.clone().quantiles(&[0.05, 0.5, 0.95]),
        plain.clone().quantiles(&percentiles),
        plain.covariance(true),
    ];
    // The filters take turns, so that a drift in the machine's speed meets them all.
    let mut times = filters.each_ref().map(|_| Vec::new());
    for _ in 0..=TIMED_RUNS {
        for (filter, times) in filters.iter().zip(&mut times) {
            times.push(filter.run(engine, &simulation.observations())?.elapsed());
        }
    }
    // The first run compiles.
    let [plain, others @ ..] = times.map(|mut times| {
        times[1..].sort();
        times[1 + TIMED_RUNS / 2].as_secs_f64()
    });
    let (precision, each) = (engine.precision(), 1e6 * plain / steps as f64);
    let ratios = others
        .map(|time| format!("{:.1}", time / plain))
        .join(" | ");
    println!("| `{name}` | {particles} | {precision} | {each:.0} | {ratios} |");
    Ok(())
}

fn main() -> Result<()> {
    let mut engines = vec![("CPU".to_owned(), Engine::cpu())];
    if let Some(gpu) = Device::best_gpu(Precision::F64) {
        engines.push((gpu.name().to_owned(), OpenCl::new(&gpu)?.into()));
    }
    for (name, engine) in engines {
        println!("\n{name}\n");
        println!("| model | N | precision | µs a step | 3 quantiles | 99 quantiles | covariance |");
        println!("{}|", "|---".repeat(7));
        for workload in WORKLOADS {
            for precision in [Precision::F32, Precision::F64] {
                print_row(&engine.clone().with_precision(precision), workload)?;
            }
        }
    }
    Ok(())
}
