//! Launches `map_terms` of `map_items.cl`, with which a long loop fills a device that has few particles.

use smc_core::backend::Request;
use smc_core::{Backend, Result};

use super::OpenCl;
use super::launch::{GROUP_SIZE, items_of, launch_items};
use super::numbers::Numbers;
use super::pacer::Pacer;
use crate::source::Spread;
use crate::{Kernel, Program};

/// The most terms that a pass stores.
pub(super) const MOST_TERMS: usize = 1 << 24;

pub(super) struct Spreader {
    pub kernel: Kernel,
    pub terms: Numbers,
    pacer: Pacer,
    items: usize,
}

impl Spreader {
    pub fn new(
        backend: &OpenCl,
        program: &Program,
        request: &Request,
        spread: Spread,
    ) -> Result<Self> {
        let items = request.filters * request.stride() * spread.iterations;
        Ok(Self {
            kernel: program.kernel("map_terms")?,
            terms: Numbers::new(backend.manager(), backend.precision(), items * spread.terms)?,
            pacer: Pacer::new(backend.manager(), spread.cost, GROUP_SIZE),
            items,
        })
    }

    /// The kernel's arguments before this `offset` have been set.
    pub fn run(&mut self, offset: usize) -> Result<()> {
        self.pacer
            .run(self.items.div_ceil(GROUP_SIZE), 1, |groups| {
                let items = items_of(groups, self.items);
                self.kernel
                    .set_args(offset, (&self.terms, items.start as u64, items.end as u64))?;
                launch_items(&self.kernel, items.len())
            })
    }
}
