//! Launches the kernel of `histogram.cl`.

use smc_core::Result;
use smc_core::backend::{Bins, TILE};

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::{Launch, launch_groups};
use super::numbers::Numbers;
use super::pacer::Pacer;
use crate::source::{Cost, with_foundations};
use crate::{Buffer, Kernel, Plain};

/// Enough to fill a large GPU. Each adds its own bins to the total, so more would only collide.
const MOST_GROUPS: usize = 1024;
/// For each particle, where many wait to add to one bin.
const COST: Cost = Cost::fixed(100);

pub(super) struct Histogram {
    kernel: Kernel,
    pacer: Pacer,
    /// Each bin's low word, then its high one.
    masses: Buffer<u32>,
}

impl Histogram {
    pub fn new(backend: &OpenCl) -> Result<Self> {
        let source = with_foundations(backend.dialect, smc_kernels::HISTOGRAM);
        Ok(Self {
            kernel: backend.build_ours(&source)?.kernel("histogram")?,
            pacer: Pacer::new(backend.manager(), COST, TILE),
            masses: backend.manager().buffer(2 * Bins::COUNT)?,
        })
    }

    pub fn run(
        &mut self,
        arrays: &Arrays,
        (columns, column): (&Numbers, usize),
        bins: Bins,
        launch: Launch,
    ) -> Result<Vec<u64>> {
        self.masses.fill(0)?;
        self.pacer.run(launch.all_tiles(), 1, |tiles| {
            self.kernel.set_args(
                0,
                (
                    columns,
                    column as u32,
                    &arrays.cumulative[0],
                    &arrays.spans,
                    &arrays.roots,
                    bins.lowest_key,
                    bins.shift,
                    &self.masses,
                    Plain(launch),
                    tiles.start as u32,
                    tiles.end as u32,
                ),
            )?;
            launch_groups(&self.kernel, tiles.len().min(MOST_GROUPS))
        })?;
        let words = self.masses.read(..)?;
        let join = |&[low, high]: &[u32; 2]| u64::from(high) << 32 | u64::from(low);
        Ok(words.as_chunks().0.iter().map(join).collect())
    }
}
