//! Carries the block filter's particles past the data. The host summarises each unit's.

use std::sync::Arc;

use ndarray::{Array2, s};
use smc_core::{Error, Particle, Precision, Result, memory};
use smc_engine::{
    CompiledStep, Estimates, Inputs, Part, ParticleSystem, Schedule, Slot, Step, Summary,
    future_series,
};

use super::members::Members;
use super::wave::Setting;
use crate::auto::Plan;
use crate::filter::forecast_options;
use crate::predictive::add_quantity;

pub(super) struct CoupledForecast {
    /// Its particles hold the states, then all that is forecast.
    step: Arc<CompiledStep>,
    series: Vec<Array2<f64>>,
    /// Without rows.
    table: Estimates,
    angles: Vec<String>,
}

impl CoupledForecast {
    /// None unless the settings ask for a forecast.
    pub fn new(members: &Members, plans: &[Plan], precision: Precision) -> Result<Option<Self>> {
        let filter = &plans[0].filter;
        let Some(links) = members
            .links
            .as_ref()
            .filter(|_| filter.settings.horizon().steps() > 0)
        else {
            return Ok(None);
        };
        let (options, names) = (forecast_options(&filter.settings), filter.foreseen_names());
        options.check()?;
        let rows = members.panel.each(|unit, _| {
            let (layout, horizon) = (
                members.models[unit].layout(),
                plans[unit].filter.settings.horizon(),
            );
            let end = layout.end_of(members.data(unit));
            Ok((
                future_series(layout, horizon, end, precision)?,
                horizon.to_covariates(layout, end)?,
            ))
        })?;
        let (series, covariates): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        members.check_in_step(&series, |unit| covariates[unit].view())?;
        let mut inputs = Inputs::of(&filter.model);
        inputs.column("forecast quantities", names.len());
        let (step, angles) = filter.model.derive(|model| {
            let mut mutation = model.simulated(Part::Transition);
            let foreseen = filter.foreseen(model, &mutation.columns).1;
            mutation
                .columns
                .splice(filter.model.state_names().len().., foreseen);
            // A unit takes its neighbours' particles as they come, so they must be equally weighted.
            let schedule = Schedule::new()
                .resample(filter.settings.resampling, 1.0)
                .mutate_in(Slot::Forecast, mutation);
            Ok((
                Step::repeating(inputs, schedule).compile(model)?,
                model.angle_names(),
            ))
        })?;
        Ok(Some(Self {
            step: step.linked(links)?,
            table: Estimates::new(names, options.quantiles),
            series,
            angles,
        }))
    }

    /// A table for each unit, from the filters that are still alive.
    pub fn run(&self, setting: Setting, filters: &mut ParticleSystem) -> Result<Vec<Estimates>> {
        let (members, first_row) = (setting.members, setting.series[0].nrows());
        let (units, particles, states) = (
            members.len(),
            filters.particles(),
            members.models[0].state_names().len(),
        );
        memory::check_host(
            16 * (filters.filters() * particles) as u128 * self.table.names().len() as u128,
        )?;
        let totals = filters.ensemble.totals()?.to_vec();
        let groups = Vec::from_iter((0..totals.len()).step_by(units).filter(|&first| {
            totals[first..][..units]
                .iter()
                .all(|total| total.is_alive())
        }));
        if groups.is_empty() {
            return Err(Error::collapse(first_row - 1));
        }
        let mut future = filters.fork_batch(&self.step)?;
        let mut tables = vec![self.table.clone(); units];
        for ahead in 0..self.series[0].nrows() {
            let row = Vec::from_iter(
                self.series
                    .iter()
                    .map(|series| series.slice(s![ahead..=ahead, ..])),
            );
            future.queue_rows(&self.step, &row, first_row + ahead)?;
            let totals = future.ensemble.totals()?;
            if let Some(filter) = totals
                .iter()
                .position(|total| total.log_normalizing_constant.is_nan())
            {
                return Err(future
                    .ensemble
                    .failure(filter)?
                    .in_unit(members.name(filter % units)));
            }
            let mut summaries = vec![Summary::default(); units];
            for (column, name) in (states..).zip(self.table.names()) {
                let all = future.ensemble.read_state(column)?;
                for (unit, summary) in summaries.iter_mut().enumerate() {
                    let values = groups
                        .iter()
                        .flat_map(|first| &all[(first + unit) * particles..][..particles]);
                    add_quantity(
                        summary,
                        (values.copied().collect(), self.angles.contains(name)),
                        groups.len(),
                        self.table.probabilities(),
                    );
                    if summary.sd.last().is_some_and(|sd| !sd.is_finite()) {
                        return Err(
                            Error::summary(first_row + ahead, name).in_unit(members.name(unit))
                        );
                    }
                }
            }
            (tables.iter_mut().zip(&summaries)).for_each(|(table, summary)| table.push(summary));
        }
        Ok(tables)
    }
}
