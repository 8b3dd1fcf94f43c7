//! The ensemble Kalman filter as the driver runs it, on one series or on coupled units together.

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Column, MAX_COLUMNS, check_count, with_fallback};
use smc_core::{Backend, BackendInfo, Error, Particle, Result, memory};
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, CompiledStep, Driver, Input, Inputs, Matrix,
    Mutation, Part, PerFilter, Progress, Provenance, RowResults, RunIdentity, Schedule, Step,
};

use super::analysis::Forecast;
use crate::filter::{FilterMethod, FilterResult, ParticleFilter};
use crate::host_threads;
use crate::panel::{Members, Panel, Setting, Unit, Wave};
use crate::warning::Warning;

const USUAL_MEMBERS: usize = 1000;
const USUAL_REPLICATES: usize = 4;

impl ParticleFilter {
    pub(crate) fn ensemble_kalman(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<FilterResult> {
        let run = || {
            let members = Members::new(
                &Panel::new([Unit::new("", &data)])?,
                &self.model.for_data(data)?,
            )?;
            Ok(self
                .joint_ensemble_kalman(driver, backend, &members)?
                .0
                .remove(0))
        };
        run().map_err(Error::without_unit)
    }

    /// Each unit's result, which has the likelihood of them all, and the seed.
    pub(crate) fn joint_ensemble_kalman(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        members: &Members,
    ) -> Result<(Vec<FilterResult>, u64)> {
        let settings = &self.settings;
        if settings.has_predictions()
            || settings.horizon().steps() > 0
            || settings.final_particles
            || !settings.summary_options().is_empty()
        {
            return Err(Error::setting(
                "settings",
                "the ensemble Kalman filter gives only the likelihood, and the states' means and sds",
            ));
        }
        let (size, inflation) = (
            settings.particles.unwrap_or(USUAL_MEMBERS),
            settings.inflation.unwrap_or(1.0),
        );
        check_count("number of particles", size, 2, usize::MAX)?;
        check_count(
            "number of observations in a row",
            members.len() * self.model.observation_names().len(),
            1,
            MAX_COLUMNS,
        )?;
        if !(inflation.is_finite() && inflation > 0.0) {
            return Err(Error::setting(
                "inflation",
                format!("{inflation} is not a positive number"),
            ));
        }
        let replicates = settings
            .replicates
            .unwrap_or(if settings.particles.is_some() {
                1
            } else {
                USUAL_REPLICATES
            });
        let (steps, series) = (
            Steps::new(self, members)?,
            members.series(host_threads::of(backend), backend.precision())?,
        );
        let identity = || {
            members
                .identity(RunIdentity::new("filter", &members.models[0]).with_settings(settings)?)
        };
        let mut driver = driver
            .seed(settings.seed)
            .checkpoint(self.checkpoint.clone());
        with_fallback(backend, |backend| {
            driver.run_on(backend, members.data(0), &identity, |seed| {
                let (setting, streams) = (
                    Setting {
                        members,
                        series: &series,
                        backend,
                        seed,
                    },
                    Vec::from_iter(0..replicates as u64),
                );
                let mut wave = Wave::new(
                    setting,
                    &steps.record,
                    (0..members.len()).collect(),
                    size,
                    &streams,
                )?;
                memory::check_host(
                    32 * (wave.system.filters() * size) as u128
                        * steps.record.inputs().columns() as u128,
                )?;
                wave.system
                    .ensemble
                    .reserve_scratch(steps.forecast.scratch())?;
                Ok(EnsembleRun {
                    setting,
                    steps: &steps,
                    wave,
                    inflation,
                })
            })
        })
    }
}

/// A row runs the first, then the host's update, then the second. They have the same inputs.
struct Steps {
    forecast: Arc<CompiledStep>,
    /// Adds the row's likelihood, and summarises the states.
    record: Arc<CompiledStep>,
    log_density: Input<PerFilter>,
    /// How many components each observation has, and whether they are whole numbers.
    observations: Vec<(usize, bool)>,
}

impl Steps {
    fn new(filter: &ParticleFilter, members: &Members) -> Result<Self> {
        let (model, mut inputs) = (&filter.model, Inputs::of(&filter.model));
        model.derive(|open| {
            let later = open.observed_moments(Part::Transition)?;
            inputs.column(
                "observations and their moments",
                later.mutation.columns.len() - model.state_names().len(),
            );
            let log_density = inputs.parameter("log-density of the row", 1);
            let mut first = Schedule::new();
            for &part in open.first_parts() {
                first = first.mutate(if open.is_observed(part) {
                    open.observed_moments(part)?.mutation
                } else {
                    open.bootstrap(part)
                });
            }
            let forecast = Step::new(
                inputs.clone(),
                first,
                Schedule::new().mutate(later.mutation),
            )
            .compile(open)?;
            let weigh = Mutation {
                columns: Vec::new(),
                log_weight: Some(log_density.real()),
            };
            let record = Schedule::new()
                .mutate(weigh)
                .summarise(RowResults::FILTERED, &filter.summarisers(open)?.1);
            Ok(Self {
                forecast: filter
                    .clone()
                    .linked(members.unweighed_links())
                    .with_links(forecast)?,
                record: Step::repeating(inputs, record).compile(open)?,
                observations: later.observations,
                log_density,
            })
        })
    }
}

struct EnsembleRun<'a> {
    setting: Setting<'a>,
    steps: &'a Steps,
    wave: Wave,
    inflation: f64,
}

