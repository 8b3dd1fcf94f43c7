//! Hands each thread its own tiles of a filter's arrays.

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use smc_core::backend::TILE;
use smc_core::backend::tree::PowerSums;

use crate::simd::padded;

const MOST_SPLIT_FILTERS: usize = 64;
/// Smaller pieces would spend their time on the instructions and not on their lanes.
const MOST_PIECES: usize = 8;

/// Neighbouring particles of one tile, and their share of a filter's arrays, which is padded.
pub(crate) struct Piece<'a, F> {
    /// Its first particle's index in the arrays, and theirs in the whole filter if they hold a shard.
    pub first: usize,
    pub origin: usize,
    pub count: usize,
    pub state: ArrayViewMut2<'a, F>,
    pub scratch: ArrayViewMut2<'a, F>,
    pub log_weights: &'a mut [F],
    /// Empty unless ancestors are kept.
    pub ancestors: &'a mut [u32],
}

pub(crate) struct Tile<'a, F> {
    pub particles: Piece<'a, F>,
    pub cumulative: &'a mut [u32],
    pub moments: &'a mut [PowerSums<F>],
}

impl<F: Send> Piece<'_, F> {
    pub fn reborrow(&mut self) -> Piece<'_, F> {
        Piece {
            first: self.first,
            origin: self.origin,
            count: self.count,
            state: self.state.view_mut(),
            scratch: self.scratch.view_mut(),
            log_weights: self.log_weights,
            ancestors: self.ancestors,
        }
    }

    /// Cuts it into about equal pieces, and adds up what `work` gives for them in parallel.
    pub fn sum_over(mut self, pieces: usize, work: &(impl Fn(&mut Piece<F>) -> u32 + Sync)) -> u32 {
        let (early, count) = (pieces / 2, self.count);
        let middle = padded(count * early / pieces);
        if middle == 0 || middle >= count {
            return work(&mut self);
        }
        let (state, scratch) = (
            self.state.split_at(Axis(1), middle),
            self.scratch.split_at(Axis(1), middle),
        );
        let log_weights = self.log_weights.split_at_mut(middle);
        let ancestors = self
            .ancestors
            .split_at_mut(middle.min(self.ancestors.len()));
        let piece = |first, count, state, scratch, log_weights, ancestors| Piece {
            first,
            origin: self.origin,
            count,
            state,
            scratch,
            log_weights,
            ancestors,
        };
        let left = piece(
            self.first,
            middle,
            state.0,
            scratch.0,
            log_weights.0,
            ancestors.0,
        );
        let right = piece(
            self.first + middle,
            count - middle,
            state.1,
            scratch.1,
            log_weights.1,
            ancestors.1,
        );
        let sums = rayon::join(
            || left.sum_over(early, work),
            || right.sum_over(pieces - early, work),
        );
        sums.0 + sums.1
    }
}

/// Into how many pieces to cut each of these tiles of a costly map, so that the threads end together.
pub(crate) fn pieces_per_tile(tiles: usize, threads: usize) -> usize {
    // A piece costs about a fiftieth of a tile besides its particles.
    let time = |pieces: usize| (tiles * pieces).div_ceil(threads) * (TILE / pieces + TILE / 50);
    (1..=MOST_PIECES)
        .min_by_key(|&pieces| time(pieces))
        .unwrap_or(1)
}

/// Arrays that can be cut between two tiles.
pub(crate) trait SplitByTiles: Sized + Send {
    fn split(self, tiles: usize) -> (Self, Self);
}

/// An array with this many entries for each tile. It may be empty.
pub(crate) struct PerTile<'a, T>(pub &'a mut [T], pub usize);

impl<T: Send> SplitByTiles for PerTile<'_, T> {
    fn split(self, tiles: usize) -> (Self, Self) {
        let (left, right) = self.0.split_at_mut(self.0.len().min(tiles * self.1));
        (Self(left, self.1), Self(right, self.1))
    }
}

/// A row for each column of the population.
impl<T: Send> SplitByTiles for ArrayViewMut2<'_, T> {
    fn split(self, tiles: usize) -> (Self, Self) {
        self.split_at(Axis(1), tiles * TILE)
    }
}

impl<A: SplitByTiles, B: SplitByTiles> SplitByTiles for (A, B) {
    fn split(self, tiles: usize) -> (Self, Self) {
        let (first, second) = (self.0.split(tiles), self.1.split(tiles));
        ((first.0, second.0), (first.1, second.1))
    }
}

/// Whether threads should share each filter. A thread that waits for part of one may start another
/// on the same stack, so a large batch must be shared by whole filters.
pub(crate) fn splits_filters(filters: usize, threads: usize) -> bool {
    threads > 1 && filters < (4 * threads).min(MOST_SPLIT_FILTERS)
}

/// Calls `work` on each tile with its index. Halving keeps a tile on one core from step to step.
pub(crate) fn for_each_tile<S: SplitByTiles>(
    arrays: S,
    tiles: std::ops::Range<usize>,
    in_parallel: bool,
    work: &(impl Fn(usize, S) + Sync),
) {
    if tiles.len() == 1 {
        return work(tiles.start, arrays);
    }
    let middle = tiles.start + tiles.len() / 2;
    let (left, right) = arrays.split(middle - tiles.start);
    let first = || for_each_tile(left, tiles.start..middle, in_parallel, work);
    let second = || for_each_tile(right, middle..tiles.end, in_parallel, work);
    if in_parallel {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}

pub(crate) fn row<T>(columns: ArrayView2<'_, T>, index: usize) -> &[T] {
    let row = columns.index_axis_move(Axis(0), index);
    row.to_slice().expect("each column is stored in one piece")
}

pub(crate) fn row_mut<T>(columns: ArrayViewMut2<'_, T>, index: usize) -> &mut [T] {
    let row = columns.index_axis_move(Axis(0), index);
    row.into_slice()
        .expect("each column is stored in one piece")
}
