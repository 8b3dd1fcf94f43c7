//! Keeps drivers from taking over the process's signals.
//!
//! A driver that is built on LLVM installs LLVM's handlers as it lists its devices or first
//! compiles. They end the process at SIGINT or SIGTERM, also where a later handler passes the signal
//! on to them, and they swallow SIGUSR1.

#[cfg(unix)]
pub use unix::is_signal_ignored;
#[cfg(unix)]
pub(crate) use unix::keeping_signal_handlers;

#[cfg(not(unix))]
pub(crate) fn keeping_signal_handlers<T>(call_driver: impl FnOnce() -> T) -> T {
    call_driver()
}

#[cfg(unix)]
mod unix {
    use std::sync::{Mutex, PoisonError};
    use std::{ffi::c_int, mem, ptr};

    use libc::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    /// Faults stay with the driver, since PoCL needs SIGFPE for a kernel's divisions by zero.
    const SIGNALS: [c_int; 9] = [
        SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ,
    ];

    /// Calls the driver, and puts back the handlers that there were before.
    pub fn keeping_signal_handlers<T>(call_driver: impl FnOnce() -> T) -> T {
        // A second thread could take the driver's handlers for the process's own.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let actions = SIGNALS.map(action_of);
        let outcome = call_driver();
        for (signal, action) in SIGNALS.into_iter().zip(actions) {
            // SAFETY: the system gave this very action for this signal.
            unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
        }
        outcome
    }

    /// Whether the process ignores `signal`, as it does SIGHUP under `nohup`.
    pub fn is_signal_ignored(signal: c_int) -> bool {
        action_of(signal).sa_sigaction == libc::SIG_IGN
    }

    fn action_of(signal: c_int) -> libc::sigaction {
        // SAFETY: zeros are the default action, and without a new action the call only writes there.
        unsafe {
            let mut action = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            action
        }
    }
}
