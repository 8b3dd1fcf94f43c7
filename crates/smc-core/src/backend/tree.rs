//! Sums weights over tiles and blocks in one fixed order. `kernels/nodes.cl` is its twin.
//!
//! Each node holds the largest log-weight below it, and sums relative to that. Floating sums add
//! neighbours pairwise, so that they do not depend on how the work is split. All of it is inlined, to
//! take on the caller's vector instructions.

use super::{Float, Moments, Record, TILE};
use crate::math::{is_finite, ln_normal, relative_weight};
use crate::placement::{CHILD, Span, weight_scale};

/// The weights of a tile, a block or a filter.
#[derive(Clone, Copy, Debug, Default)]
pub struct WeightNode<F> {
    pub largest: F,
    pub sum: F,
    pub squares: F,
    pub accepted: u32,
    /// The sum of its children's integer weights.
    pub total: u32,
}

/// A pivot near the mean, and the weighted sums of the first two powers about it.
pub type PowerSums<F> = [F; 3];

impl<F: Float> WeightNode<F> {
    pub fn equal_weights(particles: usize) -> Self {
        let count = F::constant(particles as f64);
        Self {
            sum: count,
            squares: count,
            ..Self::default()
        }
    }

    pub fn cast<G: Float>(self) -> WeightNode<G> {
        WeightNode {
            largest: G::constant(self.largest.widen_log_weight()),
            sum: G::constant(self.sum.into()),
            squares: G::constant(self.squares.into()),
            accepted: self.accepted,
            total: self.total,
        }
    }

    pub fn is_alive(&self) -> bool {
        is_finite(self.largest)
    }

    /// Whether a filter with this root resamples.
    pub fn is_below(&self, ess: f32) -> bool {
        self.is_alive() && self.ess().into() < f64::from(ess)
    }

    /// The record of a pass that left this root, and whose map started from the root `before`.
    #[inline(always)]
    pub fn record(&self, before: &Self, weighs: bool, resampled: bool) -> Record {
        let log_ratio = ln_normal(self.sum / before.sum);
        Record {
            resampled,
            accepted: self.accepted,
            ..Record::new(weighs, self.largest, log_ratio, self.ess())
        }
    }

    pub fn moments(&self, [pivot, first, second]: PowerSums<F>) -> Moments {
        Moments::new([pivot, first / self.sum, second / self.sum])
    }

    fn ess(&self) -> F {
        self.sum * self.sum / self.squares
    }
}

/// Tiles or blocks in a row.
#[derive(Clone, Debug, Default)]
pub struct Level<F> {
    pub nodes: Vec<WeightNode<F>>,
    /// For each node in turn, one for each summary.
    pub moments: Vec<PowerSums<F>>,
}

/// The level above some nodes.
#[derive(Default)]
pub struct Combined<F> {
    pub level: Level<F>,
    /// The running sum of integer weights through each child, among its siblings.
    cumulative: Vec<u32>,
}

impl<F: Float> Combined<F> {
    #[inline(always)]
    pub fn new(nodes: &[WeightNode<F>], moments: &[PowerSums<F>]) -> Self {
        let (mut combined, width) = (Self::default(), moments.len() / nodes.len());
        for (index, siblings) in nodes.chunks(TILE).enumerate() {
            combined.push(siblings, &moments[index * TILE * width..], width);
        }
        combined
    }

