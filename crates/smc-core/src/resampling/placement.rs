//! The integer arithmetic that places offspring. `kernels/placement.cl` is its twin.
//!
//! Parents tile the line from 0 to N, in proportion to their weights. A *position* on it has 32
//! fractional bits. A scheme picks N sorted points, and a point's parent is the first whose end lies
//! beyond it. So there are exactly N children, and a parent of no length has none.

use crate::random::{DrawPurpose, Key, exponential};

/// The length that earns one child.
pub const CHILD: u64 = 1 << 32;
const WEIGHT_BITS: u64 = 30;
/// A share of 2^-10 more than makes up for rounding each of a tile's weights down.
const MARGIN_BITS: u64 = 10;
const SPACING_SCALE: f32 = (1 << 26) as f32;

/// The power of two that turns siblings' weights into integers, whose sum is then above 2^30 and at
/// most a little over 2^31. `sum` is 0 or at least 1.
#[inline(always)]
pub fn weight_scale(sum: f64) -> f64 {
    let exponent = (sum.max(1.0).to_bits() - (1 << (52 - MARGIN_BITS))) >> 52;
    f64::from_bits((2 * 1023 + WEIGHT_BITS - exponent) << 52)
}

/// Spreads cumulative integer weights over a stretch of the line.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Span {
    start: u64,
    /// The length of one unit of weight, and 32 more bits of it.
    whole: u32,
    fraction: u32,
}

impl Span {
    /// `total` is 0 or above 2^30, so a unit of weight is shorter than a child.
    pub fn new(start: u64, end: u64, total: u32) -> Self {
        let (length, total) = (end - start, u64::from(total).max((1 << WEIGHT_BITS) + 1));
        Self {
            start,
            whole: (length / total) as u32,
            // Rounding up makes the total land on `end` exactly.
            fraction: ((length % total) << 32).div_ceil(total) as u32,
        }
    }

    #[inline(always)]
    pub fn position(&self, cumulative: u32) -> u64 {
        let cumulative = u64::from(cumulative);
        self.start
            + cumulative * u64::from(self.whole)
            + ((cumulative * u64::from(self.fraction)) >> 32)
    }
}

/// How many of the points `j + offset` lie before `position`.
#[inline(always)]
pub fn points_before(position: u64, offset: u32) -> u32 {
    ((position + u64::from(!offset)) >> 32) as u32
}

/// The random words of children `4 group..4 group + 4`. The first is the systematic offset.
#[inline(always)]
pub fn child_words(key: Key, step: u32, group: u32) -> [u32; 4] {
    key.philox(child_counter(step, group))
}

#[inline(always)]
pub fn child_counter(step: u32, group: u32) -> [u32; 4] {
    [group, step, DrawPurpose::Resampling.word(0, 0), 0]
}

/// The one point that all children share, which is uniform on the whole line.
pub fn only_point(key: Key, step: u32, particles: usize) -> u64 {
    let word = key.philox_pair(child_counter(step, 0))[0];
    ((u128::from(word) * u128::from(particles as u64 * CHILD)) >> 64) as u64
}

/// Gives each of `count` evenly spaced points, with one random offset, on the line of N `particles`.
pub fn systematic_points(
    key: Key,
    step: u32,
    particles: usize,
    count: usize,
) -> impl Fn(usize) -> u64 {
    let word = key.philox_pair([0, step, DrawPurpose::Resampling.word(0, 2), 0])[0];
    move |child| {
        let in_strata = (child as u128) << 64 | u128::from(word);
        ((in_strata * particles as u128 / count as u128) >> 32) as u64
    }
}

/// An exponential gap between sorted uniforms, as a positive integer.
#[inline(always)]
pub fn spacing(word: u32) -> u64 {
    let gap = exponential::<f32>(std::num::Wrapping(word)) * SPACING_SCALE;
    // Adding 2^52 leaves a whole number in the low bits, and unlike a cast it vectorises.
    u64::from((f64::from(gap.trunc()) + 1.0 / f64::EPSILON).to_bits() as u32) + 1
}

