//! Paths given all the data, from a filter at each of a posterior's draws.

use std::ops::Range;
use std::time::Instant;

use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use smc_core::backend::with_fallback;
use smc_core::{Backend, BackendInfo, Precision, Result, memory};
use smc_engine::{Algorithm, Driver, Progress, Provenance, model_series};

use super::paths::{Paths, Run};
use super::sizing::{Posterior, Sizing, rounded};
use crate::filter::{FilterMethod, FilterSettings, Rows};
use crate::host_threads::{self, share};
use crate::kalman::{ExactFilter, LinearModel};
use crate::smoother::PathSmoother;
use crate::warning::Warning;

/// The most numbers in the history of one batch. It is fixed, so that the bits do not depend on the memory.
const BATCH_NUMBERS: usize = 1 << 26;
/// The draws that Kalman filters take between two looks at the progress.
const EXACT_BATCH: usize = 256;
/// The operations of a Kalman smoother's row, for a few states.
const EXACT_ROW_COST: f64 = 5000.0;
/// Keeps the batches' seeds apart from those that users count through.
const SEED_STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) fn run(
    driver: Driver,
    backend: &dyn Backend,
    (posterior, settings): (&Posterior, &FilterSettings),
    data: ArrayView2<f64>,
    paths: usize,
) -> Result<Paths> {
    let (model, mut driver) = (&posterior.model, driver.seed(settings.seed));
    let numbers = data.nrows() as u128 * model.reported_names().len() as u128;
    memory::check_host(24 * paths as u128 * numbers)?;
    with_fallback(backend, |backend| {
        driver.run_unsaved(backend, |seed| {
            let started = Instant::now();
            let sizing = posterior.size((settings, Rows::AllAtOnce), backend, data, seed)?;
            let count = sizing.draws.min(paths);
            Ok(MixedSmoother {
                batch_size: batch_size(&sizing, count, data.nrows())?,
                draws: posterior.thinned(count),
                each: paths.div_ceil(count),
                groups: posterior.groups(count),
                warnings: Vec::from_iter(sizing.warning.clone()),
                states: Array3::zeros((0, data.nrows(), model.state_names().len())),
                living: Vec::new(),
                done: 0,
                current: None,
                data: data.view(),
                sizing,
                backend,
                seed,
                started,
            })
        })
    })
}

/// Of equal batches, the fewest whose history fits.
fn batch_size(sizing: &Sizing, draws: usize, rows: usize) -> Result<usize> {
    let mut filter = sizing.filter.clone();
    if filter.chosen_method() == FilterMethod::Kalman {
        return Ok(EXACT_BATCH);
    }
    filter.is_smoothed = true;
    let step = filter.compiled_step()?;
    let kept = (2 * rows.isqrt() + 8) * (step.inputs().columns() + 2);
    let twists = usize::from(filter.chosen_method() == FilterMethod::Twisted)
        * rows
        * step.inputs().series_values(0).width();
    let most = BATCH_NUMBERS / (filter.settings.particle_count().saturating_mul(kept) + twists);
    Ok(draws.div_ceil(draws.div_ceil(most.max(1))))
}

struct MixedSmoother<'a> {
    sizing: Sizing,
    backend: &'a dyn Backend,
    data: ArrayView2<'a, f64>,
    draws: Array2<f64>,
    /// The paths of one draw.
    each: usize,
    groups: usize,
    batch_size: usize,
    seed: u64,
    /// How many draws are done, and the batch that follows them.
    done: usize,
    current: Option<PathSmoother<'a>>,
    /// The draws whose filters did not collapse, and their paths.
    living: Vec<usize>,
    states: Array3<f64>,
    warnings: Vec<Warning>,
    started: Instant,
}

