//! Runs one program on all the ranks that `mpirun` has started.
//!
//! Users reach this as `smc::mpi`, with the `mpi` feature.

mod cores;
mod world;

use std::fmt::Display;
use std::sync::Arc;

use mpi::Threading;
use mpi::traits::Communicator as _;
use smc_core::backend::Communicator;
use smc_core::{Error, launcher};

use world::World;

/// This process's place among the ranks.
#[derive(Clone, Debug)]
pub struct Ranks {
    world: Arc<World>,
    on_node: (usize, usize),
    threads: usize,
}

/// Starts MPI, runs `work`, and ends MPI. A process can do this once.
///
/// Every rank must make the same runs in the same order, and each gets the whole result.
///
/// # Errors
/// If `work` fails or panics on any rank. The others then get [`Error::Rank`] with its message, from
/// the run that they are in or else from this call. Also if a launcher has started several processes
/// that MPI has not joined, as `srun` does without `--mpi=pmix`.
pub fn run<T, E: Display + From<Error>>(work: impl FnOnce(&Ranks) -> Result<T, E>) -> Result<T, E> {
    let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
        .ok_or_else(|| Error::setting("call", "MPI can be started only once in a process"))?;
    if threading < Threading::Serialized {
        return Err(Error::Backend("this MPI library cannot be used beside threads".into()).into());
    }
    if universe.world().size() == 1 {
        launcher::check_started_alone()?;
    }
    let node = universe.world().split_shared(0);
    let ranks = Ranks {
        world: Arc::new(World::new(&universe.world(), &node)),
        on_node: (node.rank() as usize, node.size() as usize),
        threads: cores::threads(&node),
    };
    let _in_a_panic = Leaving(&ranks.world);
    let outcome = work(&ranks);
    let left = (ranks.world).leave(outcome.as_ref().err().map(|error| format!("{error}")));
    outcome.and_then(|value| Ok(left.map(|()| value)?))
}

/// Tells the others of a panic. After any other ending the world has been left already.
struct Leaving<'a>(&'a World);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        let _ = self.0.leave(Some("it panicked".to_owned()));
    }
}

impl Ranks {
    /// This process's number, from 0. Let rank 0 alone print and write files.
    pub fn rank(&self) -> usize {
        self.world.rank()
    }

    /// How many ranks there are.
    pub fn count(&self) -> usize {
        self.world.size()
    }

    /// Its number among those on the same machine, for choosing a device.
    pub fn rank_on_node(&self) -> usize {
        self.on_node.0
    }

    /// How many share this machine.
    pub fn count_on_node(&self) -> usize {
        self.on_node.1
    }

    /// Its share of the cores that it may run on: the number of threads to give it.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// What this rank has sent to the others so far.
    pub fn bytes_sent(&self) -> u64 {
        self.world.bytes_sent()
    }

    #[doc(hidden)]
    pub fn communicator(&self) -> Arc<dyn Communicator> {
        Arc::clone(&self.world) as Arc<dyn Communicator>
    }
}
