//! The command's place among MPI ranks. Without the `mpi` feature or a launcher, it is alone.

use smc::Engine;

use crate::failure::Result;

#[cfg(feature = "mpi")]
static RANKS: std::sync::OnceLock<smc::mpi::Ranks> = std::sync::OnceLock::new();

/// A rank's number among those on its machine, and its share of the cores.
#[derive(Clone, Copy)]
pub struct Place {
    pub on_node: usize,
    pub threads: usize,
}

/// Refuses to be one of several processes that would each do the whole run.
pub fn check_launcher() -> Result<()> {
    match place() {
        Some(_) => Ok(()),
        None => Ok(smc::launcher::check_started_alone()?),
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

pub fn place() -> Option<Place> {
    #[cfg(feature = "mpi")]
    if let Some(ranks) = RANKS.get() {
        return Some(Place {
            on_node: ranks.rank_on_node(),
            threads: ranks.threads(),
        });
    }
    None
}

/// The engine that all the ranks make from their own.
pub fn share(own: Engine) -> Engine {
    #[cfg(feature = "mpi")]
    if let Some(ranks) = RANKS.get() {
        return own.across(ranks);
    }
    own
}

/// Runs a command on every rank. The first learns of any other's failure.
pub fn run(command: impl FnOnce() -> Result<()>) -> Result<()> {
    #[cfg(feature = "mpi")]
    if smc::launcher::has_rank() {
        return smc::mpi::run(|ranks| {
            RANKS.get_or_init(|| ranks.clone());
            command()
        });
    }
    command()
}
