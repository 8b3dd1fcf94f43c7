//! The Kalman filter as the driver runs it. What has no closed form comes from particles that are drawn
//! from its laws.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2};
use smc_core::backend::{Request, check_count};
use smc_core::{Backend, BackendInfo, Ensemble, Precision, Result, memory};
use smc_engine::checkpoint::schema;
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Estimates, Progress, Provenance, RowResults,
    model_series,
};
use smc_model::StateSpaceModel;

use super::builder::ParticleFilter;
use super::checks::CHECKED;
use super::method::FilterMethod;
use super::online::OnlineFilter;
use super::outlook::{forecast_options, plan_forecast};
use super::result::FilterResult;
use crate::kalman::{ExactDraws, ExactFilter, ExactTable, LinearModel};
use crate::precision;

/// What a Kalman filter reads.
pub(crate) struct ExactInputs {
    linear: LinearModel,
    parameters: Vec<f64>,
    series: Array2<f64>,
    /// Of the states, derived quantities and observations.
    exact_columns: Vec<bool>,
}

impl ExactInputs {
    pub fn new(model: &StateSpaceModel, data: ArrayView2<f64>) -> Result<Self> {
        let linear = LinearModel::new(model)?;
        Ok(Self {
            parameters: model.parameter_values(Precision::F64)?,
            series: model_series(model, &data, Precision::F64)?,
            exact_columns: linear.exact_columns(model)?,
            linear,
        })
    }
}

pub(crate) struct ExactRun<'a> {
    /// With its seed, particles and replicates.
    pub filter: ParticleFilter,
    pub kalman: ExactFilter<'a>,
    inputs: &'a ExactInputs,
    data: ArrayView2<'a, f64>,
    /// The series of the forecast.
    future: Array2<f64>,
    backend: &'a dyn Backend,
    info: BackendInfo,
    elapsed: Duration,
}

impl<'a> ExactRun<'a> {
    pub fn new(
        filter: ParticleFilter,
        backend: &'a dyn Backend,
        data: ArrayView2<'a, f64>,
        inputs: &'a ExactInputs,
    ) -> Result<Self> {
        let (model, settings) = (&filter.model, &filter.settings);
        let options = settings.summary_options();
        options.check()?;
        settings.resampling.with_threshold(settings.ess_threshold)?;
        let replicates = settings.replicate_count();
        check_count(
            "number of replicates",
            replicates,
            1,
            smc_core::backend::MAX_FILTERS,
        )?;
        Request::new(1, settings.particle_count(), 0).check()?;
        let future = match settings.horizon() {
            horizon if horizon.steps() == 0 => Array2::zeros((0, 0)),
            horizon => {
                plan_forecast(
                    &filter,
                    horizon,
                    model.layout().end_of(data),
                    Precision::F64,
                )?
                .1
            }
        };
        let width = inputs.exact_columns.len() as u128;
        let numbers = 3 + 2 * options.quantiles.len() as u128 + 2 * width;
        memory::check_host(
            32 * data.nrows() as u128 * width * numbers * u128::from(settings.has_summaries()),
        )?;

        let mut kalman = ExactFilter::new(&inputs.linear, &inputs.parameters);
        let reads_observations = model.structure().reads_observations;
        kalman.filtered =
            (settings.has_moments()).then(|| ExactTable::new(model.reported_names(), &options));
        kalman.predicted = (settings.has_predictions() && !reads_observations)
            .then(|| ExactTable::new(filter.foreseen_names(), &options));
        kalman.laws =
            (inputs.exact_columns.contains(&false) || needs_particles(&filter)).then(Vec::new);
        Ok(Self {
            info: Ensemble::new(backend, Request::new(1, 1, 0), 0)?
                .info()
                .clone(),
            elapsed: Duration::ZERO,
            filter,
            kalman,
            inputs,
            data,
            future,
            backend,
        })
    }

    /// The summaries of `filter`'s particles, which it draws from these laws.
    pub fn sample(&self, filter: &ParticleFilter, laws: &[f64]) -> Result<FilterResult> {
        let (model, precision) = (&filter.model, self.backend.precision());
        let series = self.inputs.series.view();
        let width = laws.len() / series.nrows().max(1);
        let last = laws.chunks(width.max(1)).next_back();
        let last = last.map(|law| (series.nrows() - 1, &law[..model.state_names().len()]));
        precision::check(
            model,
            &self.inputs.parameters,
            series,
            last.as_slice(),
            precision,
        )?;

        let step = filter.compiled_step()?;
        let mut online = OnlineFilter::new(filter.clone(), &step, self.backend, series.nrows())?;
        online.check(self.data)?;
        online.advance(ExactDraws::series(model, series, laws)?.view(), |_, _| {})?;
        online.position = model.layout().end_of(self.data);
        online.finish()
    }

