//! smc's side of `suite.py`: times each job on standard input. `workload.py` describes them.
//! With the argument `bandwidth`, it prints the bytes a second that a copy on the GPU reads and writes.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use smc::SimdLevel;
use smc::cl::{Device, Manager};
use smc::ndarray::Array2;
use smc::prelude::*;

#[derive(Deserialize)]
struct Job {
    model: String,
    parameters: BTreeMap<String, f64>,
    observations: Vec<Vec<f64>>,
    particles: usize,
    precision: String,
    filters: usize,
    cores: Option<usize>,
    avx2: bool,
    scheme: String,
    ess_threshold: f64,
    moments: bool,
    timed_runs: usize,
}

#[derive(Default, Serialize)]
struct Timing {
    name: String,
    seconds: Vec<f64>,
    log_likelihoods: Vec<f64>,
}

fn engine(job: &Job, gpu: &mut Option<Engine>) -> smc::Result<Engine> {
    let engine = match (job.cores, &gpu) {
        (Some(cores), _) if job.avx2 => Cpu::new()
            .with_simd(SimdLevel::Avx2)?
            .with_threads(cores)?
            .into(),
        (Some(cores), _) => Cpu::new().with_threads(cores)?.into(),
        (None, Some(opened)) => opened.clone(),
        (None, None) => gpu.insert(Engine::opencl(&Device::select("gpu")?)?).clone(),
    };
    Ok(engine.with_precision(job.precision.parse()?))
}

fn time(job: &Job, engine: &Engine) -> Result<Timing, Box<dyn Error>> {
    let mut model = models::by_name(&job.model)?.ignoring_data();
    for (name, &value) in &job.parameters {
        model.set(name, value)?;
    }
    let shape = (job.observations.len(), job.observations[0].len());
    let data = Array2::from_shape_vec(shape, job.observations.concat())?;
    let filter = ParticleFilter::new(&model)
        .particles(job.particles)
        .resampling(job.scheme.parse()?)
        .ess_threshold(job.ess_threshold)
        .moments(job.moments);
    // Each filter of a batch has its own row of parameters, as in a fit.
    let names = Vec::from_iter(job.parameters.keys().map(String::as_str));
    let rows = Array2::from_shape_fn((job.filters, names.len()), |(_, k)| {
        job.parameters[names[k]]
    });
    let mut batched = filter.clone().seed(1).batched(engine);
    let mut timing = Timing::default();
    for round in 0..=job.timed_runs as u64 {
        let (seconds, log_likelihood, backend) = if job.filters == 1 {
            let run = filter.clone().seed(round).run(engine, &data)?;
            (run.elapsed(), run.log_likelihood(), run.backend().clone())
        } else {
            let streams = Vec::from_iter((round * job.filters as u64..).take(job.filters));
            let started = Instant::now();
            let run = batched.run(
                &Batch::new(&data)
                    .parameters(&names, &rows)
                    .streams(&streams),
            )?;
            let mean = run.log_likelihoods().sum() / job.filters as f64;
            (started.elapsed(), mean, run.backend().clone())
        };
        timing
            .seconds
            .extend((round > 0).then_some(seconds.as_secs_f64()));
        timing.log_likelihoods.push(log_likelihood);
        timing.name = backend.name;
    }
    Ok(timing)
}

fn bandwidth() -> smc::Result<f64> {
    const BYTES: usize = 1 << 30;
    const COPIES: usize = 20;
    let manager = Manager::new(&Device::select("gpu")?)?;
    let from = manager.buffer_from(&Vec::from_iter((0..BYTES as u64 / 8).map(|k| k * k)))?;
    let to = manager.buffer(from.len())?;
    let copy = |count| {
        let started = Instant::now();
        (0..count).try_for_each(|_| to.copy_from(0, &from, ..))?;
        manager.finish().map(|()| started.elapsed())
    };
    copy(1)?;
    Ok((2 * BYTES * COPIES) as f64 / copy(COPIES)?.as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::args().any(|argument| argument == "bandwidth") {
        println!("{}", bandwidth()?);
        return Ok(());
    }
    let mut gpu = None;
    for line in std::io::stdin().lines() {
        let job: Job = serde_json::from_str(&line?)?;
        let timing = time(&job, &engine(&job, &mut gpu)?)?;
        println!("{}", serde_json::to_string(&[timing])?);
    }
    Ok(())
}
