//! Draws a series from a model.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, s};
use smc_core::{Backend, Error, Result};
use smc_engine::{
    CompiledStep, Derivation, Horizon, Inputs, Part, ParticleSystem, RowResults, Schedule, Size,
    Slot, Step, Summariser, SummaryOptions,
};
use smc_model::StateSpaceModel;
use smc_model::derive::Position;

const LABEL: &str = "simulated";

/// Far from any replicate's, so that filtering a simulation with its own seed is no help.
pub(crate) const STREAM: u64 = u64::MAX;

/// One path of a model's states, with what was observed along it.
#[derive(Clone, Debug, PartialEq)]
pub struct Simulation {
    /// The states, then the observations.
    table: Array2<f64>,
    states: usize,
}

impl Simulation {
    /// From the results of the [`recording_step`].
    pub(crate) fn of(model: &StateSpaceModel, mut results: RowResults) -> Self {
        Self {
            table: results.take_estimates(LABEL).mean().to_owned(),
            states: model.state_names().len(),
        }
    }

    /// A row for each step, and a column for each state.
    pub fn states(&self) -> ArrayView2<'_, f64> {
        self.table.slice(s![.., ..self.states])
    }

    /// A row for each step, and a column for each observed quantity.
    pub fn observations(&self) -> ArrayView2<'_, f64> {
        self.table.slice(s![.., self.states..])
    }
}

/// Draws each row's states, and then its observations into the columns that follow them.
pub(crate) fn simulation_step(model: &Derivation, inputs: Inputs) -> Result<Step> {
    if model.has_raw_log_weight() {
        let reason = "it has a raw log-weight, so it cannot be simulated";
        return Err(Error::Model(reason.to_owned()));
    }
    let schedule = |parts: &[Part]| {
        let mutations = parts.iter().map(|&part| model.simulated(part));
        mutations.fold(Schedule::new(), Schedule::mutate)
    };
    let first = schedule(model.first_parts());
    Ok(Step::new(inputs, first, schedule(&[Part::Transition])))
}

/// The same for one particle, which it records.
pub(crate) fn recording_step(model: &StateSpaceModel) -> Result<Arc<CompiledStep>> {
    let names = [model.state_names(), model.observation_names()].concat();
    let mut inputs = Inputs::of(model);
    let observations = inputs.column("observations", model.observation_names().len());
    model.derive(|model| {
        // With one particle, a quantity's mean is its value.
        let values = [model.columns(), observations.reals()].concat();
        let report = Summariser::in_slot(
            Slot::Prediction,
            names.clone(),
            values,
            &SummaryOptions::default(),
        )?;
        let summary = Schedule::new().summarise(LABEL, &report);
        simulation_step(model, inputs)?
            .then(&summary)
            .compile(model)
    })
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
    let (steps, width) = (
        horizon.steps(),
        model.state_names().len() + model.observation_names().len(),
    );
    smc_core::memory::check_host(steps as u128 * (width as u128 * 48 + 16))?;
    let series = horizon.series(model.layout(), Position::default(), precision)?;
    let step = recording_step(model)?;
    let mut system = ParticleSystem::new(backend, &step, Size::particles(1).rows(steps), seed)?;
    system.restart(seed, std::iter::once(STREAM))?;
    let mut results = system.new_results();
    system.advance_with(&[series.view()], &mut results, |_| Ok(()), |_, _| {})?;
    Ok(Simulation::of(model, results))
}
