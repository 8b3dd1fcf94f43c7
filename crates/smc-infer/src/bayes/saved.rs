//! An SMC sampler's run with a checkpoint.

use std::time::Instant;

use ndarray::ArrayView2;
use smc_core::{Backend, Result};

use super::{McmcMove, Posterior, SmcRun, SmcSampler, Tempering};
use crate::Checkpoint;
use crate::checkpoint::{Keeper, Record};

pub(super) fn run(
    settings: &SmcSampler,
    checkpoint: &Checkpoint,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
) -> Result<Posterior> {
    let (mut keeper, file) =
        Keeper::open(checkpoint, backend, record(settings), data, settings.seed)?;
    let mut run = SmcRun::allocate(&settings.clone().seed(keeper.seed()), backend, data)?;
    match file {
        None => run.begin()?,
        Some(mut file) => {
            run.elapsed = file.item()?;
            (run.replicates.iter_mut()).try_for_each(|own| own.restore(&run.plan, &mut file))?;
        }
    }
    let info = run.replicates[0].cloud.ensemble.info().clone();
    while let Some(next) = (run.replicates.iter_mut()).find(|own| !own.is_finished(&run.plan)) {
        let started = Instant::now();
        next.advance(settings, &run.plan)?;
        run.elapsed += started.elapsed();
        let stages = (run.replicates.iter()).map(|own| own.log.history.iterations() - 1);
        keeper.pause(stages.sum(), run.is_finished(), &info, |file| {
            file.item(&run.elapsed)?;
            (run.replicates.iter_mut()).try_for_each(|own| own.save(&run.plan, file))
        })?;
    }
    let mut posterior = run.finish()?;
    keeper.qualify(&mut posterior.backend, &mut posterior.warnings);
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
