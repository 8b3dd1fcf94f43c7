//! The traits, weights, random stream and expression graph of smc.
//!
//! Users depend on the `smc` crate, which re-exports what they need from here. The hidden modules
//! are shared between smc's own crates and may change in any release.

#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod ensemble;
mod error;
#[doc(hidden)]
pub mod graph;
#[doc(hidden)]
pub mod launcher;
#[doc(hidden)]
pub mod math;
#[doc(hidden)]
pub mod memory;
mod precision;
#[doc(hidden)]
pub mod random;
mod resampling;
mod sampler;
#[doc(hidden)]
pub mod scratch;
#[doc(hidden)]
pub mod split;
mod weights;

pub use backend::{Backend, BackendInfo, Coupling};
pub use error::{DataProblem, Error, Result};
pub use precision::Precision;
pub use random::ParticleRng;
pub use resampling::Resampling;
pub use sampler::{
    Acceptance, History, HostParticle, Initialize, Monitor, Move, Outcome, Particle, Path, Sampler,
    Trace,
};
pub use weights::Weights;
#[doc(hidden)]
pub use {
    ensemble::{Ensemble, Entry, Status},
    resampling::placement,
    scratch::Scratch,
};
