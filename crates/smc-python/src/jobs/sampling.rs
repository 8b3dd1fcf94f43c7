//! The SMC sampler, and what draws say of each row.

use serde::Deserialize;
use smc::data::Dataset;
use smc::ndarray::ArrayView2;
use smc::{Result, SamplerSettings, Series, SmcSampler};

use super::Context;
use crate::model::{ModelSpec, Source};
use crate::tables::{Matrix, Table};
use crate::value::{Value, record};
use crate::{results, tables};

#[derive(Deserialize)]
pub struct Sample {
    model: ModelSpec,
    /// None for a model that reads no data.
    data: Option<Table>,
    settings: SamplerSettings,
    wanted: Wanted,
}

#[derive(Deserialize)]
enum Wanted {
    /// These two have the number of equally weighted draws.
    Posterior(usize),
    PriorDraws(usize),
    ByRow(Matrix),
}

impl Sample {
    pub(super) fn run(mut self, context: &mut Context) -> Result<Value> {
        let (engine, data) = (context.engine()?, self.read(context)?);
        let mut model = self.model.bayesian(&mut context.files)?;
        if let Some(data) = &data {
            model = model.with_levels(data.levels())?;
        }
        let rows = data
            .as_ref()
            .map_or(ArrayView2::from(&[[0.0; 0]; 0]), Dataset::values);
        let sampler = SmcSampler::new(&model).settings(self.settings);
        let found = match self.wanted {
            Wanted::Posterior(count) => (context.saving(sampler, SmcSampler::checkpoint)?)
                .run_with(&engine, &rows, context.watch.callback())
                .and_then(|posterior| Ok(results::posterior(&posterior, posterior.draws(count)?))),
            Wanted::PriorDraws(count) => (sampler.prior_draws(&engine, &rows, count)).map(|draws| record! { names: model.unknown_names(), draws: draws }),
            Wanted::ByRow(draws) => (sampler.by_row(&engine, &rows, context.files.matrix(&draws)?.view()))
                .map(|found| record! { log_likelihoods: found.log_likelihoods, observations: found.observations, observation_names: model.observation_names() }),
        };
        let found =
            found.map_err(|error| data.iter().fold(error, |error, data| data.locate(error)))?;
        Ok(
            record! { result: found, levels: Value::list(data.iter().flat_map(Series::levels).map(Value::texts)), data: data.as_ref().map(tables::describe) },
        )
    }

    /// The ready-made logistic regression takes its covariates from the table.
    fn read(&mut self, context: &mut Context) -> Result<Option<Dataset>> {
        let Some(table) = &self.data else {
            return Ok(None);
        };
        if let Source::Logistic(covariates) = &mut self.model.source {
            let data = context.files.read(table, |reader| reader.read_logistic())?;
            *covariates = data.names()[1..].to_vec();
            return Ok(Some(data));
        }
        let model = self.model.bayesian(&mut context.files)?;
        context
            .files
            .read_for(table, &model, model.observation_names())
            .map(Some)
    }
}
