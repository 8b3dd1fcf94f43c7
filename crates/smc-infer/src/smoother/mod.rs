//! Smoothers: the states given later data too. Each wraps a filter's step.

mod backward;
mod builder;
mod exact;
mod fixed_lag;
mod history;
mod paths;
mod result;
mod run;
mod settings;

pub use builder::Smoother;
pub(crate) use builder::{attempts, concluded, plan};
pub(crate) use paths::PathSmoother;
pub use result::SmootherResult;
pub use settings::{SmootherMethod, SmootherSettings};
