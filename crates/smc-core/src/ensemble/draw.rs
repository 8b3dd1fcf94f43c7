//! Systematic resampling to any number of children, which leaves the parents as they are.

use super::Ensemble;
use crate::backend::{Column, Drawn, MAX_PARTICLES, check_count};
use crate::placement::systematic_points;
use crate::{Error, Result, Scratch, memory};

/// The most numbers that pass through the host at once.
const CHUNK: usize = 1 << 20;

impl Ensemble {
    /// The rising indices of `count` particles drawn by weight from each filter, or None if it has
    /// collapsed. Each `step` has its own random offset. It [settles](Self::settle) first.
    pub fn draw_indices(&mut self, count: usize, step: u32) -> Result<Vec<Option<Vec<usize>>>> {
        check_count("number of draws", count, 1, MAX_PARTICLES)?;
        memory::check_host(8 * count as u128 * self.request.filters as u128)?;
        let mut indices = vec![None; self.request.filters];
        self.draw_in_chunks(count, 0, step, |filter, _, drawn| {
            let of_filter: &mut Vec<usize> = indices[filter].get_or_insert_default();
            of_filter.extend(drawn.parents.iter().map(|&parent| parent as usize));
            Ok(())
        })?;
        Ok(indices)
    }

    /// Restarts `target` on its streams, as the children of [`Self::draw_indices`]. They take as many
    /// columns as both populations have. A filter that has collapsed here does so there too.
    pub fn resample_into(&mut self, target: &mut Self, step: u32) -> Result<()> {
        let (filters, found) = (self.request.filters, target.request.filters);
        if found != filters {
            let reason = format!("{filters} cannot be resampled into {found}");
            return Err(Error::setting("number of filters", reason));
        }
        let (count, columns) = (
            target.request.particles,
            self.request.columns.min(target.request.columns),
        );
        self.draw_in_chunks(count, columns, step, |filter, first, drawn| {
            (0..columns).try_for_each(|k| {
                let column = Vec::from_iter(drawn.states[k..].iter().step_by(columns).copied());
                target
                    .population
                    .write(Column::State(k), filter, first, &column)
            })
        })?;
        target.restart_on_same_streams()?;
        if self
            .statuses
            .iter()
            .all(|status| status.collapsed_at.is_none())
        {
            return Ok(());
        }
        target.reserve(Scratch::LOG_WEIGHTS)?;
        let mut chunks = target.chunks();
        target.import_column(Column::Scratch(0), |length| {
            let collapse = chunks
                .next()
                .and_then(|(filter, _)| self.statuses[filter].collapsed_at);
            Ok(vec![collapse.map_or(0.0, |_| f64::NEG_INFINITY); length])
        })?;
        target.absorb(Scratch::LOG_WEIGHTS)?;
        target.settle()?;
        target.entries.clear();
        Ok(())
    }

    /// Gives `take` a living filter, the first of some children, and their parents.
    fn draw_in_chunks(
        &mut self,
        count: usize,
        columns: usize,
        step: u32,
        mut take: impl FnMut(usize, usize, Drawn) -> Result<()>,
    ) -> Result<()> {
        self.weigh_if_fresh(step)?;
        self.settle()?;
        let at_once = CHUNK / (1 + columns);
        let is_living = |&filter: &usize| self.statuses[filter].collapsed_at.is_none();
        for filter in (0..self.request.filters).filter(is_living) {
            let point = systematic_points(self.keys[filter], step, self.request.particles, count);
            for first in (0..count).step_by(at_once) {
                let points = Vec::from_iter((first..count.min(first + at_once)).map(&point));
                take(
                    filter,
                    first,
                    self.population.draw(filter, &points, columns)?,
                )?;
            }
        }
        Ok(())
    }
}
