//! What a filter under way can tell of the present and the future.

use std::sync::Arc;
use std::time::Instant;

use ndarray::ArrayView2;
use smc_core::backend::check_count;
use smc_core::{Precision, Result, memory};
use smc_engine::{
    CompiledStep, Estimates, Horizon, Inputs, MAX_STEPS, Part, Schedule, Slot, Step, Summariser,
    SummaryOptions, future_series,
};
use smc_model::Real;
use smc_model::derive::Position;

use super::builder::ParticleFilter;
use super::online::OnlineFilter;
use super::result::FilterResult;
use super::settings::FilterSettings;

const LABEL: &str = "outlook";

/// The ends of a forecast's interval, unless other quantiles are asked for.
const INTERVAL: [f64; 2] = [0.025, 0.975];

impl OnlineFilter {
    /// Summarises any functions of the present state, as one row. `functions` runs once, as a
    /// model does, and the results are named `f[1]`, `f[2]` and so on.
    ///
    /// ```
    /// # use smc_infer::OnlineFilter;
    /// fn chance_of_flood(filter: &mut OnlineFilter) -> smc_core::Result<f64> {
    ///     Ok(filter.summarise(|x| vec![x[0].gt(1200.0).into()])?.mean()[[0, 0]])
    /// }
    /// ```
    ///
    /// # Errors
    /// If there are no particles yet, or a function is not finite where the weight is positive.
    pub fn summarise(&mut self, functions: impl FnOnce(&[Real]) -> Vec<Real>) -> Result<Estimates> {
        self.system.check_running()?;
        let (inputs, options) = (
            Inputs::of(&self.filter.model),
            self.filter.settings.summary_options(),
        );
        let step = self.filter.model.derive(|model| {
            let values = functions(&model.columns());
            check_count("number of functions", values.len(), 1, usize::MAX)?;
            let names = Vec::from_iter((1..=values.len()).map(|k| format!("f[{k}]")));
            let summariser = Summariser::new(model, &names, values, &options)?;
            Step::repeating(inputs, Schedule::new().summarise(LABEL, &summariser)).compile(model)
        })?;
        let row = self.position.row.saturating_sub(1);
        Ok((self.system.look(&step, row, self.last_row.view())?).take_estimates(LABEL))
    }

    /// The states and observations of further steps, given the data so far. `steps` is their
    /// number, or the covariates of each. The filter stays as it is.
    ///
    /// Unless the filter was given other quantiles, it has those at 0.025 and 0.975.
    ///
    /// # Errors
    /// If there are no particles yet, the covariates are wrong, or a particle turns NaN.
    pub fn forecast<'a>(&mut self, steps: impl Into<Horizon<'a>>) -> Result<Estimates> {
        self.system.check_running()?;
        let precision = self.system.ensemble.info().precision;
        let (step, series) = plan_forecast(&self.filter, steps.into(), self.position, precision)?;
        let mut future = self.system.fork(&step, self.result.seed())?;
        Ok((future.look(&step, self.position.row, series.view())?).take_estimates(LABEL))
    }

    /// Refuses before the first step a forecast that would be refused after the last of `data`.
    pub(crate) fn check_forecast(
        &self,
        filter: &ParticleFilter,
        data: ArrayView2<f64>,
    ) -> Result<()> {
        let horizon = filter.settings.horizon();
        if horizon.steps() == 0 {
            return Ok(());
        }
        let end = filter.model.layout().past(data, self.position);
        let (step, _) = plan_forecast(filter, horizon, end, self.system.ensemble.info().precision)?;
        self.system.ensemble.check_fork(step.inputs().columns())
    }

    /// The result, with the forecast and the final particles if the settings ask for them.
    pub fn finish(mut self) -> Result<FilterResult> {
        self.system.check_not_failed()?;
        let (started, settings) = (Instant::now(), self.filter.settings.clone());
        if settings.horizon().steps() > 0 {
            self.result.forecast = Some(self.forecast(settings.horizon())?);
        }
        if settings.final_particles && self.system.check_running().is_ok() {
            self.result.final_particles = self.particles()?;
        }
        self.result.rows.elapsed += started.elapsed();
        Ok(self.result)
    }
}

/// The step of a forecast that starts `at` some row, and its checked series.
pub(super) fn plan_forecast(
    filter: &ParticleFilter,
    horizon: Horizon,
    at: Position,
    precision: Precision,
) -> Result<(Arc<CompiledStep>, ndarray::Array2<f64>)> {
    let step = forecast_step(filter, horizon.steps())?;
    Ok((
        step,
        future_series(filter.model.layout(), horizon, at, precision)?,
    ))
}

pub(crate) fn forecast_options(settings: &FilterSettings) -> SummaryOptions {
    let mut options = settings.summary_options();
    if options.quantiles.is_empty() {
        options.quantiles = INTERVAL.to_vec();
    }
    options
}

/// The step that forecasts, if this many of its rows would fit. Its particles hold the states, then the
/// observations.
fn forecast_step(filter: &ParticleFilter, steps: usize) -> Result<Arc<CompiledStep>> {
    check_count("number of steps", steps, 0, MAX_STEPS)?;
    let (mut inputs, options) = (
        Inputs::of(&filter.model),
        forecast_options(&filter.settings),
    );
    let observations = inputs.column("observations", filter.model.observation_names().len());
    let step = filter.model.derive(|model| {
        let (names, values) =
            filter.foreseen(model, &[model.columns(), observations.reals()].concat());
        let schedule = Schedule::new()
            .mutate_in(Slot::Forecast, model.simulated(Part::Transition))
            .summarise(
                LABEL,
                &Summariser::reporting(model, Slot::Forecast, names, values, &options)?,
            );
        Step::repeating(inputs, schedule).compile(model)
    })?;
    let series_bytes = 16 * filter.model.layout().width() as u128;
    memory::check_host(steps as u128 * (step.bytes_per_row() + series_bytes))?;
    Ok(step)
}
