//! The algorithms of smc, each written once for every backend.

mod bootstrap;
mod filter;
mod series;
mod simulate;
mod warning;

pub use bootstrap::BootstrapMoves;
pub use filter::{FilterResult, FilterRun, ParticleFilter, WeightedParticles};
pub use series::Series;
pub use simulate::{Simulation, simulate};
pub use warning::Warning;
