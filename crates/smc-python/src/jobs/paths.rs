//! Joint paths over a posterior or at fixed parameters, and what follows from them.

use std::sync::Arc;

use pyo3::prelude::*;
use serde::Deserialize;
use smc::data::Dataset;
use smc::{
    Error, FilterSettings, PathSummary, Paths, Predictive, Result, Scenario, StateSpaceModel,
};

use super::Context;
use super::filtering::of_series;
use super::fitting::Held;
use super::inputs::{Ahead, Data, Inputs};
use crate::results::{self, run_of};
use crate::tables::{self, Files, Matrix, Table};
use crate::value::{Value, record};

/// Paths with the steps that they lie on: the data's, and any after them.
#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct PathsHandle {
    paths: Arc<Paths>,
    model: StateSpaceModel,
    past: Arc<Dataset>,
    future: Option<Arc<Dataset>>,
}

#[derive(Deserialize)]
pub struct Predict {
    basis: Basis,
    settings: FilterSettings,
    paths: Option<usize>,
    draws: Option<usize>,
    wanted: Wanted,
}

#[derive(Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a job has one")]
enum Basis {
    /// A fit, with the table that it was fitted to, or other data that it is not updated to.
    Fit(Held, Table),
    /// A series or one unit of a panel, with some of its values and perhaps draws of some parameters.
    Model {
        inputs: Inputs,
        unit: Option<String>,
        values: Vec<(String, f64)>,
        posterior: Option<(Vec<String>, Matrix)>,
    },
}

#[derive(Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a job has one")]
enum Wanted {
    Filter,
    Smooth,
    Simulate,
    Forecast(Ahead),
}

/// A `usize` in a call that takes other paths is their place among the attached ones.
#[derive(Deserialize)]
pub enum Operation {
    Estimates(Vec<f64>),
    /// The method's name, the quantity's, any threshold, and any paths whose summary is subtracted.
    Summary(String, String, Option<f64>, Option<usize>),
    Forecast(Ahead),
    /// Each change has the method's name, the parameter's, a number, and perhaps a date.
    Scenario(Vec<(String, String, f64, Option<String>)>),
    Minus(usize),
    FollowedBy(usize),
    /// From a date on.
    Since(String),
}

impl Basis {
    fn open(&self, files: &mut Files) -> Result<(Predictive, StateSpaceModel, Dataset)> {
        match self {
            Self::Fit(held, table) => {
                let fit = held.open(files)?;
                let data = files.read(table, |reader| reader.read_for(fit.model()))?;
                Ok((fit.predictive().data(&data), fit.model().clone(), data))
            }
            Self::Model {
                inputs,
                unit,
                values,
                posterior,
            } => {
                let (mut model, data) = match (inputs.read(files)?, unit) {
                    ((model, Data::Series(data)), _) => (model, data),
                    ((model, Data::Panel(mut data)), Some(unit)) => {
                        let place = data.panel.position(unit)?;
                        (
                            data.panel.models(&model)?.swap_remove(place),
                            data.datasets.swap_remove(place),
                        )
                    }
                    _ => {
                        return Err(Error::setting(
                            "unit",
                            "paths are of one series, so choose it with where=",
                        ));
                    }
                };
                values
                    .iter()
                    .try_for_each(|(name, value)| model.set(name, *value))?;
                let predictive = match posterior {
                    Some((names, draws)) => {
                        Predictive::new(&model, &data).posterior(names, &files.matrix(draws)?)
                    }
                    None => Predictive::new(&model, &data),
                };
                Ok((predictive, model.for_data(data.values())?, data))
            }
        }
    }
}

