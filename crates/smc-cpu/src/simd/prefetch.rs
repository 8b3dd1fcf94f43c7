//! Asks for memory before it is needed. A tile of a column is about a page, and the processor's own
//! guesses stop at the end of each.

use std::ops::Range;

use super::Simd;
use super::aligned::LINE_BYTES;

/// A request for more than this at once would stall.
const PIECE_BYTES: usize = 32 * LINE_BYTES;

/// The addresses that have yet to be asked for. Nothing is read through them, so any will do.
#[derive(Default)]
pub(crate) struct Prefetcher {
    pieces: Vec<Range<usize>>,
}

impl Prefetcher {
    /// Notes the entries at `range`, which may lie beyond the slice.
    pub fn note<T>(&mut self, values: &[T], range: Range<usize>) {
        let address = |index| values.as_ptr().wrapping_add(index).addr();
        let (start, end) = (address(range.start), address(range.end));
        let starts = (start..end).step_by(PIECE_BYTES).rev();
        self.pieces
            .extend(starts.map(|start| start..end.min(start + PIECE_BYTES)));
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
    }

    /// Asks for one piece, of what was noted last.
    #[inline(always)]
    pub fn advance(&mut self, simd: Simd) {
        for address in self.pieces.pop().unwrap_or_default().step_by(LINE_BYTES) {
            simd.prefetch(std::ptr::without_provenance(address));
        }
    }
}

impl Simd {
    #[inline(always)]
    fn prefetch(self, _line: *const i8) {
        #[cfg(target_arch = "x86_64")]
        if let Self::Avx2(pulp::x86::V3 { sse, .. }) | Self::Avx512(pulp::x86::V4 { sse, .. }) =
            self
        {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line);
        }
    }
}
