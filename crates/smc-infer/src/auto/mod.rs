//! The defaults: the method that suits the model, as many particles as a good answer takes, and no
//! estimate that the replicates put in doubt.

mod assessment;
mod filter;
mod growth;
mod lag;
mod plan;
mod strategy;
mod withholding;

pub(crate) use assessment::Evidence;
pub(crate) use growth::{Assessed, Hindsight};
pub(crate) use plan::{Plan, Use};
pub(crate) use withholding::{conclude, refuse_partial, withhold_smoothed};
