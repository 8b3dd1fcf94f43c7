//! Particles in device memory, moved by hand-written kernels.

mod call;
mod layout;
mod numbers;
mod roles;
mod structs;

pub use call::{KernelCall, KernelChoice};
pub use layout::{Fixed, Layout, Struct};
pub use numbers::{FpBuffer, FpValue};
pub use roles::{InitializeCL, MonitorEvalCL, MoveCL, PathEvalCL};

use std::collections::HashMap;

use smc_core::backend::Request;
use smc_core::graph::Function;
use smc_core::{Ensemble, Error, Particle, Result};

use crate::source::{hand_written_source, renumber_log};
use crate::{ClError, Kernel, MathOptions, OpenCl, Program};
use layout::StateShape;
use structs::Structs;

/// Particles in device memory, with the program of hand-written kernels that moves them.
///
/// `L` is their [`Layout`]. Particles of components can be moved by a model too.
pub struct StateCL<L = usize> {
    layout: L,
    device: OnDevice,
}

/// The part that does not depend on the layout's type.
pub struct OnDevice {
    ensemble: Ensemble,
    backend: OpenCl,
    structs: Option<Structs>,
    program: Option<Program>,
    kernels: HashMap<String, Kernel>,
}

impl<L: Layout> StateCL<L> {
    /// One filter, all zeros.
    pub fn new(opencl: &OpenCl, particles: usize, layout: L) -> Result<Self> {
        Self::batch(opencl, 1, particles, layout)
    }

    /// Independent filters, each with its own weights and random stream.
    pub fn batch(opencl: &OpenCl, filters: usize, particles: usize, layout: L) -> Result<Self> {
        let request = Request {
            scratch: 2,
            ..Request::new(filters, particles, 0)
        };
        let (request, structs) = match layout.shape() {
            StateShape::Components(columns) => (Request { columns, ..request }, None),
            StateShape::Struct { name, bytes } => {
                let request = Request {
                    ancestors: true,
                    ..request
                };
                (request, Some(Structs::new(opencl, &request, name, bytes)?))
            }
        };
        let device = OnDevice {
            ensemble: Ensemble::new(opencl, request, 0)?,
            backend: opencl.clone(),
            structs,
            program: None,
            kernels: HashMap::new(),
        };
        Ok(Self { layout, device })
    }

    /// The device, precision and maths options.
    pub fn opencl(&self) -> &OpenCl {
        &self.device.backend
    }

    /// The kernels, once they are built.
    pub fn program(&self) -> Option<&Program> {
        self.device.program.as_ref()
    }

    /// Waits for the device, and copies one filter's states to the host.
    pub fn read(&mut self, filter: usize) -> Result<L::States> {
        self.device.ensemble.check_filter(filter)?;
        L::read(&mut self.device, filter)
    }

    /// Overwrites one filter's states.
    pub fn write(&mut self, filter: usize, states: &L::States) -> Result<()> {
        self.device.ensemble.check_filter(filter)?;
        L::write(&mut self.device, filter, states)
    }

    /// The root package's `build`, which supplies the distributions and states what must hold.
    ///
    /// # Safety
    /// As for [`Kernel::enqueue`], at every later launch.
    #[doc(hidden)]
    #[allow(unsafe_code)]
    pub unsafe fn build_with(
        &mut self,
        functions: &[Function],
        source: &str,
        options: &str,
    ) -> Result<()> {
        MathOptions::refuse_flags_in(options)?;
        let (backend, shape) = (&self.device.backend, self.layout.shape());
        let (dialect, manager) = (backend.dialect, backend.manager());
        let (before, after) = shape.definitions();
        let source = hand_written_source(dialect, &before, functions, source, &after);
        let flags = dialect.flags_with_math(manager.device());
        let mut built = manager.build(&source, &format!("{flags} {options}"));
        if let Err(Error::Backend(error)) = &mut built
            && let Some(ClError::Build { log, .. }) = error.downcast_mut()
        {
            *log = renumber_log(log, &source);
        }
        let program = built?;
        if let Some(structs) = &self.device.structs {
            structs.check_size(manager, &program)?;
        }
        self.device.program = Some(program);
        self.device.kernels.clear();
        Ok(())
    }
}

impl OnDevice {
    /// Takes a kernel out of those kept, or makes it.
    fn take_kernel(&mut self, name: &str) -> Result<Kernel> {
        let unbuilt = || Error::setting("call", "build the state's kernels before using them");
        match self.kernels.remove(name) {
            Some(kernel) => Ok(kernel),
            None => self.program.as_ref().ok_or_else(unbuilt)?.kernel(name),
        }
    }
}

impl<L: Layout> Particle for StateCL<L> {
    fn ensemble(&self) -> &Ensemble {
        &self.device.ensemble
    }

    fn ensemble_mut(&mut self) -> &mut Ensemble {
        &mut self.device.ensemble
    }

    fn follow_ancestors(&mut self) -> Result<()> {
        match &mut self.device.structs {
            Some(structs) => structs.follow_ancestors(&mut self.device.ensemble),
            None => Ok(()),
        }
    }
}
