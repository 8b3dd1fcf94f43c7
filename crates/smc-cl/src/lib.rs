//! The OpenCL backend of smc.

mod backend;
mod device;
mod runtime;
mod source;

pub use backend::OpenCl;
pub use device::{Device, DeviceChoice, DeviceKind, FloatSupport};
pub use runtime::{
    Buffer, ClError, Kernel, KernelArg, KernelArgs, KernelParameter, Local, Manager, MathOptions,
    ParameterKind, Plain, Program,
};
