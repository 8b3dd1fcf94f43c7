//! Some of a block's lanes, and how they are packed together and put back.

use smc_core::backend::Float;

use super::BLOCK;
use crate::simd::Simd;

/// Some lanes of a block, in rising order.
pub(super) struct Selection {
    all: [u16; BLOCK],
    count: usize,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            all: [0; BLOCK],
            count: 0,
        }
    }
}

/// How many of the values pass a test.
#[inline(always)]
pub(super) fn count_where<F: Float>(simd: Simd, values: &[F], test: impl Fn(F) -> bool) -> usize {
    simd.run(
        #[inline(always)]
        || {
            let mut tally = Tally::<F>::default();
            values.iter().for_each(|&x| tally.add(test(x)));
            tally.total()
        },
    )
}

/// A count in an integer as wide as `F`, so that a loop over `F`s vectorises without shuffles.
pub(super) struct Tally<F: Float>(F::Bits);

impl<F: Float> Default for Tally<F> {
    #[inline(always)]
    fn default() -> Self {
        Self(F::bits(0))
    }
}

impl<F: Float> Tally<F> {
    #[inline(always)]
    pub fn add(&mut self, counts: bool) {
        self.0 = self.0 + F::bits(counts.into());
    }

    #[inline(always)]
    pub fn total(&self) -> usize {
        F::from_bits(self.0).low_word() as usize
    }
}

impl Selection {
    pub fn select_first(&mut self, simd: Simd, count: usize) {
        simd.generate(&mut self.all[..count], |lane| lane as u16);
        self.count = count;
    }

    /// Takes those of the first `count` lanes that pass a test. The values run on to a multiple of 16.
    #[inline(always)]
    pub fn select<F: Copy>(
        &mut self,
        simd: Simd,
        values: &[F],
        count: usize,
        test: impl Fn(F) -> bool,
    ) {
        let (all, mut found) = (&mut self.all, 0);
        simd.run(
            #[inline(always)]
            || {
                for (first, values) in (0..count).step_by(64).zip(values.chunks(64)) {
                    let mut bits = 0u64;
                    for (at, part) in values.as_chunks::<16>().0.iter().enumerate() {
                        bits |= u64::from(simd.bits_of(part.map(&test))) << (16 * at);
                    }
                    bits &= u64::MAX >> (first + 64).saturating_sub(count);
                    while bits != 0 {
                        all[found % BLOCK] = first as u16 + bits.trailing_zeros() as u16;
                        (bits, found) = (bits & (bits - 1), found + 1);
                    }
                }
            },
        );
        self.count = found;
    }

    pub fn lanes(&self) -> &[u16] {
        &self.all[..self.count]
    }

    pub fn len(&self) -> usize {
        self.count
    }

    fn is_prefix(&self) -> bool {
        (self.lanes().last()).is_none_or(|&last| usize::from(last) + 1 == self.count)
    }

    /// Copies the selected lanes to the front of `to`.
    pub fn pack<T: Copy>(&self, from: &[T], to: &mut [T]) {
        if self.is_prefix() {
            return to[..self.count].copy_from_slice(&from[..self.count]);
        }
        for (to, &lane) in to.iter_mut().zip(self.lanes()) {
            *to = from[usize::from(lane)];
        }
    }

    /// Copies the front of `from` to the selected lanes.
    pub fn unpack<T: Copy>(&self, from: &[T], to: &mut [T]) {
        if self.is_prefix() {
            return to[..self.count].copy_from_slice(&from[..self.count]);
        }
        for (&from, &lane) in from.iter().zip(self.lanes()) {
            to[usize::from(lane)] = from;
        }
    }

    /// Moves the selected lanes to the front.
    pub fn keep<T: Copy>(&self, values: &mut [T]) {
        for (to, &from) in self.lanes().iter().enumerate() {
            values[to] = values[usize::from(from)];
        }
    }

    /// Keeps only those of its own lanes that are at the places that `kept` selects.
    pub fn narrow(&mut self, kept: &Self) {
        kept.keep(&mut self.all);
        self.count = kept.count;
    }
}
