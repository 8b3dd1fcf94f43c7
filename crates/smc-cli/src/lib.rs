//! The `smc` command, and the same command line for a model of your own.
//!
//! ```no_run
//! use smc::prelude::*;
//!
//! fn main() -> std::process::ExitCode {
//!     smc_cli::run(StateSpaceModel::build(|m| {
//!         let rho = m.parameter("rho", 0.9);
//!         let x = m.state("x", Normal::new(0.0, 1.0));
//!         let x = m.transition(x, Normal::new(rho * x.previous(), 1.0));
//!         m.observe("y", Normal::new(x, 1.0));
//!     }))
//! }
//! ```

mod arguments;
mod backend;
mod checkpoint;
mod checks;
mod commands;
mod data;
mod delivery;
mod estimates;
mod failure;
mod job;
mod model;
mod output;
mod panel;
mod paths;
mod picture;
mod progress;
mod ranks;
mod report;
mod resume;
mod saved;
mod scenario;
mod settings;
mod shown;
mod signals;
mod subject;
mod tables;
mod view;

use std::env;
use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use failure::{Failure, Result};
pub use subject::Model;
#[doc(hidden)]
pub use {backend::engine_named, subject::UserModel};

/// Runs the `smc` command, with its ready-made models, on this process's arguments.
///
/// The exit codes are those of [`run`].
pub fn main() -> ExitCode {
    conclude(ranks::run(|| execute(None, env::args_os().collect()))).into()
}

/// As [`main`] or [`run`], on these arguments. It gives the exit code.
#[doc(hidden)]
pub fn run_on(model: Option<UserModel>, arguments: Vec<OsString>) -> u8 {
    conclude(execute(model, arguments))
}

/// Runs the command line for your own model, on this process's arguments. Call it once, from `main`.
///
/// The program has the subcommands of `smc` that suit the model, without their `MODEL` argument.
///
/// The exit code is 0 on success, 1 if the model, the input or the run fails, 2 for a wrong call,
/// 130 after Ctrl-C, and 128 plus the signal's number if another stopped a run with a checkpoint.
#[must_use = "return it from `main`, so that a failure shows in the exit code"]
pub fn run(model: impl Model) -> ExitCode {
    conclude(ranks::run(|| {
        execute(Some(model.into_user_model()?), env::args_os().collect())
    }))
    .into()
}

fn conclude(outcome: Result<()>) -> u8 {
    match outcome {
        // If another rank failed too, the launcher would end the first before it had said why.
        Err(failure) if ranks::is_first() => {
            failure.report();
            failure.exit_code()
        }
        _ => 0,
    }
}

fn execute(user_model: Option<UserModel>, arguments: Vec<OsString>) -> Result<()> {
    let is_first = ranks::is_first();
    let command = match arguments::parse(user_model, arguments) {
        Ok(command) => command,
        Err(Failure::Arguments(help)) if !help.use_stderr() => {
            let _ = is_first.then(|| help.print());
            return Ok(());
        }
        Err(failure) => return Err(failure),
    };
    let mut out: Box<dyn Write> = match is_first {
        true if command.sends_file_to_output() => Box::new(io::stderr()),
        true => Box::new(BufWriter::new(io::stdout().lock())),
        false if command.is_shared() => Box::new(io::sink()),
        false => return Ok(()),
    };
    let outcome = command.run(&mut out);
    let flushed = out.flush();
    match outcome.and_then(|()| Ok(flushed?)) {
        Err(failure) if failure.is_closed_pipe() => Ok(()),
        outcome => outcome,
    }
}
