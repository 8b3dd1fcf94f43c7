//! vSMC's sampler, made of the user's moves, monitors and path.

mod journal;
mod sequential;

pub use sequential::{MonitorId, SequentialSampler, When};
