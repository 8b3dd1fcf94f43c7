//! The automatic choice between the CPU and a GPU.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smc_cl::{ClError, Device, DeviceChoice, DeviceKind, MathOptions, OpenCl};
use smc_core::backend::{Population, Request};
use smc_core::{Backend, Error, Precision, Result, memory};
use smc_cpu::Cpu;

/// Below this many particle-steps for each CPU thread, a run ends before a GPU could be opened and
/// its kernels loaded.
const GPU_WORK_PER_THREAD: u128 = 20_000_000;
/// Below this many particles in all, each step is too short to repay a kernel launch.
const GPU_PARTICLES: u128 = 4096;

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

    fn is_large(&self, request: &Request) -> bool {
        let particles = request.filters as u128 * request.particles as u128;
        particles >= GPU_PARTICLES
            && particles * request.steps as u128 >= GPU_WORK_PER_THREAD * self.cpu.threads() as u128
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
        if !self.is_large(request) {
            return self.cpu.allocate(request);
        }
        let (gpus, mut first_failure) = match DeviceChoice::new().kind(DeviceKind::Gpu).ranked() {
            Ok(gpus) => (gpus, None),
            Err(no_room @ Error::Memory { .. }) => (Vec::new(), Some(no_room)),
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
