//! Draws a series from a model.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Request, Stage, check_count};
use smc_core::{Backend, Ensemble, Result};
use smc_model::StateSpaceModel;

use crate::bootstrap::{Checked, MAX_STEPS, first_programs, map};

const CHUNK: usize = 4096;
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

/// Draws `steps` steps of states and observations, at the model's current parameters.
///
/// # Errors
/// If a parameter or a distribution's argument is out of range, or the result would not fit in
/// memory.
pub fn simulate(
    model: &StateSpaceModel,
    backend: &impl Backend,
    steps: usize,
    seed: u64,
) -> Result<Simulation> {
    check_count("number of steps", steps, 0, MAX_STEPS)?;
    let states = model.state_names().len();
    let columns = states + model.observation_names().len();
    smc_core::memory::check_host(steps as u128 * columns as u128 * 8)?;
    let checked = Checked::new(model, None, backend.precision())?;
    let mut ensemble = Ensemble::new(
        backend,
        Request {
            steps,
            ..Request::new(1, 1, columns)
        },
        seed,
    )?;
    ensemble.restart_on_streams(seed, std::iter::once(STREAM))?;

    // With one particle, a quantity's mean is its value.
    let programs = model.programs();
    let report = Stage::Reduce(Arc::clone(&programs.simulate_report));
    let first = first_programs(model, &programs.simulate_initial, &programs.simulate_step);
    let first: Vec<Stage> = first
        .into_iter()
        .zip(0..)
        .map(|(program, slot)| map(program, slot))
        .chain([report.clone()])
        .collect();
    let later = [map(&programs.simulate_step, 0), report];

    let mut table = Array2::zeros((steps, columns));
    let mut next = 0;
    while next < steps {
        let (stages, end) = if next == 0 {
            (&first[..], 1)
        } else {
            (&later[..], steps.min(next + CHUNK))
        };
        let no_data = Array2::zeros((end - next, 0));
        ensemble.run(
            stages,
            next as u32..end as u32,
            &checked.inputs(no_data.view(), 0..end - next),
        )?;
        ensemble.settle()?;
        for entry in ensemble.take_entries() {
            for (value, moments) in table
                .row_mut(entry.step)
                .iter_mut()
                .zip(&entry.report.moments)
            {
                *value = moments.mean;
            }
        }
        next = end;
    }
    Ok(Simulation { table, states })
}
