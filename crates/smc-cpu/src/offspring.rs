//! Finds the parents of one tile of children under systematic and stratified resampling.

use smc_core::backend::TILE;
use smc_core::placement::{CHILD, Span, child_words, points_before};
use smc_core::random::Key;

use crate::simd::{Aligned, Simd, padded};

/// With more parents than this for each child, a search for each child is quicker than a sweep.
const SPARSE: usize = 16;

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

/// Writes the random words of the children from `first`, which is a multiple of four.
pub(crate) fn fill_child_words(simd: Simd, words: &mut [u32], key: Key, step: u32, first: usize) {
    let first_group = (first / 4) as u32;
    simd.generate(
        words.as_chunks_mut::<4>().0,
        #[inline(always)]
        move |group| child_words(key, step, first_group.wrapping_add(group as u32)),
    );
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Placer {
    offsets: Aligned<u32, TILE>,
    ends: Aligned<u32, TILE>,
}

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
        parents: &mut [u32; TILE],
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
            let parent_of = |child| {
                let point = point(child);
                cumulative.partition_point(|&sum| span.position(sum) <= point)
            };
            let (low, high) = (parent_of(child), parent_of(end - 1));
            let base = (tile * TILE) as u32;
            parents[child] = base + low as u32;
            if high - low > SPARSE * (end - child) {
                for (later, parent) in parents.iter_mut().enumerate().take(end).skip(child + 1) {
                    *parent = base + parent_of(later) as u32;
                }
            } else {
                let (ends, sums) = (&mut self.ends.0[..high - low], &cumulative[low..high]);
                if points.is_stratified {
                    simd.map(
                        ends,
                        sums,
                        #[inline(always)]
                        move |sum| {
                            let position = span.position(sum);
                            points_before(position, offsets[(position / CHILD) as usize % TILE])
                        },
                    );
                } else {
                    simd.map(
                        ends,
                        sums,
                        #[inline(always)]
                        move |sum| points_before(span.position(sum), shared_offset),
                    );
                }
                // Of the parents that start at one child, all but the last have no children.
                for (next_parent, &end) in (base + low as u32 + 1..).zip(&*ends) {
                    parents[end as usize % TILE] = next_parent;
                }
            }
            child = end;
        }
        simd.running_max(&mut parents[..padded(count)]);
    }
}