impl Predict {
    pub(super) fn run(self, context: &mut Context) -> Result<Value> {
        let ((predictive, model, past), engine, watch) = (
            self.basis.open(&mut context.files)?,
            context.engine()?,
            context.watch.callback(),
        );
        let predictive = self
            .paths
            .into_iter()
            .fold(predictive.settings(self.settings), Predictive::paths);
        let predictive = self.draws.into_iter().fold(predictive, Predictive::draws);
        let (paths, future) = match self.wanted {
            Wanted::Filter => {
                let result = predictive
                    .filter_with(&engine, watch)
                    .map_err(|error| past.locate(error))?;
                return Ok(of_series(results::filter(&result), &model, &past, None));
            }
            Wanted::Smooth => (predictive.smooth_with(&engine, watch), None),
            Wanted::Simulate => (predictive.simulate(&engine), None),
            Wanted::Forecast(ahead) => {
                predictive.check_memory(ahead.steps.unwrap_or(0))?;
                let future = ahead.after(&past, &model, &mut context.files)?;
                (
                    predictive.forecast_with(&engine, &future, watch),
                    Some(Arc::new(future)),
                )
            }
        };
        let paths = Arc::new(paths.map_err(|error| past.locate(error))?);
        Ok(PathsHandle {
            paths,
            model,
            past: Arc::new(past),
            future,
        }
        .describe())
    }
}

impl Operation {
    pub(super) fn run(self, place: usize, context: &mut Context) -> Result<Value> {
        let attached = |place: usize| {
            context
                .paths
                .get(place)
                .cloned()
                .ok_or_else(|| Error::setting("request", "some paths are not attached"))
        };
        let mut handle = attached(place)?;
        let paths = &handle.paths;
        handle.paths = Arc::new(match self {
            Self::Estimates(probabilities) => {
                return Ok(results::estimates(&paths.estimates(&probabilities)?));
            }
            Self::Summary(kind, name, threshold, baseline) => {
                let mut found = summary(paths, &kind, &name, threshold)?;
                if let Some(baseline) = baseline {
                    found = found.minus(&summary(
                        &attached(baseline)?.paths,
                        &kind,
                        &name,
                        threshold,
                    )?)?;
                }
                return Ok(
                    record! { values: found.values(), marginal: results::marginal(found.marginal()) },
                );
            }
            Self::Forecast(ahead) => {
                let future = ahead.after(&handle.past, &handle.model, &mut context.files)?;
                paths.forecast(
                    &context.engine()?,
                    &**handle.future.insert(Arc::new(future)),
                )?
            }
            Self::Scenario(changes) => {
                paths.scenario(&context.engine()?, &handle.scenario(&changes)?)?
            }
            Self::Minus(other) => paths.minus(&attached(other)?.paths)?,
            Self::FollowedBy(later) => {
                let later = attached(later)?;
                handle.future = later.future;
                paths.followed_by(&later.paths)?
            }
            Self::Since(date) => {
                paths.window(handle.step_at(&date)?.saturating_sub(paths.first_step())..)?
            }
        });
        Ok(handle.describe())
    }
}

fn summary(paths: &Paths, kind: &str, name: &str, threshold: Option<f64>) -> Result<PathSummary> {
    match (kind, threshold) {
        (_, Some(threshold)) => paths.exceeds(name, threshold),
        ("peak", _) => paths.peak(name),
        ("peak_step", _) => paths.peak_step(name),
        _ => paths.total(name),
    }
}

impl PathsHandle {
    fn step_at(&self, date: &str) -> Result<usize> {
        let later = |future: &Arc<Dataset>| Ok(self.past.values().nrows() + future.step_at(date)?);
        self.past
            .step_at(date)
            .or_else(|error| self.future.as_ref().map_or(Err(error), later))
    }

    fn scenario(&self, changes: &[(String, String, f64, Option<String>)]) -> Result<Scenario> {
        let first = self.paths.first_step();
        changes.iter().try_fold(
            Scenario::default(),
            |scenario, (method, name, number, date)| {
                let step = date
                    .as_deref()
                    .map_or(Ok(first), |date| self.step_at(date))?
                    .checked_sub(first);
                let scenario = scenario.then_from_step(step.ok_or_else(|| {
                    Error::setting(
                        "scenario",
                        format!("it changes `{name}` before the paths start"),
                    )
                })?);
                Ok(match method.as_str() {
                    "scale" => scenario.scale(name, *number),
                    "shift" => scenario.shift(name, *number),
                    _ => scenario.set(name, *number),
                })
            },
        )
    }

    fn describe(self) -> Value {
        let paths = &self.paths;
        record! {
            run: run_of!(paths),
            names: paths.names(),
            values: paths.values(),
            first_step: paths.first_step(),
            observation_names: self.model.observation_names(),
            data: tables::describe(&self.past),
            future: self.future.as_deref().map(tables::describe),
            handle: Value::Paths(self.clone()),
        }
    }
}