/// The gap after the last of the sorted uniforms.
pub fn last_spacing(key: Key, step: u32) -> u64 {
    spacing(key.philox([0, step, DrawPurpose::Resampling.word(0, 1), 0])[0])
}

/// How far short of a whole child a length may fall and still earn it, so that rounding does not
/// cost N W = 2 one of its copies. All particles' allowances come to less than one child.
pub fn residual_allowance(particles: usize) -> u64 {
    ((CHILD - 1) / particles as u64).min(1 << 13)
}

/// The whole copies in a parent's length, and the length left over.
#[inline(always)]
pub fn split_residual(length: u64, allowance: u64) -> (u64, u64) {
    let copies = (length + allowance) >> 32;
    (copies, length.saturating_sub(copies << 32))
}

/// Turns cumulative spacings into sorted points.
#[derive(Clone, Copy, Debug)]
pub struct SpacingScale {
    shift: u32,
    factor: u64,
}

impl SpacingScale {
    /// Maps `0..total` into the first `strata`.
    pub fn new(total: u64, strata: u64) -> Self {
        let shift = total.leading_zeros();
        let factor = (u128::from(strata * CHILD) << 64) / u128::from(total << shift);
        let factor = factor as u64;
        Self { shift, factor }
    }

    #[inline(always)]
    pub fn point(&self, cumulative: u64) -> u64 {
        ((u128::from(cumulative << self.shift) * u128::from(self.factor)) >> 64) as u64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn children(weights: &[u32], offset: u32) -> Vec<u32> {
        let span = Span::new(0, weights.len() as u64 * CHILD, weights.iter().sum());
        let before = |count| points_before(span.position(weights[..count].iter().sum()), offset);
        (0..weights.len())
            .map(|i| before(i + 1) - before(i))
            .collect()
    }

    #[test]
    fn extreme_offsets_stay_in_range_and_skip_zero_weights() {
        for offset in [0, u32::MAX] {
            assert_eq!(
                children(&[(0.1 * f64::from(3 << 29)) as u32; 10], offset),
                [1; 10]
            );
            assert_eq!(children(&[0, 1 << 31], offset), [0, 2]);
            assert_eq!(children(&[1 << 31, 0], offset), [2, 0]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_span_interpolates_and_ends_exactly(
            start in 0..1u64 << 61,
            length in 0..=1u64 << 62,
            shrink in 0..61,
            total in (1u32 << 30) + 1..(1 << 31) + (1 << 22),
            share in 0.0..1.0,
        ) {
            let length: u64 = length >> shrink;
            let span = Span::new(start, start + length, total);
            prop_assert_eq!(span.position(total), start + length);
            let cumulative = (f64::from(total) * share) as u32;
            let exact = u128::from(length) * u128::from(cumulative) / u128::from(total);
            prop_assert!((span.position(cumulative) - start).abs_diff(exact as u64) <= 1);
        }

        #[test]
        fn integer_weights_sum_to_more_than_a_span_needs(power in 0..30, excess in 0.0..1.0f64, shrink in 0..20) {
            let sum = f64::from(1 << power) * (1.0 + excess / f64::from(1 << shrink));
            let scaled = sum * weight_scale(sum);
            prop_assert!(scaled > f64::from((1 << 30) + 4096) && scaled < 1.001 * f64::from(1u32 << 31));
        }

        #[test]
        fn sorted_points_stay_before_the_end(total in 2..1u64 << 60, children in 1..1u64 << 30) {
            let scale = SpacingScale::new(total, children);
            prop_assert!(scale.point(total - 1) < children * CHILD);
            let exact = u128::from(children * CHILD) * u128::from(total / 2) / u128::from(total);
            prop_assert!(scale.point(total / 2).abs_diff(exact as u64) <= 2);
        }
    }
}
