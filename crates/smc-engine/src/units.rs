//! The results of units that run side by side. With U units, filter f is a replicate of unit f mod U.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ndarray::ArrayView2;
use smc_core::backend::{Report, Request};
use smc_core::{Error, Particle, Result};

use crate::results::{PhaseLayout, RowResults};
use crate::rows::{CompiledStep, RowSpan};
use crate::system::{ParticleSystem, Size};

/// One unit's rows so far, and why it could go no further.
#[doc(hidden)]
#[derive(Debug)]
pub struct UnitResults {
    pub rows: RowResults,
    pub failure: Option<Error>,
}

#[doc(hidden)]
impl ParticleSystem {
    /// Results with no rows yet, for each of this many units.
    pub fn new_unit_results(&self, units: usize) -> Vec<UnitResults> {
        let request = Request {
            filters: self.filters() / units,
            ..*self.ensemble.request()
        };
        let empty = |_| UnitResults {
            rows: RowResults::new(self.step(), &request),
            failure: None,
        };
        (0..units).map(empty).collect()
    }

    /// A copy of a batch's particles and weights on the same streams, which goes on by another step.
    pub fn fork_batch(&mut self, step: &Arc<CompiledStep>) -> Result<Self> {
        let size = Size::particles(self.particles()).filters(self.filters());
        let mut fork = Self::allocate(&*self.ensemble.backend(), step, size, 0)?;
        self.ensemble.copy_batch_to(&mut fork.ensemble)?;
        fork.parameters = self.parameters.clone();
        Ok(fork)
    }

    /// Queues a step with the same inputs at some rows, numbered from `first`, with a series for each unit.
    pub fn queue_rows(
        &mut self,
        step: &CompiledStep,
        series: &[ArrayView2<f64>],
        first: usize,
    ) -> Result<()> {
        let rows = RowSpan {
            series: series.iter().map(|one| one.view()).collect(),
            is_start: first == 0,
            ..RowSpan::new(first, series[0].view())
        };
        step.queue(&mut self.ensemble, &mut self.parameters, &rows, |_| Ok(()))
    }

    /// Runs these rows, with a series for each unit as [`RowSpan`] describes. Units fail one by
    /// one. The step may take no quantiles or covariances.
    pub fn advance_units(
        &mut self,
        series: &[ArrayView2<f64>],
        numbers: Range<usize>,
        results: &mut [UnitResults],
    ) -> Result<()> {
        let (step, started, particles) = (
            Arc::clone(self.step()),
            Instant::now(),
            self.particles() as f64,
        );
        let store = self.store.clone();
        let rows = RowSpan::of_batch(series, numbers, store.as_deref());
        step.run(&mut self.ensemble, &mut self.parameters, &rows, |queued| {
            let (layout, reports) = (PhaseLayout::of(&queued), queued.particles.reports()?);
            let numbered = queued
                .rows
                .flat_map(|row| (0..layout.passes()).map(move |pass| (row, pass)));
            let mut own = Report::default();
            for ((row, pass), report) in numbered.zip(&reports) {
                for (unit, results) in results.iter_mut().enumerate() {
                    if results.failure.is_some() || row >= series[unit].nrows() {
                        continue;
                    }
                    let filters = (unit..report.records.len()).step_by(series.len());
                    select(report, filters.clone(), particles, &mut own);
                    let mut faulty =
                        filters.filter(|&filter| report.records[filter].log_increment.is_nan());
                    results.failure = match faulty.next() {
                        Some(filter) => Some(queued.particles.failure(filter)?),
                        None if !own.records.iter().any(|record| record.is_alive()) => {
                            Some(Error::collapse(row))
                        }
                        None => results.rows.take(&layout, (row, pass), &own).err(),
                    };
                }
            }
            Ok(())
        })?;
        let share = started.elapsed() / results.len() as u32;
        results
            .iter_mut()
            .for_each(|results| results.rows.elapsed += share);
        Ok(())
    }
}

/// Makes `own` the report on some of the filters.
fn select(report: &Report, filters: impl Iterator<Item = usize>, particles: f64, own: &mut Report) {
    own.records.clear();
    own.moments.clear();
    for filter in filters {
        let record = own.records.push_mut(report.records[filter]);
        if record.is_alive() {
            // Rounding can take it a hair outside.
            record.ess = record.ess.clamp(1.0, particles);
        }
        own.moments.extend_from_slice(report.moments_of(filter));
    }
}
