//! Saving a run as it goes, and resuming it.

mod checkpointer;
mod file;
mod identity;
mod items;
mod pages;
mod saved_run;
pub mod schema;
mod stored;

pub(crate) use checkpointer::Checkpointer;
pub use identity::RunIdentity;
pub use identity::digest_of;
pub use items::{CheckpointReader, CheckpointWriter};
pub use pages::Pages;
pub use saved_run::SavedRun;
pub use stored::Stored;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use smc_core::{Error, Result};

pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A file to which a run saves itself. If the file is there, the run goes on from it, on any backend,
/// to the bits that it would have had undisturbed.
///
/// A run without a seed takes the saved one, and so it is with whatever a ready-made model would take
/// from the data. A finished run leaves its last state in the file.
///
/// The run fails with [`Error::CheckpointMismatch`] if the file is of another model, data set or
/// setting, and with [`Error::Checkpoint`] if it cannot be read or saved, or if another run has saved to
/// it meanwhile. The file then stays as it was.
#[derive(Clone)]
pub struct Checkpoint {
    path: PathBuf,
    pub(crate) every: Duration,
    stop_flag: Arc<AtomicBool>,
    on_resume: Arc<dyn Fn(usize) + Send + Sync>,
    notes: Vec<(String, String)>,
}

impl Checkpoint {
    /// The default time between saves.
    pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);

    /// At this path, whose folder must exist.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            every: Self::DEFAULT_INTERVAL,
            stop_flag: Arc::default(),
            on_resume: Arc::new(|_| {}),
            notes: Vec::new(),
        }
    }

    /// The time from the end of one save until the next is due. With zero, every step is saved.
    pub fn every(mut self, interval: Duration) -> Self {
        self.every = interval;
        self
    }

    /// Once this is true, the run finishes its step, saves, and fails with [`Error::Interrupted`].
    /// Set it from a signal handler or another thread.
    pub fn stop_flag(mut self, flag: Arc<AtomicBool>) -> Self {
        self.stop_flag = flag;
        self
    }

    /// Calls `tell` with the number of steps already done, if the run resumes.
    pub fn on_resume(mut self, tell: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.on_resume = Arc::new(tell);
        self
    }

    /// For the calls that would never save.
    #[doc(hidden)]
    pub fn refuse(given: &Option<Self>) -> Result<()> {
        let reason = "only the `run` or `run_with` of an algorithm can keep one";
        match given {
            Some(_) => Err(Error::setting("checkpoint", reason)),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("path", &self.path)
            .field("every", &self.every)
            .finish_non_exhaustive()
    }
}
