//! The address space that drivers need for themselves. They abort or crash if `ulimit` denies it.

use std::thread;

use smc_core::Result;
use smc_core::memory::check_address_space;

/// PoCL and Mesa map LLVM, and each starts a thread with buffers of its own for every core.
const LIBRARY_BYTES: u128 = 640 << 20;
const BYTES_PER_CORE: u128 = 32 << 20;
const COMPILER_BYTES: u128 = 256 << 20;

pub(crate) fn check_for_drivers() -> Result<()> {
    let cores = thread::available_parallelism().map_or(1, usize::from) as u128;
    check_address_space(
        "address space for OpenCL",
        LIBRARY_BYTES + cores * BYTES_PER_CORE,
    )
}

/// Beside a new buffer of this size, since PoCL compiles again at a kernel's first launch.
pub(super) fn check_for_compiler(buffer_bytes: u128) -> Result<()> {
    check_address_space("address space for OpenCL", COMPILER_BYTES + buffer_bytes)
}
