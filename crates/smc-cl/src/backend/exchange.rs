//! Launches the kernel of `exchange.cl`.

use smc_core::backend::{Coupling, Exchange};
use smc_core::graph::Cost;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::arrays::Arrays;
use super::launch::items_of;
use super::launch::{GROUP_SIZE, Launch, launch_items};
use super::numbers::Numbers;
use super::pacer::Pacer;
use crate::source::with_foundations;
use crate::{Buffer, Kernel, Plain};

/// The operations of one term, with its two loads.
const TERM_COST: usize = 8;

/// One coupling's matrix on the device.
pub(super) struct Exchanger {
    kernel: Kernel,
    pacer: Pacer,
    starts: Buffer<u32>,
    sources: Buffer<u32>,
    weights: Numbers,
}

impl Exchanger {
    pub fn new(backend: &OpenCl, coupling: &Coupling) -> Result<Self> {
        let (manager, (starts, sources, weights)) = (backend.manager(), coupling.parts());
        let copy = |indices: &[u32]| {
            let buffer = manager.buffer(indices.len().max(1))?;
            buffer.write(0, indices).map(|()| buffer)
        };
        let source = with_foundations(backend.dialect, smc_kernels::EXCHANGE);
        let cost = Cost::fixed(TERM_COST * (1 + sources.len() / coupling.units()));
        Ok(Self {
            kernel: backend.build_ours(&source)?.kernel("exchange")?,
            pacer: Pacer::new(manager, cost, GROUP_SIZE),
            starts: copy(starts)?,
            sources: copy(sources)?,
            weights: Numbers::from_values(manager, backend.precision(), weights)?,
        })
    }

    pub fn run(&mut self, arrays: &Arrays, exchange: &Exchange, launch: Launch) -> Result<()> {
        let all = launch.filters as usize * launch.stride as usize;
        let [units, first, count] = [
            exchange.coupling.units(),
            exchange.columns.start,
            exchange.columns.len(),
        ]
        .map(|n| n as u32);
        self.pacer.run(all.div_ceil(GROUP_SIZE), 1, |groups| {
            let items = items_of(groups, all);
            let (kernel, range) = (&mut self.kernel, (items.start as u64, items.end as u64));
            kernel.set_args(
                0,
                (
                    &arrays.scratch,
                    &self.starts,
                    &self.sources,
                    &self.weights,
                    units,
                    first,
                    count,
                    range.0,
                    range.1,
                    Plain(launch),
                ),
            )?;
            launch_items(kernel, items.len())
        })
    }
}
