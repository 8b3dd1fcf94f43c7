//! Copies of columns with their weights, so that the quantiles of many steps can share their launches.
//! A launch costs a GPU more than a sweep over 100,000 particles.

use smc_core::backend::TILE;
use smc_core::graph::Cost;
use smc_core::placement::Span;
use smc_core::{Backend, Result};

use super::columns::{COLUMN_PARAMETERS, SweptPopulation};
use crate::backend::numbers::Numbers;
use crate::backend::pacer::Pacer;
use crate::{Buffer, Kernel, Program};

/// For each particle.
const COST: Cost = Cost::fixed(10);

pub(super) struct Snapshots {
    take_snapshots: (Kernel, Pacer),
    /// They are laid out as the columns of a state, which `columns` numbers.
    pub values: Numbers,
    pub columns: Buffer<u32>,
    pub cumulative: Buffer<u32>,
    pub spans: Buffer<Span>,
    pub taken: usize,
}

impl Snapshots {
    /// Takes a program with `histogram.cl` in it.
    pub fn new(swept: SweptPopulation, program: &Program, capacity: usize) -> Result<Self> {
        let (manager, request) = (swept.backend.manager(), swept.request);
        let length = capacity * request.filters * request.stride();
        Ok(Self {
            take_snapshots: (
                program.kernel("take_snapshots")?,
                Pacer::new(manager, COST, TILE),
            ),
            values: Numbers::new(manager, swept.backend.precision(), length)?,
            columns: manager.buffer_from(&Vec::from_iter(0..capacity as u32))?,
            cumulative: manager.buffer(length)?,
            spans: manager.buffer(capacity * swept.launch().all_tiles())?,
            taken: 0,
        })
    }

    pub fn has_room_for(&self, columns: usize) -> bool {
        self.taken + columns <= self.columns.len()
    }

    pub fn take(&mut self, swept: SweptPopulation, columns: &Buffer<u32>) -> Result<()> {
        let (kernel, arrays) = (&mut self.take_snapshots.0, swept.arrays);
        swept.set_columns(kernel, columns)?;
        kernel.set_args(
            COLUMN_PARAMETERS,
            (
                &arrays.cumulative[0],
                &arrays.spans,
                &arrays.roots,
                self.taken as u32,
                &self.values,
                &self.cumulative,
                &self.spans,
            ),
        )?;
        self.taken += columns.len();
        swept.run(
            &mut self.take_snapshots,
            columns.len() * swept.launch().all_tiles(),
        )
    }
}
