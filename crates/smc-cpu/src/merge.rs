//! Finds parents under the multinomial and residual schemes. `kernels/merge.cl` is its twin.
//!
//! The first children are the whole copies, if the scheme sets any aside. The other R are sorted
//! points among the lengths left over.

use rayon::prelude::*;
use smc_core::backend::{Children, Resample, TILE};
use smc_core::placement::{
    CHILD, SpacingScale, last_spacing, only_point, residual_allowance, spacing, split_residual,
};
use smc_core::random::Key;

use crate::offspring::{ParentLine, PointStream, fill_child_words};
use crate::simd::{Aligned, Simd, padded};

/// This many points are compared with this many sums at once, which takes no branch.
const RUN: usize = 8;
/// Room for a tile's points or parents, and a run that starts at its last.
const ROOM: usize = TILE + RUN;

/// Running sums, kept as sums within each tile and the sums before each tile.
#[derive(Default)]
struct Scanned {
    within: Vec<u64>,
    before: Vec<u64>,
}

impl Scanned {
    fn tiles(&mut self, particles: usize) -> rayon::slice::ChunksMut<'_, u64> {
        self.within.resize(particles, 0);
        self.within.par_chunks_mut(TILE)
    }

    fn sum_tiles(&mut self) -> u64 {
        let mut total = 0;
        self.before = vec![0];
        self.before.extend(self.within.chunks(TILE).map(|tile| {
            total += tile[tile.len() - 1];
            total
        }));
        total
    }

    fn through(&self, index: usize) -> u64 {
        self.before[index / TILE] + self.within[index]
    }

    /// For each of `count` rising points, the first index whose running sum exceeds it. Both slices
    /// have a run to spare, and the sums must fill whole runs.
    fn find(&self, simd: Simd, points: &[u64], count: usize, found: &mut [u32]) {
        let mut done = 0;
        while done < count {
            let tile = self.before.partition_point(|&sum| sum <= points[done]) - 1;
            let (start, first) = (self.before[tile], tile * TILE);
            let end =
                done + points[done..count].partition_point(|&point| point < self.before[tile + 1]);
            let runs = self.within[first..self.within.len().min(first + TILE)]
                .as_chunks::<RUN>()
                .0;
            let mut run = runs.partition_point(|run| run[RUN - 1] <= points[done] - start);
            let found = &mut *found;
            simd.run(
                #[inline(always)]
                move || {
                    for at in (done..end).step_by(RUN) {
                        // Sums and points are below 2^63, and AVX2 compares only signed numbers.
                        let run_points: [i64; RUN] = std::array::from_fn(|k| {
                            points[at..at + RUN][k].wrapping_sub(start) as i64
                        });
                        let last = points[end.min(at + RUN) - 1] - start;
                        let mut passed = [(first + run * RUN) as i64; RUN];
                        loop {
                            for sum in runs[run] {
                                for k in 0..RUN {
                                    passed[k] += i64::from(sum as i64 <= run_points[k]);
                                }
                            }
                            if runs[run][RUN - 1] > last {
                                break;
                            }
                            run += 1;
                        }
                        found[at..at + RUN].copy_from_slice(&passed.map(|index| index as u32));
                    }
                },
            );
            done = end;
        }
    }
}

/// One filter's scanned arrays.
#[derive(Default)]
pub(crate) struct Merge {
    copies: Scanned,
    leftovers: Scanned,
    spacings: Scanned,
    whole_copies: usize,
    /// The parent of all the copies, if they are not those of a residual scheme.
    copied_parent: Option<u32>,
    /// None when the points are stratified.
    scale: Option<SpacingScale>,
}

