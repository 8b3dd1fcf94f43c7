//! Keeps each launch well inside the two seconds after which a display driver kills it.
//!
//! Work is counted in *waves*: a work-group on every compute unit, for one step. A count of a
//! kernel's operations gives the waves of its first launch, and timed launches correct that.

use std::ops::Range;
use std::time::{Duration, Instant};

use smc_core::Result;
use smc_core::graph::Cost;

use crate::runtime::ClError;
use crate::{Device, Manager};

/// Long enough that the launches' ragged ends cost little.
const TARGET: Duration = Duration::from_millis(200);
/// For each compute unit, until a launch has been timed. The slowest GPUs take about [`TARGET`].
const FIRST_OPERATIONS: usize = 1 << 27;
/// One work-item takes any GPU a second or more over this many operations.
const MOST_OPERATIONS_PER_ITEM: usize = 1 << 28;
/// The steps that were timed may have been cheaper than those to come.
const MOST_GROWTH: usize = 8;
/// Timing a launch makes the host wait, so it becomes this rare once the pace is known.
const MOST_UNTIMED: u32 = 256;

/// Cuts one kernel's work into launches.
pub(super) struct Pacer {
    manager: Manager,
    pace: Pace,
    /// A driver may send all that was queued since the last flush as one job, and time that.
    unflushed_waves: usize,
}

impl Pacer {
    /// For a kernel whose work-groups each take this many `particles`, at this `cost` for each.
    pub fn new(manager: &Manager, cost: Cost, particles: usize) -> Self {
        Self {
            manager: manager.clone(),
            pace: Pace::new(cost, particles),
            unflushed_waves: 0,
        }
    }

    /// The most steps that one launch of this many work-groups may take.
    pub fn most_steps(&self, groups: usize) -> usize {
        (self.pace.most_waves / self.waves(groups)).max(1)
    }

    /// Calls `launch` with consecutive ranges that cover the work-groups, which each take `steps`.
    pub fn run(
        &mut self,
        groups: usize,
        steps: usize,
        mut launch: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut first = 0;
        while first < groups {
            let most_groups = (self.pace.most_waves / steps).max(1) * self.compute_units();
            let range = first..groups.min(first + most_groups);
            let waves = self.waves(range.len()) * steps;
            first = range.end;
            if self.pace.wants_timing(waves) {
                self.manager.finish()?;
                let started = Instant::now();
                launch(range)?;
                self.manager.finish()?;
                self.pace.learn(waves, started.elapsed());
                self.unflushed_waves = 0;
                continue;
            }
            if self.unflushed_waves + waves > self.pace.most_waves {
                self.manager.flush()?;
                self.unflushed_waves = 0;
            }
            self.unflushed_waves += waves;
            launch(range)?;
        }
        Ok(())
    }

    fn compute_units(&self) -> usize {
        self.manager.device().compute_units().max(1)
    }

    fn waves(&self, groups: usize) -> usize {
        groups.div_ceil(self.compute_units()).max(1)
    }
}

/// No launch is shorter than one work-item, so this refuses an item that is sure to be killed.
pub(super) fn check_item(device: &Device, cost: Cost, particles: usize) -> Result<()> {
    let operations = cost.least.saturating_mul(particles);
    if operations <= MOST_OPERATIONS_PER_ITEM || !device.may_have_watchdog() {
        return Ok(());
    }
    let reason = format!(
        "one step takes each work-item {operations} operations, and a display driver allows time \
         for about {MOST_OPERATIONS_PER_ITEM}"
    );
    Err(ClError::unsuitable(device, reason).into())
}

/// What is known of a kernel's speed.
struct Pace {
    /// In one launch.
    most_waves: usize,
    /// Whether every wave does the same work.
    is_steady: bool,
    /// The launches between the last timed one and the next, and those of them still to come.
    untimed: u32,
    untimed_left: u32,
}

impl Pace {
    fn new(cost: Cost, particles: usize) -> Self {
        let is_steady = cost.least == cost.typical;
        let most_waves = match is_steady {
            true => FIRST_OPERATIONS / particles / cost.typical.max(1),
            false => 1,
        };
        Self {
            most_waves: most_waves.max(1),
            is_steady,
            untimed: 0,
            untimed_left: 0,
        }
    }

    /// Takes note of a launch that is about to be made.
    fn wants_timing(&mut self, waves: usize) -> bool {
        if self.is_steady && 2 * waves <= self.most_waves {
            return false;
        }
        let is_due = self.untimed_left == 0;
        self.untimed_left = self.untimed_left.saturating_sub(1);
        is_due
    }

    fn learn(&mut self, waves: usize, time: Duration) {
        let fitting = (waves as f64 * TARGET.div_duration_f64(time)) as usize;
        let most_waves = fitting.clamp(1, self.most_waves.max(MOST_GROWTH * waves));
        let has_moved = most_waves >= 2 * self.most_waves || 2 * most_waves <= self.most_waves;
        self.untimed = match has_moved {
            true => 0,
            false => (4 * self.untimed).clamp(4, MOST_UNTIMED),
        };
        (self.most_waves, self.untimed_left) = (most_waves, self.untimed);
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The time of each launch of an endless job, and how many were timed.
    fn simulate(mut pace: Pace, wave_time: impl Fn(usize) -> Duration) -> (Vec<Duration>, usize) {
        let mut timed = 0;
        let launch = |index| {
            let waves = pace.most_waves;
            let time = wave_time(index).mul_f64(waves as f64);
            if pace.wants_timing(waves) {
                pace.learn(waves, time);
                timed += 1;
            }
            time
        };
        ((0..2000).map(launch).collect(), timed)
    }

    const OPEN_LOOP: Cost = Cost {
        least: 100,
        typical: 800,
    };

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn launches_grow_to_the_target_and_never_pass_it(log_seconds in -6.0..-0.7f64) {
            let wave = Duration::from_secs_f64(10f64.powf(log_seconds));
            let (times, timed) = simulate(Pace::new(OPEN_LOOP, 1024), |_| wave);
            prop_assert!(times.iter().all(|&time| time <= TARGET));
            prop_assert!(times[8..].iter().all(|&time| time >= TARGET / 2));
            prop_assert!(timed < 25);
        }
    }

    #[test]
    fn neither_a_cheap_first_step_nor_a_growing_cost_trips_the_watchdog() {
        let wave_time = |launch: usize| match launch {
            0 => Duration::from_micros(1),
            _ => Duration::from_millis(1).mul_f64(1.002f64.powi(launch as i32)),
        };
        let (times, _) = simulate(Pace::new(OPEN_LOOP, 1024), wave_time);
        assert!(times.iter().all(|&time| time < 2 * TARGET));
    }

    #[test]
    fn a_small_job_of_known_cost_is_never_timed() {
        let mut pace = Pace::new(Cost::fixed(200), 1024);
        assert!((0..1000).all(|_| !pace.wants_timing(100)));
        assert!(pace.wants_timing(pace.most_waves));
    }
}
