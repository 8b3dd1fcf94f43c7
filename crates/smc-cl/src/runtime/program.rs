//! Compiled OpenCL C.

use std::{fmt, sync::Arc};

use cl3::info_type::InfoType;
use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, CL_PROGRAM_BUILD_OPTIONS,
    create_program_with_binary, get_program_info, release_program,
};
use smc_core::{Error, Result};

use super::{During, Kernel, ProgramInfo, probe};
use super::{driver_program::DriverProgram, handle::Handle, queue::Queue, signature::Signatures};

/// A program built by a [`Manager`](crate::Manager). Clones share it.
#[derive(Clone)]
pub struct Program {
    compiled: Arc<DriverProgram>,
    /// Where its kernels are launched.
    queue: Arc<Queue>,
    signatures: Arc<Signatures>,
    from_cache: bool,
}

/// A program as the disk cache keeps it. Drivers need not remember a binary's parameters.
pub(super) struct Binary {
    pub signatures: Signatures,
    pub code: Vec<u8>,
}

impl Program {
    pub(super) fn from_source(queue: &Arc<Queue>, source: &str, options: &str) -> Result<Self> {
        let compiled = DriverProgram::from_source(queue, source, options)?;
        let mut signatures = compiled.signatures()?;
        // If the probe fails, the program is still sound, and the driver's own checks remain.
        let _ = probe::measure_named_types(queue, source, options, &mut signatures);
        Ok(Self {
            compiled: Arc::new(compiled),
            signatures: Arc::new(signatures),
            queue: Arc::clone(queue),
            from_cache: false,
        })
    }

    pub(super) fn from_binary(queue: &Arc<Queue>, binary: Binary, options: &str) -> Result<Self> {
        let devices = [queue.device.id().0];
        // SAFETY: the context holds the device, and the cache's checksum has shown that this
        // driver made these very bytes. The new program's one reference is ours.
        let handle = unsafe {
            let program =
                create_program_with_binary(queue.context.get(), &devices, &[&binary.code]);
            Handle::new(
                program.during("clCreateProgramWithBinary")?,
                release_program,
            )
        };
        Ok(Self {
            compiled: Arc::new(DriverProgram::build(handle, queue, options, false)?),
            signatures: Arc::new(binary.signatures),
            queue: Arc::clone(queue),
            from_cache: true,
        })
    }

    /// The same program, for another queue of its context.
    pub(super) fn on(&self, queue: &Arc<Queue>) -> Self {
        Self {
            queue: Arc::clone(queue),
            ..self.clone()
        }
    }

    /// The program as the driver can load it again, if the driver offers that.
    pub(super) fn binary(&self) -> Option<Binary> {
        let binaries = get_program_info(self.compiled.handle.get(), CL_PROGRAM_BINARIES);
        let Ok(InfoType::VecVecUchar(mut binaries)) = binaries else {
            return None;
        };
        Some(Binary {
            signatures: Signatures::clone(&self.signatures),
            code: binaries.pop().filter(|code| !code.is_empty())?,
        })
    }

    /// A new instance of the kernel called `name`, with no argument set.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let parameters = (self.signatures.get(name))
            .ok_or_else(|| Error::unknown("kernel", name, self.signatures.keys()))?;
        self.compiled.kernel(name, parameters, &self.queue)
    }

    /// Its kernels, and how it was built.
    pub fn info(&self) -> Result<ProgramInfo> {
        Ok(ProgramInfo {
            kernel_names: self.signatures.keys().cloned().collect(),
            from_cache: self.from_cache,
            build_options: self.compiled.build_text(CL_PROGRAM_BUILD_OPTIONS)?,
            build_log: self.compiled.build_text(CL_PROGRAM_BUILD_LOG)?,
        })
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels = self.signatures.keys();
        f.debug_tuple("Program").field(&kernels).finish()
    }
}
