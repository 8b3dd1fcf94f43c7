//! Turns the child at which each parent's offspring end into each child's parent.

use std::ops::Range;

use smc_core::backend::TILE;

use super::{Simd, padded};

/// Parents come in whole runs of this many.
pub(crate) const RUN: usize = 16;
/// The room for the parents of a tile's children. Whole vectors overshoot the last child, and the rest
/// spares a bounds check.
pub(crate) const MARKS: usize = 2 * TILE;
/// The room for a tile's ends, and for a window that starts at the last.
pub(crate) const ENDS: usize = TILE + WINDOW;
/// The ends that one shuffle can choose from.
const WINDOW: usize = 64;

impl Simd {
    /// The first `count` ends belong to the parents from `base`. They rise from `children.start` or more
    /// to `children.end`. Later entries of both arrays are overwritten.
    pub fn spread(
        self,
        ends: &mut [u16; ENDS],
        count: usize,
        base: u32,
        children: Range<usize>,
        parents: &mut [u32; MARKS],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx512(simd) = self {
            return simd.vectorize(
                #[inline(always)]
                move || avx512::search(simd, ends, count, base, children, parents),
            );
        }
        // Each parent marks its first child. Where several mark one child, only the last has children.
        let marked = children.start..children.start + padded(children.len());
        parents[marked.clone()].fill(0);
        parents[children.start] = base;
        let mut next_parent = base;
        // Loading eight at a time helps a processor that may not guess past a store.
        for &ends in ends[..count].as_chunks::<8>().0 {
            for end in ends {
                next_parent += 1;
                parents[usize::from(end) % MARKS] = next_parent;
            }
        }
        self.running_max(&mut parents[marked]);
    }
}

/// A child's parent is the number of ends that it has reached, so a vector of children can search for
/// theirs together.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::__m512i;

    use pulp::{cast, x86::V4};

    use super::{ENDS, MARKS, RUN, Range, TILE, WINDOW};

    const LANES: usize = 32;
    /// A search is one long chain, so several take their steps in turn.
    const INTERLEAVED: usize = 4;
    /// A search's jumps come to one less than its window.
    const SEARCHED: usize = WINDOW - 1;

    #[inline(always)]
    fn all(value: usize) -> __m512i {
        cast([value as u16; LANES])
    }

    /// For the children from each of `firsts`, how many of the ends from its start they have reached.
    #[inline(always)]
    fn count_reached<const N: usize>(
        simd: V4,
        ends: &[u16; ENDS],
        starts: [usize; N],
        firsts: [usize; N],
    ) -> [__m512i; N] {
        let ops = simd.avx512bw;
        let lanes: [u16; LANES] = std::array::from_fn(|lane| lane as u16);
        let (mut windows, mut children, mut counts) = ([[all(0); 2]; N], [all(0); N], [all(0); N]);
        for k in 0..N {
            let window = &ends[starts[k].min(TILE)..][..WINDOW];
            windows[k] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(window));
            children[k] = ops._mm512_add_epi16(all(firsts[k]), cast(lanes));
        }
        for jump in [32, 16, 8, 4, 2, 1] {
            for k in 0..N {
                let place = ops._mm512_add_epi16(counts[k], all(jump - 1));
                let end = ops._mm512_permutex2var_epi16(windows[k][0], place, windows[k][1]);
                let is_reached = ops._mm512_cmple_epu16_mask(end, children[k]);
                counts[k] = ops._mm512_mask_add_epi16(counts[k], is_reached, counts[k], all(jump));
            }
        }
        counts
    }

    #[inline(always)]
    pub fn search(
        simd: V4,
        ends: &mut [u16; ENDS],
        count: usize,
        base: u32,
        children: Range<usize>,
        parents: &mut [u32; MARKS],
    ) {
        let (ops, wide) = (simd.avx512bw, simd.avx512f);
        ends[count..][..WINDOW].fill(u16::MAX);
        let mut run_ends = [u16::MAX; TILE / RUN];
        for (run_end, run) in run_ends.iter_mut().zip(ends[..count].as_chunks::<RUN>().0) {
            *run_end = run[RUN - 1];
        }
        let [low, high]: [__m512i; 2] = cast(run_ends);

        for turn in children.clone().step_by(INTERLEAVED * LANES) {
            let (mut firsts, mut starts) = ([0; INTERLEAVED], [0; INTERLEAVED]);
            for k in 0..INTERLEAVED {
                firsts[k] = turn + k * LANES;
                let runs_passed = ops
                    ._mm512_cmple_epu16_mask(low, all(firsts[k]))
                    .count_ones()
                    + ops
                        ._mm512_cmple_epu16_mask(high, all(firsts[k]))
                        .count_ones();
                starts[k] = RUN * runs_passed as usize;
            }
            let counts = count_reached(simd, ends, starts, firsts);
            let outs = parents[turn..][..INTERLEAVED * LANES]
                .as_chunks_mut::<LANES>()
                .0;
            for k in 0..INTERLEAVED {
                let (mut start, beyond) = (starts[k], children.end.min(firsts[k] + LANES));
                let mut reached = ops._mm512_add_epi16(counts[k], all(start));
                while usize::from(ends[start + SEARCHED - 1]) < beyond {
                    start += SEARCHED;
                    let [more] = count_reached(simd, ends, [start], [firsts[k]]);
                    reached = ops._mm512_add_epi16(reached, more);
                }
                let [lower, upper] = cast(reached);
                outs[k] = cast([
                    wide._mm512_add_epi32(wide._mm512_cvtepu16_epi32(lower), cast([base; 16])),
                    wide._mm512_add_epi32(wide._mm512_cvtepu16_epi32(upper), cast([base; 16])),
                ]);
            }
        }
    }
}
