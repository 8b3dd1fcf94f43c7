//! Prints what each maths option gains or loses on the best device, as a table.

use std::time::{Duration, Instant};

use smc::Result;
use smc::cl::{Device, InitializeCL, MoveCL, OpenCl, StateCL};
use smc::prelude::*;

const PARTICLES: usize = 1 << 24;
const STEPS: usize = 14;
const TIMED_RUNS: usize = 5;
const OPTIONS: [&str; 6] = [
    "mad",
    "no-signed-zeros",
    "unsafe",
    "finite",
    "fast-relaxed",
    "native",
];
const HAND_WRITTEN: &str = "tracking.cl";

/// Particle-steps a second, from the median time after a first run that compiles.
fn rate(mut run: impl FnMut() -> Result<Duration>) -> Result<f64> {
    run()?;
    let mut times = (0..TIMED_RUNS).map(|_| run()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok((PARTICLES * STEPS) as f64 / times[TIMED_RUNS / 2].as_secs_f64())
}

fn measure(workload: &str, opencl: &OpenCl) -> Result<f64> {
    let model = models::by_name(workload.trim_end_matches(".cl"))?.ignoring_data();
    let simulation = simulate(&model, &Engine::cpu(), STEPS, 1)?;
    let seen = simulation.observations();
    if workload != HAND_WRITTEN {
        let filter = ParticleFilter::new(&model)
            .method(FilterMethod::Bootstrap)
            .particles(PARTICLES)
            .seed(1);
        let filter = filter.ess_threshold(1.0).moments(false);
        return rate(|| Ok(filter.run(opencl, &seen)?.elapsed()));
    }
    let mut state = StateCL::new(opencl, PARTICLES, 4)?;
    #[allow(unsafe_code)]
    // SAFETY: the kernels use four components, and two observations for each iteration.
    unsafe {
        state.build(include_str!("../examples/tracking.cl"), "")?;
    }
    let observations = opencl.fp_buffer(&Vec::from_iter(seen.iter().copied()))?;
    let start = InitializeCL::new("start").arguments((&observations,));
    let mut sampler = SequentialSampler::new(state, start)
        .ess_threshold(1.0)
        .seed(1);
    sampler.add_move(MoveCL::new("advance").arguments((&observations,)));
    rate(|| {
        let started = Instant::now();
        sampler.initialize()?;
        sampler.iterate(STEPS - 1)?;
        Ok(started.elapsed())
    })
}

fn main() -> Result<()> {
    let Some(gpu) = Device::best_gpu(Precision::F64) else {
        println!("There is no GPU with f64, so the maths options were not timed.");
        return Ok(());
    };
    let opencl = OpenCl::new(&gpu)?;
    println!(
        "{}\n\n| work | exact | {} |",
        gpu.name(),
        OPTIONS.join(" | ")
    );
    println!("{}|", "|---".repeat(2 + OPTIONS.len()));
    for workload in ["volatility", "sir", HAND_WRITTEN] {
        for precision in [Precision::F32, Precision::F64] {
            let opencl = opencl.clone().with_precision(precision);
            let exact = measure(workload, &opencl)?;
            print!("| `{workload}`, {precision} | {exact:.2e} |");
            for option in OPTIONS {
                let fast = measure(workload, &opencl.clone().with_math(option.parse()?))?;
                print!(" {:+.0}% |", 100.0 * (fast / exact - 1.0));
            }
            println!();
        }
    }
    Ok(())
}
