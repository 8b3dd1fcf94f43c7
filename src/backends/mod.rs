//! The user's handle on a backend and a precision.

mod auto;

use std::sync::Arc;

use smc_cl::{Device, MathOptions, OpenCl};
use smc_core::backend::{Communicator, Population, Request, SingleProcess};
use smc_core::split::Split;
use smc_core::{Backend, Error, Precision, Result};
use smc_cpu::Cpu;

use auto::Auto;

/// Where runs take place. Clones share their threads, device and compiled kernels.
#[derive(Clone, Debug)]
pub struct Engine(Choice);

#[derive(Clone, Debug)]
enum Choice {
    Cpu(Cpu),
    OpenCl(OpenCl),
    Auto(Auto),
    /// This rank's members: at least one, each a CPU or a device, all of one precision.
    Split(Vec<Engine>, Arc<dyn Communicator>),
}

impl Engine {
    /// For each run, the best GPU that can do it, unless there is none or the run is small; then
    /// the CPU. Results say which it took, and [why](crate::BackendInfo::fallback_reason) if a GPU
    /// fell short.
    pub fn auto() -> Self {
        Self::auto_with(Cpu::new())
    }

    /// As [`auto`](Self::auto), with these CPU settings and their precision.
    pub fn auto_with(cpu: Cpu) -> Self {
        Self(Choice::Auto(Auto::new(cpu)))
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
                    .any(|member| member.precision() != first.precision()) =>
            {
                "their precisions differ"
            }
            _ if engines
                .iter()
                .any(|member| member.communicator().size() > 1) =>
            {
                "one is across ranks already"
            }
            _ => {
                let members = engines.into_iter().flat_map(Self::members).collect();
                return Ok(Self(Choice::Split(members, Arc::new(SingleProcess))));
            }
        };
        Err(Error::setting("engines", reason))
    }

    /// As [`split`](Self::split), among the engines on which all the ranks call this.
    #[cfg(feature = "mpi")]
    pub fn across(self, ranks: &smc_mpi::Ranks) -> Self {
        Self(Choice::Split(self.members(), ranks.communicator()))
    }

    /// Chooses the format of particles, weights and arithmetic. The default is f64. A run on a
    /// device that lacks the format is refused.
    pub fn with_precision(self, precision: Precision) -> Self {
        match self.0 {
            Choice::Cpu(cpu) => cpu.with_precision(precision).into(),
            Choice::OpenCl(opencl) => opencl.with_precision(precision).into(),
            Choice::Auto(auto) => {
                Self::auto_with(auto.cpu.with_precision(precision)).with_math(auto.math)
            }
            Choice::Split(members, communicator) => {
                let members = members
                    .into_iter()
                    .map(|member| member.with_precision(precision));
                Self(Choice::Split(members.collect(), communicator))
            }
        }
    }

    /// Lets an OpenCL device trade exact arithmetic for speed. The CPU stays exact.
    pub fn with_math(self, math: MathOptions) -> Self {
        match self.0 {
            Choice::Cpu(_) => self,
            Choice::OpenCl(opencl) => opencl.with_math(math).into(),
            Choice::Auto(mut auto) => {
                auto.math = math;
                Self(Choice::Auto(auto))
            }
            Choice::Split(members, communicator) => {
                let members = members.into_iter().map(|member| member.with_math(math));
                Self(Choice::Split(members.collect(), communicator))
            }
        }
    }

    fn members(self) -> Vec<Self> {
        match self.0 {
            Choice::Split(members, _) => members,
            Choice::Auto(auto) => vec![auto.cpu.into()],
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

impl Backend for Engine {
    fn precision(&self) -> Precision {
        match &self.0 {
            Choice::Cpu(cpu) => cpu.precision(),
            Choice::Auto(auto) => auto.precision(),
            Choice::OpenCl(opencl) => opencl.precision(),
            Choice::Split(members, _) => members[0].precision(),
        }
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        match &self.0 {
            Choice::OpenCl(opencl) => opencl.allocate(request),
            Choice::Auto(auto) => auto.allocate(request),
            Choice::Cpu(cpu) => cpu.allocate(request),
            Choice::Split(members, _) => {
                let members = members.iter().map(|member| Arc::new(member.clone()) as _);
                Split::new(members.collect(), self.communicator()).allocate(request)
            }
        }
    }

    fn communicator(&self) -> Arc<dyn Communicator> {
        match &self.0 {
            Choice::Split(_, communicator) => Arc::clone(communicator),
            _ => Arc::new(SingleProcess),
        }
    }

    fn is_in_host_memory(&self) -> bool {
        match &self.0 {
            Choice::OpenCl(opencl) => opencl.is_in_host_memory(),
            _ => true,
        }
    }

    fn host_threads(&self) -> Option<usize> {
        match &self.0 {
            Choice::Cpu(cpu) | Choice::Auto(Auto { cpu, .. }) => cpu.host_threads(),
            _ => None,
        }
    }

    fn concurrent(&self) -> Result<Option<Box<dyn Backend>>> {
        match &self.0 {
            Choice::Cpu(_) | Choice::Auto(_) => Ok(Some(Box::new(self.clone()))),
            Choice::OpenCl(opencl) => opencl.concurrent(),
            Choice::Split(..) => Ok(None),
        }
    }

    fn fallback(&self, error: &Error) -> Option<Box<dyn Backend>> {
        match &self.0 {
            Choice::Auto(auto) => auto.fallback(error),
            _ => None,
        }
    }
}