impl Merge {
    pub fn prepare(
        &mut self,
        simd: Simd,
        Resample {
            scheme, children, ..
        }: Resample,
        line: ParentLine,
        particles: usize,
        key: Key,
        step: u32,
    ) {
        (self.whole_copies, self.copied_parent) = match children {
            Children::Each => (0, None),
            Children::Pinned => (1, Some(0)),
            Children::OfOneParent => (
                particles,
                Some(line.parent_at(only_point(key, step, particles))),
            ),
        };
        if self.whole_copies == particles {
            return;
        }
        let tiles = self.leftovers.tiles(padded(particles)).enumerate();
        let lay_out = |tile: usize, ends: &mut [u64]| {
            let ((span, cumulative), start) = (line.tile(tile), line.starts[tile]);
            simd.map(
                ends,
                cumulative,
                #[inline(always)]
                move |sum| span.position(sum) - start,
            );
        };
        if scheme.is_residual() {
            let allowance = residual_allowance(particles);
            tiles.zip(self.copies.tiles(padded(particles))).for_each(
                |((tile, leftovers), copies)| {
                    lay_out(tile, leftovers);
                    let (mut start, mut totals) = (0, (0, 0));
                    for (copies, end) in copies.iter_mut().zip(leftovers) {
                        let (whole, rest) = split_residual(*end - start, allowance);
                        (start, totals) = (*end, (totals.0 + whole, totals.1 + rest));
                        (*copies, *end) = totals;
                    }
                },
            );
            self.whole_copies = self.copies.sum_tiles() as usize;
        } else {
            tiles.for_each(|(tile, ends)| lay_out(tile, ends));
        }
        self.leftovers.sum_tiles();
        let drawn = particles - self.whole_copies;
        let strata = if scheme.is_residual() {
            drawn
        } else {
            particles
        };
        self.scale = (drawn > 0 && !scheme.is_stratified())
            .then(|| SpacingScale::new(self.draw_spacings(simd, drawn, key, step), strata as u64));
    }

    /// Gives their sum, with the gap after the last point.
    fn draw_spacings(&mut self, simd: Simd, count: usize, key: Key, step: u32) -> u64 {
        self.spacings
            .tiles(count)
            .enumerate()
            .for_each(|(tile, sums)| {
                let mut words = Aligned([0; TILE]);
                fill_child_words(
                    simd,
                    &mut words.0[..padded(sums.len())],
                    key,
                    step,
                    tile * TILE,
                );
                simd.map(sums, &words.0, spacing);
                let mut total = 0;
                for sum in sums {
                    total += *sum;
                    *sum = total;
                }
            });
        self.spacings.sum_tiles() + last_spacing(key, step)
    }

    /// The parents of `count` children from `first`. `parents` needs room for a run more.
    pub fn place(
        &self,
        simd: Simd,
        stream: PointStream,
        first: usize,
        count: usize,
        parents: &mut [u32],
    ) {
        let copied = self.whole_copies.saturating_sub(first).min(count);
        if let Some(parent) = self.copied_parent.filter(|_| copied == count) {
            return parents[..count].fill(parent);
        }
        let mut points = [0; ROOM];
        simd.generate(
            &mut points[..copied],
            #[inline(always)]
            move |child| (first + child) as u64,
        );
        match self.copied_parent {
            Some(parent) => parents[..copied].fill(parent),
            None => self.copies.find(simd, &points, copied, parents),
        }

        let (first_draw, drawn) = (first.saturating_sub(self.whole_copies), count - copied);
        let draws = points[..drawn].iter_mut().zip(first_draw..);
        match self.scale {
            Some(scale) => {
                draws.for_each(|(point, draw)| *point = scale.point(self.spacings.through(draw)))
            }
            None => {
                let (mut words, skipped) = (Aligned([0; TILE + 16]), first_draw % 4);
                let needed = &mut words.0[..padded(skipped + drawn)];
                fill_child_words(simd, needed, stream.key, stream.step, first_draw - skipped);
                for ((point, draw), &word) in draws.zip(&needed[skipped..]) {
                    *point = draw as u64 * CHILD + u64::from(word);
                }
            }
        }
        self.leftovers
            .find(simd, &points, drawn, &mut parents[copied..]);
    }
}
