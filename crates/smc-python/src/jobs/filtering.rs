//! Filters, smoothers, and the check of a device against the CPU.

use serde::Deserialize;
use smc::data::{Dataset, PanelData};
use smc::{
    FilterSettings, PanelResult, ParticleFilter, Result, Smoother, SmootherMethod, StateSpaceModel,
};

use super::Context;
use super::inputs::{Ahead, Data, Inputs};
use crate::value::{Value, record};
use crate::{model, results, tables};

#[derive(Deserialize)]
pub struct Filter {
    inputs: Inputs,
    settings: FilterSettings,
    ahead: Option<Ahead>,
}

#[derive(Deserialize)]
pub struct Smooth {
    inputs: Inputs,
    filter: FilterSettings,
    method: String,
    lag: Option<usize>,
    paths: Option<usize>,
    keep_paths: bool,
}

#[derive(Deserialize)]
pub struct Check {
    inputs: Inputs,
    settings: FilterSettings,
}

/// A result with the data, the steps after them and the parameters that it is of.
pub fn of_series(
    result: Value,
    model: &StateSpaceModel,
    data: &Dataset,
    future: Option<&Dataset>,
) -> Value {
    record! {
        result: result,
        data: tables::describe(data),
        future: future.map(tables::describe),
        parameters: model::values(model.parameters()),
        observation_names: model.observation_names(),
    }
}

fn of_panel<R>(
    result: &PanelResult<R>,
    describe: fn(&R) -> Value,
    model: &StateSpaceModel,
    data: &PanelData,
    futures: &[Dataset],
) -> Result<Value> {
    let models = data.panel.models(model)?;
    let unit = |(k, own)| of_series(describe(own), &models[k], &data.datasets[k], futures.get(k));
    Ok(results::panel(
        result,
        Value::list(result.units().iter().enumerate().map(unit)),
    ))
}

impl Filter {
    pub(super) fn run(mut self, context: &mut Context) -> Result<Value> {
        let ((model, data), engine) = (self.inputs.read(&mut context.files)?, context.engine()?);
        self.settings.forecast = self
            .ahead
            .as_ref()
            .and_then(|ahead| ahead.steps)
            .unwrap_or(0);
        let filter = context.saving(
            ParticleFilter::new(&model).settings(self.settings),
            ParticleFilter::checkpoint,
        )?;
        match data {
            Data::Series(data) => {
                let future = self
                    .ahead
                    .map(|ahead| ahead.after(&data, &model, &mut context.files))
                    .transpose()?;
                let filter = future.iter().fold(filter, ParticleFilter::forecast_given);
                let result = filter
                    .run_with(&engine, &data, context.watch.callback())
                    .map_err(|error| data.locate(error))?;
                Ok(of_series(
                    results::filter(&result),
                    &model.for_data(data.values())?,
                    &data,
                    future.as_ref(),
                ))
            }
            Data::Panel(mut data) => {
                let futures = self
                    .ahead
                    .zip(self.inputs.units)
                    .map(|(ahead, units)| ahead.after_units(&units, &data, &model, &context.files));
                let futures = futures.transpose()?.unwrap_or_default();
                futures
                    .iter()
                    .enumerate()
                    .for_each(|(unit, future)| data.panel.set_future(unit, future));
                let result =
                    filter.run_panel_with(&engine, &data.panel, context.watch.callback())?;
                of_panel(&result, results::filter, &model, &data, &futures)
            }
        }
    }
}

impl Smooth {
    pub(super) fn run(self, context: &mut Context) -> Result<Value> {
        let ((model, data), engine) = (self.inputs.read(&mut context.files)?, context.engine()?);
        let method = match (self.method.parse()?, self.lag) {
            (method, None) => method,
            (SmootherMethod::FixedLag(_), Some(lag)) => SmootherMethod::FixedLag(lag),
            _ => return Err(smc::Error::setting("lag", "it needs method=\"fixed-lag\"")),
        };
        let smoother = Smoother::new(&ParticleFilter::new(&model).settings(self.filter))
            .method(method)
            .keep_paths(self.keep_paths);
        let smoother = context.saving(
            self.paths.into_iter().fold(smoother, Smoother::paths),
            Smoother::checkpoint,
        )?;
        match data {
            Data::Series(data) => {
                let result = smoother
                    .run_with(&engine, &data, context.watch.callback())
                    .map_err(|error| data.locate(error))?;
                Ok(of_series(
                    results::smoother(&result),
                    &model.for_data(data.values())?,
                    &data,
                    None,
                ))
            }
            Data::Panel(data) => {
                let result =
                    smoother.run_panel_with(&engine, &data.panel, context.watch.callback())?;
                of_panel(&result, results::smoother, &model, &data, &[])
            }
        }
    }
}

impl Check {
    pub(super) fn run(self, context: &mut Context) -> Result<Value> {
        let (model, data) = self.inputs.read_series(&mut context.files)?;
        let check = self
            .settings
            .replicates
            .into_iter()
            .fold(smc::Check::new(), smc::Check::replicates);
        let seed = self.settings.seed.unwrap_or_else(smc::fresh_seed);
        let filter = ParticleFilter::new(&model)
            .settings(self.settings)
            .replicates(1)
            .seed(seed);
        let comparison = check.filter(
            &filter,
            &context.options.engine.on_cpu().open()?,
            &context.engine()?,
            &data,
        );
        let comparison = comparison.map_err(|error| data.locate(error))?;
        Ok(record! { agrees: comparison.agrees(), verdict: comparison.to_string(), seed: seed })
    }
}
