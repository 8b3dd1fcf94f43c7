//! What a filter under way can tell of the present and the future.

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2};
use smc_core::graph::Program;
use smc_core::{Ensemble, Result, memory};
use smc_model::Real;
use smc_model::derive::{self, Part};

use super::plan::foreseen;
use super::{FilterResult, OnlineFilter, ParticleFilter};
use crate::schedule::{MAX_STEPS, Schedule, Slot, inputs};
use crate::summary::Summariser;
use crate::{Estimates, Horizon};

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
        self.check_running()?;
        let summariser = self.settings.model.derive(|model| {
            let values = functions(&model.columns());
            let names = (1..=values.len()).map(|k| format!("f[{k}]")).collect();
            smc_core::backend::check_count("number of functions", values.len(), 1, usize::MAX)?;
            Summariser::new(names, values, &self.settings.extras, Slot::Prediction)
        })?;
        let (schedule, step) = (
            Schedule::default().summarise(&summariser, ()),
            self.position.row.saturating_sub(1),
        );
        let given = (&self.parameters, self.last_row.view());
        collect(
            &schedule,
            &mut self.ensemble,
            step,
            given,
            summariser.estimates(),
        )
    }

    /// The states and observations of further steps, given the data so far. `steps` is their
    /// number, or the covariates of each. The filter stays as it is.
    ///
    /// Unless the filter was given other quantiles, it has those at 0.025 and 0.975.
    ///
    /// # Errors
    /// If there are no particles yet, the covariates are wrong, or a particle turns NaN.
    pub fn forecast<'a>(&mut self, steps: impl Into<Horizon<'a>>) -> Result<Estimates> {
        self.check_running()?;
        let (horizon, settings) = (steps.into(), &self.settings);
        let (columns, advance, summariser) = plan_forecast(settings, horizon.steps())?;
        let series = horizon.series(
            settings.model.layout(),
            self.position,
            self.ensemble.info().precision,
        )?;
        let schedule = Schedule::default()
            .then([Slot::Forecast.map(&advance)])
            .summarise(&summariser, ());
        let mut future = self.ensemble.fork(columns, self.result.seed())?;
        let given = (&self.parameters, series.view());
        collect(
            &schedule,
            &mut future,
            self.position.row,
            given,
            summariser.estimates(),
        )
    }

    /// Refuses before the first step a forecast that would be refused after the last.
    pub(super) fn check_forecast(&self, settings: &ParticleFilter) -> Result<()> {
        if settings.forecast == 0 {
            return Ok(());
        }
        let (columns, ..) = plan_forecast(settings, settings.forecast)?;
        let precision = self.ensemble.info().precision;
        settings
            .horizon()
            .series(settings.model.layout(), self.position, precision)?;
        self.ensemble.check_fork(columns)
    }

    /// The result, with the forecast and the final particles if the settings ask for them.
    pub fn finish(mut self) -> Result<FilterResult> {
        self.conclude()?;
        Ok(self.result)
    }

    pub(crate) fn conclude(&mut self) -> Result<()> {
        self.check_not_failed()?;
        let started = Instant::now();
        if self.settings.forecast > 0 {
            let settings = self.settings.clone();
            self.result.forecast = Some(self.forecast(settings.horizon())?);
        }
        if self.settings.final_particles && self.check_running().is_ok() {
            self.result.final_particles = self.particles()?;
        }
        self.result.elapsed += started.elapsed();
        Ok(())
    }
}

/// The components of a forecast's particles, their move and their summary, if its rows would fit.
fn plan_forecast(
    settings: &ParticleFilter,
    steps: usize,
) -> Result<(usize, Arc<Program>, Arc<Summariser>)> {
    smc_core::backend::check_count("number of steps", steps, 0, MAX_STEPS)?;
    let columns = settings.model.state_names().len() + settings.model.observation_names().len();
    let mut extras = settings.extras.clone();
    if extras.probabilities.is_empty() {
        extras.probabilities = INTERVAL.to_vec();
    }
    let (advance, summariser) = settings.model.derive(|model| {
        let (names, values) = foreseen(
            model,
            settings,
            &Vec::from_iter((0..columns).map(derive::column)),
        );
        let advance = model.program(model.simulated(Part::Transition).into())?;
        Ok((
            advance,
            Summariser::new(names, values, &extras, Slot::Forecast)?,
        ))
    })?;
    let series_bytes = 16 * settings.model.layout().width() as u128;
    memory::check_host(steps as u128 * (summariser.bytes() + series_bytes))?;
    Ok((columns, advance, summariser))
}

fn collect(
    schedule: &Schedule<()>,
    ensemble: &mut Ensemble,
    first_step: usize,
    (parameters, series): (&Array2<f64>, ArrayView2<f64>),
    mut estimates: Estimates,
) -> Result<Estimates> {
    let parameters = parameters.row(0).to_vec();
    schedule.run(
        ensemble,
        first_step,
        &inputs(&parameters, series.view()),
        |_, _, summary| {
            summary
                .iter()
                .for_each(|((), summary)| estimates.push(summary));
        },
    )?;
    Ok(estimates)
}
