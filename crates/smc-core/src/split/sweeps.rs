//! Each member sweeps its own particles, and every rank puts the results together.

use std::ops::Range;

use super::member::busy;
use super::population::SplitPopulation;
use crate::Result;
use crate::backend::statistics::{Bins, Candidate, Products, TailMasses, sum_over_tiles};
use crate::backend::{Column, Float, Population, Sweeps, TILE};

impl SplitPopulation {
    /// What a sweep gives on each member of each rank, end to end.
    fn gather_sweeps<T: bytemuck::Pod>(
        &mut self,
        mut sweep: impl FnMut(&mut dyn Sweeps, Range<usize>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut here = Vec::new();
        for member in busy(&mut self.members) {
            here.extend(sweep(
                &mut *member.population.sweeps(),
                member.share.filters.clone(),
            )?);
        }
        self.link.gather(&here)
    }
}

impl Sweeps for &mut SplitPopulation {
    fn maxima(&mut self, column: Column) -> Result<Vec<f64>> {
        let of_shares = self.gather_sweeps(|sweeps, _| sweeps.maxima(column))?;
        let mut maxima = vec![f64::NEG_INFINITY; self.partition.request.filters];
        let filters = self
            .partition
            .shares
            .iter()
            .flat_map(|share| share.filters.clone());
        for (filter, value) in filters.zip(of_shares) {
            maxima[filter] = f64::from_rank(maxima[filter].rank().max(value.rank()));
        }
        Ok(maxima)
    }

    /// Only the sums of each branch travel, or those of each filter if filters are whole.
    fn product_sums(&mut self, products: &Products, first_sums: &[f64]) -> Result<Vec<f64>> {
        let (pairs, precision) = (
            products.pairs_after(first_sums).len(),
            self.info().precision,
        );
        let tiles = self
            .partition
            .branch
            .map_or(self.partition.request.tiles(), |particles| particles / TILE);
        let width = first_sums.len() / self.partition.request.filters;
        self.gather_sweeps(|sweeps, filters| {
            let sums = sweeps.product_sums(
                products,
                &first_sums[filters.start * width..filters.end * width],
            )?;
            let branches = sums.chunks(tiles * pairs);
            Ok(branches
                .flat_map(|sums| sum_over_tiles(sums, pairs, precision))
                .collect())
        })
    }

    fn sample(&mut self, column: Column) -> Result<Vec<f64>> {
        let gap = self.partition.shares.len();
        self.gather_sweeps(|sweeps, _| {
            Ok(sweeps.sample(column)?.into_iter().step_by(gap).collect())
        })
    }

    fn histogram(&mut self, column: Column, bins: Bins) -> Result<Vec<u64>> {
        let all = self.gather_sweeps(|sweeps, _| sweeps.histogram(column, bins))?;
        let total = |bin: usize| all[bin..].iter().step_by(Bins::COUNT).sum();
        Ok((0..Bins::COUNT).map(total).collect())
    }

    fn candidates(
        &mut self,
        column: Column,
        bins: Bins,
        is_chosen: &[bool],
    ) -> Result<Vec<Candidate>> {
        self.gather_sweeps(|sweeps, _| {
            let mut candidates = sweeps.candidates(column, bins, is_chosen)?;
            Candidate::merge(&mut candidates);
            Ok(candidates)
        })
    }

    fn tail_masses(&mut self, column: Column, thresholds: &[f64]) -> Result<Vec<TailMasses>> {
        let of_shares = self.gather_sweeps(|sweeps, _| sweeps.tail_masses(column, thresholds))?;
        let filters = self.partition.request.filters;
        let places = self.partition.shares.iter().flat_map(|share| {
            let of_threshold = move |k| {
                share
                    .filters
                    .clone()
                    .map(move |filter| k * filters + filter)
            };
            (0..thresholds.len()).flat_map(of_threshold)
        });
        let mut masses = vec![[0; 2]; thresholds.len() * filters];
        for (place, [below, through]) in places.zip(of_shares) {
            masses[place] = [masses[place][0] + below, masses[place][1] + through];
        }
        Ok(masses)
    }
}
