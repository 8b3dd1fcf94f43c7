//! The model language of smc, its distributions and ready-made models.
//!
//! A model is ordinary Rust that runs once, on [`Real`]s, and records what each particle will
//! compute. Start at [`StateSpaceModel::build`].

mod bounds;
mod builder;
mod condition;
mod data;
mod definition;
mod distributions;
mod faults;
mod library;
mod model;
pub mod models;
mod parameter;
mod programs;
mod real;
mod recorder;
mod table;
mod timeline;

pub use bounds::Bounds;
pub use builder::{ModelBuilder, State};
pub use condition::Condition;
pub use definition::Law;
pub use distributions::*;
#[doc(hidden)]
pub use library::distribution_library;
pub use model::StateSpaceModel;
pub use parameter::Parameter;
#[doc(hidden)]
pub use programs::Programs;
pub use real::Real;
pub use table::Table;
