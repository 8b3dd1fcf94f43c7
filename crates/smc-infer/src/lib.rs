//! The algorithms of smc, each written once for every backend.

mod bootstrap;
mod check;
mod filter;
mod series;
mod simulate;
mod warning;

pub use bootstrap::BootstrapMoves;
pub use check::{Check, Comparison, Difference, StatisticalTest};
pub use filter::{FilterResult, FilterRun, ParticleFilter, WeightedParticles};
pub use series::Series;
pub use simulate::{Simulation, simulate};
pub use warning::Warning;
