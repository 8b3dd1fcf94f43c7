//! Draws a series from a model.

use ndarray::{Array2, ArrayView2, aview1, s};
use smc_core::backend::Request;
use smc_core::{Backend, Ensemble, Error, Result};
use smc_model::StateSpaceModel;
use smc_model::derive::{Part, Position, column};

use crate::Horizon;
use crate::schedule::{Schedule, Slot, inputs};
use crate::summary::{Extras, Summariser};

/// Far from any replicate's, so that filtering a simulation with its own seed is no help.
const STREAM: u64 = u64::MAX;

/// One path of a model's states, with what was observed along it.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// The states, then the observations.
    table: Array2<f64>,
    states: usize,
}

impl Simulation {
    /// A row for each step, and a column for each state.
    pub fn states(&self) -> ArrayView2<'_, f64> {
        self.table.slice(s![.., ..self.states])
    }

    /// A row for each step, and a column for each observed quantity.
    pub fn observations(&self) -> ArrayView2<'_, f64> {
        self.table.slice(s![.., self.states..])
    }
}

/// Draws states and observations at the model's current parameters. `steps` is their number, or the
/// covariates of each.
///
/// # Errors
/// If a parameter or a distribution's argument is out of range, the model has a raw log-weight, or
/// the result would not fit in memory.
pub fn simulate<'a>(
    model: &StateSpaceModel,
    backend: &impl Backend,
    steps: impl Into<Horizon<'a>>,
    seed: u64,
) -> Result<Simulation> {
    let (horizon, precision) = (steps.into(), backend.precision());
    let names = [model.state_names(), model.observation_names()].concat();
    let (steps, columns) = (horizon.steps(), names.len());
    smc_core::memory::check_host(steps as u128 * columns as u128 * 24)?;
    let series = horizon.series(model.layout(), Position::default(), precision)?;
    let parameters = model.parameter_values(precision)?;
    let (first, later) = model.derive(|model| {
        if model.has_raw_log_weight() {
            return Err(Error::Model(
                "it has a raw log-weight, so it cannot be simulated".to_owned(),
            ));
        }
        // With one particle, a quantity's mean is its value.
        let report = Summariser::new(
            names,
            (0..columns).map(column).collect(),
            &Extras::default(),
            Slot::Move,
        )?;
        let schedule = |parts: &[Part]| -> Result<_> {
            let stage = |(&part, slot): (_, Slot)| {
                Ok(slot.map(&model.program(model.simulated(part).into())?))
            };
            let stages: Vec<_> = parts
                .iter()
                .zip(Slot::MOVES)
                .map(stage)
                .collect::<Result<_>>()?;
            Ok(Schedule::default().then(stages).summarise(&report, ()))
        };
        Ok((
            schedule(model.first_parts())?,
            schedule(&[Part::Transition])?,
        ))
    })?;

    let request = Request {
        steps,
        ..Request::new(1, 1, columns)
    };
    let mut ensemble = Ensemble::new(backend, request, seed)?;
    ensemble.restart_on_streams(seed, std::iter::once(STREAM))?;
    let mut table = Array2::zeros((steps, columns));
    for (schedule, rows) in [(first, 0..steps.min(1)), (later, steps.min(1)..steps)] {
        let inputs = inputs(&parameters, series.slice(s![rows.clone(), ..]));
        schedule.run(&mut ensemble, rows.start, &inputs, |step, _, summary| {
            if let Some(((), summary)) = summary {
                table.row_mut(step).assign(&aview1(&summary.mean));
            }
        })?;
    }
    let states = model.state_names().len();
    Ok(Simulation { table, states })
}
