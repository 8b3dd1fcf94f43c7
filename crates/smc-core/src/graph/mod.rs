//! The per-particle expression graph, and the programs cut from it that backends run.

mod builder;
mod digest;
mod evaluate;
mod node;
mod program;
mod simplify;
mod walk;

pub use builder::{Graph, MAX_ITERATIONS, MAX_OPERATIONS, MAX_RUN_TIME_COUNT};
pub use evaluate::{Evaluator, index_below};
pub use node::{Loop, LoopId, Node, Op, Table, Value};
pub use program::{Function, Keep, Outputs, Program};
