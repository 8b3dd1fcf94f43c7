//! The automatic choice between the CPU and a GPU.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smc_cl::{ClError, Device, DeviceChoice, DeviceKind, MathOptions, OpenCl};
use smc_core::backend::{Population, Request};
use smc_core::graph::Cost;
use smc_core::{Backend, Error, Precision, Result, memory};
use smc_cpu::Cpu;

/// Below this many operations for each CPU thread, a run ends before a GPU could be opened and its
/// kernels loaded.
const GPU_WORK_PER_THREAD: u128 = 4_000_000_000;
/// NVIDIA's compiler takes about as long over one operation as a CPU thread takes to run this many.
const COMPILING_COST: u128 = 20_000_000;
/// What a particle's step costs besides the model's operations, and the least that it is taken to.
const FIXED_COST: u128 = 160;
const LEAST_COST: u128 = 200;
/// Below this many particles in all, a cheap step is too short to repay a kernel launch.
const GPU_PARTICLES: u128 = 4096;
/// A GPU takes as long over one particle of a costly step as a CPU thread takes over this many.
const GPU_PARTICLES_PER_THREAD: u128 = 256;

/// Whether a GPU would end the run sooner than this many threads.
fn is_large(request: &Request, threads: usize) -> bool {
    let (particles, threads) = (
        request.filters as u128 * request.particles as u128,
        threads as u128,
    );
    let fewest = match Cost::fixed(request.step_cost).is_costly() {
        true => GPU_PARTICLES.min(GPU_PARTICLES_PER_THREAD * threads),
        false => GPU_PARTICLES,
    };
    let cost = (request.step_cost as u128 + FIXED_COST).max(LEAST_COST);
    let work = (particles * request.steps as u128).saturating_mul(cost);
    particles >= fewest
        && work >= (GPU_WORK_PER_THREAD + COMPILING_COST * request.code_size as u128) * threads
}

#[derive(Clone, Debug)]
pub(super) struct Auto {
    pub cpu: Cpu,
    pub math: MathOptions,
    /// The GPU that last took a population. The first run that is large enough opens one.
    opened: Arc<Mutex<Option<OpenCl>>>,
}

impl Auto {
    pub fn new(cpu: Cpu) -> Self {
        Self {
            cpu,
            math: MathOptions::default(),
            opened: Arc::default(),
        }
    }

    fn opened(&self) -> MutexGuard<'_, Option<OpenCl>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn allocate_on(&self, device: &Device, request: &Request) -> Result<Box<dyn Population>> {
        device.require(self.precision())?;
        let mut opened = self.opened();
        let gpu = match &*opened {
            Some(gpu) if gpu.manager().device() == device => gpu.clone(),
            _ => OpenCl::new(device)?.with_precision(self.precision()),
        };
        let population = gpu.clone().with_math(self.math).allocate(request)?;
        *opened = Some(gpu);
        Ok(population)
    }
}

impl Backend for Auto {
    fn precision(&self) -> Precision {
        self.cpu.precision()
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        self.cpu.start_threads()?;
        if !is_large(request, self.cpu.threads()) {
            return self.cpu.allocate(request);
        }
        let (gpus, mut first_failure) = match DeviceChoice::new().kind(DeviceKind::Gpu).ranked() {
            Ok(gpus) => (gpus, None),
            Err(no_room @ Error::Memory { .. }) => (Vec::new(), Some(no_room)),
            Err(forked) if matches!(ClError::find(&forked), Some(ClError::Forked)) => {
                (Vec::new(), Some(forked))
            }
            // A machine without a GPU needs no explanation.
            Err(_) => (Vec::new(), None),
        };
        for device in gpus {
            match self.allocate_on(&device, request) {
                Ok(population) => return Ok(population),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        match first_failure {
            Some(error) => self.fallback(&error).ok_or(error)?.allocate(request),
            None => self.cpu.allocate(request),
        }
    }

    fn fallback(&self, error: &Error) -> Option<Box<dyn Backend>> {
        let reason = match (error, ClError::find(error)) {
            (Error::Memory { place, .. } | Error::History { place, .. }, _)
                if !place.starts_with(memory::HOST) =>
            {
                error.to_string()
            }
            (_, Some(ClError::Call { .. })) => {
                // The context may be dead, so the next run opens another.
                *self.opened() = None;
                error.to_string()
            }
            // A compiler's log can fill pages.
            (_, Some(_)) => Vec::from_iter(error.to_string().lines().take(2)).join(" "),
            _ => return None,
        };
        Some(Box::new(self.cpu.as_fallback(&reason)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_costly_step_takes_the_gpu_where_a_cheap_one_of_the_same_size_does_not() {
        let request = |particles, steps, step_cost| Request {
            steps,
            step_cost,
            ..Request::new(1, particles, 4)
        };
        assert!(!is_large(&request(5000, 730, 40), 4));
        assert!(is_large(&request(5000, 730, 8000), 4));
        assert!(!is_large(&request(2000, 1_000_000, 40), 4));
        assert!(is_large(&request(2000, 1_000_000, 8000), 4));
        assert!(!is_large(&request(500, 1_000_000, 8000), 4));
    }

    #[test]
    fn a_run_that_is_shorter_than_its_compiling_stays_on_the_cpu() {
        let request = |steps| Request {
            steps,
            code_size: 20_000,
            ..Request::new(1, 4096, 4)
        };
        assert!(!is_large(&request(1_000_000), 4));
        assert!(is_large(&request(10_000_000), 4));
    }
}
