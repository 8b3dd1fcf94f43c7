//! Weighted sums over the filters of a group, particle by particle.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::ArrayView2;

use super::{Float, Request};
use crate::{Error, Result};

/// The weight that each unit gives to each other's value. Only the entries that are not 0 take time and memory.
#[derive(Clone, Debug)]
pub struct Coupling {
    id: u64,
    /// Where each unit's entries start, then their number.
    starts: Vec<u32>,
    sources: Vec<u32>,
    weights: Vec<f64>,
}

impl Coupling {
    /// From a square matrix, whose row u has the weights in unit u's sum.
    ///
    /// # Errors
    /// If it is not square, or a weight is not finite.
    pub fn dense(matrix: ArrayView2<f64>) -> Result<Self> {
        let (rows, columns) = matrix.dim();
        if rows != columns {
            return Err(refusal(format!("it has {rows} rows but {columns} columns")));
        }
        Self::sparse(
            rows,
            matrix
                .indexed_iter()
                .map(|((to, from), &weight)| (to, from, weight)),
        )
    }

    /// From `(to, from, weight)` entries among this many units: unit `to` adds `weight` × unit `from`'s value.
    ///
    /// # Errors
    /// If a unit is out of range, a pair comes twice, or a weight is not finite.
    pub fn sparse(
        units: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        super::check_count("number of units", units, 1, super::MAX_FILTERS)?;
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|&(to, from, _)| (to, from));
        for (index, &(to, from, weight)) in entries.iter().enumerate() {
            let fault = if to.max(from) >= units {
                format!("is beyond its {units} units")
            } else if !weight.is_finite() {
                format!("is {weight}")
            } else if index > 0 && (entries[index - 1].0, entries[index - 1].1) == (to, from) {
                "comes twice".to_owned()
            } else {
                continue;
            };
            return Err(refusal(format!("the entry at ({to}, {from}) {fault}")));
        }
        entries.retain(|entry| entry.2 != 0.0);
        super::check_count("number of weights", entries.len(), 0, u32::MAX as usize)?;
        let start = |unit| entries.partition_point(|entry| entry.0 < unit) as u32;
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            starts: (0..=units).map(start).collect(),
            sources: entries.iter().map(|entry| entry.1 as u32).collect(),
            weights: entries.iter().map(|entry| entry.2).collect(),
        })
    }

    /// How many units it is among.
    pub fn units(&self) -> usize {
        self.starts.len() - 1
    }

    /// The units in this one's sum, in rising order, with their weights.
    pub fn row(&self, unit: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        (self.starts[unit] as usize..self.starts[unit + 1] as usize)
            .map(|k| (self.sources[k] as usize, self.weights[k]))
    }

    /// Unique in the process, so that a device can keep its copy.
    #[doc(hidden)]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The compressed rows: their starts, their sources and their weights.
    #[doc(hidden)]
    pub fn parts(&self) -> (&[u32], &[u32], &[f64]) {
        (&self.starts, &self.sources, &self.weights)
    }
}

fn refusal(reason: String) -> Error {
    Error::setting("coupling", reason)
}

/// Gives each particle a weighted sum of what the particles of its index hold in the other filters of its
/// group. With U units, filter f is unit f mod U of its group. `kernels/exchange.cl` is its twin.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub coupling: Arc<Coupling>,
    /// The scratch columns that are summed. Their sums go to as many columns straight after them.
    pub columns: Range<usize>,
}

impl Exchange {
    pub fn check(&self, request: &Request) -> Result<()> {
        let is_whole = request.filters.is_multiple_of(self.coupling.units());
        match is_whole && self.columns.end + self.columns.len() <= request.scratch {
            true => Ok(()),
            false => Err(Error::setting(
                "inputs",
                "the population does not suit the exchange",
            )),
        }
    }

    /// One filter's sums, from the `values` that each filter holds.
    #[inline(always)]
    pub fn sum<'a, F: Float>(
        &self,
        filter: usize,
        sums: &mut [F],
        values: impl Fn(usize) -> &'a [F],
    ) {
        let unit = filter % self.coupling.units();
        sums.fill(F::default());
        for (source, weight) in self.coupling.row(unit) {
            let weight = F::constant(weight);
            for (sum, &value) in sums.iter_mut().zip(values(filter - unit + source)) {
                *sum = value.mul_add(weight, *sum);
            }
        }
    }
}
