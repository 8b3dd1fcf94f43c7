//! The twisted filter: quadratic look-aheads learnt from the model, and the step that uses them.

mod laplace;
mod local;
mod step;

pub(crate) use step::step;

use std::ops::Range;
use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, aview1, s};
use smc_core::random::Key;
use smc_core::{Backend, Error, Result, memory};
use smc_model::StateSpaceModel;
use smc_model::derive::{Part, Position};

use crate::{FilterResult, FilterRun, ParticleFilter};
use laplace::Problem;
use local::Local;
use step::Quadratics;

/// Enough to find where the mass of the path is, at a small part of any filter's cost.
const PILOT_PARTICLES: usize = 256;
/// Far from any replicate's, so that the twist is independent of the filter that uses it.
const PILOT_STREAM: u64 = u64::MAX - 1;

/// The frozen look-aheads.
pub(crate) struct Twist {
    /// The model's series, then the step's [`Quadratics`].
    series: Array2<f64>,
    /// The first row of that, then those of an unobserved start.
    first_row: Array2<f64>,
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
        let (size, layout, steps) = (model.state_names().len(), model.layout(), data.nrows());
        let width = Quadratics::<f64>::width(size);
        memory::check_host(steps as u128 * (2048 + 64 * width as u128))?;
        let [seed, _] = Key::new(seed, PILOT_STREAM).philox_pair([0; 4]);
        let pilot = ParticleFilter::new(model)
            .particles(PILOT_PARTICLES)
            .seed(seed);
        let pilot = match FilterRun::new(pilot, backend, data)
            .and_then(|mut run| run.advance(steps).and_then(|()| run.finish()))
        {
            Err(Error::Collapse { .. } | Error::Summary { .. }) => None,
            other => Some(other?),
        };

        let started = Instant::now();
        let mut series = Array2::zeros((steps, layout.width() + width));
        series
            .slice_mut(s![.., ..layout.width()])
            .assign(&layout.series(data, &mut Position::default()));
        let mut first_row = Array2::zeros((1, layout.width() + 2 * width));
        if steps > 0 {
            let parameters = model.parameter_values(backend.precision())?;
            let [start, transition] = model.derive(|derived| {
                let start = Local::of_start(derived, (&parameters, series.row(0)), seed)?;
                Ok([start, Local::new(derived, Part::Transition)?])
            })?;
            let means = pilot
                .as_ref()
                .map(|pilot| pilot.filtered().mean().slice_move(s![.., ..size]));
            let mut stages = Problem::new(
                [&start, &transition],
                &parameters,
                series.view(),
                model.transition_first(),
            )
            .solve(means)?;
            if model.transition_first() {
                first_row
                    .slice_mut(s![0, layout.width() + width..])
                    .assign(&aview1(&stages.remove(0).entries()));
            }
            for (mut row, stage) in series.rows_mut().into_iter().zip(stages) {
                row.slice_mut(s![layout.width()..])
                    .assign(&aview1(&stage.entries()));
            }
            first_row
                .slice_mut(s![0, ..series.ncols()])
                .assign(&series.row(0));
        }
        Ok(Self {
            series,
            first_row,
            pilot_log_likelihood: pilot
                .as_ref()
                .map_or(f64::NEG_INFINITY, FilterResult::log_likelihood),
            elapsed: started.elapsed()
                + pilot.as_ref().map_or(Duration::ZERO, FilterResult::elapsed),
        })
    }

    /// The series for these rows, in pieces of one width.
    pub fn series(&self, rows: Range<usize>) -> impl Iterator<Item = ArrayView2<'_, f64>> {
        let first = rows.contains(&0).then(|| self.first_row.view());
        let later = self
            .series
            .slice(s![rows.start.max(1).min(rows.end)..rows.end, ..]);
        first.into_iter().chain([later])
    }
}
