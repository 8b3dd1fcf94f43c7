//! What `mpirun`, `mpiexec` or `srun` has told this process.

use std::env;

use crate::{Error, Result};

/// A launcher that MPI can reach leaves the process's rank in one of these.
const RANK_VARIABLES: [&str; 2] = ["PMIX_RANK", "PMI_RANK"];
/// The number of processes, innermost launcher first: `mpirun` may itself be in a Slurm step.
const COUNT_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Whether a launcher expects this process to start MPI.
pub fn has_rank() -> bool {
    first_number(&RANK_VARIABLES).is_some()
}

/// Call it in a process that has joined no others. It fails if a launcher has started several, since
/// each would do the whole run and write the same files.
pub fn check_started_alone() -> Result<()> {
    // After `srun --pty`, one shell stands for all the step's tasks.
    let is_interactive = env::var_os("SLURM_PTY_PORT").is_some() && !has_rank();
    let sign = match first_number(&COUNT_VARIABLES) {
        Some(count) => Some(count).filter(|&(_, count)| count > 1 && !is_interactive),
        None => first_number(&RANK_VARIABLES).filter(|&(_, rank)| rank > 0),
    };
    let Some((variable, number)) = sign else {
        return Ok(());
    };
    let reason = format!(
        "several processes were started ({variable} is {number}), but MPI does not join them, so \
         each would do the whole run and write the same files. To share the run, build with \
         `--features mpi`, and start it with `srun --mpi=pmix` or that MPI library's own `mpirun`. \
         For runs that are meant to be apart, unset {variable}"
    );
    Err(Error::setting("launcher", reason))
}

fn first_number(variables: &[&'static str]) -> Option<(&'static str, usize)> {
    (variables.iter()).find_map(|&name| Some((name, env::var(name).ok()?.parse().ok()?)))
}
