//! The command's place among MPI ranks. Without the `mpi` feature or a launcher, it is alone.

use std::fmt::Display;
use std::io::{self, Write};

use smc::Engine;

#[cfg(feature = "mpi")]
static RANKS: std::sync::OnceLock<smc::mpi::Ranks> = std::sync::OnceLock::new();

/// A rank's number among those on its machine, and its share of the cores.
#[derive(Clone, Copy)]
pub struct NodeShare {
    pub on_node: usize,
    pub threads: usize,
}

/// Refuses to be one of several processes that would each do the whole run.
pub fn check_launcher() -> smc::Result<()> {
    match place() {
        Some(_) => Ok(()),
        None => smc::launcher::check_started_alone(),
    }
}

/// Whether this is the process that prints and writes.
pub fn is_first() -> bool {
    #[cfg(feature = "mpi")]
    if let Some(ranks) = RANKS.get() {
        return ranks.rank() == 0;
    }
    true
}

/// Writes to standard error on the first rank. Unlike `eprintln!`, it survives that being closed.
pub fn remark(kind: &str, text: impl Display) {
    if is_first() {
        let _ = writeln!(io::stderr(), "{kind}: {text}");
    }
}

pub fn place() -> Option<NodeShare> {
    #[cfg(feature = "mpi")]
    if let Some(ranks) = RANKS.get() {
        return Some(NodeShare {
            on_node: ranks.rank_on_node(),
            threads: ranks.threads(),
        });
    }
    None
}

/// The engine that all the ranks make from their own.
pub fn share(engine: Engine) -> Engine {
    #[cfg(feature = "mpi")]
    if let Some(ranks) = RANKS.get() {
        return engine.across(ranks);
    }
    engine
}

/// Runs a command on every rank. The first learns of any other's failure.
pub fn run<E: Display + From<smc::Error>>(
    command: impl FnOnce() -> Result<(), E>,
) -> Result<(), E> {
    #[cfg(feature = "mpi")]
    if smc::launcher::has_rank() {
        return smc::mpi::run(|ranks| {
            RANKS.get_or_init(|| ranks.clone());
            command()
        });
    }
    command()
}
