//! The enumerations and bit sets that describe a device, as Rust types.

use std::fmt;

use opencl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use opencl3::device::*;
use serde::Serialize;

use crate::runtime::query::Decode;

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// A dedicated accelerator.
    Accelerator,
    /// Anything else.
    Other,
}

impl Decode for DeviceKind {
    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(match u64::decode(bytes)? {
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => Self::Gpu,
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => Self::Cpu,
            bits if bits & CL_DEVICE_TYPE_ACCELERATOR != 0 => Self::Accelerator,
            _ => Self::Other,
        })
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Accelerator => "accelerator",
            Self::Other => "other",
        })
    }
}

/// The cache in front of a device's global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CacheKind {
    /// There is none.
    None,
    /// It serves reads.
    ReadOnlyCache,
    /// It serves reads and writes.
    ReadWriteCache,
}

impl Decode for CacheKind {
    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(match u32::decode(bytes)? {
            CL_READ_ONLY_CACHE => Self::ReadOnlyCache,
            CL_READ_WRITE_CACHE => Self::ReadWriteCache,
            _ => Self::None,
        })
    }
}

/// Where a device keeps `__local` memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LocalMemoryKind {
    /// There is none.
    None,
    /// In separate, fast storage.
    Local,
    /// In global memory.
    Global,
}

impl Decode for LocalMemoryKind {
    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(match u32::decode(bytes)? {
            CL_LOCAL => Self::Local,
            CL_GLOBAL => Self::Global,
            _ => Self::None,
        })
    }
}

/// Declares a struct with one `bool` for each bit of an OpenCL bit field.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident { $($(#[$flag_doc:meta])* $flag:ident = $bit:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$flag_doc])* pub $flag: bool,)*
        }

        impl Decode for $name {
            fn decode(bytes: &[u8]) -> Option<Self> {
                let bits = u64::decode(bytes)?;
                Some(Self { $($flag: bits & $bit != 0,)* })
            }
        }
    };
}

flags! {
    /// What a device's arithmetic offers in one floating-point format.
    FloatSupport {
        /// Denormal numbers.
        denorm = CL_FP_DENORM,
        /// Infinities and NaN.
        inf_nan = CL_FP_INF_NAN,
        /// Rounding to the nearest, ties to even.
        round_to_nearest = CL_FP_ROUND_TO_NEAREST,
        /// Rounding towards zero.
        round_to_zero = CL_FP_ROUND_TO_ZERO,
        /// Rounding up and down.
        round_to_inf = CL_FP_ROUND_TO_INF,
        /// IEEE fused multiply-add.
        fma = CL_FP_FMA,
        /// The basic operations are done in software.
        soft_float = CL_FP_SOFT_FLOAT,
        /// Correctly rounded division and square root. Doubles have them whatever this says.
        correctly_rounded_divide_sqrt = CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
    }
}

flags! {
    /// The sorts of kernel that a device runs.
    ExecutionSupport {
        /// OpenCL C kernels.
        kernel = CL_EXEC_KERNEL,
        /// Functions compiled for the host.
        native_kernel = CL_EXEC_NATIVE_KERNEL,
    }
}

flags! {
    /// What a device's queues can do.
    QueueSupport {
        /// Run commands out of order.
        out_of_order = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        /// Time commands.
        profiling = CL_QUEUE_PROFILING_ENABLE,
    }
}

impl FloatSupport {
    pub(super) fn is_ieee(self) -> bool {
        self.denorm && self.inf_nan && self.round_to_nearest && self.fma
    }
}
