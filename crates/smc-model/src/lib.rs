//! The model language of smc, its distributions and ready-made models.
//!
//! A model is ordinary Rust that runs once, on [`Real`]s, and records what each particle will
//! compute. Start at [`StateSpaceModel::build`] or [`BayesModel::build`].

mod bayes;
mod bounds;
mod builder;
mod condition;
mod definition;
#[doc(hidden)]
pub mod derive;
mod digest;
mod distributions;
mod faults;
mod gradient;
mod library;
mod logarithms;
mod loops;
mod model;
pub mod models;
mod parameter;
mod prior;
mod real;
mod recorder;
mod rewrite;
mod shape;
mod support;
mod table;
mod timeline;

pub use bayes::BayesModel;
pub use bounds::Bounds;
pub use builder::{BayesBuilder, ModelBuilder, State, Time};
pub use condition::Condition;
pub use definition::Law;
pub use distributions::*;
pub use gradient::gradient;
#[doc(hidden)]
pub use library::distribution_library;
pub use model::StateSpaceModel;
pub use parameter::Parameter;
pub use prior::Prior;
#[doc(hidden)]
pub use prior::Unknown;
pub use real::{Real, dot};
pub use shape::Shape;
pub use support::Support;
pub use table::Table;
