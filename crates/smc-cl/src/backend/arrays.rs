//! A population's device memory, and its budget.

use smc_core::backend::Request;
use smc_core::placement::Span;
use smc_core::random::Key;
use smc_core::{Backend, Error, Result, memory};

use super::OpenCl;
use super::launch::{node_length, nodes_length};
use super::numbers::Numbers;
use crate::Buffer;

/// Generous for a tile's nodes, span and moments, and a filter's root and key.
const BYTES_PER_TILE: u128 = 384;

/// A column holds filter after filter, each padded to the stride.
pub(crate) struct Arrays {
    /// The first of each pair is current. Resampling reads one and writes the other.
    pub state: [Numbers; 2],
    pub(super) cumulative: [Buffer<u32>; 2],
    pub log_weights: Numbers,
    pub scratch: Numbers,
    pub ancestors: Buffer<u32>,
    pub keys: Buffer<Key>,
    pub(super) roots: Numbers,
    pub(super) spans: Buffer<Span>,
    /// For each tile of children, the tile that holds the start of its strata.
    pub(super) first_feeders: Buffer<u32>,
    pub(super) tile_nodes: [Numbers; 2],
    pub(super) tile_moments: [Numbers; 2],
}

/// Drivers allocate lazily, and far past the device's memory, so this comes first.
pub(crate) fn check_memory(backend: &OpenCl, request: &Request, extra_bytes: u128) -> Result<()> {
    let (device, precision) = (backend.manager().device(), backend.precision());
    let tiles = request.filters as u128 * request.tiles() as u128;
    let total = request.bytes(precision) + tiles * BYTES_PER_TILE + extra_bytes;
    Error::check_memory(
        &format!("memory on {}", device.name()),
        total,
        device.global_memory().into(),
    )?;
    let widest = (request.columns.max(request.scratch).max(1) * precision.bytes())
        .max(if request.scheme.is_merged() { 8 } else { 0 });
    check_buffer(
        backend,
        widest as u128 * request.filters as u128 * request.stride() as u128,
    )
}

pub(super) fn check_buffer(backend: &OpenCl, bytes: u128) -> Result<()> {
    let device = backend.manager().device();
    Error::check_memory(
        &format!("one buffer on {}", device.name()),
        bytes,
        device.largest_allocation().into(),
    )
}

impl Arrays {
    pub(super) fn new(backend: &OpenCl, request: &Request) -> Result<Self> {
        check_memory(backend, request, 0)?;
        let (manager, precision) = (backend.manager(), backend.precision());
        if backend.is_in_host_memory() {
            memory::check_host(request.bytes(precision))?;
        }
        let (column, tiles) = (
            request.filters * request.stride(),
            request.filters * request.tiles(),
        );
        let numbers = |len| Numbers::new(manager, precision, len);
        let nodes = || {
            numbers(if !request.is_one_tile() {
                request.filters * nodes_length(request.tiles(), precision)
            } else {
                0
            })
        };
        let arrays = Self {
            state: [
                numbers(request.columns * column)?,
                numbers(request.columns * column)?,
            ],
            cumulative: [manager.buffer(column)?, manager.buffer(column)?],
            log_weights: numbers(column)?,
            scratch: numbers(request.scratch * column)?,
            ancestors: manager.buffer(if request.ancestors { column } else { 0 })?,
            keys: manager.buffer(request.filters)?,
            roots: numbers(request.filters * node_length(precision))?,
            spans: manager.buffer(tiles)?,
            first_feeders: manager.buffer(tiles)?,
            tile_nodes: [nodes()?, nodes()?],
            tile_moments: [numbers(0)?, numbers(0)?],
        };
        arrays.state[0].fill(0.0)?;
        Ok(arrays)
    }

    pub(super) fn restart(
        &mut self,
        backend: &OpenCl,
        request: &Request,
        keys: &[Key],
    ) -> Result<()> {
        let (manager, precision) = (backend.manager(), backend.precision());
        let mut equal_weights = vec![0.0; node_length(precision)];
        equal_weights[1..3].fill(request.particles as f64);
        self.roots
            .send(manager, &equal_weights.repeat(request.filters))?;
        self.keys.send(keys)?;
        self.log_weights.fill(0.0)
    }
}
