//! Weighted quantiles, found a few bits at a time from the backend's histograms.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Ensemble;
use crate::backend::{Bins, Column, check_count};
use crate::{Error, Result};

/// All masses together must fit in 64 bits.
const MOST_PARTICLES: usize = u32::MAX as usize;

impl Ensemble {
    /// For each probability, the smallest value with at least that share of the weight at or below
    /// it. Living filters count equally. A pass must have run.
    pub fn quantiles(&mut self, column: Column, probabilities: &[f64]) -> Result<Vec<f64>> {
        let all = self.request.filters * self.request.particles;
        check_count("number of particles for quantiles", all, 1, MOST_PARTICLES)?;
        let mut known = HashMap::new();
        let quantile = |&probability| self.quantile(column, probability, &mut known);
        probabilities.iter().map(quantile).collect()
    }

    fn quantile(
        &mut self,
        column: Column,
        probability: f64,
        known: &mut HashMap<Bins, Vec<u64>>,
    ) -> Result<f64> {
        let (mut bins, mut wanted) = (Bins::EVERYTHING, 0);
        loop {
            let masses = match known.entry(bins) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.population.histogram(column, bins)?),
            };
            if bins == Bins::EVERYTHING {
                let total: u64 = masses.iter().sum();
                wanted = ((probability * total as f64).ceil() as u64)
                    .min(total)
                    .max(1);
            }
            let bin = masses.iter().position(|&mass| {
                let is_here = wanted <= mass;
                wanted -= if is_here { 0 } else { mass };
                is_here
            });
            let bin = bin.ok_or_else(|| Error::Backend("its histograms do not add up".into()))?;
            if let Some(number) = bins.only_number(bin, self.info().precision) {
                return Ok(number);
            }
            bins = bins.inside(bin);
        }
    }
}
