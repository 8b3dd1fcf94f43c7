//! Fitting a state-space model's parameters.

mod builder;
mod chains;
mod derived;
mod gibbs;
mod kernel;
mod likelihood;
mod maximum;
mod method;
mod pmmh;
mod profile;
mod result;
mod run;
mod search;
mod settings;
mod skew;
mod smc2;
mod state;
mod unknowns;

pub use builder::Fitter;
pub use maximum::{Maximum, SearchTrace};
pub use method::FitMethod;
pub use profile::{IntervalEnd, Profile, ProfilePoint};
pub use result::Fit;
pub use settings::FitSettings;
