//! Counts a resampling's points, on the host. Any rank can, since they come from counted random numbers.

use std::ops::Range;

use crate::placement::{CHILD, SpacingScale, child_words, last_spacing, points_before, spacing};
use crate::random::Key;

/// The random word of each point.
pub(super) struct Words {
    key: Key,
    step: u32,
    latest: Option<(usize, [u32; 4])>,
}

impl Words {
    pub fn new(key: Key, step: u32) -> Self {
        let latest = None;
        Self { key, step, latest }
    }

    pub fn sum_of_spacings(&mut self, points: Range<usize>) -> u64 {
        points.map(|point| spacing(self.of(point))).sum()
    }

    fn of(&mut self, point: usize) -> u32 {
        let known = self.latest.filter(|(group, _)| *group == point / 4);
        let draw = || {
            (
                point / 4,
                child_words(self.key, self.step, point as u32 / 4),
            )
        };
        self.latest.insert(known.unwrap_or_else(draw)).1[point % 4]
    }
}

pub(super) struct Points {
    words: Words,
    count: usize,
    kind: Kind,
}

enum Kind {
    Systematic,
    Stratified,
    Sorted {
        scale: SpacingScale,
        /// Some numbers of points, each with the sum of their spacings, in falling order.
        shortcuts: Vec<(usize, u64)>,
        /// The same for the points passed so far, and the spacing after them.
        passed: (usize, u64),
        next: u64,
    },
}

impl Points {
    /// One in each of `count` strata.
    pub fn in_strata(words: Words, count: usize, is_stratified: bool) -> Self {
        let kind = match is_stratified {
            true => Kind::Stratified,
            false => Kind::Systematic,
        };
        Self { words, count, kind }
    }

    /// Independent ones, given the number and the sum of spacings of each of some stretches in turn.
    pub fn sorted(mut words: Words, stretches: impl Iterator<Item = (usize, u64)>) -> Self {
        let (mut shortcuts, mut count, mut total) = (Vec::new(), 0, 0);
        for (more, sum) in stretches {
            (count, total) = (count + more, total + sum);
            shortcuts.push((count, total));
        }
        shortcuts.reverse();
        let kind = Kind::Sorted {
            scale: SpacingScale::new(total + last_spacing(words.key, words.step), count as u64),
            shortcuts,
            passed: (0, 0),
            next: spacing(words.of(0)),
        };
        Self { words, count, kind }
    }

    /// How many lie before a position. Sorted points must be asked for in rising order.
    pub fn before(&mut self, position: u64) -> usize {
        let found = match &mut self.kind {
            Kind::Systematic => points_before(position, self.words.of(0)) as usize,
            Kind::Stratified => {
                points_before(position, self.words.of((position / CHILD) as usize)) as usize
            }
            Kind::Sorted {
                scale,
                shortcuts,
                passed,
                next,
            } => {
                while let Some(further) = shortcuts.pop_if(|(_, sum)| scale.point(*sum) < position)
                {
                    (*passed, *next) = (further, spacing(self.words.of(further.0)));
                }
                while passed.0 < self.count && scale.point(passed.1 + *next) < position {
                    *passed = (passed.0 + 1, passed.1 + *next);
                    *next = spacing(self.words.of(passed.0));
                }
                passed.0
            }
        };
        found.min(self.count)
    }
}
