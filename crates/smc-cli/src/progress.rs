//! A long run's progress line, and Ctrl-C.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::{consts::SIGINT, flag};
use smc::Progress;

use crate::failure::{Failure, INTERRUPTED, Result};

const REDRAW_EVERY: Duration = Duration::from_millis(250);

/// Dropping it clears the line.
pub struct Watcher {
    is_interrupted: Arc<AtomicBool>,
    is_terminal: bool,
    drawn_at: Duration,
    width: usize,
}

impl Watcher {
    /// From now on one Ctrl-C stops the run, and a second ends the process.
    pub fn start() -> Result<Self> {
        let is_interrupted = Arc::<AtomicBool>::default();
        flag::register_conditional_shutdown(
            SIGINT,
            INTERRUPTED.into(),
            Arc::clone(&is_interrupted),
        )
        .and_then(|_| flag::register(SIGINT, Arc::clone(&is_interrupted)))
        .map_err(|error| Failure::file("the handler of Ctrl-C", error))?;
        Ok(Self {
            is_interrupted,
            is_terminal: io::stderr().is_terminal(),
            drawn_at: Duration::ZERO,
            width: 0,
        })
    }

    pub fn watch(&mut self, progress: &Progress) -> ControlFlow<()> {
        if self.is_terminal && progress.elapsed >= self.drawn_at + REDRAW_EVERY {
            let left = progress
                .remaining
                .map(|time| format!(", about {} left", roughly(time)));
            self.draw(&format!(
                "{} of {} steps{}",
                progress.done,
                progress.total,
                left.unwrap_or_default()
            ));
            self.drawn_at = progress.elapsed;
        }
        match self.is_interrupted.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn draw(&mut self, line: &str) {
        let _ = write!(io::stderr(), "{line:width$}\r", width = self.width);
        self.width = line.len();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if self.width > 0 {
            self.draw("");
        }
    }
}

fn roughly(time: Duration) -> String {
    match time.as_secs() + 1 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}
