//! Compiled OpenCL C.

use std::collections::BTreeMap;
use std::{ffi::CString, fmt, ptr, sync::Arc};

use opencl3::error_codes::error_text;
use opencl3::kernel::{create_kernel, release_kernel};
use opencl3::program::{
    CL_PROGRAM_BUILD_LOG, CL_PROGRAM_KERNEL_NAMES, CL_PROGRAM_NUM_KERNELS, build_program,
    create_program_with_source, release_program,
};
use smc_core::{Error, Result};

use super::{ClError, During, Id, Kernel, KernelParameter};
use super::{handle::Handle, query::Subject, queue::Queue};

/// Each kernel's parameters, by its name.
type Signatures = BTreeMap<String, Vec<KernelParameter>>;

/// A program built by a [`Manager`](crate::Manager). Clones share it.
#[derive(Clone)]
pub struct Program(Arc<Built>);

struct Built {
    handle: Handle,
    queue: Arc<Queue>,
    signatures: Signatures,
}

impl Program {
    pub(super) fn from_source(queue: &Arc<Queue>, source: &str, options: &str) -> Result<Self> {
        if source.contains('\0') {
            return Err(Error::setting("kernel source", "it holds a NUL character"));
        }
        // The driver takes a length of zero to mean "read up to a NUL".
        let source = format!("{source}\n");
        let program = create_program_with_source(queue.context.get(), &[&source])
            .during("clCreateProgramWithSource")?;
        // SAFETY: the program is new, so its one reference is ours.
        let handle = unsafe { Handle::new(program, release_program) };
        let mut built = Built::new(handle, queue, options)?;
        built.signatures = built.query_signatures()?;
        Ok(Self(Arc::new(built)))
    }

    /// A new instance of the kernel called `name`, with no argument set.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let signatures = &self.0.signatures;
        let parameters = signatures
            .get(name)
            .ok_or_else(|| Error::unknown("kernel", name, signatures.keys()))?;
        Kernel::new(self.0.create_kernel(name)?, &self.0.queue, name, parameters)
    }
}

impl Built {
    fn new(handle: Handle, queue: &Arc<Queue>, options: &str) -> Result<Self> {
        let options = c_string("build options", &format!("{options} -cl-kernel-arg-info"))?;
        let built = Self {
            handle,
            queue: Arc::clone(queue),
            signatures: Signatures::new(),
        };
        let devices = [queue.device.id().0];
        build_program(
            built.handle.get(),
            &devices,
            &options,
            None,
            ptr::null_mut(),
        )
        .map_err(|code| ClError::Build {
            device: queue.device.name().to_owned(),
            code,
            name: error_text(code),
            log: built.build().ask(CL_PROGRAM_BUILD_LOG).unwrap_or_default(),
        })?;
        Ok(built)
    }

    fn build(&self) -> Subject {
        let (program, device) = (Id(self.handle.get()), self.queue.device.id());
        Subject::Build { program, device }
    }

    fn query_signatures(&self) -> Result<Signatures> {
        let program = Subject::Program(Id(self.handle.get()));
        if program.ask::<usize>(CL_PROGRAM_NUM_KERNELS)? == 0 {
            return Ok(Signatures::new());
        }
        let names: Vec<String> = program.ask(CL_PROGRAM_KERNEL_NAMES)?;
        let signature = |name: String| {
            let kernel = self.create_kernel(&name)?;
            Ok((name, KernelParameter::all_of(Id(kernel.get()))?))
        };
        names.into_iter().map(signature).collect()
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

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels = self.0.signatures.keys();
        f.debug_tuple("Program").field(&kernels).finish()
    }
}
