//! The algorithms of smc, each written once for every backend.

mod bayes;
mod bootstrap;
mod check;
mod eigen;
mod filter;
mod kalman;
mod schedule;
mod series;
mod simulate;
mod smoother;
mod summary;
mod twist;
mod warning;

pub use bayes::{Marginal, McmcMove, Posterior, SmcMethod, SmcRun, SmcSampler, Tempering};
pub use bootstrap::BootstrapMoves;
pub use check::{Check, Comparison, Difference, StatisticalTest};
pub use filter::{
    FilterMethod, FilterResult, FilterRun, OnlineFilter, ParticleFilter, WeightedParticles,
};
pub use kalman::{Kalman, KalmanResult};
pub use series::{Horizon, Series};
pub use simulate::{Simulation, simulate};
pub use smoother::{Smoother, SmootherResult, Smoothing};
pub use summary::Estimates;
pub use warning::Warning;
