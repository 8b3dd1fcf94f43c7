//! Compiled OpenCL C.

use std::{ffi::CString, fmt, ptr, sync::Arc};

use cl3::info_type::InfoType;
use opencl3::error_codes::error_text;
use opencl3::kernel::{create_kernel, release_kernel};
use opencl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, CL_PROGRAM_BUILD_OPTIONS, CL_PROGRAM_KERNEL_NAMES,
    CL_PROGRAM_NUM_KERNELS, build_program, create_program_with_binary, create_program_with_source,
    get_program_info, release_program,
};
use smc_core::{Error, Result};

use super::{ClError, During, Id, Kernel, KernelParameter, ProgramInfo, probe};
use super::{handle::Handle, query::QuerySubject, queue::Queue, signature::Signatures};

/// A program built by a [`Manager`](crate::Manager). Clones share it.
#[derive(Clone)]
pub struct Program {
    compiled: Arc<DriverProgram>,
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
            from_cache: true,
        })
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
        self.compiled.kernel(name, parameters)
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

/// The driver's side of a program.
pub(super) struct DriverProgram {
    handle: Handle,
    queue: Arc<Queue>,
}

impl DriverProgram {
    pub fn from_source(queue: &Arc<Queue>, source: &str, options: &str) -> Result<Self> {
        if source.contains('\0') {
            return Err(Error::setting("kernel source", "there is a NUL character"));
        }
        // The driver takes a length of zero to mean "read up to a NUL".
        let source = format!("{source}\n");
        let program = create_program_with_source(queue.context.get(), &[&source])
            .during("clCreateProgramWithSource")?;
        // SAFETY: the program is new, so its one reference is ours.
        let handle = unsafe { Handle::new(program, release_program) };
        Self::build(handle, queue, options, true)
    }

    fn build(handle: Handle, queue: &Arc<Queue>, options: &str, is_source: bool) -> Result<Self> {
        let options = format!("{options} -cl-kernel-arg-info");
        let options = c_string("build options", options.trim_start())?;
        let devices = [queue.device.id().0];
        let build = || build_program(handle.get(), &devices, &options, None, ptr::null_mut());
        let status = match is_source {
            true => queue.device.compiling(build),
            false => build(),
        };
        let queue = Arc::clone(queue);
        let program = Self { handle, queue };
        status.map_err(|code| ClError::Build {
            device: program.queue.device.name().to_owned(),
            code,
            name: error_text(code),
            log: program.build_text(CL_PROGRAM_BUILD_LOG).unwrap_or_default(),
        })?;
        Ok(program)
    }

    pub fn kernel(&self, name: &str, parameters: &[KernelParameter]) -> Result<Kernel> {
        Kernel::new(self.create_kernel(name)?, &self.queue, name, parameters)
    }

    pub fn parameters(&self, name: &str) -> Result<Vec<KernelParameter>> {
        let kernel = self.create_kernel(name)?;
        Ok(KernelParameter::all_of(Id(kernel.get()))?)
    }

    fn signatures(&self) -> Result<Signatures> {
        let program = QuerySubject::Program(Id(self.handle.get()));
        if program.ask::<usize>(CL_PROGRAM_NUM_KERNELS)? == 0 {
            return Ok(Signatures::new());
        }
        let names: Vec<String> = program.ask(CL_PROGRAM_KERNEL_NAMES)?;
        let signature = |name: &String| Ok((name.clone(), self.parameters(name)?));
        names.iter().map(signature).collect()
    }

    fn build_text(&self, question: u32) -> Result<String, ClError> {
        let (program, device) = (Id(self.handle.get()), self.queue.device.id());
        QuerySubject::Build { program, device }.ask(question)
    }

    fn create_kernel(&self, name: &str) -> Result<Handle> {
        let name = c_string("kernel name", name)?;
        let kernel = create_kernel(self.handle.get(), &name).during("clCreateKernel")?;
        // SAFETY: the kernel is new, so its one reference is ours.
        Ok(unsafe { Handle::new(kernel, release_kernel) })
    }
}

fn c_string(what: &'static str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::setting(what, "there is a NUL character"))
}
