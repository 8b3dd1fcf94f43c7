//! How far a run has got, and how long it has to go.

use std::time::{Duration, Instant};

/// Where a run is.
///
/// A fit's steps are iterations, warm-up included, or in SMC² rows of the data. A filter's are rows,
/// counted again in a twisted filter's summary pass, and three times by a smoother that draws
/// paths. An SMC sampler's are replicates.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The steps finished.
    pub done: usize,
    /// The steps in all.
    pub total: usize,
    /// The time since the start, with any before a checkpoint was resumed.
    pub elapsed: Duration,
    /// The time that the rest would take at the recent pace, once there is one.
    pub remaining: Option<Duration>,
    /// In an SMC sampler, the likelihood's exponent in the replicate that last advanced. In IBIS it
    /// is the mean over the rows.
    pub exponent: Option<f64>,
}

impl Progress {
    /// What an algorithm reports of itself, with the time that it has worked. The driver adds the
    /// time remaining.
    pub fn new(done: usize, total: usize, elapsed: Duration) -> Self {
        Self {
            done,
            total,
            elapsed,
            remaining: None,
            exponent: None,
        }
    }

    #[doc(hidden)]
    pub fn is_done(&self) -> bool {
        self.done >= self.total
    }
}

/// A count of steps done, and the time at which it was first seen.
type Reading = (usize, Duration);

pub(crate) struct Stopwatch {
    started: Instant,
    earlier: Duration,
    /// The pace is taken from the older of these to `latest`.
    marks: [Reading; 2],
    latest: Reading,
}

impl Stopwatch {
    pub fn resume(from: &Progress) -> Self {
        let mark = (from.done, from.elapsed);
        Self {
            started: Instant::now(),
            earlier: from.elapsed,
            marks: [mark; 2],
            latest: mark,
        }
    }

    /// Fills in the times.
    pub fn read(&mut self, progress: Progress) -> Progress {
        self.read_at(progress, self.earlier + self.started.elapsed())
    }

    /// Parts of a step differ too much in length to set a pace, so only whole steps do.
    fn read_at(&mut self, progress: Progress, elapsed: Duration) -> Progress {
        let (Progress { done, total, .. }, [_, newer]) = (progress, self.marks);
        if done != self.latest.0 {
            self.latest = (done, elapsed);
        }
        if done < newer.0 {
            self.marks = [self.latest; 2];
        } else if 2 * done > 3 * newer.0 {
            self.marks = [newer, self.latest];
        }
        let ((done_then, then), (_, last_step)) = (self.marks[0], self.latest);
        let remaining = (done > done_then).then(|| {
            let share = total.saturating_sub(done) as f64 / (done - done_then) as f64;
            ((last_step - then).mul_f64(share)).saturating_sub(elapsed - last_step)
        });
        Progress {
            elapsed,
            remaining,
            ..progress
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_remaining_follows_the_recent_pace() {
        let at = |done| Progress::new(done, 1000, Duration::ZERO);
        let mut stopwatch = Stopwatch::resume(&at(0));
        let mut remaining = |done, seconds: usize| {
            let progress = stopwatch.read_at(at(done), Duration::from_secs(seconds as u64));
            progress.remaining.map(|time| time.as_secs_f64().round())
        };
        let seconds = |done: usize| done + 3 * done.saturating_sub(100);
        let all = Vec::from_iter((0..=300).map(|done| remaining(done, seconds(done))));
        assert_eq!(
            [all[0], all[100], all[300]],
            [None, Some(900.0), Some(2800.0)]
        );
        assert_eq!(remaining(300, seconds(300) + 50), Some(2750.0));
        assert_eq!(remaining(0, 1000), None);
    }
}
