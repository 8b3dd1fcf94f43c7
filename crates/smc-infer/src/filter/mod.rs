//! Particle filters.

mod builder;
mod checks;
mod choice;
mod exact;
mod finished;
mod method;
mod online;
mod outlook;
mod passes;
mod result;
mod run;
mod settings;
mod step;
mod summary_pass;

pub use builder::ParticleFilter;
pub use checks::PredictiveChecks;
pub(crate) use choice::{Contender, Rows, contenders};
pub(crate) use exact::{ExactInputs, ExactRun};
pub(crate) use finished::Finished;
pub use method::FilterMethod;
pub use online::OnlineFilter;
pub(crate) use outlook::forecast_options;
pub(crate) use passes::Passes;
pub use result::{FilterResult, WeightedParticles};
pub use run::FilterRun;
pub use settings::FilterSettings;
