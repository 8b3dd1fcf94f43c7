//! What a driver says of a context, a program or a kernel.

use std::fmt;

use opencl3::context::context::{CL_CONTEXT_NUM_DEVICES, CL_CONTEXT_REFERENCE_COUNT};
use opencl3::kernel::{
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE, CL_KERNEL_LOCAL_MEM_SIZE,
    CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, CL_KERNEL_PRIVATE_MEM_SIZE,
    CL_KERNEL_WORK_GROUP_SIZE,
};
use serde::Serialize;

use super::report::{print, report};

report! {
    /// A context, from [`Manager::context_info`](crate::Manager::context_info).
    ContextInfo {
        /// The devices that it holds.
        num_devices: u32 = CL_CONTEXT_NUM_DEVICES,
        /// The driver's count of references to it, for finding leaks.
        reference_count: u32 = CL_CONTEXT_REFERENCE_COUNT,
    }
}

report! {
    /// A kernel on its device, from [`Kernel::info`](crate::Kernel::info).
    KernelInfo {
        /// The most work-items in a group.
        work_group_size: usize = CL_KERNEL_WORK_GROUP_SIZE,
        /// The sizes in its `reqd_work_group_size`, or zeros.
        compile_work_group_size: Vec<usize> = CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
        /// Groups run best at a multiple of this size.
        preferred_work_group_size_multiple: usize = CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
        /// The `__local` memory that it needs beside that of its arguments, in bytes.
        local_mem_size: u64 = CL_KERNEL_LOCAL_MEM_SIZE,
        /// The private memory of one work-item, in bytes.
        private_mem_size: Option<u64> = CL_KERNEL_PRIVATE_MEM_SIZE,
    }
}

/// A program, from [`Program::info`](crate::Program::info).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProgramInfo {
    /// Its kernels, in alphabetical order.
    pub kernel_names: Vec<String>,
    /// Whether it came from the disk cache rather than the compiler.
    pub from_cache: bool,
    /// The options that the driver built it with.
    pub build_options: String,
    /// The compiler's warnings.
    pub build_log: String,
}

/// One line for each field.
impl fmt::Display for ProgramInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        print(self, f)
    }
}
