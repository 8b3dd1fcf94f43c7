//! A filter's run with a checkpoint.

use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use smc_core::{Backend, Result};

use super::{FilterResult, FilterRun, ParticleFilter};
use crate::Checkpoint;
use crate::checkpoint::{Keeper, Reader, Record};
use crate::summary::Tables;

/// The item before the population.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    /// The twisted pass, once the bootstrap pass after it is under way.
    twisted: Option<Pass>,
    pass: Pass,
    /// Of the last row, if the model has times.
    time: Option<f64>,
}

/// The results of one pass over the data, so far.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pass {
    pub log_likelihoods: Vec<f64>,
    pub ess: Vec<f64>,
    pub degenerate_steps: usize,
    pub worst_step: Option<(usize, f64)>,
    pub filtered: Tables,
    pub predicted: Option<Tables>,
    pub elapsed: Duration,
}

pub(super) fn run(
    settings: &ParticleFilter,
    checkpoint: &Checkpoint,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
) -> Result<FilterResult> {
    let (mut keeper, file) =
        Keeper::open(checkpoint, backend, record(settings), data, settings.seed)?;
    let settings = ParticleFilter {
        checkpoint: None,
        ..settings.clone().seed(keeper.seed())
    };
    let mut first = FilterRun::new(settings, backend, data)?;
    let read = |mut file: Reader| file.item::<Saved>().map(|saved| (saved, file));
    let mut saved = file.map(read).transpose()?;
    match saved.as_mut().and_then(|(saved, _)| saved.twisted.take()) {
        Some(twisted) => first.filter.result.restore(twisted),
        None => complete(&mut first, None, saved.take(), &mut keeper)?,
    }
    let mut result =
        first.finish_with(|second, twisted| complete(second, Some(twisted), saved, &mut keeper))?;
    keeper.qualify(&mut result.backend, &mut result.other_warnings);
    Ok(result)
}

/// Takes a pass to the end of the data, from the start or from where it was `saved`.
fn complete(
    run: &mut FilterRun,
    twisted: Option<&FilterResult>,
    saved: Option<(Saved, Reader)>,
    keeper: &mut Keeper,
) -> Result<()> {
    if let Some((Saved { pass, time, .. }, mut file)) = saved {
        let filter = &mut run.filter;
        filter.resume_at(pass.ess.len())?;
        (filter.position.row, filter.position.time) = (pass.ess.len(), time);
        filter.result.restore(pass);
        file.population(&mut filter.ensemble)?;
        filter.ensemble.finish_import()?;
    }
    let (rows, backend) = (run.data.nrows(), run.backend().clone());
    let (mut done, mut stretch) = (run.filter.result.ess().len(), 1);
    while done < rows {
        let (steps, started) = (stretch.min(rows - done), Instant::now());
        run.advance(steps)?;
        (done, stretch) = (done + steps, keeper.next_stretch(steps, started.elapsed())?);
        let earlier = twisted.map_or(0, |_| rows);
        keeper.pause(earlier + done, done == rows, &backend, |file| {
            file.item(&Saved {
                twisted: twisted.map(FilterResult::saved),
                pass: run.filter.result.saved(),
                time: run.filter.position.time,
            })?;
            file.population(&mut run.filter.ensemble)
        })?;
    }
    Ok(())
}

/// The forecast and the final particles come after the last save, so they may differ.
fn record(settings: &ParticleFilter) -> Record {
    let extras = &settings.extras;
    Record::of_filter(&settings.model)
        .with("method", settings.method)
        .with("number of particles", settings.particles)
        .with("number of replicates", settings.replicates)
        .with("resampling scheme", settings.scheme)
        .with("ESS threshold", settings.threshold)
        .with("choice of moments", settings.has_moments())
        .with(
            "list of quantiles",
            format_args!("{:?}", extras.probabilities),
        )
        .with("choice of covariance", extras.covariance)
        .with("choice of predictions", settings.predictions)
}
