//! The `smc` command: a thin layer over the `smc` library.

mod backend;
mod checkpoint;
mod commands;
mod data;
mod delivery;
mod estimates;
mod failure;
mod job;
mod model;
mod output;
mod progress;
mod ranks;
mod settings;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use failure::Result;

/// Sequential Monte Carlo, with the same bits on CPUs and GPUs
#[derive(Parser)]
#[command(name = "smc", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

/// Runs the command with this process's arguments.
///
/// The exit code is 0 on success, 1 if the input or the run fails, 2 for a wrong call, and 130
/// after Ctrl-C.
pub fn main() -> ExitCode {
    match ranks::run(run) {
        // If another rank failed too, the launcher would end the first before it had said why.
        Err(failure) if ranks::is_first() => {
            failure.report();
            ExitCode::from(failure.exit_code())
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run() -> Result<()> {
    let is_first = ranks::is_first();
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(message) if message.use_stderr() => return Err(message.into()),
        Err(help) => {
            let _ = is_first.then(|| help.print());
            return Ok(());
        }
    };
    let mut out: Box<dyn Write> = match is_first {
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
