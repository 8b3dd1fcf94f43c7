//! Shares the host's work for a batch among threads.

use rayon::prelude::*;
use smc_core::{Backend, Result};

/// Less work than this, in operations, is done before another thread would wake.
const LEAST_WORK: f64 = 2e5;

/// How many threads the host may use beside this backend.
pub(crate) fn of(backend: &dyn Backend) -> usize {
    (backend.host_threads()).unwrap_or_else(rayon::current_num_threads)
}

/// Calls `work` on consecutive stretches of the items, with the index of each stretch's first. It uses
/// at most this many `threads`, and fewer if the `cost` of an item would not repay them.
pub(crate) fn share<T: Send>(
    items: &mut [T],
    threads: usize,
    cost: f64,
    work: impl Fn(usize, &mut [T]) + Sync,
) {
    let shares = threads
        .min((cost * items.len() as f64 / LEAST_WORK) as usize)
        .min(items.len());
    if shares <= 1 {
        return work(0, items);
    }
    let length = items.len().div_ceil(shares);
    (items.par_chunks_mut(length).enumerate()).for_each(|(k, stretch)| work(k * length, stretch));
}

/// Backends for up to `count` threads that each drive populations of their own. There are none if one thread must do it all.
pub(crate) fn lanes(backend: &dyn Backend, count: usize) -> Result<Vec<Box<dyn Backend>>> {
    let count = Some(count.min(of(backend))).filter(|&count| count > 1);
    (0..count.unwrap_or(0))
        .map_while(|_| backend.concurrent().transpose())
        .collect()
}
