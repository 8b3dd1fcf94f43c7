//! The engine under smc's algorithms.
//!
//! An algorithm declares its [`Inputs`], and builds a [`Step`]: what runs at the first row, and what
//! runs at the others. A [`ParticleSystem`] takes that step over the rows, on any backend. The
//! [`Driver`] runs any [`Algorithm`], and owns its progress, its stopping and its checkpoints.

#[doc(hidden)]
pub mod checkpoint;
mod coupled;
mod driver;
mod inputs;
mod progress;
mod results;
mod rows;
mod sampler;
mod series;
mod slot;
mod step;
mod step_run;
#[doc(hidden)]
pub mod summary;
mod system;
mod traced;
mod units;

pub use checkpoint::Checkpoint;
pub use progress::Progress;
pub use sampler::{MonitorId, SequentialSampler, When};
pub use series::{Horizon, Series};
pub use summary::Estimates;
pub use toolkit::*;
#[doc(hidden)]
pub use {
    coupled::Links,
    results::{DEGENERATE_ESS, Degeneracy},
    rows::{RowSpan, chunks},
    series::{MAX_STEPS, future_series, has_gaps, model_series},
    slot::Slot,
    summary::angles::Angles,
    units::UnitResults,
};

/// What the author of an algorithm sees, for the `smc` crate to re-export.
#[doc(hidden)]
pub mod toolkit {
    #[doc(inline)]
    pub use smc_model::derive::{Derivation, Matrix, Mutation, Part, normal, uniform};

    #[doc(inline)]
    pub use crate::checkpoint::{CheckpointReader, CheckpointWriter, RunIdentity};
    pub use crate::driver::{Algorithm, Driver, Provenance};
    pub use crate::inputs::{Input, InputKind, Inputs, PerFilter, PerParticle, PerRow, Values};
    pub use crate::results::RowResults;
    pub use crate::rows::CompiledStep;
    pub use crate::step::{Label, Schedule, Step};
    pub use crate::step_run::{StepOutput, StepRun};
    #[doc(inline)]
    pub use crate::summary::{Summariser, Summary, SummaryOptions};
    pub use crate::system::{HostTurn, ParticleSystem, Size};
}
