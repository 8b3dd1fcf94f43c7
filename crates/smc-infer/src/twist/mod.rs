//! The twisted filter: quadratic look-aheads learnt from the model, and the step that uses them.

mod laplace;
mod local;
mod step;

pub(crate) use step::step;

use std::ops::Range;
use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, aview1, s};
use rayon::prelude::*;
use smc_core::random::Key;
use smc_core::{Backend, Error, Result, memory};
use smc_model::StateSpaceModel;
use smc_model::derive::{Part, Position};

use crate::batch::Bank;
use crate::{FilterResult, FilterRun, ParticleFilter};
use laplace::Problem;
use local::Local;
use step::Quadratics;

/// Enough to find where the mass of the path is, at a small part of any filter's cost.
const PILOT_PARTICLES: usize = 256;
/// Far from any replicate's, so that the twist is independent of the filter that uses it.
const PILOT_STREAM: u64 = u64::MAX - 1;

/// The bootstrap filter whose means start the search for a twist.
pub(crate) fn pilot(model: &StateSpaceModel, seed: u64) -> ParticleFilter {
    let [seed, _] = Key::new(seed, PILOT_STREAM).philox_pair([0; 4]);
    ParticleFilter::new(model)
        .particles(PILOT_PARTICLES)
        .seed(seed)
}

/// The frozen look-aheads.
pub(crate) struct Twist {
    series: Array2<f64>,
    pub pilot_log_likelihood: f64,
    pub elapsed: Duration,
}

impl Twist {
    /// Takes checked data, and a model for which [`step`] succeeds.
    pub fn learn(
        model: &StateSpaceModel,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
        seed: u64,
    ) -> Result<Self> {
        check_memory(model, data.nrows())?;
        let settings = pilot(model, seed);
        let pilot = match FilterRun::new(settings.clone(), backend, data)
            .and_then(|mut run| run.advance(data.nrows()).and_then(|()| run.finish()))
        {
            Err(Error::Collapse { .. } | Error::Summary { .. }) => None,
            other => Some(other?),
        };
        let (started, size) = (Instant::now(), model.state_names().len());
        let mut series = untwisted(
            model,
            model.layout().series(data, &mut Position::default()).view(),
        );
        let means = pilot
            .as_ref()
            .map(|pilot| pilot.filtered().mean().slice_move(s![.., ..size]));
        if data.nrows() > 0 {
            solve(
                &settings,
                &model.parameter_values(backend.precision())?,
                means,
                &mut series,
            )?;
        }
        Ok(Self {
            series,
            pilot_log_likelihood: pilot
                .as_ref()
                .map_or(f64::NEG_INFINITY, FilterResult::log_likelihood),
            elapsed: started.elapsed()
                + pilot.as_ref().map_or(Duration::ZERO, FilterResult::elapsed),
        })
    }

    /// The twisted series of each filter in a bank of [`pilot`]s. It depends on that filter's
    /// parameters and data alone. Where no twist is found there is none, which is still exact.
    pub fn learn_each(
        settings: &ParticleFilter,
        pilots: &mut Bank,
        series: &[ArrayView2<f64>],
    ) -> Result<Vec<Array2<f64>>> {
        let (model, steps) = (&settings.model, series[series.len() - 1].nrows());
        check_memory(model, steps * pilots.filters())?;
        let streams = std::iter::repeat_n(0, pilots.filters());
        pilots
            .ensemble
            .restart_on_streams(settings.seed.unwrap_or(0), streams)?;
        let mut reports = pilots.reports(series, 0..steps)?;
        reports.retain(|report| !report.moments.is_empty());
        let parameters = &pilots.parameters;
        let learn = |filter: usize| {
            let mut own = untwisted(model, series[filter % series.len()]);
            let shape = (own.nrows(), model.state_names().len());
            let means =
                Array2::from_shape_fn(shape, |(step, k)| reports[step].moments_of(filter)[k].mean);
            let is_sound = reports[shape.0 - 1].records[filter].is_alive()
                && means.iter().all(|x| x.is_finite());
            let _ = solve(
                settings,
                &parameters.row(filter).to_vec(),
                is_sound.then(|| means.view()),
                &mut own,
            );
            own
        };
        Ok((0..parameters.nrows()).into_par_iter().map(learn).collect())
    }

    pub fn series(&self, rows: Range<usize>) -> ArrayView2<'_, f64> {
        self.series.slice(s![rows, ..])
    }
}

fn check_memory(model: &StateSpaceModel, steps: usize) -> Result<()> {
    let width = Quadratics::<f64>::width(model.state_names().len());
    memory::check_host(steps as u128 * (2048 + 64 * width as u128))
}

/// The model's series, then zeros for the step's [`Quadratics`], and for those of any unobserved start.
fn untwisted(model: &StateSpaceModel, series: ArrayView2<f64>) -> Array2<f64> {
    let sets = 1 + usize::from(model.transition_first());
    let width = series.ncols() + sets * Quadratics::<f64>::width(model.state_names().len());
    let mut wide = Array2::zeros((series.nrows(), width));
    wide.slice_mut(s![.., ..series.ncols()]).assign(&series);
    wide
}

/// Writes the look-aheads into an [`untwisted`] series.
fn solve(
    pilot: &ParticleFilter,
    parameters: &[f64],
    means: Option<ArrayView2<f64>>,
    series: &mut Array2<f64>,
) -> Result<()> {
    let (model, seed) = (&pilot.model, pilot.seed.unwrap_or(0));
    let [start, transition] = model.derive(|derived| {
        let start = Local::of_start(derived, (parameters, series.row(0)), seed)?;
        Ok([start, Local::new(derived, Part::Transition)?])
    })?;
    let problem = Problem::new(
        [&start, &transition],
        parameters,
        series.view(),
        model.transition_first(),
    );
    let mut stages = problem.solve(means)?;
    let first = model.layout().width();
    let end = first + Quadratics::<f64>::width(model.state_names().len());
    if model.transition_first() {
        series
            .slice_mut(s![0, end..])
            .assign(&aview1(&stages.remove(0).entries()));
    }
    for (mut row, stage) in series.rows_mut().into_iter().zip(stages) {
        row.slice_mut(s![first..end])
            .assign(&aview1(&stage.entries()));
    }
    Ok(())
}
