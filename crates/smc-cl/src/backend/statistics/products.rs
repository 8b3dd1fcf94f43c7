//! Launches the kernels of `products.cl`.

use smc_core::backend::TILE;
use smc_core::backend::statistics::Products;
use smc_core::graph::Cost;
use smc_core::{Backend, Result};

use super::columns::{COLUMN_PARAMETERS, SweptPopulation};
use crate::backend::numbers::Numbers;
use crate::backend::pacer::Pacer;
use crate::{Buffer, Kernel};

/// `PAIRS_PER_GROUP` of `products.cl`.
const PAIRS_PER_GROUP: usize = 32;
/// A work-group sums this many pairs side by side. With no more, it finishes soonest.
const PAIRS_SIDE_BY_SIDE: usize = 8;
/// Up to this many tiles, a GPU has room for the more work-groups that this takes.
const FEW_TILES: usize = 512;
/// For each product of a particle, or each tile.
const COST: Cost = Cost::fixed(10);

/// [`Products`] on the device.
pub(super) struct ProductTables {
    columns: Buffer<u32>,
    pairs: Buffer<[u32; 2]>,
}

impl ProductTables {
    pub fn new(swept: SweptPopulation, products: &Products) -> Result<Self> {
        Ok(Self {
            columns: swept.column_numbers(&products.columns)?,
            pairs: swept.backend.manager().buffer_from(&products.pairs)?,
        })
    }

    /// Each filter's sums in the first sweep, and in the second.
    pub fn sums(&self) -> [usize; 2] {
        [1 + self.columns.len(), self.pairs.len()]
    }
}

pub(super) struct ProductKernels {
    tile_products: (Kernel, Pacer),
    filter_products: (Kernel, Pacer),
    pub of_tiles: Numbers,
}

impl ProductKernels {
    pub fn new(swept: SweptPopulation) -> Result<Self> {
        let (manager, program) = (
            swept.backend.manager(),
            swept.build(&[smc_kernels::PRODUCTS])?,
        );
        let (products, tiles) = (TILE * PAIRS_PER_GROUP, swept.request.tiles().max(TILE));
        Ok(Self {
            tile_products: (
                program.kernel("tile_products")?,
                Pacer::new(manager, COST, products),
            ),
            filter_products: (
                program.kernel("filter_products")?,
                Pacer::new(manager, COST, tiles),
            ),
            of_tiles: Numbers::new(manager, swept.backend.precision(), 0)?,
        })
    }

    /// Queues the writing of the first sweep's sums to `results` from `first`, and then the second's.
    pub fn run(
        &mut self,
        swept: SweptPopulation,
        tables: &ProductTables,
        (results, first): (&Numbers, usize),
    ) -> Result<()> {
        let second = first + swept.request.filters * tables.sums()[0];
        let sweeps = [(None, first), (Some((results, first)), second)];
        for ((first_sums, start), pairs) in sweeps.into_iter().zip(tables.sums()) {
            // The sums of a single tile are the filter's, which saves a launch.
            if swept.request.tiles() == 1 {
                self.sum_tiles(swept, tables, first_sums, Some((results, start)))?;
                continue;
            }
            self.sum_tiles(swept, tables, first_sums, None)?;
            let arguments = (&self.of_tiles, pairs as u32, results, start as u64);
            self.filter_products.0.set_args(1, arguments)?;
            swept.run(&mut self.filter_products, swept.request.filters * pairs)?;
        }
        Ok(())
    }

    /// Queues the second sweep if it is told where the first one's sums start, and otherwise the first.
    /// The tiles' sums go to `results` from a given start, or else to [`Self::of_tiles`].
    pub fn sum_tiles(
        &mut self,
        swept: SweptPopulation,
        tables: &ProductTables,
        first_sums: Option<(&Numbers, usize)>,
        results: Option<(&Numbers, usize)>,
    ) -> Result<()> {
        let (arrays, tiles, [factors, all_pairs]) =
            (swept.arrays, swept.launch().all_tiles(), tables.sums());
        let (pairs, width) = first_sums.map_or((factors, 0), |_| (all_pairs, factors));
        // The first sweep reads no sums, so any buffer serves.
        let (sums, first) = first_sums.unwrap_or((&arrays.log_weights, 0));
        self.of_tiles
            .reserve(swept.backend.manager(), tiles * all_pairs)?;
        let (results, start) = results.unwrap_or((&self.of_tiles, 0));
        let at_once = if tiles <= FEW_TILES {
            PAIRS_SIDE_BY_SIDE
        } else {
            PAIRS_PER_GROUP
        };
        let kernel = &mut self.tile_products.0;
        swept.set_columns(kernel, &tables.columns)?;
        kernel.set_args(
            COLUMN_PARAMETERS,
            (
                &tables.pairs,
                pairs as u32,
                at_once as u32,
                &arrays.log_weights,
                &arrays.roots,
                sums,
                first as u64,
                width as u32,
                results,
                start as u64,
            ),
        )?;
        swept.run(&mut self.tile_products, tiles * pairs.div_ceil(at_once))
    }
}
