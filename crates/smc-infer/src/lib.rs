//! The algorithms of smc, each written once over the engine.

mod auto;
mod batch;
mod bayes;
mod bootstrap;
mod check;
mod convergence;
mod eigen;
mod ensemble_kalman;
mod feynman_kac;
mod filter;
mod fit;
mod host_rng;
mod host_threads;
mod kalman;
mod marginal;
#[cfg(feature = "clap")]
#[doc(hidden)]
pub mod options;
mod outcomes;
mod panel;
#[doc(hidden)]
pub mod precision;
mod predictive;
mod proposal;
mod reused;
mod simulate;
mod smoother;
mod tempering;
mod twist;
mod warning;

pub use batch::{Batch, BatchFilter, BatchResult};
pub use bayes::{
    McmcMove, Posterior, RowDraws, SamplerSettings, SmcMethod, SmcRun, SmcSampler, Tempering,
};
pub use bootstrap::BootstrapMoves;
pub use check::{Check, Comparison, Difference, StatisticalTest};
pub use convergence::Convergence;
pub use filter::{
    FilterMethod, FilterResult, FilterRun, FilterSettings, OnlineFilter, ParticleFilter,
    PredictiveChecks, WeightedParticles,
};
pub use fit::{
    Fit, FitMethod, FitSettings, Fitter, IntervalEnd, Maximum, Profile, ProfilePoint, Revision,
    SearchTrace,
};
pub use kalman::{Kalman, KalmanResult};
pub use marginal::Marginal;
pub use panel::{Panel, PanelResult, Unit, simulate_panel};
pub use predictive::{PathSummary, Paths, Predictive, Scenario};
pub use simulate::{Simulation, simulate};
pub use smoother::{Smoother, SmootherMethod, SmootherResult, SmootherSettings};
pub use warning::Warning;