impl MixedSmoother<'_> {
    fn batch(&self) -> Range<usize> {
        self.done..self.draws.nrows().min(self.done + self.batch_size)
    }

    fn keep(&mut self, paths: &Array3<f64>) {
        (self.states.append(Axis(0), paths.view())).expect("all paths have one shape");
    }

    fn smooth_exactly(&mut self) -> Result<()> {
        let (model, batch) = (&self.sizing.filter.model, self.batch());
        let (linear, series) = (
            LinearModel::new(model)?,
            model_series(model, &self.data, Precision::F64)?,
        );
        let (draws, each, seed) = (&self.draws, self.each, self.seed);
        let smooth = |draw: usize| {
            let parameters = draws.row(draw).to_vec();
            let mut kalman = ExactFilter::new(&linear, &parameters);
            kalman.keep_footprints(0)?;
            (series.rows().into_iter()).try_for_each(|row| kalman.advance(row))?;
            Ok(kalman.paths(draw * each..(draw + 1) * each, seed))
        };
        let mut found = Vec::from_iter(batch.clone().map(|_| Ok(Array3::default([0; 3]))));
        let (threads, cost) = (
            host_threads::of(self.backend),
            EXACT_ROW_COST * series.nrows() as f64,
        );
        share(&mut found, threads, cost, |first, stretch| {
            for (draw, slot) in (batch.start + first..).zip(stretch) {
                *slot = smooth(draw);
            }
        });
        for paths in found.into_iter().collect::<Result<Vec<_>>>()? {
            self.keep(&paths);
        }
        self.done = batch.end;
        self.living.extend(batch);
        Ok(())
    }

    fn begin_batch(&mut self) -> Result<()> {
        let (batch, precision) = (self.batch(), self.backend.precision());
        let seed = SEED_STRIDE.wrapping_mul(batch.start as u64) ^ self.seed;
        let mut filter = (self.sizing.filter.clone().replicates(batch.len())).seed(seed);
        let draws = self.draws.slice(s![batch, ..]);
        filter.draws = Some(rounded(&filter.model, draws, precision)?);
        let smoother = PathSmoother::for_paths(filter, self.each, self.backend, self.data)?;
        self.current = Some(smoother);
        Ok(())
    }

    fn end_batch(&mut self, smoother: PathSmoother) {
        let ((filter, paths), batch) = (smoother.into_paths(), self.batch());
        let outcomes = batch.clone().zip(filter.log_likelihoods());
        (self.living).extend(
            outcomes
                .filter(|pair| pair.1.is_finite())
                .map(|pair| pair.0),
        );
        let is_degenerate = |warning: &Warning| matches!(warning, Warning::Degenerate { .. });
        if !self.warnings.iter().any(is_degenerate) {
            (self.warnings).extend(filter.warnings().into_iter().filter(is_degenerate));
        }
        self.keep(&paths);
        (self.done, self.sizing.info) = (batch.end, filter.backend().clone());
    }
}

impl Algorithm for MixedSmoother<'_> {
    type Output = Paths;

    fn advance(&mut self, steps: usize) -> Result<()> {
        match &mut self.current {
            None if self.sizing.filter.chosen_method() == FilterMethod::Kalman => {
                self.smooth_exactly()?
            }
            None => self.begin_batch()?,
            Some(smoother) => smoother.advance(steps)?,
        }
        if let Some(smoother) = self.current.take_if(|run| run.progress().is_done()) {
            self.end_batch(smoother);
        }
        Ok(())
    }

    /// A step is one of the three visits to a row, for one draw.
    fn progress(&self) -> Progress {
        let visits = 3 * self.data.nrows();
        let begun = (self.current.as_ref()).map_or(0, |run| run.progress().done);
        Progress::new(
            self.done * visits + self.batch().len() * begun,
            self.draws.nrows() * visits,
            self.started.elapsed(),
        )
    }

    fn backend(&self) -> &BackendInfo {
        &self.sizing.info
    }

    fn finish(mut self, provenance: Provenance) -> Result<Paths> {
        let (filter, draws) = (self.sizing.filter, self.draws.nrows() - self.living.len());
        (self.warnings).extend((draws > 0).then_some(Warning::LostDraws { draws }));
        let parameters = self.draws.select(Axis(0), &self.living);
        let run = Run {
            filter: Some((filter.chosen_method(), filter.settings.particle_count())),
            reason: self.sizing.reason,
            warnings: self.warnings,
            elapsed: self.started.elapsed(),
            ..Run::new(parameters, self.groups, self.seed, provenance.backend)
        };
        Paths::smoothed(&filter.model, self.data, self.states.view(), run)
    }
}
