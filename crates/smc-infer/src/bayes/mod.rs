//! SMC samplers, for a Bayesian model's posterior and its evidence.

mod blocks;
mod builder;
mod by_row;
mod chains;
mod choice;
mod cloud;
mod clusters;
mod covariance;
mod density;
mod diagnostics;
mod driven;
mod exponent;
mod fitted_t;
mod method;
mod mixing;
mod moves;
mod path;
mod peaks;
mod posterior;
mod programs;
mod reference;
mod replicate;
mod run;
mod settings;
mod sites;
mod sizing;
mod sweeps;
mod tuning;
mod verdict;

pub use builder::SmcSampler;
pub use by_row::RowDraws;
pub use method::{McmcMove, SmcMethod, Tempering};
pub use posterior::Posterior;
pub use run::SmcRun;
pub use settings::SamplerSettings;
