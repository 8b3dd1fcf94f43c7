//! Generates OpenCL C: the maths from its one definition, and a pass from its programs.

mod dialect;
mod library;
mod pass;
mod program;
mod trace;

pub(crate) use dialect::Dialect;
pub(crate) use pass::{Parents, PassSource, Variant, common_source};
