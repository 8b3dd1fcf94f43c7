//! Parallel Sequential Monte Carlo: write a model once, and get the same bits from CPU threads and
//! from any OpenCL device.
//!
//! ```
//! use smc::prelude::*;
//!
//! let model = StateSpaceModel::build(|m| {
//!     let x = m.state("x", Normal::new(0.0, 1.0));
//!     let x = m.transition(x, Normal::new(0.9 * x.previous(), 1.0));
//!     m.observe("y", Normal::new(x, 1.0));
//! })?;
//! let data = [0.5, -0.3, 1.2, 0.8, -1.0];
//! let run = ParticleFilter::new(&model).seed(1).run(&Engine::auto(), &data)?;
//! assert!((run.log_likelihood() + 7.747).abs() < 0.03);
//! # Ok::<(), smc::Error>(())
//! ```
//!
//! There are two ways in. A [`StateSpaceModel`] runs under [`ParticleFilter`], [`Smoother`] or
//! [`Fitter`], and a [`BayesModel`] under [`SmcSampler`], on any [`Engine`].
//! For everything else, a [`SequentialSampler`] takes moves that are Rust closures (on a
//! [`StateMatrix`] or [`StateVec`]) or hand-written kernels (see [`cl`]). A new algorithm is written with the
//! [`engine`].

mod backends;
#[cfg(feature = "csv")]
mod calendar;
pub mod cl;
#[cfg(feature = "csv")]
pub mod data;
#[cfg(feature = "csv")]
mod logistic;

pub use backends::Engine;
pub use ndarray;
pub use smc_core::{
    Acceptance, Backend, BackendInfo, Coupling, Error, History, HostParticle, Initialize, Monitor,
    Move, Outcome, Particle, ParticleRng, Path, Precision, Resampling, Result, Sampler, Trace,
    Weights,
};
#[doc(hidden)]
pub use smc_core::{launcher, memory::check_host as check_host_memory, random::fresh_seed};
pub use smc_cpu::{Cpu, SimdLevel, StateMatrix, StateVec};
#[doc(hidden)]
pub use smc_engine::checkpoint::SavedRun;
pub use smc_engine::{
    Checkpoint, Estimates, Horizon, MonitorId, Progress, SequentialSampler, Series, When,
};
pub use smc_infer::*;
pub use smc_model::language::*;
#[cfg(feature = "mpi")]
pub use smc_mpi as mpi;

pub mod engine {
    //! What an algorithm is written with, so that it runs on any [`Engine`](crate::Engine).
    //!
    //! An algorithm declares its [`Inputs`], and builds a [`Step`]: what runs at the first row, and
    //! what runs at the others. A [`ParticleSystem`] takes that step over the rows. The [`Driver`] runs
    //! any [`Algorithm`], and owns its progress, its stopping and its checkpoints.

    #[doc(inline)]
    pub use smc_engine::toolkit::*;
}

pub mod prelude {
    //! What most programs need: `use smc::prelude::*`.

    pub use smc_core::{
        Backend, Coupling, HostParticle, Particle, ParticleRng, Precision, Resampling, Sampler,
    };
    pub use smc_cpu::{Cpu, StateMatrix, StateVec};
    pub use smc_engine::{Checkpoint, SequentialSampler, When};
    pub use smc_infer::{
        Batch, FilterMethod, FitMethod, Fitter, McmcMove, Panel, ParticleFilter, Predictive,
        Scenario, SmcMethod, SmcSampler, Smoother, SmootherMethod, Tempering, Unit, simulate,
        simulate_panel,
    };
    pub use smc_model::language::*;

    pub use crate::Engine;
    pub use crate::cl::BuildKernels;
}
