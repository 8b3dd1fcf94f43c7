//! Owned, checked handles on OpenCL's objects: the only code that calls the driver with pointers.
#![allow(unsafe_code)]

mod argument;
mod buffer;
mod error;
mod handle;
mod kernel;
mod manager;
mod math;
mod program;
pub(crate) mod query;
mod queue;
mod signature;

pub(crate) use argument::Argument;
pub use argument::{KernelArg, KernelArgs, Local, Plain};
pub use buffer::Buffer;
pub use error::ClError;
pub(crate) use error::During;
pub(crate) use handle::Id;
pub use kernel::Kernel;
pub use manager::Manager;
pub use math::MathOptions;
pub use program::Program;
pub use signature::{KernelParameter, ParameterKind};
