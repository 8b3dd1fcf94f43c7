//! How far a run has got, and how long it has to go.

use std::time::{Duration, Instant};

/// Where a run is.
///
/// A fit's steps are iterations, warm-up included, or in SMC² rows of the data. A filter's are rows,
/// counted again in a twisted filter's bootstrap pass, and three times by a smoother that draws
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

pub(crate) struct Clock {
    started: Instant,
    earlier: Duration,
    /// Two earlier readings of the steps done and the time. The pace is taken since the older.
    marks: [(usize, Duration); 2],
}

impl Clock {
    pub fn start() -> Self {
        Self::resume(0, Duration::ZERO)
    }

    /// For a run whose first `done` steps took this long.
    pub fn resume(done: usize, earlier: Duration) -> Self {
        Self {
            started: Instant::now(),
            earlier,
            marks: [(done, earlier); 2],
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.earlier + self.started.elapsed()
    }

    pub fn read(&mut self, steps: [usize; 2]) -> Progress {
        self.read_at(steps, self.elapsed())
    }

    fn read_at(&mut self, [done, total]: [usize; 2], elapsed: Duration) -> Progress {
        let [_, newer] = self.marks;
        if done < newer.0 {
            self.marks = [(done, elapsed); 2];
        } else if 2 * done > 3 * newer.0 {
            self.marks = [newer, (done, elapsed)];
        }
        let (then, time) = self.marks[0];
        let remaining = (done > then)
            .then(|| (elapsed - time).mul_f64((total - done) as f64 / (done - then) as f64));
        Progress {
            done,
            total,
            elapsed,
            remaining,
            exponent: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_remaining_follows_the_recent_pace() {
        let mut clock = Clock::start();
        let seconds =
            |done: usize| Duration::from_secs((done + 3 * done.saturating_sub(100)) as u64);
        let remaining = Vec::from_iter(
            (0..=300).map(|done| clock.read_at([done, 1000], seconds(done)).remaining),
        );
        assert_eq!(remaining[0], None);
        assert_eq!(remaining[100].unwrap().as_secs_f64().round(), 900.0);
        assert_eq!(remaining[300].unwrap().as_secs_f64().round(), 2800.0);
        assert_eq!(clock.read_at([0, 1000], seconds(301)).remaining, None);
    }
}
