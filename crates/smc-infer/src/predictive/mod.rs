//! States, forecasts and simulations that allow for the parameters' uncertainty, as joint paths.

mod builder;
mod derived;
mod filtered;
mod paths;
mod scenario;
mod simulator;
mod sizing;
mod smoothed;
mod summary;

pub use builder::Predictive;
pub use paths::Paths;
pub use scenario::Scenario;
pub use summary::PathSummary;
pub(crate) use summary::add_quantity;
