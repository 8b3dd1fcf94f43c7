//! The defaults: the method that suits the model, as many particles as a good answer takes, and no
//! estimate that the replicates put in doubt.

mod assessment;
mod course;
mod filter;
mod growth;
mod lag;
mod plan;
mod strategy;
mod withholding;

pub(crate) use assessment::{Attempt, Evidence};
pub(crate) use course::{Course, Hindsight};
pub(crate) use growth::Assessed;
pub(crate) use plan::{Plan, Use};
pub(crate) use withholding::{check_precision, conclude, refuse_partial, withhold_smoothed};
