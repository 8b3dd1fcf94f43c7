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
mod settings;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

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
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(message) => {
            let _ = message.print();
            return ExitCode::from(if message.use_stderr() { 2 } else { 0 });
        }
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = command.run(&mut out);
    let flushed = out.flush();
    match outcome.and_then(|()| Ok(flushed?)) {
        Err(failure) if !failure.is_closed_pipe() => {
            output::remark("error", &failure);
            ExitCode::from(failure.exit_code())
        }
        _ => ExitCode::SUCCESS,
    }
}
