//! The per-particle expression graph, and the programs cut from it that backends run.

mod builder;
mod cost;
mod digest;
mod evaluate;
mod node;
mod program;
mod simplify;
mod walk;

pub use builder::{Graph, MAX_ITERATIONS, MAX_OPERATIONS, MAX_RUN_TIME_COUNT};
pub use cost::Cost;
pub use evaluate::Evaluator;
pub use node::{List, Loop, LoopId, Node, Op, Table, Value, index_below};
pub use program::{Function, Keep, Outputs, Program};
