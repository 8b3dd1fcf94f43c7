//! Sums scratch columns over the filters of each group.

use ndarray::Axis;
use rayon::prelude::*;
use smc_core::backend::{Exchange, Float, TILE};

use crate::population::CpuPopulation;
use crate::tiles::{row, row_mut};

/// A thread's share is at least this many terms, which is more work than waking it.
const LEAST_TERMS: usize = 1 << 17;

impl<F: Float> CpuPopulation<F> {
    pub fn exchange(&mut self, exchange: &Exchange) {
        let (simd, coupling) = (self.cpu.simd, &exchange.coupling);
        let terms =
            self.request.particles * coupling.parts().1.len().div_ceil(coupling.units()).max(1);
        let halves = (self.filters.iter_mut()).map(|filter| {
            filter
                .scratch
                .view_mut()
                .split_at(Axis(0), exchange.columns.end)
        });
        let (values, mut sums): (Vec<_>, Vec<_>) = halves.unzip();
        let each = sums
            .par_iter_mut()
            .with_min_len(LEAST_TERMS.div_ceil(terms));
        each.enumerate().for_each(|(filter, sums)| {
            for (k, column) in exchange.columns.clone().enumerate() {
                // A tile's sums stay in the cache through all their terms.
                for (tile, sums) in row_mut(sums.view_mut(), k).chunks_mut(TILE).enumerate() {
                    simd.run(
                        #[inline(always)]
                        || {
                            exchange.sum(filter, sums, |source| {
                                &row(values[source].view(), column)[tile * TILE..]
                            })
                        },
                    );
                }
            }
        });
    }
}
