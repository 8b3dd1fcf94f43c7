//! Owned, checked handles on OpenCL's objects: the only code that calls the driver with pointers.
#![allow(unsafe_code)]

mod argument;
mod buffer;
mod cache;
mod driver_program;
mod error;
pub(crate) mod folders;
mod handle;
mod info;
mod kernel;
mod launch;
mod manager;
mod math;
mod probe;
mod program;
pub(crate) mod query;
mod queue;
pub(crate) mod report;
pub(crate) mod room;
pub(crate) mod signals;
mod signature;
mod spares;

pub(crate) use argument::Argument;
pub use argument::{KernelArg, KernelArgs, Local, Plain};
pub use buffer::Buffer;
pub use cache::ProgramCache;
pub use error::ClError;
pub(crate) use error::During;
pub(crate) use handle::Id;
pub use info::{ContextInfo, KernelInfo, ProgramInfo};
pub use kernel::Kernel;
pub use launch::{LaunchLimits, WorkSize, min_global_size};
pub use manager::Manager;
pub use math::MathOptions;
pub use program::Program;
pub use signature::{KernelParameter, ParameterKind};
