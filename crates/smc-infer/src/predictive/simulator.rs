//! Simulates many paths at once, from the model's start or from given states. A draw of the parameters is
//! a filter that is never weighed, and its paths are its particles.

use std::sync::Arc;

use ndarray::{Array2, Array3, ArrayView2, s};
use smc_core::backend::with_fallback;
use smc_core::{Backend, BackendInfo, Error, Particle, Precision, Result, memory};
use smc_engine::{CompiledStep, Horizon, Inputs, ParticleSystem, Size, future_series};
use smc_model::StateSpaceModel;
use smc_model::derive::Position;

use super::derived;
use super::scenario::{Change, Conditions, Scenario};
use super::sizing::rounded;
use crate::simulate::simulation_step;

/// Far from the streams of the filters that drew the starting states.
const FIRST_STREAM: u64 = 1 << 62;

/// Some steps to simulate, and any changes along them.
#[derive(Clone)]
pub(super) struct Simulator {
    pub model: StateSpaceModel,
    /// Where the steps start.
    pub at: Position,
    covariates: Array2<f64>,
    /// In the order in which they begin.
    changes: Vec<Change>,
}

impl Simulator {
    pub fn new(model: &StateSpaceModel, horizon: Horizon, at: Position) -> Result<Self> {
        Ok(Self {
            model: model.clone(),
            covariates: horizon.to_covariates(model.layout(), at)?,
            changes: Vec::new(),
            at,
        })
    }

    pub fn under(&self, scenario: &Scenario) -> Self {
        let mut changed = self.clone();
        changed.changes.extend_from_slice(&scenario.changes);
        changed.changes.sort_by_key(|change| change.step);
        changed
    }

    /// Refuses steps that the model cannot take.
    pub fn check(&self, precision: Precision) -> Result<()> {
        self.step()?;
        self.series(&self.model, &self.covariates, precision)
            .map(drop)
    }

    /// Its particles hold the states, then the observations.
    fn step(&self) -> Result<Arc<CompiledStep>> {
        let mut inputs = Inputs::of(&self.model);
        inputs.column("observations", self.model.observation_names().len());
        (self.model).derive(|open| simulation_step(open, inputs)?.compile(open))
    }

    fn series(
        &self,
        model: &StateSpaceModel,
        covariates: &Array2<f64>,
        precision: Precision,
    ) -> Result<Array2<f64>> {
        match self.at.row {
            0 => Horizon::from(covariates).series(model.layout(), self.at, precision),
            _ => future_series(model.layout(), covariates.into(), self.at, precision),
        }
    }

    /// The states, derived quantities and observations, by path, step and quantity. Each row of `parameters`
    /// has `each` paths, which go on from the rows of `start` if there is one.
    pub fn run(
        &self,
        backend: &dyn Backend,
        (parameters, each): (ArrayView2<f64>, usize),
        start: Option<ArrayView2<f64>>,
        seed: u64,
    ) -> Result<(Array3<f64>, BackendInfo)> {
        let (model, steps, draws) = (&self.model, self.covariates.nrows(), parameters.nrows());
        let (states, reported) = (model.state_names().len(), model.reported_names().len());
        let shape = (
            draws * each,
            steps,
            reported + model.observation_names().len(),
        );
        memory::check_host(8 * shape.0 as u128 * shape.1 as u128 * shape.2 as u128)?;
        let (step, stretches) = (self.step()?, self.stretches(parameters, start.is_none())?);
        with_fallback(backend, |backend| {
            let size = Size::particles(each).filters(draws).rows(steps);
            let mut system = ParticleSystem::new(backend, &step, size, seed)?;
            system.restart(seed, (FIRST_STREAM..).take(draws))?;
            if let Some(start) = start {
                self.load(&mut system, start)?;
            }
            let (mut values, mut results) = (Array3::zeros(shape), system.new_results());
            for (rows, conditions) in &stretches {
                let (model, precision) = (&conditions.model, backend.precision());
                let series = self.series(model, &conditions.covariates, precision)?;
                let parameters = rounded(model, conditions.parameters.view(), precision)?;
                system.parameters = step.inputs().parameters_from(parameters.view())?;
                for row in rows.clone() {
                    let next = [series.slice(s![row..=row, ..])];
                    system.advance_with(&next, &mut results, |_| Ok(()), |_, _| {})?;
                    for (column, quantity) in (0..states).chain(reported..shape.2).enumerate() {
                        let drawn = system.ensemble.read_state(column)?;
                        (values.slice_mut(s![.., row, quantity])).assign(&ndarray::aview1(&drawn));
                    }
                }
                derived::fill(
                    model,
                    values.slice_mut(s![.., rows.clone(), ..]),
                    parameters.view(),
                    (series.slice(s![rows.clone(), ..]), self.at.row + rows.start),
                    Some(reported),
                )?;
            }
            Ok((values, system.backend().clone()))
        })
    }

    /// The steps between one change and the next, and what holds along them.
    fn stretches(
        &self,
        parameters: ArrayView2<f64>,
        draws_start: bool,
    ) -> Result<Vec<(std::ops::Range<usize>, Conditions)>> {
        let mut conditions = Conditions {
            model: self.model.clone(),
            parameters: parameters.to_owned(),
            covariates: self.covariates.clone(),
        };
        let (mut stretches, mut first) = (Vec::new(), 0);
        for change in &self.changes {
            if change.step > first {
                stretches.push((first..change.step, conditions.clone()));
                first = change.step;
            }
            change.apply(&mut conditions, draws_start)?;
        }
        stretches.push((first..self.covariates.nrows(), conditions));
        Ok(stretches)
    }

    fn load(&self, system: &mut ParticleSystem, start: ArrayView2<f64>) -> Result<()> {
        let (each, precision) = (system.particles(), system.backend().precision);
        if let Some(state) = start.iter().find(|&&x| !precision.round(x).is_finite()) {
            let reason = format!("a state of {state:e} is too large for {precision}; use f64");
            return Err(Error::setting("precision", reason));
        }
        let mut columns = Array2::zeros((each, system.step().inputs().columns()));
        for draw in 0..system.filters() {
            let states = start.slice(s![draw * each..(draw + 1) * each, ..]);
            columns.slice_mut(s![.., ..start.ncols()]).assign(&states);
            system.ensemble.write_states(draw, columns.view())?;
        }
        system.ensemble.add_log_weights(&vec![0.0; start.nrows()])?;
        system.ensemble.discard_reports()?;
        system.go_to(self.at.row);
        Ok(())
    }
}
