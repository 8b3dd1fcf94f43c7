//! Finds the parents of one tile of children under systematic and stratified resampling.

use std::ops::Range;

use smc_core::backend::TILE;
use smc_core::placement::{CHILD, Span, child_counter, child_words, points_before};
use smc_core::random::Key;

use crate::simd::{Aligned, ENDS, MARKS, RUN, Simd, padded};

/// With more parents than this for each child, a search for each child is quicker than a sweep.
const SPARSE: usize = 32;

/// Where a filter's particles lie on the line that resampling points fall on.
#[derive(Clone, Copy)]
pub(crate) struct ParentLine<'a> {
    /// The position of each tile, then the end.
    pub starts: &'a [u64],
    /// Running sums of integer weights within each tile.
    pub cumulative: &'a [u32],
}

impl ParentLine<'_> {
    pub fn tile(&self, tile: usize) -> (Span, &[u32]) {
        let rest = &self.cumulative[tile * TILE..];
        let cumulative = &rest[..rest.len().min(TILE)];
        let total = cumulative[cumulative.len() - 1];
        (
            Span::new(self.starts[tile], self.starts[tile + 1], total),
            cumulative,
        )
    }

    pub fn parent_at(&self, point: u64) -> u32 {
        let tile = self.starts.partition_point(|&start| start <= point) - 1;
        let (span, cumulative) = self.tile(tile);
        (tile * TILE + cumulative.partition_point(|&sum| span.position(sum) <= point)) as u32
    }
}

/// Writes the random words of the children from `first`, which is a multiple of four. `words` must
/// be aligned.
pub(crate) fn fill_child_words(simd: Simd, words: &mut [u32], key: Key, step: u32, first: usize) {
    simd.philox(
        bytemuck::cast_slice_mut(words),
        key,
        child_counter(step, (first / 4) as u32),
    );
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Placer {
    offsets: Aligned<u32, TILE>,
    ends: Aligned<u16, ENDS>,
}

/// Whose stream places the points, and whether each has an offset of its own.
#[derive(Clone, Copy)]
pub(crate) struct PointStream {
    pub key: Key,
    pub step: u32,
    pub is_stratified: bool,
}

impl Placer {
    /// Takes some `children` of the tile that starts at `first`, whose parents must be on the line.
    pub fn place(
        &mut self,
        simd: Simd,
        line: ParentLine,
        points: PointStream,
        first: usize,
        children: Range<usize>,
        parents: &mut [u32; MARKS],
    ) {
        let count = children.end;
        let shared_offset = child_words(points.key, points.step, 0)[0];
        if points.is_stratified {
            fill_child_words(
                simd,
                &mut self.offsets.0[..padded(count)],
                points.key,
                points.step,
                first,
            );
        }
        let offsets = &self.offsets.0;
        let offset = |child: usize| {
            if points.is_stratified {
                offsets[child % TILE]
            } else {
                shared_offset
            }
        };
        let point = |child: usize| (first + child) as u64 * CHILD + u64::from(offset(child));
        let children_before = |position: u64| {
            points_before(position, offset((position / CHILD) as usize)) as usize - first
        };

        let mut child = children.start;
        while child < count {
            let tile = line.starts.partition_point(|&start| start <= point(child)) - 1;
            let (span, cumulative) = line.tile(tile);
            let end = children_before(line.starts[tile + 1]).min(count);
            let runs = cumulative.as_chunks::<RUN>().0;
            let run_of = |child| {
                let point = point(child);
                runs.partition_point(|run| span.position(run[RUN - 1]) <= point)
            };
            // Only the first and the last tile can have children outside this one.
            let low = if child == children.start {
                RUN * run_of(child)
            } else {
                0
            };
            let high = if end == count {
                RUN * (run_of(end - 1) + 1)
            } else {
                cumulative.len()
            };
            let (base, sums) = ((tile * TILE + low) as u32, &cumulative[low..high]);
            if sums.len() > SPARSE * (end - child) {
                for (child, parent) in parents.iter_mut().enumerate().take(end).skip(child) {
                    let point = point(child);
                    *parent =
                        base + sums.partition_point(|&sum| span.position(sum) <= point) as u32;
                }
            } else {
                let ends = &mut self.ends.0[..sums.len()];
                let (least, most) = ((first + child) as u32, (first + end) as u32);
                let in_tile =
                    move |before: u32| (before.max(least).min(most) - first as u32) as u16;
                if points.is_stratified {
                    simd.map(
                        ends,
                        sums,
                        #[inline(always)]
                        move |sum| {
                            let position = span.position(sum);
                            in_tile(points_before(
                                position,
                                offsets[(position / CHILD) as usize % TILE],
                            ))
                        },
                    );
                } else {
                    simd.map(
                        ends,
                        sums,
                        #[inline(always)]
                        move |sum| in_tile(points_before(span.position(sum), shared_offset)),
                    );
                }
                simd.spread(&mut self.ends.0, sums.len(), base, child..end, parents);
            }
            child = end;
        }
    }
}