    /// The `sampled` table, with whatever the `exact` one has right.
    pub fn merged(
        &self,
        exact: Option<Estimates>,
        sampled: Option<&Estimates>,
    ) -> Option<Estimates> {
        let (Some(exact), Some(sampled)) = (&exact, sampled) else {
            return exact.or(sampled.cloned());
        };
        let (is_exact, width) = (&self.inputs.exact_columns, exact.names().len());
        let count = exact.probabilities().len();
        let mut merged = Estimates::new(exact.names().to_vec(), exact.probabilities().to_vec());
        for row in 0..exact.steps() {
            let (mut summary, exact) = (sampled.row(row), exact.row(row));
            let take = |to: &mut [f64], from: &[f64], is_exact: &dyn Fn(usize) -> bool| {
                let all = to.iter_mut().zip(from).enumerate();
                (all.filter(|entry| is_exact(entry.0))).for_each(|(_, (to, &from))| *to = from);
            };
            let (of_column, of_quantile) = (|k: usize| is_exact[k], |k: usize| is_exact[k / count]);
            take(&mut summary.mean, &exact.mean, &of_column);
            take(&mut summary.sd, &exact.sd, &of_column);
            take(&mut summary.mean_se, &exact.mean_se, &of_column);
            take(&mut summary.quantiles, &exact.quantiles, &of_quantile);
            take(&mut summary.quantile_se, &exact.quantile_se, &of_quantile);
            let of_pair = |k: usize| is_exact[k / width] && is_exact[k % width];
            take(&mut summary.covariance, &exact.covariance, &of_pair);
            merged.push(&summary);
        }
        Some(merged)
    }

    pub fn has_inexact_columns(&self) -> bool {
        self.inputs.exact_columns.contains(&false)
    }

    /// It can be called once, after the last row.
    pub fn result(&mut self) -> Result<FilterResult> {
        let (started, filter) = (Instant::now(), &self.filter);
        let (settings, rows) = (&filter.settings, self.kalman.rows);
        let mut forecast = None;
        if self.future.nrows() > 0 && !filter.model.structure().reads_observations {
            let table = ExactTable::new(filter.foreseen_names(), &forecast_options(settings));
            self.kalman
                .forecast(self.future.view(), forecast.insert(table))?;
        }
        let is_sampled =
            settings.has_summaries() && (self.has_inexact_columns() || needs_particles(filter));
        let laws = self.kalman.laws.as_ref().filter(|_| is_sampled && rows > 0);
        let sampled = laws.map(|laws| self.sample(filter, laws)).transpose()?;

        let [filtered, predicted, forecast] = [
            self.kalman.filtered.take(),
            self.kalman.predicted.take(),
            forecast,
        ]
        .map(|table| table.map(|table| table.estimates));
        let sampled_one = sampled.as_ref();
        let filtered = self.merged(filtered, sampled_one.map(FilterResult::filtered));
        let predicted = self.merged(predicted, sampled_one.and_then(FilterResult::predicted));
        let mut tables = vec![(
            RowResults::FILTERED,
            filtered.unwrap_or_else(|| no_columns(rows)),
        )];
        tables.extend(predicted.map(|table| (RowResults::PREDICTED, table)));
        if filter.model.structure().reads_observations {
            let checked = sampled_one.and_then(|sampled| sampled.rows.estimates(CHECKED).ok());
            tables.extend(checked.map(|table| (CHECKED, table.clone())));
        }
        let size = Request::new(settings.replicate_count(), settings.particle_count(), 0);
        let mut rows = RowResults::known(std::mem::take(&mut self.kalman.running), &size, tables);
        rows.elapsed = self.elapsed + started.elapsed();

        let mut result = FilterResult::of_rows(
            FilterMethod::Kalman,
            settings.particle_count(),
            settings.seed.unwrap_or_default(),
            rows,
            self.info.clone(),
        );
        result.forecast = self.merged(forecast, sampled_one.and_then(FilterResult::forecast));
        result.final_particles = sampled.map_or(Vec::new(), |sampled| sampled.final_particles);
        Ok(result)
    }
}

/// An observation that the model reads has to be drawn before the steps after it can be foreseen.
fn needs_particles(filter: &ParticleFilter) -> bool {
    let settings = &filter.settings;
    let foresees = settings.has_predictions() || settings.horizon().steps() > 0;
    settings.final_particles || (foresees && filter.model.structure().reads_observations)
}

fn no_columns(rows: usize) -> Estimates {
    let mut table = Estimates::default();
    (0..rows).for_each(|_| table.push(&Default::default()));
    table
}

impl Algorithm for ExactRun<'_> {
    type Output = FilterResult;

    fn advance(&mut self, steps: usize) -> Result<()> {
        let (started, series) = (Instant::now(), &self.inputs.series);
        for row in (self.kalman.rows..series.nrows()).take(steps) {
            self.kalman.advance(series.row(row))?;
        }
        self.elapsed += started.elapsed();
        Ok(())
    }

    fn progress(&self) -> Progress {
        Progress::new(self.kalman.rows, self.data.nrows(), self.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        &self.info
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&schema::Kalman {
            rows: self.kalman.rows,
        })
    }

    /// Taking the rows again costs about as much as reading their results would.
    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        self.advance(file.item::<schema::Kalman>()?.rows)
    }

    fn finish(mut self, provenance: Provenance) -> Result<FilterResult> {
        Ok(self.result()?.with_provenance(provenance))
    }
}
