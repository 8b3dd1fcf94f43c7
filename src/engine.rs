//! The user's handle on a backend and a precision.

use std::sync::{Arc, Mutex, PoisonError};

use smc_cl::{Device, MathOptions, OpenCl};
use smc_core::backend::{Population, Request};
use smc_core::{Backend, Precision, Result};
use smc_cpu::Cpu;

/// Below this many particle-steps for each CPU thread, a run ends before a GPU could be opened and
/// its kernels loaded.
const GPU_WORK_PER_THREAD: u128 = 20_000_000;
/// Below this many particles in all, each step is too short to repay a kernel launch.
const GPU_PARTICLES: u128 = 4096;

/// Where runs take place. Clones share their threads, device and compiled kernels.
#[derive(Clone, Debug)]
pub struct Engine(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Cpu(Cpu),
    OpenCl(OpenCl),
    /// The GPU is opened by the first run that is large enough.
    Auto(Cpu, MathOptions, Arc<Mutex<Option<OpenCl>>>),
}

impl Engine {
    /// For each run, the best GPU that has the precision, unless there is none or the run is
    /// small; then the CPU. Results say which it took.
    pub fn auto() -> Self {
        Self::auto_with(Cpu::new())
    }

    /// As [`auto`](Self::auto), with these CPU settings and their precision.
    pub fn auto_with(cpu: Cpu) -> Self {
        Self(Choice::Auto(cpu, MathOptions::default(), Arc::default()))
    }

    /// All CPU cores. It never loads OpenCL. For other settings, convert a [`Cpu`].
    pub fn cpu() -> Self {
        Cpu::new().into()
    }

    /// One OpenCL device. For other settings, convert an [`OpenCl`].
    pub fn opencl(device: &Device) -> Result<Self> {
        OpenCl::new(device).map(Self::from)
    }

    /// Chooses the format of particles, weights and arithmetic. The default is f64. A run on a
    /// device that lacks the format is refused.
    pub fn with_precision(self, precision: Precision) -> Self {
        match self.0 {
            Choice::Cpu(cpu) => cpu.with_precision(precision).into(),
            Choice::OpenCl(opencl) => opencl.with_precision(precision).into(),
            Choice::Auto(cpu, math, _) => {
                Self::auto_with(cpu.with_precision(precision)).with_math(math)
            }
        }
    }

    /// Lets an OpenCL device trade exact arithmetic for speed. The CPU stays exact.
    pub fn with_math(self, math: MathOptions) -> Self {
        match self.0 {
            Choice::Cpu(_) => self,
            Choice::OpenCl(opencl) => opencl.with_math(math).into(),
            Choice::Auto(cpu, _, opened) => Self(Choice::Auto(cpu, math, opened)),
        }
    }
}

impl From<Cpu> for Engine {
    fn from(cpu: Cpu) -> Self {
        Self(Choice::Cpu(cpu))
    }
}

impl From<OpenCl> for Engine {
    fn from(opencl: OpenCl) -> Self {
        Self(Choice::OpenCl(opencl))
    }
}

fn is_large(request: &Request, threads: usize) -> bool {
    let particles = request.filters as u128 * request.particles as u128;
    particles >= GPU_PARTICLES
        && particles * request.steps as u128 >= GPU_WORK_PER_THREAD * threads as u128
}

fn open_best_gpu(opened: &Mutex<Option<OpenCl>>, precision: Precision) -> Result<Option<OpenCl>> {
    let mut opened = opened.lock().unwrap_or_else(PoisonError::into_inner);
    if let (None, Some(device)) = (&*opened, Device::best_gpu(precision)) {
        *opened = Some(OpenCl::new(&device)?.with_precision(precision));
    }
    Ok(opened.clone())
}

impl Backend for Engine {
    fn precision(&self) -> Precision {
        match &self.0 {
            Choice::Cpu(cpu) | Choice::Auto(cpu, ..) => cpu.precision(),
            Choice::OpenCl(opencl) => opencl.precision(),
        }
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        match &self.0 {
            Choice::OpenCl(opencl) => opencl.allocate(request),
            Choice::Auto(cpu, math, opened) if is_large(request, cpu.threads()) => {
                match open_best_gpu(opened, cpu.precision())? {
                    Some(gpu) => gpu.with_math(*math).allocate(request),
                    None => cpu.allocate(request),
                }
            }
            Choice::Cpu(cpu) | Choice::Auto(cpu, ..) => cpu.allocate(request),
        }
    }
}
