//! Takes a population's numbers out of its backend and puts them back, a chunk at a time.

use std::ops::Range;

use super::Ensemble;
use crate::Result;
use crate::backend::{Column, Total, check_count};
use crate::scratch::Scratch;

/// The most entries that the host holds at once. It is part of the format of checkpoints.
const CHUNK: usize = 1 << 20;

impl Ensemble {
    /// Hands over each component of the states, and then the log-weights. A pass must have run.
    pub fn export(&mut self, mut put: impl FnMut(&[f64]) -> Result<()>) -> Result<()> {
        let states = (0..self.request.columns).map(Column::State);
        (states.chain([Column::LogWeight]))
            .try_for_each(|column| self.export_column(column, &mut put))
    }

    /// Queues the return of what [`Self::export`] gave. The ensemble must just have restarted, so
    /// that adding the saved log-weights restores them exactly. `take` is told how many are due.
    pub fn import(&mut self, mut take: impl FnMut(usize) -> Result<Vec<f64>>) -> Result<()> {
        self.reserve(Scratch::LOG_WEIGHTS)?;
        let states = (0..self.request.columns).map(Column::State);
        (states.chain([Column::Scratch(0)]))
            .try_for_each(|column| self.import_column(column, &mut take))?;
        self.absorb(Scratch::LOG_WEIGHTS)
    }

    pub fn export_column(
        &mut self,
        column: Column,
        mut put: impl FnMut(&[f64]) -> Result<()>,
    ) -> Result<()> {
        self.chunks()
            .try_for_each(|(filter, range)| put(&self.population.read(column, filter, range)?))
    }

    pub fn import_column(
        &mut self,
        column: Column,
        mut take: impl FnMut(usize) -> Result<Vec<f64>>,
    ) -> Result<()> {
        self.chunks().try_for_each(|(filter, range)| {
            self.population
                .write(column, filter, range.start, &take(range.len())?)
        })
    }

    /// A state column of every filter, one after another, in one transfer.
    pub fn read_state(&mut self, column: usize) -> Result<Vec<f64>> {
        check_count("column", column + 1, 1, self.request.columns)?;
        let size = [self.request.filters, self.request.particles];
        self.population.read_all(Column::State(column), size)
    }

    /// Overwrites a state or scratch column of one filter.
    pub fn write(&mut self, column: Column, filter: usize, values: &[f64]) -> Result<()> {
        self.check_filter(filter)?;
        check_count("number of values", values.len(), 0, self.request.particles)?;
        self.population.write(column, filter, 0, values)
    }

    /// Waits for the queue, as [`Self::settle`] does, and keeps none of its entries.
    pub fn discard_reports(&mut self) -> Result<()> {
        self.settle()?;
        self.entries.clear();
        Ok(())
    }

    /// Ends an import into a population that is [settled](Self::settle). Its statuses count from here.
    pub fn finish_import(&mut self) -> Result<()> {
        self.discard_reports()?;
        for status in &mut self.statuses {
            status.log_normalizing_constant = 0.0;
        }
        Ok(())
    }

    /// Ends an import into a batch, whose [totals](Self::totals) go on from these. A filter that had
    /// died in any way counts as having collapsed at the import.
    pub fn finish_import_with(&mut self, log_normalizing_constants: &[f64]) -> Result<()> {
        self.totals()?;
        for (total, &saved) in self.totals.iter_mut().zip(log_normalizing_constants) {
            match saved.is_finite() {
                true => total.log_normalizing_constant = saved,
                false => {
                    *total = Total {
                        log_normalizing_constant: f64::NEG_INFINITY,
                        ..Total::START
                    }
                }
            }
        }
        Ok(())
    }

    /// The filter and the particles of each chunk of a column.
    pub(super) fn chunks(&self) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let particles = self.request.particles;
        (0..self.request.filters).flat_map(move |filter| {
            let starts = (0..particles).step_by(CHUNK);
            starts.map(move |start| (filter, start..particles.min(start + CHUNK)))
        })
    }
}
