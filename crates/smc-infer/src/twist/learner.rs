//! Finds the look-aheads, starting from the means of a small pilot filter.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, Axis, aview1};
use rayon::prelude::*;
use smc_core::random::Key;
use smc_core::{Backend, Error, Resampling, Result, memory};
use smc_engine::{Inputs, Part, RowResults, Schedule, Slot, Summariser, SummaryOptions};
use smc_model::StateSpaceModel;

use super::laplace::Problem;
use super::local::LocalModel;
use super::step::{Quadratics, TwistInputs};
use crate::feynman_kac::FeynmanKac;
use crate::outcomes::Outcomes;
use crate::reused::ReusedSystem;

/// Enough to find where the mass of the path is, at a small part of any filter's cost.
const PILOT_PARTICLES: usize = 256;

/// Far from any replicate's, so that the twist is independent of the filter that uses it.
const PILOT_STREAM: u64 = u64::MAX - 1;

/// One filter's frozen look-aheads.
pub(crate) struct Twist {
    /// The model's series with the look-aheads, which are zero if none were found. That is still exact.
    pub series: Array2<f64>,
    pub pilot_log_likelihood: f64,
    pub elapsed: Duration,
    /// Why none were found.
    failure: Option<Error>,
}

impl Twist {
    /// At the model's current parameters. Unlike a batch, it fails if the pilot or the search does.
    pub fn learn(
        model: &StateSpaceModel,
        backend: &dyn Backend,
        series: ArrayView2<f64>,
        seed: u64,
    ) -> Result<Self> {
        let parameters = model.parameter_values(backend.precision())?;
        let parameters = aview1(&parameters).insert_axis(Axis(0));
        let (mut learner, mut setup) = (TwistLearner::new(model, seed)?, Duration::ZERO);
        let started = Instant::now();
        let mut twist = (learner.learn(backend, &[series], parameters, &mut setup)?).remove(0);
        twist.elapsed = started.elapsed().saturating_sub(setup);
        let pilot = learner.pilots.get(backend, 1, &mut setup)?;
        match (
            Outcomes::of(&mut pilot.ensemble)?.failure,
            twist.failure.take(),
        ) {
            (Some(error @ Error::Particle { .. }), _) | (_, Some(error)) => Err(error),
            _ => Ok(twist),
        }
    }
}

pub(crate) struct TwistLearner {
    model: StateSpaceModel,
    pilots: ReusedSystem,
    seed: u64,
}

impl TwistLearner {
    pub fn new(model: &StateSpaceModel, seed: u64) -> Result<Self> {
        let step = model.derive(|open| {
            let form = match model.needs_proposal() {
                true => FeynmanKac::guided(open),
                false => FeynmanKac::bootstrap(open),
            };
            let (names, options) = (model.state_names().to_vec(), SummaryOptions::default());
            let means = Summariser::in_slot(Slot::Move, names, open.columns(), &options)?;
            (form?.step(open, Inputs::of(model), (Resampling::default(), 0.5), None)?)
                .then(&Schedule::new().summarise(RowResults::FILTERED, &means))
                .compile(open)
        })?;
        Ok(Self {
            model: model.clone(),
            pilots: ReusedSystem::new(step, PILOT_PARTICLES),
            seed: Key::new(seed, PILOT_STREAM).philox_pair([0; 4])[0],
        })
    }

    /// A twist for each row of `parameters`, which depends on that filter's parameters and series alone.
    /// There is one series for all, or one for each with the longest last.
    pub fn learn(
        &mut self,
        backend: &dyn Backend,
        series: &[ArrayView2<f64>],
        parameters: ArrayView2<f64>,
        setup: &mut Duration,
    ) -> Result<Vec<Twist>> {
        let (filters, rows) = (parameters.nrows(), series[series.len() - 1].nrows());
        let size = self.model.state_names().len();
        let row_bytes = 2048 + 64 * Quadratics::<f64>::width(size) as u128;
        memory::check_host(rows as u128 * filters as u128 * row_bytes)?;

        let (pilots, mut reports) = (self.pilots.get(backend, filters, setup)?, Vec::new());
        pilots.parameters = pilots.step().inputs().parameters_from(parameters)?;
        pilots.restart(self.seed, std::iter::repeat_n(0, filters))?;
        let mut collect = |ensemble: &mut smc_core::Ensemble| {
            let more = ensemble.reports()?.into_iter();
            reports.extend(more.filter(|report| !report.moments.is_empty()));
            Ok(())
        };
        pilots.queue_batch(series, 0..rows, &mut collect)?;
        collect(&mut pilots.ensemble)?;
        let totals = pilots.ensemble.totals()?;

        let (model, seed) = (&self.model, self.seed);
        let learn = |filter: usize| {
            let series = series[filter % series.len()];
            let mean = |(row, k): (usize, usize)| reports[row].moments_of(filter)[k].mean;
            let means = Array2::from_shape_fn((series.nrows(), size), mean);
            let last = reports[..series.nrows()].last();
            let is_sound = last.is_some_and(|report| report.records[filter].is_alive())
                && means.iter().all(|mean| mean.is_finite());
            let given = (
                parameters.row(filter).to_vec(),
                is_sound.then(|| means.view()),
            );
            let found = solve(model, seed, series, &given.0, given.1);
            let mut inputs = Inputs::of(model);
            let twist = TwistInputs::declare(model, &mut inputs);
            Ok(Twist {
                series: twist.series(&inputs, series, found.as_deref().unwrap_or(&[]))?,
                pilot_log_likelihood: totals[filter].log_normalizing_constant,
                elapsed: Duration::ZERO,
                failure: found.err(),
            })
        };
        match filters {
            // Starting the threads would take longer than one search.
            1 => Ok(vec![learn(0)?]),
            _ => (0..filters).into_par_iter().map(learn).collect(),
        }
    }
}

/// The look-aheads of any unobserved start, then of each row.
fn solve(
    model: &StateSpaceModel,
    seed: u64,
    series: ArrayView2<f64>,
    parameters: &[f64],
    pilot_means: Option<ArrayView2<f64>>,
) -> Result<Vec<Quadratics<f64>>> {
    if series.nrows() == 0 {
        return Ok(Vec::new());
    }
    let [start, transition] = model.derive(|model| {
        let start = LocalModel::of_start(model, (parameters, series.row(0)), seed)?;
        Ok([start, LocalModel::new(model, Part::Transition)?])
    })?;
    let parts = [&start, &transition];
    Problem::new(parts, parameters, series.view(), model.transition_first()).solve(pilot_means)
}
