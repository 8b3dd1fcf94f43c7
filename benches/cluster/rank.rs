//! One rank's side of `scaling.py`: times the volatility filter, and prints what it cost as JSON.
//! Its arguments are a resampling scheme, a precision, the filters for each rank or 0 for one in all,
//! the particles for each rank, and any selectors of the devices that it is to use.

use std::error::Error;

use smc::cl::Device;
use smc::mpi::Ranks;
use smc::prelude::*;

const STEPS: usize = 30;
const TIMED_RUNS: u64 = 5;

fn peak_kibibytes() -> Result<u64, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    Ok(line
        .ok_or("no peak is reported")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}

fn measure(ranks: &Ranks) -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [scheme, precision, filters, particles, selectors @ ..] = &arguments[..] else {
        return Err("it needs four arguments".into());
    };
    let open = |selector: &String| Engine::opencl(&Device::select(selector)?);
    let local = match selectors {
        [] => Cpu::new().with_threads(1)?.into(),
        _ => Engine::split(
            selectors
                .iter()
                .map(open)
                .collect::<smc::Result<Vec<_>>>()?,
        )?,
    };
    let engine = local.with_precision(precision.parse()?).across(ranks);
    let filters = (filters.parse::<usize>()? * ranks.count()).max(1);
    let model = models::volatility()?.ignoring_data();
    let data = simulate(&model, &Engine::cpu(), STEPS, 1)?;
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(particles.parse::<usize>()? * ranks.count() / filters)
        .resampling(scheme.parse()?)
        .ess_threshold(1.0)
        .moments(false);
    let (data, streams) = (data.observations(), Vec::from_iter(0..filters as u64));
    let mut seconds = Vec::new();
    for seed in 0..=TIMED_RUNS {
        let batch = Batch::new(&data).streams(&streams);
        let run = filter.clone().seed(seed).batched(&engine).run(&batch)?;
        seconds.extend((seed > 0).then_some(run.elapsed().as_secs_f64()));
    }
    seconds.sort_by(f64::total_cmp);
    let costs = serde_json::json!({
        "seconds": seconds[seconds.len() / 2] / STEPS as f64,
        "bytes": ranks.bytes_sent() / (STEPS as u64 * (TIMED_RUNS + 1)),
        "memory": 1024 * peak_kibibytes()?,
    });
    println!("{costs}");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    smc::mpi::run(measure)
}
