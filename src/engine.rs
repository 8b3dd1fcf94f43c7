//! The user's handle on a backend and a precision.

use std::sync::{Arc, Mutex, PoisonError};

use smc_cl::{Device, MathOptions, OpenCl};
use smc_core::backend::{Alone, Crew, Population, Request};
use smc_core::split::Split;
use smc_core::{Backend, Error, Precision, Result};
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
    /// This rank's members: at least one, each a CPU or a device, all of one precision.
    Split(Vec<Engine>, Arc<dyn Crew>),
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

    /// Shares each run equally among these engines, in this order, with the bits that one would
    /// give. A batch is split by filter, and a single filter by particle. [`auto`](Self::auto)
    /// stands for its CPU.
    ///
    /// # Errors
    /// If there are none, their precisions differ, or one is across ranks already.
    pub fn split(engines: impl IntoIterator<Item = Self>) -> Result<Self> {
        let engines = Vec::from_iter(engines);
        let reason = match &engines[..] {
            [] => "there are none",
            [first, ..]
                if engines
                    .iter()
                    .any(|own| own.precision() != first.precision()) =>
            {
                "their precisions differ"
            }
            _ if engines.iter().any(|own| own.crew().size() > 1) => "one is across ranks already",
            _ => {
                let members = engines.into_iter().flat_map(Self::members).collect();
                return Ok(Self(Choice::Split(members, Arc::new(Alone))));
            }
        };
        Err(Error::setting("engines", reason))
    }

    /// As [`split`](Self::split), among the engines on which all the ranks call this.
    #[cfg(feature = "mpi")]
    pub fn across(self, ranks: &smc_mpi::Ranks) -> Self {
        Self(Choice::Split(self.members(), ranks.crew()))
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
            Choice::Split(members, crew) => {
                let members = members.into_iter().map(|own| own.with_precision(precision));
                Self(Choice::Split(members.collect(), crew))
            }
        }
    }

    /// Lets an OpenCL device trade exact arithmetic for speed. The CPU stays exact.
    pub fn with_math(self, math: MathOptions) -> Self {
        match self.0 {
            Choice::Cpu(_) => self,
            Choice::OpenCl(opencl) => opencl.with_math(math).into(),
            Choice::Auto(cpu, _, opened) => Self(Choice::Auto(cpu, math, opened)),
            Choice::Split(members, crew) => {
                let members = members.into_iter().map(|own| own.with_math(math));
                Self(Choice::Split(members.collect(), crew))
            }
        }
    }

    fn members(self) -> Vec<Self> {
        match self.0 {
            Choice::Split(members, _) => members,
            Choice::Auto(cpu, ..) => vec![cpu.into()],
            _ => vec![self],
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
            Choice::Split(members, _) => members[0].precision(),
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
            Choice::Split(members, _) => {
                let members = members.iter().map(|own| Arc::new(own.clone()) as _);
                Split::new(members.collect(), self.crew()).allocate(request)
            }
        }
    }

    fn crew(&self) -> Arc<dyn Crew> {
        match &self.0 {
            Choice::Split(_, crew) => Arc::clone(crew),
            _ => Arc::new(Alone),
        }
    }

    fn is_in_host_memory(&self) -> bool {
        match &self.0 {
            Choice::OpenCl(opencl) => opencl.is_in_host_memory(),
            _ => true,
        }
    }
}
