//! The OpenCL backend of smc.

mod backend;
mod device;
mod runtime;
mod source;
mod state;

pub use backend::OpenCl;
pub use device::{
    CacheKind, Device, DeviceChoice, DeviceInfo, DeviceKind, ExecutionSupport, FloatSupport,
    LocalMemoryKind, PlatformInfo, QueueSupport, SavedDevice, SavedDevices,
};
#[cfg(unix)]
#[doc(hidden)]
pub use runtime::signals::is_signal_ignored;
pub use runtime::{
    Buffer, ClError, ContextInfo, Kernel, KernelArg, KernelArgs, KernelInfo, KernelParameter,
    LaunchLimits, Local, Manager, MathOptions, ParameterKind, Plain, Program, ProgramCache,
    ProgramInfo, WorkSize, min_global_size,
};
pub use state::{
    Fixed, FpBuffer, FpValue, InitializeCL, KernelCall, KernelChoice, Layout, MonitorEvalCL,
    MoveCL, PathEvalCL, StateCL, Struct,
};
