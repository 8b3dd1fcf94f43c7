//! An SMC sampler's run by stages, between which it is watched and any checkpoint is saved.

use std::ops::ControlFlow;
use std::time::Instant;

use ndarray::ArrayView2;
use smc_core::{Backend, Error, Result};

use super::{McmcMove, Posterior, SmcRun, SmcSampler, Tempering};
use crate::Progress;
use crate::checkpoint::{Keeper, Record};
use crate::progress::Clock;

pub(super) fn run(
    settings: &SmcSampler,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
    watch: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Posterior> {
    let open =
        |checkpoint| Keeper::open(checkpoint, backend, record(settings), data, settings.seed);
    let (mut keeper, file) = settings.checkpoint.as_ref().map(open).transpose()?.unzip();
    let own = SmcSampler {
        seed: keeper.as_ref().map(Keeper::seed).or(settings.seed),
        ..settings.clone()
    };
    let mut run = SmcRun::allocate(&own, backend, data)?;
    match file.flatten() {
        None => run.begin()?,
        Some(mut file) => {
            run.elapsed = file.item()?;
            (run.replicates.iter_mut()).try_for_each(|own| own.restore(&run.plan, &mut file))?;
        }
    }
    let info = run.replicates[0].cloud.ensemble.info().clone();
    let finished = (run.replicates.iter()).filter(|own| own.is_finished(&run.plan));
    let (finished, communicator) = (finished.count(), backend.communicator());
    let mut clock = Clock::resume(finished, run.elapsed);
    let mut mark = clock.read([finished, run.replicates.len()]);
    while let Some(next) = (run.replicates.iter_mut()).find(|own| !own.is_finished(&run.plan)) {
        let started = Instant::now();
        next.advance(settings, &run.plan)?;
        run.elapsed += started.elapsed();
        // Stages differ too much in length to set a pace, so only whole replicates do.
        if next.is_finished(&run.plan) {
            mark = clock.read([mark.done + 1, mark.total]);
        }
        let elapsed = clock.elapsed();
        let progress = Progress {
            exponent: Some(next.log.progress.mean_exponent(run.plan.rows)),
            remaining: (mark.remaining).map(|time| time.saturating_sub(elapsed - mark.elapsed)),
            elapsed,
            ..mark
        };
        let must_stop = communicator.any(watch(&progress).is_break())?;
        if let Some(keeper) = &mut keeper {
            let stages = (run.replicates.iter()).map(|own| own.log.history.iterations() - 1);
            keeper.pause(
                stages.sum(),
                must_stop || run.is_finished(),
                &info,
                |file| {
                    file.item(&run.elapsed)?;
                    (run.replicates.iter_mut()).try_for_each(|own| own.save(&run.plan, file))
                },
            )?;
        }
        if must_stop && !run.is_finished() {
            return Err(Error::Stopped);
        }
    }
    let mut posterior = run.finish()?;
    if let Some(keeper) = keeper {
        keeper.qualify(&mut posterior.backend, &mut posterior.warnings);
    }
    Ok(posterior)
}

fn record(settings: &SmcSampler) -> Record {
    let tempering = match &settings.tempering {
        Tempering::Ess(share) => format!("ESS {share}"),
        Tempering::ConditionalEss(share) => format!("conditional ESS {share}"),
        Tempering::Fixed(exponents) => format!("{exponents:?}"),
    };
    let blocks = match &settings.mcmc {
        McmcMove::Blocks(blocks) => Some(format!("{blocks:?}")),
        _ => None,
    };
    Record::of_sampler(&settings.model)
        .with("method", settings.method)
        .with("tempering", tempering)
        .with("move", &settings.mcmc)
        .maybe("list of blocks", blocks)
        .with("number of particles", settings.particle_count())
        .with("number of replicates", settings.replicate_count())
        .with("chain length", settings.chain_length)
        .maybe("number of sweeps", settings.sweeps)
        .with("resampling scheme", settings.scheme)
        .with("ESS threshold", settings.threshold)
}
