//! What draws of the unknowns say of each row: its log-likelihood, and new observations.

use ndarray::{Array2, Array3, ArrayView2, aview1, s};
use smc_core::backend::{Column, MAX_PARTICLES, Request, check_count, with_fallback};
use smc_core::{Backend, Error, Result, memory};
use smc_engine::{Inputs, PerFilter, Series, Values};
use smc_model::derive::{Outputs, column, step};
use smc_model::{BayesModel, Real};

use super::builder::{SmcSampler, with_levels_of};
use super::cloud::{Cloud, map};
use super::run::checked;

/// Streams of a seed that no sampler's population takes.
const PRIOR_STREAM: u64 = u64::MAX - 1;
const ROWS_STREAM: u64 = u64::MAX - 2;

/// The result of [`SmcSampler::by_row`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowDraws {
    /// By draw and row, as `loo` takes them. A row that observes nothing has 0.
    pub log_likelihoods: Array2<f64>,
    /// New observations, by draw, row and observed column. Any carried values follow the real ones.
    pub observations: Array3<f64>,
}

impl SmcSampler {
    /// Draws of the unknowns from the prior, with a row for each. Only a ready-made model's priors follow the `data`.
    ///
    /// # Errors
    /// If a prior is flat, or the draws would not fit in memory.
    pub fn prior_draws(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        count: usize,
    ) -> Result<Array2<f64>> {
        if self.model.is_improper() {
            return Err(Error::setting("prior", "a flat one has no draws"));
        }
        let model = with_levels_of(&self.model, data)?.for_data(data.as_rows())?;
        let draw = model.derive(|target| {
            let columns = target.draw();
            map(
                Outputs {
                    log_weight: Some(unless_nan(&columns)),
                    columns,
                    ..Outputs::default()
                },
                0,
            )
        })?;
        with_fallback(backend, |backend| {
            let request = Request::new(1, count, model.unknown_names().len());
            let (mut cloud, parameters) = self.cloud(&model, backend, request, PRIOR_STREAM)?;
            cloud.queue(std::slice::from_ref(&draw), &parameters, None)?;
            cloud.reports()?;
            cloud.ensemble.read_states(0)
        })
    }

    /// Each row's log-likelihood and new observations, at each of some `draws`: those of
    /// [`Posterior::draws`](crate::Posterior::draws), or of [`prior_draws`](Self::prior_draws).
    ///
    /// # Errors
    /// If the draws lack an unknown, a row is out of range, the model fails at a draw, or the result would not fit in memory.
    pub fn by_row(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        draws: ArrayView2<f64>,
    ) -> Result<RowDraws> {
        let model = with_levels_of(&self.model, data)?.for_data(data.as_rows())?;
        let (data, unknowns) = (
            checked(&model, data.as_rows(), 0, backend.precision())?,
            model.unknown_names().len(),
        );
        if draws.ncols() < unknowns {
            let reason = format!(
                "they have {} columns, but the model has {unknowns} unknowns",
                draws.ncols()
            );
            return Err(Error::setting("draws", reason));
        }
        let shape = (draws.nrows(), data.nrows(), model.observation_names().len());
        memory::check_host(8 * shape.0 as u128 * shape.1 as u128 * (shape.2 as u128 + 1))?;
        let (begin, row, columns) = model.derive(|target| {
            let values = Vec::from_iter((0..unknowns).map(column));
            let first = target.first_carried(&values);
            let carried = Vec::from_iter((unknowns..).take(first.len()).map(column));
            // The first step is that of `begin`.
            let [scratch, next] =
                target.one_row(&values, &carried, &target.store(data.view()), step() - 1.0);
            let begin = Outputs {
                columns: [&values[..], &first].concat(),
                ..Outputs::default()
            };
            let row = Outputs {
                columns: [values, next].concat(),
                log_weight: Some(unless_nan(&scratch)),
                scratch,
                ..Outputs::default()
            };
            Ok((map(begin, 0)?, map(row, 0)?, unknowns + first.len()))
        })?;
        with_fallback(backend, |backend| {
            let request = Request {
                scratch: 1 + shape.2,
                steps: shape.1,
                ..Request::new(1, shape.0, columns)
            };
            let (mut cloud, parameters) = self.cloud(&model, backend, request, ROWS_STREAM)?;
            let mut states = Array2::zeros((shape.0, columns));
            states
                .slice_mut(s![.., ..unknowns])
                .assign(&draws.slice(s![.., ..unknowns]));
            cloud.ensemble.write_states(0, states.view())?;
            cloud.queue(std::slice::from_ref(&begin), &parameters, None)?;
            let mut found = RowDraws {
                log_likelihoods: Array2::zeros((shape.0, shape.1)),
                observations: Array3::zeros(shape),
            };
            for place in 0..shape.1 {
                cloud.queue(std::slice::from_ref(&row), &parameters, None)?;
                cloud.reports().map_err(|error| error.at_row(|_| place))?;
                let mut read = |k: usize| cloud.ensemble.read(Column::Scratch(k), 0);
                found
                    .log_likelihoods
                    .column_mut(place)
                    .assign(&aview1(&read(0)?));
                for k in 0..shape.2 {
                    found
                        .observations
                        .slice_mut(s![.., place, k])
                        .assign(&aview1(&read(1 + k)?));
                }
            }
            Ok(found)
        })
    }

    fn cloud(
        &self,
        model: &BayesModel,
        backend: &dyn Backend,
        request: Request,
        stream: u64,
    ) -> Result<(Cloud, Values<PerFilter>)> {
        check_count("number of draws", request.particles, 1, MAX_PARTICLES)?;
        let mut parameters = Inputs::after(model.parameters().len(), 0, 0).parameter_values(1);
        parameters.set(
            parameters.model(),
            &model.parameter_values(backend.precision())?,
        )?;
        let seed = backend.communicator().seed(self.settings.seed)?;
        Ok((Cloud::new(backend, request, seed, stream)?, parameters))
    }
}

/// A log-weight that fails the particle if any of the `values` is NaN.
fn unless_nan(values: &[Real]) -> Real {
    values.iter().fold(0.0.into(), |weight: Real, value| {
        value.is_nan().pick(f64::NAN, weight)
    })
}
