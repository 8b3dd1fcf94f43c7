//! Fitting a state-space model's parameters.

mod builder;
mod chains;
mod gibbs;
mod if2;
mod kernel;
mod likelihood;
mod method;
mod pmmh;
mod result;
mod run;
mod settings;
mod skew;
mod smc2;
mod state;
mod unknowns;

pub use builder::Fitter;
pub use method::FitMethod;
pub use result::{Fit, Maximum};
pub use settings::FitSettings;
