//! OpenCL devices, buffers and programs, and populations moved by hand-written kernels.

pub use smc_cl::*;

use crate::Result;

/// Gives a [`StateCL`] its kernels.
#[allow(unsafe_code)]
pub trait BuildKernels {
    /// Compiles OpenCL C after smc's library of state accessors, random numbers, maths and
    /// distributions, which `docs/how-to/kernels.md` lists. `options` go to the compiler.
    ///
    /// The number of particles and the seed are not part of the program, so one build on a device
    /// serves every population of the same layout and precision.
    ///
    /// # Errors
    /// If the source does not compile, in which case the log counts lines from its first; if a
    /// struct's size is not the device's; or if `options` hold a flag that belongs in
    /// [`OpenCl::with_math`].
    ///
    /// # Safety
    /// OpenCL C is not checked. Whenever a kernel is launched on this population, it must stay
    /// within its buffers and its state's components, and have every work-item of a group reach
    /// each barrier. On a CPU device a kernel that does not can corrupt this process.
    unsafe fn build(&mut self, source: &str, options: &str) -> Result<()>;
}

#[allow(unsafe_code)]
impl<L: Layout> BuildKernels for StateCL<L> {
    unsafe fn build(&mut self, source: &str, options: &str) -> Result<()> {
        let distributions = smc_model::distribution_library()?;
        // SAFETY: the caller has vouched for the source, and the library touches no buffer.
        unsafe { self.build_with(&distributions, source, options) }
    }
}
