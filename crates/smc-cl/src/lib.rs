//! The OpenCL backend of smc.

mod device;
mod runtime;

pub use device::{Device, DeviceChoice, DeviceKind, FloatSupport};
pub use runtime::{
    Buffer, ClError, Kernel, KernelArg, KernelArgs, KernelParameter, Local, Manager, MathOptions,
    ParameterKind, Plain, Program,
};
