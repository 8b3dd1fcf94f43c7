//! Finds parents under the multinomial and residual schemes. `kernels/merge.cl` is its twin.
//!
//! The first children are the whole copies, if the scheme sets any aside. The other R are sorted
//! points among the lengths left over.

use rayon::prelude::*;
use smc_core::Resampling;
use smc_core::backend::TILE;
use smc_core::placement::{
    CHILD, SpacingScale, last_spacing, residual_allowance, spacing, split_residual,
};
use smc_core::random::Key;

use crate::offspring::{Line, fill_child_words};
use crate::simd::{Aligned, Simd, padded};

/// This many points in a row are sought from one index, so that their searches overlap. They mostly
/// lie within a window of sums.
const POINTS_AT_ONCE: usize = 8;
const WINDOW: usize = 32;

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

    /// For each of some rising points, the first index whose running sum exceeds it.
    fn find(&self, points: impl Iterator<Item = u64>, found: &mut [u32]) {
        let (mut sums, mut first, mut tile_start, mut tile_end) = (&[][..], 0, 0, 0);
        for (child, (found, point)) in found.iter_mut().zip(points).enumerate() {
            if point >= tile_end {
                let tile = self.before.partition_point(|&sum| sum <= point) - 1;
                (first, tile_start, tile_end) =
                    (tile * TILE, self.before[tile], self.before[tile + 1]);
                sums = &self.within[first..self.within.len().min(first + TILE)];
            }
            let is_passed = |&sum: &u64| sum <= point - tile_start;
            let passed = match sums.first_chunk::<WINDOW>() {
                Some(window) if !is_passed(&window[WINDOW - 1]) => {
                    let mut passed = 0;
                    for power in (0..WINDOW.ilog2()).rev() {
                        passed +=
                            usize::from(is_passed(&window[passed + (1 << power) - 1])) << power;
                    }
                    passed
                }
                _ => sums.partition_point(is_passed),
            };
            *found = (first + passed) as u32;
            if child % POINTS_AT_ONCE == 0 || passed >= WINDOW {
                (sums, first) = (&sums[passed..], first + passed);
            }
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
    /// None when the points are stratified.
    scale: Option<SpacingScale>,
}

impl Merge {
    pub fn prepare(
        &mut self,
        simd: Simd,
        scheme: Resampling,
        line: Line,
        particles: usize,
        key: Key,
        step: u32,
    ) {
        let allowance = residual_allowance(particles);
        let tiles = self
            .copies
            .tiles(particles)
            .zip(self.leftovers.tiles(particles));
        tiles.enumerate().for_each(|(tile, (copies, leftovers))| {
            let (span, cumulative) = line.tile(tile);
            let (mut start, mut totals) = (line.starts[tile], (0, 0));
            for ((copies, leftovers), &sum) in copies.iter_mut().zip(leftovers).zip(cumulative) {
                let end = span.position(sum);
                let (whole, rest) = if scheme.is_residual() {
                    split_residual(end - start, allowance)
                } else {
                    (0, end - start)
                };
                (start, totals) = (end, (totals.0 + whole, totals.1 + rest));
                (*copies, *leftovers) = totals;
            }
        });
        self.whole_copies = self.copies.sum_tiles() as usize;
        self.leftovers.sum_tiles();
        let drawn = particles - self.whole_copies;
        self.scale = (drawn > 0 && !scheme.is_stratified())
            .then(|| self.draw_spacings(simd, drawn, key, step));
    }

    fn draw_spacings(&mut self, simd: Simd, count: usize, key: Key, step: u32) -> SpacingScale {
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
        SpacingScale::new(
            self.spacings.sum_tiles() + last_spacing(key, step),
            count as u64,
        )
    }

    /// The parents of the children from `first`.
    pub fn place(&self, simd: Simd, key: Key, step: u32, first: usize, parents: &mut [u32]) {
        let (copied, drawn) =
            parents.split_at_mut(self.whole_copies.saturating_sub(first).min(parents.len()));
        self.copies.find(first as u64.., copied);
        let draws = first.saturating_sub(self.whole_copies)..;
        match self.scale {
            Some(scale) => self.leftovers.find(
                draws.map(|draw| scale.point(self.spacings.through(draw))),
                drawn,
            ),
            None => {
                let (mut words, skipped) = (Aligned([0; TILE + 16]), draws.start % 4);
                let needed = &mut words.0[..padded(skipped + drawn.len())];
                fill_child_words(simd, needed, key, step, draws.start - skipped);
                let strata = draws.zip(&needed[skipped..]);
                self.leftovers.find(
                    strata.map(|(draw, &word)| draw as u64 * CHILD + u64::from(word)),
                    drawn,
                );
            }
        }
    }
}
