//! The Kalman filter and smoother: on the host for a linear and Gaussian model, and inside each
//! particle for one that is partly so.

mod draws;
mod joint;
mod laws;
mod matrices;
mod model;
mod rao_blackwell;
mod recursion;
mod tables;

pub(crate) use draws::ExactDraws;
pub use matrices::{Kalman, KalmanResult};
pub(crate) use model::LinearModel;
pub(crate) use rao_blackwell::RaoBlackwell;
pub(crate) use tables::{ExactFilter, ExactTable};