    /// Writes the position at which each child starts, then the end, given those of the nodes.
    #[inline(always)]
    pub fn spread(&self, node_starts: &[u64], starts: &mut [u64]) {
        starts[0] = node_starts[0];
        let families = starts[1..]
            .chunks_mut(TILE)
            .zip(self.cumulative.chunks(TILE));
        for (index, (ends, cumulative)) in families.enumerate() {
            let span = Span::new(
                node_starts[index],
                node_starts[index + 1],
                self.level.nodes[index].total,
            );
            for (end, &sum) in ends.iter_mut().zip(cumulative) {
                *end = span.position(sum);
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, nodes: &[WeightNode<F>], moments: &[PowerSums<F>], width: usize) {
        let mut highest = F::constant(f64::NEG_INFINITY).rank();
        for node in nodes {
            highest = highest.max(node.largest.rank());
        }
        let (largest, count) = (F::from_rank(highest), nodes.len());
        let mut scales = Vec::from_iter(nodes.iter().map(|node| node.largest));
        for scale in &mut scales {
            *scale = relative_weight(*scale - largest);
        }
        let masses = Vec::from_iter((0..count).map(|k| scales[k] * nodes[k].sum));
        let terms = &mut vec![F::default(); 2 * count.next_power_of_two()];
        let sum = pairwise_sum(terms, count, |k| masses[k]);
        let squares = pairwise_sum(terms, count, |k| scales[k] * scales[k] * nodes[k].squares);
        for summary in 0..width {
            let of = |k: usize| moments[k * width + summary];
            let centres = pairwise_sum(terms, count, |k| {
                unless_zero(masses[k], masses[k] * of(k)[0])
            });
            let pivot = centres / sum;
            let first = pairwise_sum(terms, count, |k| {
                let ([centre, first, _], mass) = (of(k), masses[k]);
                unless_zero(mass, scales[k] * first + mass * (centre - pivot))
            });
            let second = pairwise_sum(terms, count, |k| {
                let ([centre, first, second], mass) = (of(k), masses[k]);
                let gap = centre - pivot;
                unless_zero(
                    mass,
                    scales[k] * (second + (gap + gap) * first) + mass * gap * gap,
                )
            });
            self.level.moments.push([pivot, first, second]);
        }
        let (scale, mut total) = (F::constant(weight_scale(sum.into())), 0u32);
        for &mass in &masses {
            total = total.wrapping_add(nearest_integer(mass * scale));
            self.cumulative.push(total);
        }
        self.level.nodes.push(WeightNode {
            largest,
            sum,
            squares,
            accepted: nodes.iter().map(|node| node.accepted).sum(),
            total,
        });
    }
}

/// Combines all of a filter's tiles or blocks, and writes the position at which each starts, then the end.
#[inline(always)]
pub fn combine_all<F: Float>(
    (nodes, moments): (&[WeightNode<F>], &[PowerSums<F>]),
    particles: usize,
    starts: &mut [u64],
) -> (WeightNode<F>, Vec<PowerSums<F>>) {
    let whole = [0, particles as u64 * CHILD];
    if let [root] = nodes {
        starts.copy_from_slice(&whole);
        return (*root, moments.to_vec());
    }
    let mut top = Combined::new(nodes, moments);
    if top.level.nodes.len() == 1 {
        top.spread(&whole, starts);
    } else {
        let blocks = top;
        top = Combined::new(&blocks.level.nodes, &blocks.level.moments);
        let mut block_starts = vec![0; blocks.level.nodes.len() + 1];
        top.spread(&whole, &mut block_starts);
        blocks.spread(&block_starts, starts);
    }
    (top.level.nodes[0], top.level.moments)
}

/// Keeps the NaN or infinity of a particle of weight zero out of a sum.
#[inline(always)]
pub fn unless_zero<F: Float>(weight: F, x: F) -> F {
    F::select(weight.equals(F::default()), F::default(), x)
}

/// Rounds a number below 2^32, with ties to even. Unlike a cast, it vectorises.
#[inline(always)]
pub fn nearest_integer<F: Float>(x: F) -> u32 {
    // Adding this leaves the nearest integer in the low bits, of which an f32 has too few.
    let shift = F::constant(1.5 / F::PRECISION.epsilon());
    if size_of::<F>() == 8 {
        return (x + shift).low_word();
    }
    let high = x.mul_add(F::constant(1.0 / 65536.0), shift);
    let low = (high - shift).mul_add(F::constant(-65536.0), x) + shift;
    (high.low_word() << 16).wrapping_add(low.low_word().wrapping_sub(shift.low_word()))
}

/// `room` has twice the least power of two that holds the terms, and zeros after them in its first half.
#[inline(always)]
pub(super) fn pairwise_sum<F: Float>(room: &mut [F], count: usize, term: impl Fn(usize) -> F) -> F {
    let (mut terms, mut rest) = room.split_at_mut(room.len() / 2);
    for (k, slot) in terms[..count].iter_mut().enumerate() {
        *slot = term(k);
    }
    while terms.len() > 1 {
        let sums;
        (sums, rest) = rest.split_at_mut(terms.len() / 2);
        for (sum, &[left, right]) in sums.iter_mut().zip(terms.as_chunks().0) {
            *sum = left + right;
        }
        terms = sums;
    }
    // Adding zero turns -0 into +0, as more padding would have.
    terms[0] + F::default()
}
