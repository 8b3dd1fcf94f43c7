//! Launches the kernel of `shards.cl`.

use smc_core::Result;
use smc_core::backend::ShardRange;

use super::OpenCl;
use super::arrays::Arrays;
use super::combine::BlockCombiner;
use super::launch::{Launch, launch_items};
use crate::source::with_foundations;
use crate::{Buffer, Kernel, Plain};

pub(super) struct ShardKernels {
    pub is_by_blocks: bool,
    pub branches: usize,
    pub blocks: BlockCombiner,
    kernel: Kernel,
    starts: Buffer<u64>,
}

impl ShardKernels {
    pub fn new(backend: &OpenCl, range: ShardRange, sizes: Launch) -> Result<Self> {
        let kernels = [smc_kernels::COMBINE, smc_kernels::SHARDS].join("\n");
        let program = backend.build_ours(&with_foundations(backend.dialect, &kernels))?;
        let branches = match range.is_by_blocks {
            true => sizes.blocks(),
            false => sizes.tiles as usize,
        };
        Ok(Self {
            is_by_blocks: range.is_by_blocks,
            branches,
            blocks: BlockCombiner::new(backend, &program, sizes)?,
            kernel: program.kernel("lay_out_shard")?,
            starts: backend.manager().buffer(branches + 1)?,
        })
    }

    /// Takes the position at which each branch starts, then the end.
    pub fn lay_out(&mut self, arrays: &Arrays, starts: &[u64], launch: Launch) -> Result<()> {
        self.starts.send(starts)?;
        self.kernel.set_args(
            0,
            (
                &self.starts,
                u32::from(self.is_by_blocks),
                &arrays.tile_nodes[0],
                &self.blocks.nodes,
                &self.blocks.tile_cumulative,
                &arrays.spans,
                &arrays.first_feeders,
                Plain(launch),
            ),
        )?;
        launch_items(&self.kernel, launch.tiles as usize)
    }
}
