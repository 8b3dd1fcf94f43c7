//! A long run's progress line, and Ctrl-C.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Duration;

use smc::Progress;

use crate::failure::Result;
use crate::ranks;
use crate::signals::StopRequest;

const REDRAW_EVERY: Duration = Duration::from_millis(250);

/// Dropping it clears the line.
#[derive(Default)]
struct ProgressLine {
    drawn_at: Duration,
    width: usize,
}

/// A callback that shows progress, if there is a terminal. MPI ranks have none, since all of them
/// must run alike.
pub fn on_terminal() -> Option<impl FnMut(&Progress) -> ControlFlow<()>> {
    let mut line = ProgressLine::default();
    let show = move |progress: &Progress| {
        if progress.elapsed >= line.drawn_at + REDRAW_EVERY {
            line.draw(&describe(progress));
            line.drawn_at = progress.elapsed;
        }
        ControlFlow::Continue(())
    };
    (io::stderr().is_terminal() && ranks::place().is_none()).then_some(show)
}

/// A callback that shows progress if there is a terminal, and otherwise does nothing.
pub fn shown() -> impl FnMut(&Progress) -> ControlFlow<()> {
    let mut show = on_terminal();
    move |progress| {
        show.as_mut()
            .map_or(ControlFlow::Continue(()), |show| show(progress))
    }
}

/// A callback that also stops the run at Ctrl-C. From now on, a second one ends the process.
pub fn until_interrupted() -> Result<impl FnMut(&Progress) -> ControlFlow<()>> {
    let stop = StopRequest::default();
    stop.catch_ctrl_c()?;
    let mut show = shown();
    Ok(move |progress: &Progress| {
        show(progress)?;
        match stop.flag.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    })
}

impl ProgressLine {
    fn draw(&mut self, line: &str) {
        let _ = write!(io::stderr(), "{line:width$}\r", width = self.width);
        self.width = line.len();
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.width > 0 {
            self.draw("");
        }
    }
}

fn describe(progress: &Progress) -> String {
    let Progress { done, total, .. } = *progress;
    let place = match progress.exponent {
        None => format!("{done} of {total} steps"),
        Some(exponent) if total == 1 => format!("exponent {exponent:.6} of 1"),
        Some(exponent) => {
            let replicate = done + usize::from(exponent < 1.0);
            format!("replicate {replicate} of {total}, exponent {exponent:.6} of 1")
        }
    };
    match progress.remaining.filter(|_| done < total) {
        Some(time) => format!("{place}, about {} left", roughly(time)),
        None => place,
    }
}

fn roughly(time: Duration) -> String {
    match time.as_secs() + 1 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}
