//! Finds the parents of one tile of children under systematic and stratified resampling.

use smc_core::backend::TILE;
use smc_core::placement::{CHILD, Span, child_counter, child_words, points_before};
use smc_core::random::Key;

use crate::simd::{Aligned, Simd, padded};

/// With more parents than this for each child, a search for each child is quicker than a sweep.
const SPARSE: usize = 32;
/// Parents are swept in whole runs of this many.
const RUN: usize = 16;

/// Where a filter's particles lie on the line that resampling points fall on.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    /// The position of each tile, then the end.
    pub starts: &'a [u64],
    /// Running sums of integer weights within each tile.
    pub cumulative: &'a [u32],
}

impl Line<'_> {
    pub fn tile(&self, tile: usize) -> (Span, &[u32]) {
        let rest = &self.cumulative[tile * TILE..];
        let cumulative = &rest[..rest.len().min(TILE)];
        let total = cumulative[cumulative.len() - 1];
        (
            Span::new(self.starts[tile], self.starts[tile + 1], total),
            cumulative,
        )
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
    ends: Aligned<u32, TILE>,
}

/// The room for the parents of a tile's children. Parents past the last child mark the entry after it, and the
/// rest of the room spares a bounds check.
pub(crate) const MARKS: usize = 2 * TILE;

/// Whose stream places the points, and whether each has an offset of its own.
#[derive(Clone, Copy)]
pub(crate) struct Points {
    pub key: Key,
    pub step: u32,
    pub is_stratified: bool,
}

impl Placer {
    /// Each parent marks its first child, and a running maximum spreads the marks to the others.
    pub fn place(
        &mut self,
        simd: Simd,
        line: Line,
        points: Points,
        first: usize,
        count: usize,
        parents: &mut [u32; MARKS],
    ) {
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

        parents[..padded(count)].fill(0);
        let mut child = 0;
        while child < count {
            let tile = line.starts.partition_point(|&start| start <= point(child)) - 1;
            let (span, cumulative) = line.tile(tile);
            let end = children_before(line.starts[tile + 1]).min(count);
            let runs = cumulative.as_chunks::<RUN>().0;
            let run_of = |child| {
                let point = point(child);
                runs.partition_point(|run| span.position(run[RUN - 1]) <= point)
            };
            let (low, high) = (RUN * run_of(child), RUN * (run_of(end - 1) + 1));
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
                let own = move |children: u32| children.max(least).min(most) - first as u32;
                if points.is_stratified {
                    simd.map(
                        ends,
                        sums,
                        #[inline(always)]
                        move |sum| {
                            let position = span.position(sum);
                            own(points_before(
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
                        move |sum| own(points_before(span.position(sum), shared_offset)),
                    );
                }
                parents[child] = base;
                mark(parents, ends, base + 1);
            }
            child = end;
        }
        parents[count] = 0;
        simd.running_max(&mut parents[..padded(count)]);
    }
}

/// Marks where each parent ends with the next one. Of those that start at one child, all but the last
/// have no children.
#[inline(always)]
fn mark(marks: &mut [u32; MARKS], ends: &[u32], mut next_parent: u32) {
    // Loading eight at a time helps a processor that may not guess past a store.
    for &ends in ends.as_chunks::<8>().0 {
        for end in ends {
            marks[end as usize % MARKS] = next_parent;
            next_parent += 1;
        }
    }
}
