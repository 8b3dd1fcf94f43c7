//! Runs a job on threads of its own, while the calling thread looks for signals and shows the progress.
//!
//! A pool for each job leaves no threads behind, so a process that is forked later can run jobs too.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use smc::{Error, Progress, Result};

use crate::errors::exception;
use crate::value::Value;

const POLL_EVERY: Duration = Duration::from_millis(100);
/// As much as a Rust program's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// What a job and its caller share.
#[derive(Default)]
pub struct Watch {
    latest: Mutex<Option<Progress>>,
    must_stop: AtomicBool,
}

impl Watch {
    /// The `watch` that algorithms take.
    pub fn callback(&self) -> impl FnMut(&Progress) -> ControlFlow<()> {
        |progress| {
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(*progress);
            match self.must_stop.load(Ordering::Relaxed) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        }
    }

    fn show(&self, show: &Bound<PyAny>) -> PyResult<()> {
        let latest = self
            .latest
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        latest.map_or(
            Ok(()),
            |Progress {
                 done,
                 total,
                 remaining,
                 exponent,
                 ..
             }| {
                show.call1((
                    done,
                    total,
                    remaining.map(|time| time.as_secs_f64()),
                    exponent,
                ))
                .map(drop)
            },
        )
    }
}

/// The first exception from a signal or from `show` asks the job to stop, and comes with any result that it then has. A
/// second leaves the job behind. With no `threads`, it uses every core.
pub fn run(
    threads: usize,
    show: &Bound<PyAny>,
    job: impl FnOnce(&Watch) -> Result<Value> + Send + 'static,
) -> PyResult<(Value, Option<PyErr>)> {
    let (py, watch, (sender, mut receiver)) =
        (show.py(), Arc::new(Watch::default()), mpsc::channel());
    let failure = |reason: String| exception(py, &Error::Backend(reason.into()));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(STACK_BYTES)
        .build();
    let pool = pool.map_err(|error| failure(format!("the threads cannot be started: {error}")))?;
    let shared = Arc::clone(&watch);
    // A panic drops the sender.
    pool.spawn(move || {
        drop(catch_unwind(AssertUnwindSafe(move || {
            sender.send(job(&shared)).is_ok()
        })))
    });

    let mut interruption = None;
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(POLL_EVERY)) {
            Ok(Ok(value)) => return Ok((value, interruption)),
            Ok(Err(error)) => return Err(interruption.unwrap_or_else(|| exception(py, &error))),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(failure(
                    "smc has failed, as standard error says; please report this".into(),
                ));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if interruption.is_some() {
            py.check_signals()?;
        } else if let Err(error) = py.check_signals().and_then(|()| watch.show(show)) {
            watch.must_stop.store(true, Ordering::Relaxed);
            interruption = Some(error);
        }
    }
}
