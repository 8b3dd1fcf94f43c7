//! The loop that every method runs in, with or without a checkpoint.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use smc_core::{Backend, Result};

use super::likelihood::Likelihood;
use super::{Algorithm, Fit, FitMethod, Fitter, gibbs, if2, pmmh, smc2};
use crate::Progress;
use crate::checkpoint::{Keeper, Reader, Record};
use crate::progress::Clock;

/// The item before the method's own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    particles: usize,
    rounds: u32,
    faults: Option<(usize, String)>,
    elapsed: Duration,
}

pub(super) fn run(
    settings: &Fitter,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
    mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Fit> {
    let open =
        |checkpoint| Keeper::open(checkpoint, backend, record(settings)?, data, settings.seed);
    let (mut keeper, file) = settings.checkpoint.as_ref().map(open).transpose()?.unzip();
    let communicator = backend.communicator();
    let seed = communicator.seed(keeper.as_ref().map(Keeper::seed).or(settings.seed))?;
    let likelihood = &mut Likelihood::new(settings, backend, data, seed)?;
    let (mut clock, mut algorithm) = match file.flatten() {
        None => (Clock::start(), start(settings, likelihood)?),
        Some(mut file) => resume(settings, likelihood, &mut file)?,
    };
    let (mut progress, mut is_ending) = (clock.read(algorithm.steps()), false);
    while !is_ending && progress.done < progress.total {
        algorithm.advance(likelihood)?;
        progress = clock.read(algorithm.steps());
        is_ending =
            communicator.any(watch(&progress).is_break())? || progress.done == progress.total;
        if let Some(keeper) = &mut keeper {
            let (paused, runner) = (Instant::now(), &likelihood.runner);
            keeper.pause(progress.done, is_ending, &runner.info, |file| {
                file.item(&Saved {
                    particles: runner.particles(),
                    rounds: likelihood.rounds,
                    faults: likelihood.faults.clone(),
                    elapsed: progress.elapsed.saturating_sub(runner.setup),
                })?;
                algorithm.save(file)
            })?;
            likelihood.runner.setup += paused.elapsed();
        }
    }
    let fit = algorithm.finish(likelihood)?;
    let mut fit = fit.concluded(likelihood, progress, clock.elapsed());
    fit.filter = settings.filter.unwrap_or_default();
    if let Some(keeper) = keeper {
        keeper.qualify(&mut fit.backend, &mut fit.warnings);
    }
    Ok(fit)
}

fn start(settings: &Fitter, likelihood: &mut Likelihood) -> Result<Box<dyn Algorithm>> {
    Ok(match settings.method {
        FitMethod::Pmmh => Box::new(pmmh::Pmmh::new(settings, likelihood)?),
        FitMethod::Gibbs => Box::new(gibbs::Gibbs::new(settings, likelihood)?),
        FitMethod::Smc2 => Box::new(smc2::Smc2::new(settings, likelihood)?),
        FitMethod::If2 => Box::new(if2::If2::new(settings, likelihood)?),
    })
}

fn resume(
    settings: &Fitter,
    likelihood: &mut Likelihood,
    file: &mut Reader,
) -> Result<(Clock, Box<dyn Algorithm>)> {
    let saved: Saved = file.item()?;
    likelihood.runner.set_particles(saved.particles);
    let algorithm: Box<dyn Algorithm> = match settings.method {
        FitMethod::Pmmh => Box::new(file.item::<pmmh::Pmmh>()?),
        FitMethod::Gibbs => Box::new(gibbs::Gibbs::resume(settings, likelihood, file)?),
        FitMethod::Smc2 => Box::new(smc2::Smc2::resume(likelihood, file)?),
        FitMethod::If2 => Box::new(if2::If2::resume(settings, likelihood, file)?),
    };
    (likelihood.rounds, likelihood.faults) = (saved.rounds, saved.faults);
    likelihood.runner.setup = Duration::ZERO;
    Ok((
        Clock::resume(algorithm.steps()[0], saved.elapsed),
        algorithm,
    ))
}

fn record(settings: &Fitter) -> Result<Record> {
    use FitMethod::*;
    let (filter, method) = (settings.first_filter(), settings.method);
    let members = match method {
        Smc2 => "number of parameter particles",
        _ => "number of chains",
    };
    let chooses_particles = method == Pmmh && settings.particles.is_none();
    let particles = (!chooses_particles).then_some(filter.particles);
    let iterations = (method != Smc2).then(|| settings.iteration_count());
    let warmup = matches!(method, Pmmh | Gibbs).then(|| settings.warmup_count());
    let update = settings.update.as_ref().map(|_| "your own");
    Ok(Record::of_fit(&settings.model)?
        .with("method", method)
        .with("filter", filter.method)
        .maybe("number of particles", particles)
        .with(members, settings.member_count())
        .maybe("number of iterations", iterations)
        .maybe("number of warm-up iterations", warmup)
        .with("resampling scheme", filter.scheme)
        .with("ESS threshold", filter.threshold)
        .maybe("update of the parameters", update))
}
