//! The command's place among MPI ranks. Without the `mpi` feature or a launcher, it is alone.

use std::env;

use smc::Engine;

use crate::failure::Result;

/// Open MPI's `mpirun` and Slurm's `srun` leave this process's rank in one of these.
const VARIABLES: [&str; 2] = ["PMIX_RANK", "PMI_RANK"];

#[cfg(feature = "mpi")]
static RANKS: std::sync::OnceLock<smc::mpi::Ranks> = std::sync::OnceLock::new();

/// A rank's number among those on its machine, and how many they are.
#[derive(Clone, Copy)]
pub struct Place {
    pub on_node: usize,
    pub count_on_node: usize,
}

fn launched_rank() -> Option<String> {
    VARIABLES.iter().find_map(|name| env::var(name).ok())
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
            count_on_node: ranks.count_on_node(),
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
    match launched_rank() {
        #[cfg(feature = "mpi")]
        Some(_) => smc::mpi::run(|ranks| {
            RANKS.get_or_init(|| ranks.clone());
            command()
        }),
        #[cfg(not(feature = "mpi"))]
        Some(rank) if rank == "1" => {
            let text = "this smc was built without `--features mpi`, so each rank runs by itself";
            crate::output::remark("warning", text);
            command()
        }
        _ => command(),
    }
}
