//! Some units' filters, side by side in one population.

use std::sync::Arc;
use std::time::Duration;

use ndarray::{Array2, ArrayView2};
use smc_core::random::Key;
use smc_core::{Backend, Error, Particle, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{
    CheckpointReader, CheckpointWriter, CompiledStep, ParticleSystem, Size, UnitResults, has_gaps,
};

use super::members::Members;

/// A wave of this many particles for each rank keeps the largest GPU busy.
const WAVE_PARTICLES: usize = 1 << 24;
/// A unit that has ended runs on idly, so a wave's lengths differ by at most a half and this many rows.
const IDLE_ROWS: usize = 32;

/// What a panel's waves have in common.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub members: &'a Members,
    pub series: &'a [Array2<f64>],
    pub backend: &'a dyn Backend,
    pub seed: u64,
}

pub(crate) struct Wave {
    /// From the shortest to the longest.
    pub units: Vec<usize>,
    pub system: ParticleSystem,
    pub results: Vec<UnitResults>,
    pub rows_done: usize,
}

impl Wave {
    /// With as many of the `waiting` units as can run together, each on these `streams` of its own seed.
    pub fn new(
        setting: Setting,
        step: &Arc<CompiledStep>,
        mut waiting: Vec<usize>,
        particles: usize,
        streams: &[u64],
    ) -> Result<Self> {
        let Setting {
            members,
            series,
            backend,
            seed,
        } = setting;
        let can_part = members.links.is_none();
        if can_part {
            let gaps = |unit: usize| series[unit].rows().into_iter().map(|row| step.is_gap(row));
            waiting.sort_by_key(|&unit| series[unit].nrows());
            let longest = waiting[waiting.len() - 1];
            waiting.retain(|&unit| {
                2 * series[unit].nrows() + IDLE_ROWS >= series[longest].nrows()
                    && gaps(unit).zip(gaps(longest)).all(|(a, b)| a == b)
            });
            let most = WAVE_PARTICLES * backend.communicator().size()
                / particles.saturating_mul(streams.len());
            waiting.drain(..waiting.len().saturating_sub(most.max(1)));
        }
        let mut system = loop {
            let size = Size::particles(particles)
                .filters(waiting.len() * streams.len())
                .rows(series[waiting[0]].nrows());
            match ParticleSystem::new(backend, step, size, 0) {
                Err(Error::Memory { .. }) if can_part && waiting.len() > 1 => {
                    drop(waiting.drain(..waiting.len() / 2))
                }
                other => break other?,
            }
        };
        system.check_rows(waiting.iter().map(|&unit| series[unit].nrows()).sum())?;
        system.prepare(waiting.iter().any(|&unit| has_gaps(series[unit].view())))?;

        let own = |&unit: &usize| {
            let values = members.models[unit].parameter_values(backend.precision());
            values.map_err(|error| error.in_unit(members.name(unit)))
        };
        let values: Vec<Vec<f64>> = waiting.iter().map(own).collect::<Result<_>>()?;
        system.parameters = step.inputs().parameter_values(system.filters());
        (system.parameters).set_each(system.parameters.model(), |filter| {
            &values[filter % values.len()]
        })?;
        let seeds = Vec::from_iter(
            waiting
                .iter()
                .map(|&unit| members.panel.units[unit].seed(seed)),
        );
        let keys = streams
            .iter()
            .flat_map(|&stream| seeds.iter().map(move |&seed| Key::new(seed, stream)));
        system.ensemble.restart_on_keys(keys)?;
        Ok(Self {
            results: system.new_unit_results(waiting.len()),
            units: waiting,
            system,
            rows_done: 0,
        })
    }

    pub fn rows(&self, series: &[Array2<f64>]) -> usize {
        series[self.units[self.units.len() - 1]].nrows()
    }

    pub fn elapsed(&self) -> Duration {
        self.results
            .iter()
            .map(|results| results.rows.elapsed)
            .sum()
    }

    /// Runs this many further rows, or all that are left. Only a collapse leaves the other units to go on.
    pub fn advance(&mut self, setting: Setting, rows: usize) -> Result<()> {
        let end = self
            .rows(setting.series)
            .min(self.rows_done.saturating_add(rows));
        let own: Vec<ArrayView2<f64>> = self
            .units
            .iter()
            .map(|&unit| setting.series[unit].view())
            .collect();
        self.system
            .advance_units(&own, self.rows_done..end, &mut self.results)?;
        self.rows_done = end;
        // A fault spreads to coupled units, so the earliest is the cause.
        let faulty = (self.units.iter().zip(&mut self.results))
            .filter(|(_, results)| !matches!(results.failure, None | Some(Error::Collapse { .. })));
        match faulty.min_by_key(|(_, results)| results.rows.rows()) {
            Some((&unit, results)) => Err(results
                .failure
                .take()
                .expect("it has failed")
                .in_unit(setting.members.name(unit))),
            None => Ok(()),
        }
    }

    pub fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        let saved = |results: &UnitResults| (results.rows.saved(), results.failure.is_some());
        file.item(&(
            self.rows_done,
            Vec::from_iter(self.results.iter().map(saved)),
        ))?;
        file.population(&mut self.system.ensemble)
    }

    pub fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let (rows_done, saved): (usize, Vec<(schema::Pass, bool)>) = file.item()?;
        for (results, (pass, has_collapsed)) in self.results.iter_mut().zip(saved) {
            results.rows.restore(pass);
            results.failure = has_collapsed.then(|| Error::collapse(results.rows.rows()));
        }
        self.rows_done = rows_done;
        file.population(&mut self.system.ensemble)?;
        self.system.ensemble.totals().map(drop)
    }
}
