//! The twist of one filter at the model's own parameters, with what could show that it misses a mode.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2};
use smc_core::{Backend, Error, Resampling, Result};
use smc_engine::{Inputs, ParticleSystem, Size};
use smc_model::StateSpaceModel;

use super::concave::Shape;
use super::laplace::Solver;
use super::learner::TwistLearner;
use crate::feynman_kac::FeynmanKac;
use crate::outcomes::{Outcomes, add_to_totals};

/// Enough to find a mode that the twist has missed, at a small part of any filter's cost.
const RIVAL_PARTICLES: usize = 1024;
/// Far from any replicate's.
const RIVAL_STREAM: u64 = u64::MAX - 1;

/// One filter's frozen look-aheads.
pub(crate) struct Twist {
    /// The model's series, with all the other inputs of the twisted step.
    pub series: Array2<f64>,
    /// Only if the path may have other modes.
    pub doubt: Option<Doubt>,
    pub elapsed: Duration,
}

/// What can show that a twisted filter has missed a mode.
#[derive(Clone, Debug)]
pub(crate) struct Doubt {
    /// The log-likelihood of a small bootstrap filter.
    pub rival: f64,
    /// The states along the most likely path given all the data, by row.
    pub mode: Array2<f64>,
}

impl Twist {
    /// At the model's current parameters. Unlike a batch, it fails if the search does. Only the rival
    /// depends on the seed.
    pub fn learn(
        model: &StateSpaceModel,
        backend: &dyn Backend,
        series: ArrayView2<f64>,
        seed: u64,
    ) -> Result<Self> {
        let (parameters, learner) = (
            model.parameter_values(backend.precision())?,
            TwistLearner::new(model)?,
        );
        learner.check_memory(series.nrows())?;
        let (started, series) = (Instant::now(), series.as_standard_layout());
        let mut twisted = learner.blank(series.view())?;
        let mut solver = Solver::new(&learner.parts);
        let is_found = learner.fill(&mut solver, series.view(), &parameters, &mut twisted);
        let is_sure = is_found && learner.shape(series.view(), &parameters) == Shape::LogConcave;
        let mut elapsed = started.elapsed();
        // A fault of the model is a better reason than a search that failed.
        let rival =
            (!is_sure).then(|| bootstrap(model, backend, series.view(), seed, &mut elapsed));
        let rival = rival.transpose()?;
        if !is_found {
            let reason = "the twisted filter found no path along which the model's density is \
                          positive and smooth; use another method";
            return Err(Error::setting("method", reason));
        }
        let state = |(row, k): (usize, usize)| {
            let stage = row + usize::from(learner.is_start_unobserved);
            learner.parts[stage.min(1)].split(&solver.path.points[stage])[2][k]
        };
        let shape = (series.nrows(), model.state_names().len());
        Ok(Self {
            series: twisted,
            doubt: rival.map(|rival| Doubt {
                mode: Array2::from_shape_fn(shape, state),
                rival,
            }),
            elapsed,
        })
    }
}

/// The log-likelihood of a small bootstrap filter, whose time is added to `elapsed`.
fn bootstrap(
    model: &StateSpaceModel,
    backend: &dyn Backend,
    series: ArrayView2<f64>,
    seed: u64,
    elapsed: &mut Duration,
) -> Result<f64> {
    let step = model.derive(|open| {
        let resampling = (Resampling::default(), 0.5);
        (FeynmanKac::bootstrap(open)?.step(open, Inputs::of(model), resampling, &[])?).compile(open)
    })?;
    let mut system = ParticleSystem::new(backend, &step, Size::particles(RIVAL_PARTICLES), seed)?;
    system.prepare(false)?;
    let started = Instant::now();
    system.restart(seed, [RIVAL_STREAM])?;
    system.queue_batch(&[series], 0..series.nrows(), add_to_totals)?;
    let outcomes = Outcomes::of(&mut system.ensemble)?;
    *elapsed += started.elapsed();
    match outcomes.failure {
        Some(fault @ Error::Particle { .. }) => Err(fault),
        _ => Ok(outcomes.totals[0].log_normalizing_constant),
    }
}
