//! Launches the kernels of `maxima.cl`.

use smc_core::backend::TILE;
use smc_core::graph::Cost;
use smc_core::{Backend, Result};

use super::columns::{COLUMN_PARAMETERS, SweptPopulation};
use crate::backend::numbers::Numbers;
use crate::backend::pacer::Pacer;
use crate::{Buffer, Kernel};

/// For each particle or tile.
const COST: Cost = Cost::fixed(10);

pub(super) struct MaximumKernels {
    tile_maxima: (Kernel, Pacer),
    filter_maxima: (Kernel, Pacer),
    of_tiles: Numbers,
}

impl MaximumKernels {
    pub fn new(swept: SweptPopulation) -> Result<Self> {
        let (manager, program) = (
            swept.backend.manager(),
            swept.build(&[smc_kernels::MAXIMA])?,
        );
        let tiles = swept.request.tiles().max(TILE);
        Ok(Self {
            tile_maxima: (
                program.kernel("tile_maxima")?,
                Pacer::new(manager, COST, TILE),
            ),
            filter_maxima: (
                program.kernel("filter_maxima")?,
                Pacer::new(manager, COST, tiles),
            ),
            of_tiles: Numbers::new(manager, swept.backend.precision(), 0)?,
        })
    }

    /// Queues the writing of each filter's maxima in turn to `results`, from `first`.
    pub fn run(
        &mut self,
        swept: SweptPopulation,
        columns: &Buffer<u32>,
        (results, first): (&Numbers, usize),
    ) -> Result<()> {
        let rows = swept.request.filters * columns.len();
        let groups = rows * swept.request.tiles();
        self.of_tiles.reserve(swept.backend.manager(), groups)?;
        let kernel = &mut self.tile_maxima.0;
        swept.set_columns(kernel, columns)?;
        // The maxima of a single tile are the filter's, which saves a launch.
        let is_one_tile = swept.request.tiles() == 1;
        let (out, start) = if is_one_tile {
            (results, first)
        } else {
            (&self.of_tiles, 0)
        };
        let arguments = (
            columns.len() as u32,
            &swept.arrays.log_weights,
            out,
            start as u64,
        );
        kernel.set_args(COLUMN_PARAMETERS, arguments)?;
        swept.run(&mut self.tile_maxima, groups)?;
        if is_one_tile {
            return Ok(());
        }
        self.filter_maxima
            .0
            .set_args(1, (&self.of_tiles, results, first as u64))?;
        swept.run(&mut self.filter_maxima, rows)
    }
}
