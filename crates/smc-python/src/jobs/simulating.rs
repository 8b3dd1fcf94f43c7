//! Draws one series from a model, or one for each unit.

use serde::Deserialize;
use smc::data::Dataset;
use smc::{Error, Result, Simulation, StateSpaceModel};

use super::Context;
use super::inputs::Units;
use crate::model::ModelSpec;
use crate::tables::{self, Table};
use crate::value::{Value, record};

#[derive(Deserialize)]
pub struct Simulate {
    model: ModelSpec,
    steps: Option<usize>,
    /// The covariates of each step. With `steps` and `units`, it need only name the units.
    table: Option<Table>,
    units: Option<Units>,
    seed: Option<u64>,
}

impl Simulate {
    pub(super) fn run(self, context: &mut Context) -> Result<Value> {
        let (engine, seed) = (context.engine()?, self.seed.unwrap_or_else(smc::fresh_seed));
        let (model, files) = (
            self.model.state_space(&mut context.files)?,
            &mut context.files,
        );
        let describe = |simulation: &Simulation, given| describe(simulation, &model, given, seed);
        match (&self.units, self.steps, &self.table) {
            (None, Some(steps), None) => Ok(describe(
                &smc::simulate(&model, &engine, steps, seed)?,
                None,
            )),
            (None, None, Some(table)) => {
                let given = files.read(table, |reader| reader.read_covariates(&model))?;
                Ok(describe(
                    &smc::simulate(&model, &engine, &given, seed)?,
                    Some(&given),
                ))
            }
            (Some(units), steps, Some(table)) => {
                let data = units.read(table, files, |reader| match steps {
                    Some(steps) => reader.read_names(&model, steps),
                    None => reader.read_covariates(&model),
                })?;
                let drawn = smc::simulate_panel(&model, &engine, &data.panel, seed)?;
                let unit = |(k, unit): (usize, &smc::Unit)| {
                    Value::list([
                        unit.name().into(),
                        describe(&drawn[k], data.datasets.get(k)),
                    ])
                };
                Ok(Value::list(data.panel.units().iter().enumerate().map(unit)))
            }
            _ => Err(Error::setting(
                "steps",
                "give either steps or covariates; a panel with steps takes its units from its parameters",
            )),
        }
    }
}

fn describe(
    simulation: &Simulation,
    model: &StateSpaceModel,
    given: Option<&Dataset>,
    seed: u64,
) -> Value {
    record! {
        states: simulation.states(),
        observations: simulation.observations(),
        state_names: model.state_names(),
        observation_names: model.observation_names(),
        covariates: given.map(tables::describe),
        seed: seed,
    }
}
