//! The traits, weights, random stream and expression graph of smc.
//!
//! Users depend on the `smc` crate, which re-exports what they need from here. The hidden modules
//! are shared between smc's own crates and may change in any release.

mod error;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod math;
mod precision;
#[doc(hidden)]
pub mod random;

pub use error::{Error, Result};
pub use precision::Precision;
pub use random::ParticleRng;
