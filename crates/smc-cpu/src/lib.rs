//! The threaded SIMD backend of smc, and populations that Rust closures can move.

mod backend;
mod exchange;
mod filter;
mod merge;
mod offspring;
mod pass;
mod population;
mod shard;
mod simd;
mod states;
mod store;
mod sweeps;
mod tape;
mod tiles;
mod tree;

pub use backend::Cpu;
pub use simd::SimdLevel;
pub use states::{StateMatrix, StateVec};
