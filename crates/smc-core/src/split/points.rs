//! Counts a resampling's points, on the host. Any rank can, since they come from counted random numbers.

use std::ops::Range;

use crate::placement::{
    CHILD, SpacingScale, child_words, last_spacing, only_point, points_before, spacing,
};
use crate::random::Key;

/// This many points' random numbers are made at once, in vector registers.
const BATCH: usize = 256;

/// The random word of each point, and the spacing that it stands for.
pub(super) struct Words {
    key: Key,
    step: u32,
    batch: Option<usize>,
    words: [u32; BATCH],
    spacings: [u64; BATCH],
}

impl Words {
    pub fn new(key: Key, step: u32) -> Self {
        Self {
            key,
            step,
            batch: None,
            words: [0; BATCH],
            spacings: [0; BATCH],
        }
    }

    pub fn sum_of_spacings(&mut self, points: Range<usize>) -> u64 {
        points.map(|point| self.spacing(point)).sum()
    }

    fn of(&mut self, point: usize) -> u32 {
        self.reach(point).words[point % BATCH]
    }

    fn spacing(&mut self, point: usize) -> u64 {
        self.reach(point).spacings[point % BATCH]
    }

    #[inline(always)]
    fn reach(&mut self, point: usize) -> &Self {
        if self.batch != Some(point / BATCH) {
            self.draw(point / BATCH);
        }
        self
    }

    fn draw(&mut self, batch: usize) {
        let (key, step, first_group) = (self.key, self.step, (batch * BATCH / 4) as u32);
        self.batch = Some(batch);
        super::with_vectors(
            #[inline(always)]
            || {
                for (index, four) in self.words.as_chunks_mut().0.iter_mut().enumerate() {
                    *four = child_words(key, step, first_group + index as u32);
                }
                for (gap, &word) in self.spacings.iter_mut().zip(&self.words) {
                    *gap = spacing(word);
                }
            },
        );
    }
}

pub(super) struct PointCounter {
    words: Words,
    count: usize,
    kind: PointKind,
}

enum PointKind {
    Systematic,
    Stratified,
    Coincident(u64),
    Sorted {
        scale: SpacingScale,
        /// Some numbers of points, each with the sum of their spacings, in falling order.
        shortcuts: Vec<(usize, u64)>,
        /// The number of points passed so far with the sum of their spacings, and the next spacing.
        passed: (usize, u64),
        next: u64,
    },
}

impl PointCounter {
    /// A point in each of `count` strata.
    pub fn in_strata(words: Words, count: usize, is_stratified: bool) -> Self {
        let kind = match is_stratified {
            true => PointKind::Stratified,
            false => PointKind::Systematic,
        };
        Self { words, count, kind }
    }

    /// All `count` points at one place among as many strata.
    pub fn coincident(words: Words, count: usize) -> Self {
        let kind = PointKind::Coincident(only_point(words.key, words.step, count));
        Self { words, count, kind }
    }

    /// Independent points among the first `strata`, given the number and the sum of spacings of each
    /// of some stretches in turn.
    pub fn sorted(
        mut words: Words,
        stretches: impl Iterator<Item = (usize, u64)>,
        strata: usize,
    ) -> Self {
        let (mut shortcuts, mut count, mut total) = (Vec::new(), 0, 0);
        for (more, sum) in stretches {
            (count, total) = (count + more, total + sum);
            shortcuts.push((count, total));
        }
        shortcuts.reverse();
        let kind = PointKind::Sorted {
            scale: SpacingScale::new(total + last_spacing(words.key, words.step), strata as u64),
            shortcuts,
            passed: (0, 0),
            next: words.spacing(0),
        };
        Self { words, count, kind }
    }

    /// How many points lie before a position. Sorted points must be asked for in rising order.
    pub fn before(&mut self, position: u64) -> usize {
        let found = match &mut self.kind {
            PointKind::Systematic => points_before(position, self.words.of(0)) as usize,
            PointKind::Stratified => {
                points_before(position, self.words.of((position / CHILD) as usize)) as usize
            }
            PointKind::Coincident(point) => usize::from(*point < position) * self.count,
            PointKind::Sorted {
                scale,
                shortcuts,
                passed,
                next,
            } => {
                while let Some(further) = shortcuts.pop_if(|(_, sum)| scale.point(*sum) < position)
                {
                    (*passed, *next) = (further, self.words.spacing(further.0));
                }
                while passed.0 < self.count && scale.point(passed.1 + *next) < position {
                    *passed = (passed.0 + 1, passed.1 + *next);
                    *next = self.words.spacing(passed.0);
                }
                passed.0
            }
        };
        found.min(self.count)
    }
}
