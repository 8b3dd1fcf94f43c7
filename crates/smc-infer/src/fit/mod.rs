//! Fitting a state-space model's parameters.

mod basis;
mod builder;
mod chains;
mod derived;
mod evidence;
mod gibbs;
mod importance;
mod kernel;
mod likelihood;
mod maximum;
mod method;
mod pmmh;
mod prediction;
mod profile;
mod result;
mod revision;
mod run;
mod saved;
mod search;
mod selection;
mod settings;
mod skew;
mod smc2;
mod state;
mod unknowns;
mod update;

pub use builder::Fitter;
pub use maximum::{Maximum, SearchTrace};
pub use method::FitMethod;
pub use profile::{IntervalEnd, Profile, ProfilePoint};
pub use result::Fit;
pub use revision::Revision;
pub use settings::FitSettings;
