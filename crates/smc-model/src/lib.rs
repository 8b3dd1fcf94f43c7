//! The model language of smc, its distributions and ready-made models.
//!
//! A model is ordinary Rust that runs once, on [`Real`]s, and records what each particle will
//! compute. Start at [`StateSpaceModel::build`] or [`BayesModel::build`].

mod bayes;
mod bounds;
mod builder;
#[doc(hidden)]
pub mod calendar;
mod causes;
mod condition;
mod defaults;
mod definition;
#[doc(hidden)]
pub mod derive;
mod digest;
mod distributions;
mod faults;
mod gradient;
#[doc(hidden)]
mod layout;
mod library;
mod logarithms;
mod loops;
#[doc(hidden)]
mod matrix;
mod model;
pub mod models;
mod parameter;
mod prior;
mod real;
mod recorder;
mod rewrite;
mod runge_kutta;
mod shape;
mod slips;
mod splines;
mod support;
mod table;
mod timeline;
mod unknown;

pub use language::*;
#[doc(hidden)]
pub use {library::distribution_library, unknown::Unknown};

/// All that users see, for the `smc` crate to re-export.
#[doc(hidden)]
pub mod language {
    pub use crate::bayes::BayesModel;
    pub use crate::bounds::Bounds;
    pub use crate::builder::{
        BayesBuilder, Factor, Flat, Interpolated, Lkj, ModelBuilder, State, SubStep, Time,
        UnknownPrior,
    };
    pub use crate::calendar::TimeStep;
    pub use crate::condition::Condition;
    pub use crate::definition::Law;
    pub use crate::derive::Structure;
    pub use crate::distributions::*;
    pub use crate::gradient::gradient;
    pub use crate::layout::TableRows;
    pub use crate::model::StateSpaceModel;
    pub use crate::models;
    pub use crate::parameter::Parameter;
    pub use crate::prior::Prior;
    pub use crate::real::{IntoReal, Real, cholesky, dot, matrix_product};
    pub use crate::runge_kutta::runge_kutta;
    pub use crate::shape::Shape;
    pub use crate::splines::periodic_bspline_basis;
    pub use crate::support::Support;
    pub use crate::table::Table;
}
