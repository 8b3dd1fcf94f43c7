//! The `Backend` over one OpenCL device.

mod arrays;
mod combine;
mod draws;
mod exchange;
mod launch;
mod merge;
mod numbers;
mod pacer;
mod parents;
mod pass;
mod population;
mod reports;
mod shard;
mod shard_kernels;
mod statistics;
mod terms;
mod totals;

pub(crate) use arrays::check_memory;
pub(crate) use launch::{GROUP_SIZE, launch_items};
pub(crate) use numbers::Numbers;
pub(crate) use population::ClPopulation;

use smc_core::backend::{Population, Request};
use smc_core::{Backend, BackendInfo, Precision, Result};

use crate::source::Dialect;
use crate::{Device, DeviceKind, Manager, MathOptions, Program};

/// Runs on one OpenCL device. Clones share its queue and compiled kernels.
#[derive(Clone, Debug)]
pub struct OpenCl {
    manager: Manager,
    pub(crate) dialect: Dialect,
}

impl OpenCl {
    /// Opens `device`, for f64 and exact maths.
    pub fn new(device: &Device) -> Result<Self> {
        Manager::new(device).map(Self::from)
    }

    /// Chooses the format of particles, weights and arithmetic. A run on a device that lacks it is
    /// refused.
    pub fn with_precision(mut self, precision: Precision) -> Self {
        self.dialect.precision = precision;
        self
    }

    /// Lets models and hand-written kernels trade exact arithmetic for speed.
    pub fn with_math(mut self, math: MathOptions) -> Self {
        self.dialect.math = math;
        self
    }

    /// Where buffers for hand-written kernels come from.
    pub fn manager(&self) -> &Manager {
        &self.manager
    }

    pub(crate) fn build_ours(&self, source: &str) -> Result<Program> {
        self.build_capped(source, None)
    }

    /// Only NVIDIA's recent cards heed the cap.
    fn build_capped(&self, source: &str, most_registers: Option<usize>) -> Result<Program> {
        let device = self.manager.device();
        // Generated code has unused values, and some drivers print their count of warnings.
        let mut flags = self.dialect.strict_flags(device) + " -w";
        if device.kind() == DeviceKind::Gpu {
            flags += " -D IS_GPU";
        }
        if device.has_warp_reductions() {
            flags += " -D HAS_WARPS";
            if let Some(most) = most_registers {
                flags += &format!(" -D CAPS_REGISTERS -cl-nv-maxrregcount={most}");
            }
        }
        self.manager.build(source, &flags)
    }

    /// What a run on it reports.
    pub fn info(&self) -> BackendInfo {
        let (device, Dialect { precision, math }) = (self.manager.device(), self.dialect);
        let is_exact = math.is_exact() && device.is_exact(precision);
        BackendInfo::new(format!("opencl ({})", device.name()), precision, is_exact)
    }
}

impl From<Manager> for OpenCl {
    fn from(manager: Manager) -> Self {
        let dialect = Dialect {
            precision: Precision::default(),
            math: MathOptions::default(),
        };
        Self { manager, dialect }
    }
}

impl Backend for OpenCl {
    fn precision(&self) -> Precision {
        self.dialect.precision
    }

    fn allocate(&self, request: &Request) -> Result<Box<dyn Population>> {
        self.manager.device().require(self.precision())?;
        self.manager.device().require_kernels()?;
        Ok(Box::new(ClPopulation::new(self, request)?))
    }

    fn concurrent(&self) -> Result<Option<Box<dyn Backend>>> {
        // PoCL's queues take turns.
        let device = self.manager.device();
        if device.kind() != DeviceKind::Gpu || device.is_pocl() {
            return Ok(None);
        }
        Ok(Some(Box::new(Self {
            manager: self.manager.with_own_queue()?,
            ..*self
        })))
    }

    fn is_in_host_memory(&self) -> bool {
        self.manager.device().kind() == DeviceKind::Cpu
    }
}
