//! A filter's run in stretches, between which it is watched and any checkpoint is saved.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use smc_core::backend::Communicator;
use smc_core::{Backend, Error, Result};

use super::{FilterMethod, FilterResult, FilterRun, ParticleFilter};
use crate::Progress;
use crate::checkpoint::{Keeper, Reader, Record};
use crate::progress::Clock;
use crate::summary::Tables;

/// Steps too short to look at the clock after each are run in stretches of about this long.
const STRETCH: Duration = Duration::from_millis(200);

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

struct Overseer<'a> {
    keeper: Option<Keeper<'a>>,
    watch: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    communicator: Arc<dyn Communicator>,
    /// The steps of all passes.
    total: usize,
}

pub(super) fn run(
    settings: &ParticleFilter,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
    watch: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<FilterResult> {
    let open =
        |checkpoint| Keeper::open(checkpoint, backend, record(settings), data, settings.seed);
    let (keeper, file) = settings.checkpoint.as_ref().map(open).transpose()?.unzip();
    let own = ParticleFilter {
        checkpoint: None,
        seed: keeper.as_ref().map(Keeper::seed).or(settings.seed),
        ..settings.clone()
    };
    let has_two_passes = own.method == FilterMethod::Twisted && own.has_summaries();
    let mut overseer = Overseer {
        keeper,
        watch,
        communicator: backend.communicator(),
        total: data.nrows() * if has_two_passes { 2 } else { 1 },
    };
    let mut first = FilterRun::new(own, backend, data)?;
    let read = |mut file: Reader| file.item::<Saved>().map(|saved| (saved, file));
    let mut saved = file.flatten().map(read).transpose()?;
    match saved.as_mut().and_then(|(saved, _)| saved.twisted.take()) {
        Some(twisted) => first.filter.result.restore(twisted),
        None => overseer.complete(&mut first, None, saved.take())?,
    }
    let mut result =
        first.finish_with(|second, twisted| overseer.complete(second, Some(twisted), saved))?;
    if let Some(keeper) = overseer.keeper {
        keeper.qualify(&mut result.backend, &mut result.other_warnings);
    }
    Ok(result)
}

impl Overseer<'_> {
    /// Takes a pass to the end of the data, from the start or from where it was `saved`.
    fn complete(
        &mut self,
        run: &mut FilterRun,
        twisted: Option<&FilterResult>,
        saved: Option<(Saved, Reader)>,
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
        let (earlier, spent) = twisted.map_or((0, Duration::ZERO), |pass| (rows, pass.elapsed));
        let mut clock = Clock::resume(earlier + done, spent + run.filter.result.elapsed);
        while done < rows {
            let (steps, started) = (stretch.min(rows - done), Instant::now());
            run.advance(steps)?;
            (done, stretch) = (done + steps, self.next_stretch(steps, started.elapsed())?);
            let progress = clock.read([earlier + done, self.total]);
            let must_stop = self.communicator.any((self.watch)(&progress).is_break())?;
            if let Some(keeper) = &mut self.keeper {
                keeper.pause(progress.done, must_stop || done == rows, &backend, |file| {
                    file.item(&Saved {
                        twisted: twisted.map(FilterResult::saved),
                        pass: run.filter.result.saved(),
                        time: run.filter.position.time,
                    })?;
                    file.population(&mut run.filter.ensemble)
                })?;
            }
            if must_stop && progress.done < progress.total {
                return Err(Error::Stopped);
            }
        }
        Ok(())
    }

    /// How many steps to run before the next pause, given that `steps` took this long.
    fn next_stretch(&self, steps: usize, took: Duration) -> Result<usize> {
        let wanted = (self.keeper.as_ref()).map_or(STRETCH, |own| own.interval().min(STRETCH));
        Ok(if self.communicator.any(took >= wanted)? {
            steps.div_ceil(2)
        } else if self.communicator.any(2 * took >= wanted)? {
            steps
        } else {
            2 * steps
        })
    }
}

/// The forecast and the final particles come after the last save, so they may differ.
fn record(settings: &ParticleFilter) -> Record {
    let extras = &settings.extras;
    Record::of_filter(&settings.model, settings.predictions)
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
