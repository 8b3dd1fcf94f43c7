//! smc's side of `benches/peers/suite.py`: times each job on standard input. `workload.py` describes them.
//! With the argument `bandwidth`, it prints the bytes a second that a copy on the GPU reads and writes.

#[allow(dead_code)]
#[path = "../examples/age_groups.rs"]
mod age_groups;
#[allow(dead_code)]
#[path = "../examples/cholera.rs"]
mod cholera;
#[allow(dead_code)]
#[path = "../examples/measles.rs"]
mod measles;

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::ControlFlow;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use smc::SimdLevel;
use smc::cl::{Device, Manager};
use smc::data::{PanelReader, Reader};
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
    quantiles: usize,
    files: BTreeMap<String, String>,
    is_if2: bool,
    timed_runs: usize,
}

#[derive(Default, Serialize)]
struct Timing {
    name: String,
    seconds: Vec<f64>,
    log_likelihoods: Vec<f64>,
    compiling: f64,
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

fn model_and_data(job: &Job) -> Result<(StateSpaceModel, Array2<f64>), Box<dyn Error>> {
    let mut model = match job.model.as_str() {
        "age_groups" => age_groups::age_groups()?,
        "cholera" => cholera::cholera()?,
        "measles" => measles::measles()?,
        name => models::by_name(name)?.ignoring_data(),
    };
    for (name, &value) in &job.parameters {
        model.set(name, value)?;
    }
    let reader = |path| match job.model.as_str() {
        "measles" => Reader::from_path(path).rows_where("town", "London"),
        _ => Reader::from_path(path),
    };
    if let Some(path) = job.files.get("covariates") {
        let table = reader(path).read_covariate_table(&model)?;
        model.set_covariate_table(&table)?;
    }
    let data = match job.files.get("data") {
        Some(path) => reader(path).read_for(&model)?.values().to_owned(),
        None => {
            let shape = (job.observations.len(), job.observations[0].len());
            Array2::from_shape_vec(shape, job.observations.concat())?
        }
    };
    Ok((model, data))
}

/// The twenty towns, which start from a box and share R0.
fn towns(job: &Job) -> smc::Result<(StateSpaceModel, Panel)> {
    let (mut model, file) = (measles::measles()?, |part: &str| {
        Reader::from_path(&job.files[part])
    });
    let sides = file("box").read_search_box(&model)?;
    for (name, [low, high]) in sides.sides() {
        model.set_search_box(name, *low, *high)?;
    }
    let reader = PanelReader::new("town", file("data")).covariate_table(file("covariates"));
    let panel = reader.read_for(&model)?.panel;
    let names = sides.sides().iter().map(|side| &side.0);
    Ok((model, panel.specific(names.filter(|&name| name != "R0"))))
}

/// One series, as a panel of one.
fn near_its_values(job: &Job) -> Result<(StateSpaceModel, Panel), Box<dyn Error>> {
    let (mut model, data) = model_and_data(job)?;
    // The cost of a count depends on its mean, so the searches stay where the filters are timed.
    for parameter in model.parameters().to_vec() {
        let (value, reach) = (parameter.value(), 0.02 * parameter.value().abs());
        if parameter.prior().is_some() {
            model.set_prior(parameter.name(), Uniform::new(value - reach, value + reach))?;
        }
    }
    Ok((model, Panel::new([Unit::new(&job.model, &data)])?))
}

/// Prints the times of some passes and exits, since the end of a fit costs many more.
fn time_if2(job: &Job, engine: &Engine) -> Result<(), Box<dyn Error>> {
    let (model, panel) = match job.model.as_str() {
        "panel" => towns(job)?,
        _ => near_its_values(job)?,
    };
    let fitter = Fitter::new(&model).method(FitMethod::If2).seed(1);
    let fitter = fitter
        .filter(FilterMethod::Bootstrap)
        .chains(job.filters)
        .particles(job.particles)
        .iterations(1000);
    let (mut timing, mut before) = (Timing::default(), None::<(usize, Instant)>);
    fitter
        .ess_threshold(job.ess_threshold)
        .run_panel_with(engine, &panel, |progress| {
            let each = |(done, at): (usize, Instant)| {
                at.elapsed().as_secs_f64() / (progress.done - done) as f64
            };
            timing
                .seconds
                .extend(before.filter(|&(done, _)| done > 0).map(each));
            before = Some((progress.done, Instant::now()));
            if timing.seconds.len() == job.timed_runs {
                println!("{}", serde_json::json!([timing]));
                std::process::exit(0);
            }
            ControlFlow::Continue(())
        })?;
    Err("the fit ended before its passes were timed".into())
}

fn time(job: &Job, engine: &Engine) -> Result<Timing, Box<dyn Error>> {
    let (model, data) = model_and_data(job)?;
    let filter = ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(job.particles)
        .resampling(job.scheme.parse()?)
        .ess_threshold(job.ess_threshold)
        .moments(job.moments)
        .quantiles(&Vec::from_iter(
            (1..=job.quantiles).map(|k| k as f64 / (job.quantiles + 1) as f64),
        ));
    // Each filter of a batch has its own row of parameters, as in a fit.
    let parameters = model.parameters();
    let names = Vec::from_iter(parameters.iter().map(Parameter::name));
    let rows = Array2::from_shape_fn((job.filters, names.len()), |(_, k)| parameters[k].value());
    let mut batched = filter.clone().seed(1).batched(engine);
    let mut timing = Timing::default();
    for round in 0..=job.timed_runs as u64 {
        let started = Instant::now();
        let (seconds, log_likelihood, backend) = if job.filters == 1 {
            let run = filter.clone().seed(round).run(engine, &data)?;
            (run.elapsed(), run.log_likelihood(), run.backend().clone())
        } else {
            let streams = Vec::from_iter((round * job.filters as u64..).take(job.filters));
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
        match round {
            0 => timing.compiling = started.elapsed().as_secs_f64(),
            1 => timing.compiling -= seconds.as_secs_f64(),
            _ => {}
        }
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
        let engine = engine(&job, &mut gpu)?;
        if job.is_if2 {
            return time_if2(&job, &engine);
        }
        let timing = time(&job, &engine)?;
        println!("{}", serde_json::to_string(&[timing])?);
    }
    Ok(())
}
