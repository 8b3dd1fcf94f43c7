//! The driver's side of a program: building it, and making its kernels.

use std::{ffi::CString, ptr, sync::Arc};

use opencl3::error_codes::error_text;
use opencl3::kernel::{create_kernel, release_kernel};
use opencl3::program::{
    CL_PROGRAM_BUILD_LOG, CL_PROGRAM_KERNEL_NAMES, CL_PROGRAM_NUM_KERNELS, build_program,
    create_program_with_source, release_program,
};
use smc_core::{Error, Result};

use super::{ClError, During, Id, Kernel, KernelParameter};
use super::{handle::Handle, query::QuerySubject, queue::Queue, signature::Signatures};

pub(super) struct DriverProgram {
    pub handle: Handle,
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

    pub fn build(
        handle: Handle,
        queue: &Arc<Queue>,
        options: &str,
        is_source: bool,
    ) -> Result<Self> {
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

    pub fn kernel(
        &self,
        name: &str,
        parameters: &[KernelParameter],
        queue: &Arc<Queue>,
    ) -> Result<Kernel> {
        Kernel::new(self.create_kernel(name)?, queue, name, parameters)
    }

    pub fn parameters(&self, name: &str) -> Result<Vec<KernelParameter>> {
        let kernel = self.create_kernel(name)?;
        Ok(KernelParameter::all_of(Id(kernel.get()))?)
    }

    pub fn signatures(&self) -> Result<Signatures> {
        let program = QuerySubject::Program(Id(self.handle.get()));
        if program.ask::<usize>(CL_PROGRAM_NUM_KERNELS)? == 0 {
            return Ok(Signatures::new());
        }
        let names: Vec<String> = program.ask(CL_PROGRAM_KERNEL_NAMES)?;
        let signature = |name: &String| Ok((name.clone(), self.parameters(name)?));
        names.iter().map(signature).collect()
    }

    pub fn build_text(&self, question: u32) -> Result<String, ClError> {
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
