//! Generates OpenCL C: the maths from its one definition, and a pass from its programs.

mod dialect;
mod expressions;
mod functions;
mod hand_written;
mod library;
mod pass;
mod program;
mod spread;
mod trace;

pub(crate) use dialect::Dialect;
pub(crate) use hand_written::{hand_written_source, renumber_log};
pub(crate) use pass::{GROUP_SIZE, ParentRule, PassSource, Spread, Variant, with_foundations};
