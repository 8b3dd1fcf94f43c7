//! Choosing the sizes of a one-dimensional launch.

use std::{cmp::Reverse, iter, time::Duration};

use smc_core::{Error, Result};

/// Timed runs of each candidate, after one in which a driver may compile for that size.
const TIMED_RUNS: usize = 3;

/// The least multiple of `local` that covers `items`.
///
/// # Errors
/// If `local` is zero or the result overflows.
pub fn min_global_size(items: usize, local: usize) -> Result<usize> {
    items.checked_next_multiple_of(local).ok_or_else(|| {
        let reason = format!("{items} items cannot be covered by groups of {local}");
        Error::setting("work size", reason)
    })
}

/// The two sizes that [`Kernel::enqueue`](crate::Kernel::enqueue) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkSize {
    /// All the work-items. Those past the items asked for are padding, which the kernel must skip.
    pub global: usize,
    /// The work-items of one group.
    pub local: usize,
}

impl WorkSize {
    fn covering(items: usize, local: usize) -> Result<Self> {
        let global = min_global_size(items, local)?;
        Ok(Self { global, local })
    }
}

/// The work-group sizes that suit a kernel: the multiples of a factor, up to a limit.
///
/// [`Kernel::launch_limits`](crate::Kernel::launch_limits) gives a kernel's own. Where it
/// requires a size, that is the only one.
///
/// ```
/// let limits = smc_cl::LaunchLimits::new(32, 1024);
/// assert_eq!(limits.preferred_work_size(1000)?.local, 1024);
/// assert_eq!(limits.preferred_work_size(10_000)?.local, 32);
/// assert_eq!(limits.preferred_work_size(100_000)?.local, 800);
/// # Ok::<(), smc_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchLimits {
    factor: usize,
    limit: usize,
}

impl LaunchLimits {
    /// The multiples of `factor` up to `limit`, or `limit` alone if it is the smaller. Zero
    /// counts as one, and a limit above 65536 as 65536.
    pub fn new(factor: usize, limit: usize) -> Self {
        let limit = limit.clamp(1, 1 << 16);
        let factor = factor.clamp(1, limit);
        Self { factor, limit }
    }

    /// The smallest size.
    pub fn min_local_size(self) -> usize {
        self.factor
    }

    /// The largest size.
    pub fn max_local_size(self) -> usize {
        self.limit - self.limit % self.factor
    }

    /// The size that pads `items` least, and the largest among ties.
    pub fn preferred_work_size(self, items: usize) -> Result<WorkSize> {
        let smallest = WorkSize::covering(items, self.factor)?;
        let sizes = (self.factor..=self.limit).step_by(self.factor);
        let best = sizes
            .filter_map(|local| WorkSize::covering(items, local).ok())
            .min_by_key(|size| (size.global, Reverse(size.local)));
        Ok(best.unwrap_or(smallest))
    }

    /// The sizes worth timing: the preferred one, then the factor times each power of two.
    pub fn candidates(self, items: usize) -> Result<Vec<WorkSize>> {
        let preferred = self.preferred_work_size(items)?;
        let doublings = iter::successors(Some(self.factor), |local| Some(local * 2))
            .take_while(|&local| local <= self.limit)
            .filter(|&local| local != preferred.local)
            .map(|local| WorkSize::covering(items, local));
        iter::once(Ok(preferred)).chain(doublings).collect()
    }

    /// The candidate with the shortest `time`, taking the best of a few runs of each.
    pub(super) fn fastest(
        self,
        items: usize,
        mut time: impl FnMut(WorkSize) -> Result<Duration>,
    ) -> Result<WorkSize> {
        let mut best = (Duration::MAX, self.preferred_work_size(items)?);
        for size in self.candidates(items)? {
            time(size)?;
            for _ in 0..TIMED_RUNS {
                let taken = time(size)?;
                if taken < best.0 {
                    best = (taken, size);
                }
            }
        }
        Ok(best.1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// No group pads less than the factor, so the answer is the largest that divides that.
        #[test]
        fn the_preferred_size_pads_least(
            items in 1..1_000_000usize, factor in 1..65usize, limit in 64..1025usize,
        ) {
            let size = LaunchLimits::new(factor, limit).preferred_work_size(items).unwrap();
            let groups = items.div_ceil(factor);
            let merged = (1..=limit / factor).rev().find(|count| groups % count == 0).unwrap();
            prop_assert_eq!((size.global, size.local), (groups * factor, merged * factor));
        }
    }

    #[test]
    fn impossible_sizes_are_refused() {
        assert!(min_global_size(1, 0).is_err());
        assert!(
            LaunchLimits::new(32, 1024)
                .preferred_work_size(usize::MAX)
                .is_err()
        );
        assert_eq!(LaunchLimits::new(32, 20).max_local_size(), 20);
        assert_eq!(LaunchLimits::new(32, 100).max_local_size(), 96);
    }

    #[test]
    fn the_tuner_takes_the_quickest_and_ignores_each_first_run() {
        let mut seen = Vec::new();
        let best = LaunchLimits::new(32, 1024).fastest(100_000, |size| {
            let is_first = !seen.contains(&size.local);
            seen.push(size.local);
            let time = if is_first {
                size.local
            } else {
                100 + size.local.abs_diff(250)
            };
            Ok(Duration::from_micros(time as u64))
        });
        assert_eq!(
            best.unwrap(),
            WorkSize {
                global: 100_096,
                local: 256
            }
        );
        seen.dedup();
        assert_eq!(seen, [800, 32, 64, 128, 256, 512, 1024]);
    }
}
