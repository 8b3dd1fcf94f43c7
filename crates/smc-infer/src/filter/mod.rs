//! Particle filters.

mod builder;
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
pub use method::FilterMethod;
pub use online::OnlineFilter;
pub use result::{FilterResult, WeightedParticles};
pub use run::FilterRun;
pub use settings::FilterSettings;
