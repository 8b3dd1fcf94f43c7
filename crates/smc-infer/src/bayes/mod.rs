//! SMC samplers, for a Bayesian model's posterior and its evidence.

mod blocks;
mod builder;
mod chains;
mod cloud;
mod covariance;
mod density;
mod diagnostics;
mod driven;
mod exponent;
mod method;
mod mixing;
mod moves;
mod path;
mod posterior;
mod programs;
mod replicate;
mod run;
mod settings;
mod tuning;

pub use builder::SmcSampler;
pub use method::{McmcMove, SmcMethod, Tempering};
pub use posterior::Posterior;
pub use run::SmcRun;
pub use settings::SamplerSettings;
