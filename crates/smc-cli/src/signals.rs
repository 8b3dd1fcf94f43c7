//! The signals that ask a run to stop once it has saved or delivered its work.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::{io, thread, time::Duration};

use signal_hook::{consts::*, flag};

use crate::failure::{Failure, INTERRUPTED, Result};

/// A second Ctrl-C this soon is an echo of the first: `timeout` signals both the process and its group.
const ECHO: Duration = Duration::from_millis(400);
const POLL_EVERY: Duration = Duration::from_millis(50);

/// Whether a signal has asked the run to stop, and which did.
#[derive(Default)]
pub struct StopRequest {
    pub flag: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl StopRequest {
    /// From now on Ctrl-C sets the flag, and a second one ends the process.
    pub fn catch_ctrl_c(&self) -> Result<()> {
        static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
        if !IS_CAUGHT.swap(true, Relaxed) {
            end_at_a_later_ctrl_c(Arc::clone(&self.flag)).map_err(cannot_catch)?;
        }
        self.catch(SIGINT)
    }

    /// Also catches the signals with which a job is ended, or warned of its end.
    pub fn catch_all(&self) -> Result<()> {
        self.catch_ctrl_c()?;
        self.catch(SIGTERM)?;
        #[cfg(unix)]
        for signal in [SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU] {
            // A run under `nohup` must outlive its terminal.
            if !smc::cl::is_signal_ignored(signal) {
                self.catch(signal)?;
            }
        }
        Ok(())
    }

    /// What a shell reports of a command that the signal has ended.
    pub fn exit_code(&self) -> u8 {
        match self.signal.load(Relaxed) {
            // The signal went to another rank.
            0 => INTERRUPTED,
            signal => 128 + signal as u8,
        }
    }

    fn catch(&self, signal: c_int) -> Result<()> {
        flag::register_usize(signal, Arc::clone(&self.signal), signal as usize)
            .and_then(|_| flag::register(signal, Arc::clone(&self.flag)))
            .map(drop)
            .map_err(cannot_catch)
    }
}

fn end_at_a_later_ctrl_c(is_stopping: Arc<AtomicBool>) -> io::Result<()> {
    let (is_urgent, (started, start)) = (Arc::<AtomicBool>::default(), mpsc::channel());
    flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), Arc::clone(&is_urgent))?;
    thread::Builder::new().spawn(move || {
        let _ = started.send(());
        while !is_stopping.load(Relaxed) {
            thread::sleep(POLL_EVERY);
        }
        thread::sleep(ECHO);
        is_urgent.store(true, Relaxed);
    })?;
    // A thread takes address space as it starts, which the run's checks of memory must see.
    start.recv().map_err(io::Error::other)
}

fn cannot_catch(error: io::Error) -> Failure {
    Failure::file("the handler of signals", error)
}
