//! Several processes that MPI has not joined.

use crate::support::User;

const FILTER: &str = "filter local-level nile.csv --out table.csv";

#[test]
fn lone_runs_from_one_launcher_are_refused() {
    for variable in ["SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"] {
        let user = User::new().with(variable, "4");
        for arguments in [FILTER, "simulate sir --steps 3 --out table.csv"] {
            user.fails(arguments, 1, &["--mpi=pmix", variable]);
            assert!(!user.path("table.csv").exists());
        }
        user.succeeds("models");
    }
}

#[test]
fn one_task_a_batch_script_and_an_interactive_shell_may_run() {
    let step = |tasks| User::new().with("SLURM_STEP_NUM_TASKS", tasks);
    step("1").succeeds(FILTER);
    step("4").with("SLURM_PTY_PORT", "4000").succeeds(FILTER);
    User::new().with("SLURM_NTASKS", "4").succeeds(FILTER);
}

/// MPICH's launcher gives Open MPI no way to join the ranks, and a build without MPI has none.
#[test]
fn ranks_from_a_launcher_that_mpi_does_not_know_are_refused() {
    let user = User::new().with("PMI_RANK", "0").with("PMI_SIZE", "2");
    user.fails(FILTER, 1, &["--features mpi", "PMI_SIZE"]);
}
