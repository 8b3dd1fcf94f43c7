//! Shares a machine's cores among its ranks.

use std::{num::NonZeroUsize, thread};

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives};

/// The cores that an affinity mask can name.
const MOST_CORES: usize = 1024;

/// This rank's share. All the ranks of `node` must call it.
pub(crate) fn threads(node: &SimpleCommunicator) -> usize {
    let usable = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let allowed = allowed_cores().unwrap_or_else(|| (0..usable.min(MOST_CORES)).collect());
    let (mut mask, mut ranks_on_core) = (vec![0u32; MOST_CORES], vec![0u32; MOST_CORES]);
    allowed.iter().for_each(|&core| mask[core] = 1);
    node.all_reduce_into(&mask[..], &mut ranks_on_core[..], SystemOperation::sum());
    match usable < allowed.len() {
        // A quota on processor time is the whole job's.
        true => (usable / node.size() as usize).max(1),
        false => share(&allowed, &ranks_on_core),
    }
}

/// Each core counts in equal parts for the ranks that may run on it.
fn share(allowed: &[usize], ranks_on_core: &[u32]) -> usize {
    let parts = allowed
        .iter()
        .map(|&core| 1.0 / f64::from(ranks_on_core[core]));
    // Rounding can leave the sum just short of a whole number.
    ((parts.sum::<f64>() + 1e-6) as usize).max(1)
}

#[cfg(target_os = "linux")]
fn allowed_cores() -> Option<Vec<usize>> {
    let mask = rustix::thread::sched_getaffinity(None).ok()?;
    Some((0..MOST_CORES).filter(|&core| mask.is_set(core)).collect())
}

#[cfg(not(target_os = "linux"))]
fn allowed_cores() -> Option<Vec<usize>> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_use_every_core_however_they_are_bound() {
        let cores = |count| Vec::from_iter(0..count);
        // On 60 cores: 6 unbound ranks, 6 on each of two sockets, and 6 with 10 cores each.
        assert_eq!(share(&cores(60), &[6; 60]), 10);
        assert_eq!(share(&cores(30), &[6; 60]), 5);
        assert_eq!(share(&cores(10), &[1; 60]), 10);
        assert_eq!(share(&cores(2), &[3; 2]), 1);
    }
}