impl EnsembleRun<'_> {
    /// Moves the members to this row, and reads their columns: by column, then by filter and member.
    fn forecast(&mut self, row: usize) -> Result<Vec<Array2<f64>>> {
        let (
            Setting {
                members, series, ..
            },
            system,
        ) = (self.setting, &mut self.wave.system);
        let rows = Vec::from_iter(series.iter().map(|series| series.slice(s![row..=row, ..])));
        system.queue_rows(&self.steps.forecast, &rows, row)?;
        if let Some(filter) = system
            .ensemble
            .totals()?
            .iter()
            .position(|total| !total.is_alive())
        {
            return Err(system
                .ensemble
                .failure(filter)?
                .in_unit(members.name(filter % members.len())));
        }
        let shape = (system.filters(), system.particles());
        let read = |column| {
            Ok(
                Array2::from_shape_vec(shape, system.ensemble.read_state(column)?)
                    .expect("it has each filter's members"),
            )
        };
        (0..self.steps.record.inputs().columns())
            .map(read)
            .collect()
    }

    /// Updates the ensemble whose filters start at `first`, and gives the row's log-density.
    fn update(&mut self, columns: &[Array2<f64>], row: usize, first: usize) -> Result<f64> {
        let (members, size) = (self.setting.members, columns[0].ncols());
        let (states, observed) = (
            members.models[0].state_names().len(),
            members.models[0].observation_names().len(),
        );
        // For each observed column: its observation's first, where that one's covariance starts, and if it is a count.
        let (mut places, mut triangle) = (Vec::new(), states + 2 * observed);
        for &(length, is_count) in &self.steps.observations {
            places.extend(vec![(places.len(), triangle, is_count); length]);
            triangle += length * (length + 1) / 2;
        }
        let all = (0..members.len()).flat_map(|unit| (0..observed).map(move |k| (unit, k)));
        let seen = Vec::from_iter(all.filter(|&(unit, k)| !members.data(unit)[[row, k]].is_nan()));
        if seen.is_empty() {
            return Ok(0.0);
        }
        let of_seen = |offset: usize| {
            Matrix::from_fn(seen.len(), size, |i, j| {
                columns[offset + seen[i].1][[first + seen[i].0, j]]
            })
        };
        let noise = |i: usize, j: usize| {
            let ((unit, later), (other, earlier)) = (seen[i.max(j)], seen[i.min(j)]);
            let (start, triangle, _) = places[later];
            if unit != other || places[earlier].0 != start {
                return 0.0;
            }
            let column = triangle + (later - start) * (later - start + 1) / 2 + earlier - start;
            columns[column].row(first + unit).iter().sum::<f64>() / size as f64
        };
        let forecast = Forecast {
            states: Matrix::from_fn(members.len() * states, size, |i, j| {
                columns[i % states][[first + i / states, j]]
            }),
            drawn: of_seen(states),
            means: of_seen(states + observed),
            noise: Matrix::from_fn(seen.len(), seen.len(), noise),
            are_counts: seen.iter().map(|&(_, k)| places[k].2).collect(),
        };
        let values = Vec::from_iter(seen.iter().map(|&(unit, k)| members.data(unit)[[row, k]]));
        let singular = || {
            Error::setting(
                "method",
                format!("at step {}, the ensemble gives the data no spread", row + 1),
            )
        };
        let (updated, log_density) = forecast
            .update(&values, self.inflation)
            .ok_or_else(singular)?;
        for (i, values) in updated.entries().chunks(size).enumerate() {
            (self.wave.system.ensemble).write(
                Column::State(i % states),
                first + i / states,
                values,
            )?;
        }
        Ok(log_density)
    }
}

impl Algorithm for EnsembleRun<'_> {
    type Output = (Vec<FilterResult>, u64);

    fn advance(&mut self, _: usize) -> Result<()> {
        let (started, row, units) = (
            Instant::now(),
            self.wave.rows_done,
            self.setting.members.len(),
        );
        let columns = self.forecast(row)?;
        let firsts = (0..columns[0].nrows()).step_by(units);
        let log_densities: Vec<f64> = firsts
            .map(|first| self.update(&columns, row, first))
            .collect::<Result<_>>()?;
        (self.wave.system.parameters).set_each(self.steps.log_density, |filter| {
            [log_densities[filter / units]]
        })?;
        self.wave.results[0].rows.elapsed += started.elapsed();
        self.wave.advance(self.setting, 1)
    }

    fn progress(&self) -> Progress {
        Progress::new(
            self.wave.rows_done,
            self.wave.rows(self.setting.series),
            self.wave.elapsed(),
        )
    }

    fn backend(&self) -> &BackendInfo {
        self.wave.system.backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        self.wave.save(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        self.wave.restore(file)
    }

    fn finish(self, provenance: Provenance) -> Result<Self::Output> {
        let (seed, size) = (self.setting.seed, self.wave.system.particles());
        let result = |results: smc_engine::UnitResults| {
            let mut result = FilterResult::of_rows(
                FilterMethod::EnsembleKalman,
                size,
                seed,
                results.rows,
                provenance.backend.clone(),
            );
            result.other_warnings.push(Warning::ENSEMBLE_KALMAN);
            result.with_provenance(provenance.clone())
        };
        Ok((self.wave.results.into_iter().map(result).collect(), seed))
    }
}
