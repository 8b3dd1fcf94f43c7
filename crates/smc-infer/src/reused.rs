//! Keeps a batch's memory and kernels from one run to the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smc_core::{Backend, Particle, Result};
use smc_engine::{CompiledStep, ParticleSystem, Size};

/// One kind of filter, and the last system that ran it.
pub(crate) struct ReusedSystem {
    pub step: Arc<CompiledStep>,
    pub particles: usize,
    last: Option<ParticleSystem>,
}

impl ReusedSystem {
    pub fn new(step: Arc<CompiledStep>, particles: usize) -> Self {
        let last = None;
        Self {
            step,
            particles,
            last,
        }
    }

    /// A system of this many filters. Any time spent allocating and compiling is added to `setup`.
    pub fn get(
        &mut self,
        backend: &dyn Backend,
        filters: usize,
        setup: &mut Duration,
    ) -> Result<&mut ParticleSystem> {
        let system = self.take(backend, filters, setup)?;
        Ok(self.last.insert(system))
    }

    /// The same, for the caller to keep.
    pub fn take(
        &mut self,
        backend: &dyn Backend,
        filters: usize,
        setup: &mut Duration,
    ) -> Result<ParticleSystem> {
        let fits =
            |last: &ParticleSystem| (last.filters(), last.particles()) == (filters, self.particles);
        if let Some(system) = self.last.take().filter(fits) {
            return Ok(system);
        }
        let (started, size) = (
            Instant::now(),
            Size::particles(self.particles).filters(filters),
        );
        let mut system = ParticleSystem::new(backend, &self.step, size, 0)?;
        system.prepare(false)?;
        system.ensemble.totals()?;
        *setup += started.elapsed();
        Ok(system)
    }
}
