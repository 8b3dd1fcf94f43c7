//! Launches the kernels of `combine.cl`, which follow each pass over a filter of several tiles.

use smc_core::backend::TILE;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::{Launch, launch_groups, nodes_length};
use super::numbers::Numbers;
use crate::source::with_foundations;
use crate::{Buffer, Kernel, Manager, Plain, Program};

/// What is made of a filter's tiles, a block at a time.
pub(super) struct BlockCombiner {
    kernel: Kernel,
    pub nodes: Numbers,
    pub moments: Numbers,
    pub tile_cumulative: Buffer<u32>,
}

impl BlockCombiner {
    /// Takes a program with `combine.cl` in it.
    pub fn new(backend: &OpenCl, program: &Program, sizes: Launch) -> Result<Self> {
        let (manager, precision) = (backend.manager(), backend.precision());
        let length = sizes.filters as usize * nodes_length(sizes.blocks(), precision);
        Ok(Self {
            kernel: program.kernel("combine_blocks")?,
            nodes: Numbers::new(manager, precision, length)?,
            moments: Numbers::new(manager, precision, 0)?,
            tile_cumulative: manager.buffer(0)?,
        })
    }

    pub fn combine(&mut self, manager: &Manager, arrays: &Arrays, launch: Launch) -> Result<()> {
        let groups = launch.filters as usize * launch.blocks();
        (self.moments).reserve(manager, groups * 3 * launch.summaries as usize)?;
        if self.tile_cumulative.is_empty() {
            self.tile_cumulative = manager.buffer(groups * TILE)?;
        }
        self.kernel.set_args(
            0,
            (
                &arrays.tile_nodes[0],
                &arrays.tile_moments[0],
                &self.nodes,
                &self.moments,
                &self.tile_cumulative,
                Plain(launch),
            ),
        )?;
        launch_groups(&self.kernel, groups)
    }
}

pub(super) struct Combiner {
    blocks: BlockCombiner,
    finish_pass: Kernel,
}

impl Combiner {
    pub fn new(backend: &OpenCl, sizes: Launch) -> Result<Self> {
        let program =
            backend.build_ours(&with_foundations(backend.dialect, smc_kernels::COMBINE))?;
        Ok(Self {
            blocks: BlockCombiner::new(backend, &program, sizes)?,
            finish_pass: program.kernel("finish_pass")?,
        })
    }

    pub fn run(
        &mut self,
        manager: &Manager,
        arrays: &Arrays,
        reports: &Numbers,
        launch: Launch,
    ) -> Result<()> {
        let mut children = (&arrays.tile_nodes[0], &arrays.tile_moments[0]);
        if launch.blocks() > 1 {
            self.blocks.combine(manager, arrays, launch)?;
            children = (&self.blocks.nodes, &self.blocks.moments);
        }
        self.finish_pass.set_args(
            0,
            (
                children.0,
                children.1,
                &arrays.tile_nodes[0],
                &self.blocks.tile_cumulative,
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
