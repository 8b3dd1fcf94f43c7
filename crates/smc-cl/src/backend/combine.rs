//! Launches the kernels of `combine.cl`, which follow each pass over a filter of several tiles.

use smc_core::backend::TILE;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::{Launch, launch_groups, nodes_length};
use super::numbers::Numbers;
use crate::source::with_foundations;
use crate::{Buffer, Kernel, Manager, Plain};

pub(super) struct Combiner {
    combine_blocks: Kernel,
    finish_pass: Kernel,
    block_nodes: Numbers,
    block_moments: Numbers,
    tile_cumulative: Buffer<u32>,
}

impl Combiner {
    pub fn new(backend: &OpenCl, sizes: Launch) -> Result<Self> {
        let (manager, precision) = (backend.manager(), backend.precision());
        let program =
            backend.build_ours(&with_foundations(backend.dialect, smc_kernels::COMBINE))?;
        let blocks = if sizes.blocks() > 1 {
            sizes.filters as usize * sizes.blocks()
        } else {
            0
        };
        Ok(Self {
            combine_blocks: program.kernel("combine_blocks")?,
            finish_pass: program.kernel("finish_pass")?,
            block_nodes: Numbers::new(
                manager,
                precision,
                sizes.filters as usize * nodes_length(sizes.blocks(), precision),
            )?,
            block_moments: Numbers::new(manager, precision, 0)?,
            tile_cumulative: manager.buffer(blocks * TILE)?,
        })
    }

    pub fn run(
        &mut self,
        manager: &Manager,
        arrays: &Arrays,
        reports: &Numbers,
        launch: Launch,
    ) -> Result<()> {
        let groups = launch.filters as usize * launch.blocks();
        let mut children = (&arrays.tile_nodes[0], &arrays.tile_moments[0]);
        if launch.blocks() > 1 {
            self.block_moments
                .reserve(manager, groups * 3 * launch.summaries as usize)?;
            let blocks = (&self.block_nodes, &self.block_moments);
            self.combine_blocks.set_args(
                0,
                (
                    children.0,
                    children.1,
                    blocks.0,
                    blocks.1,
                    &self.tile_cumulative,
                    Plain(launch),
                ),
            )?;
            launch_groups(&self.combine_blocks, groups)?;
            children = blocks;
        }
        self.finish_pass.set_args(
            0,
            (
                children.0,
                children.1,
                &arrays.tile_nodes[0],
                &self.tile_cumulative,
                &arrays.roots,
                &arrays.spans,
                &arrays.first_feeders,
                reports,
                Plain(launch),
            ),
        )?;
        launch_groups(
            &self.finish_pass,
            launch.filters as usize * (launch.slices() + launch.summaries as usize),
        )
    }
}
