//! Hands each thread its own tiles of a filter's arrays.

use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use smc_core::backend::TILE;

const MOST_SPLIT_FILTERS: usize = 64;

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
