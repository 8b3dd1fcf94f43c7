//! The per-particle expression graph, and the programs cut from it that backends run.

mod builder;
mod node;
mod program;
mod simplify;

pub use builder::{Graph, MAX_ITERATIONS, MAX_OPERATIONS};
pub use node::{Loop, LoopId, Node, Op, Table, Value};
pub use program::{Function, Outputs, Program};
