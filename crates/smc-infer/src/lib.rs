//! The algorithms of smc, each written once for every backend.

mod batch;
mod bayes;
mod bootstrap;
mod check;
mod checkpoint;
mod dice;
mod eigen;
mod filter;
mod fit;
mod kalman;
mod marginal;
mod progress;
mod schedule;
mod series;
mod simulate;
mod smoother;
mod summary;
mod twist;
mod warning;

pub use batch::{Batch, BatchFilter, BatchResult};
pub use bayes::{McmcMove, Posterior, SmcMethod, SmcRun, SmcSampler, Tempering};
pub use bootstrap::BootstrapMoves;
pub use check::{Check, Comparison, Difference, StatisticalTest};
pub use checkpoint::{Checkpoint, SavedRun};
pub use filter::{
    FilterMethod, FilterResult, FilterRun, OnlineFilter, ParticleFilter, WeightedParticles,
};
pub use fit::{Convergence, Fit, FitMethod, Fitter, Maximum};
pub use kalman::{Kalman, KalmanResult};
pub use marginal::Marginal;
pub use progress::Progress;
pub use series::{Horizon, Series};
pub use simulate::{Simulation, simulate};
pub use smoother::{Smoother, SmootherMethod, SmootherResult};
pub use summary::Estimates;
pub use warning::Warning;
