//! Sums weights over particles, tiles and blocks in one fixed order. `kernels/tree.cl` is its twin.
//!
//! Each node holds the largest log-weight below it, and sums relative to that. Floating sums add
//! neighbours pairwise, so that they do not depend on how the work is split.

use smc_core::backend::{Float, TILE};
use smc_core::math::{is_finite, ln_normal, relative_weight};
use smc_core::placement::{CHILD, Span, weight_scale};

use crate::simd::{Aligned, Simd, padded};

/// The weights of a tile, a block or a filter.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node<F> {
    pub largest: F,
    pub sum: F,
    pub squares: F,
    pub accepted: u32,
    /// The sum of its children's integer weights.
    pub total: u32,
}

/// A pivot near the mean, and the weighted sums of the first two powers about it.
pub(crate) type PowerSums<F> = [F; 3];

impl<F: Float> Node<F> {
    pub fn equal_weights(particles: usize) -> Self {
        let count = F::constant(particles as f64);
        Self {
            sum: count,
            squares: count,
            ..Self::default()
        }
    }

    pub fn ess(&self) -> F {
        self.sum * self.sum / self.squares
    }

    pub fn log_ratio_to(&self, before: &Self) -> F {
        ln_normal(self.sum / before.sum)
    }
}

/// The buffers for combining up to [`TILE`] siblings.
#[derive(Default)]
pub(crate) struct Siblings<F: Float> {
    /// Each sibling's weight, relative to the largest log-weight among them.
    masses: Aligned<F, TILE>,
    terms: Aligned<F, TILE>,
    halves: Aligned<F, { TILE / 2 }>,
}

impl<F: Float> Siblings<F> {
    /// Combines a tile's particles. Padding must have log-weight -inf.
    pub fn weigh_particles(
        &mut self,
        simd: Simd,
        log_weights: &[F],
        cumulative: &mut [u32],
    ) -> Node<F> {
        let count = log_weights.len();
        let largest = largest(simd, log_weights);
        self.set_masses(simd, log_weights, largest);
        let [sum, squares] = self.sums(simd, count);
        Node {
            largest,
            sum,
            squares,
            accepted: 0,
            total: self.accumulate(simd, sum, cumulative),
        }
    }

    /// Recalls the weights of a tile whose node is known.
    pub fn recall_particles(&mut self, simd: Simd, log_weights: &[F], node: &Node<F>) {
        let are_equal = simd.run(
            #[inline(always)]
            || {
                log_weights
                    .iter()
                    .fold(true, |all, x| all & x.equals(node.largest))
            },
        );
        match are_equal && is_finite(node.largest) {
            true => self.masses.0.fill(F::constant(1.0)),
            false => self.set_masses(simd, log_weights, node.largest),
        }
    }

    fn set_masses(&mut self, simd: Simd, log_weights: &[F], largest: F) {
        simd.map(
            &mut self.masses.0,
            log_weights,
            #[inline(always)]
            move |x| relative_weight(x - largest),
        );
    }

    /// The power sums of a quantity over the particles last weighed.
    pub fn particle_moments(&mut self, simd: Simd, tile: &Node<F>, values: &[F]) -> PowerSums<F> {
        let pivot = self.sum_with(
            simd,
            values,
            #[inline(always)]
            |weight, x| weight * unless_zero(weight, x),
        ) / tile.sum;
        [
            pivot,
            self.sum_with(
                simd,
                values,
                #[inline(always)]
                move |weight, x| weight * unless_zero(weight, x - pivot),
            ),
            self.sum_with(
                simd,
                values,
                #[inline(always)]
                move |weight, x| {
                    let deviation = unless_zero(weight, x - pivot);
                    weight * deviation * deviation
                },
            ),
        ]
    }

    /// Combines tiles or blocks, each with as many power sums as `moments` has.
    fn combine(
        &mut self,
        simd: Simd,
        children: (&[Node<F>], &[PowerSums<F>]),
        cumulative: &mut [u32],
        moments: &mut [PowerSums<F>],
    ) -> Node<F> {
        let (nodes, child_moments) = children;
        let (count, width) = (nodes.len(), moments.len());
        let maxima: Vec<F> = nodes.iter().map(|node| node.largest).collect();
        let largest = largest(simd, &maxima);
        let mut scales = vec![F::default(); count];
        simd.map(
            &mut scales,
            &maxima,
            #[inline(always)]
            move |x| relative_weight(x - largest),
        );
        simd.map2(
            &mut self.masses.0,
            &scales,
            nodes,
            #[inline(always)]
            |scale, node| scale * node.sum,
        );
        let [sum] = self.sums(simd, count);
        let mut sum_over = |term: &dyn Fn(usize, F) -> F| {
            let terms: Vec<F> = (0..count)
                .map(|child| term(child, self.masses.0[child]))
                .collect();
            self.sum_with(simd, &terms, |_, term| term)
        };
        let squares = sum_over(&|child, _| scales[child] * scales[child] * nodes[child].squares);
        for (k, moments) in moments.iter_mut().enumerate() {
            let of = |child: usize| child_moments[child * width + k];
            let pivot = sum_over(&|child, mass| unless_zero(mass, mass * of(child)[0])) / sum;
            let first = sum_over(&|child, mass| {
                let [centre, first, _] = of(child);
                unless_zero(mass, scales[child] * first + mass * (centre - pivot))
            });
            let second = sum_over(&|child, mass| {
                let [centre, first, second] = of(child);
                let gap = centre - pivot;
                unless_zero(
                    mass,
                    scales[child] * (second + (gap + gap) * first) + mass * gap * gap,
                )
            });
            *moments = [pivot, first, second];
        }
        Node {
            largest,
            sum,
            squares,
            accepted: nodes.iter().map(|node| node.accepted).sum(),
            total: self.accumulate(simd, sum, cumulative),
        }
    }

    /// Writes the running sums of the masses, as integers, and gives their total.
    fn accumulate(&self, simd: Simd, sum: F, cumulative: &mut [u32]) -> u32 {
        let scale = F::constant(weight_scale(sum.into()));
        simd.round(cumulative, &self.masses.0, scale);
        simd.running_sum(cumulative);
        cumulative.last().copied().unwrap_or(0)
    }

    /// Also pads the masses with zeros.
    fn sums<const POWERS: usize>(&mut self, simd: Simd, count: usize) -> [F; POWERS] {
        simd.pairwise_sums(&mut self.masses.0, count, &mut self.halves.0)
    }

    #[inline(always)]
    fn sum_with(&mut self, simd: Simd, values: &[F], term: impl Fn(F, F) -> F) -> F {
        simd.map2(&mut self.terms.0, &self.masses.0, values, term);
        let [sum] = simd.pairwise_sums(&mut self.terms.0, values.len(), &mut self.halves.0);
        sum
    }
}

/// Keeps the NaN or infinity of a particle of weight zero out of a sum.
#[inline(always)]
fn unless_zero<F: Float>(weight: F, x: F) -> F {
    F::select(weight.equals(F::default()), F::default(), x)
}

fn largest<F: Float>(simd: Simd, values: &[F]) -> F {
    let lowest = F::constant(f64::NEG_INFINITY).rank();
    F::from_rank(simd.run(
        #[inline(always)]
        move || values.iter().fold(lowest, |most, x| most.max(x.rank())),
    ))
}

/// Combines a filter's tiles, and writes the position at which each starts, then the end.
pub(crate) fn combine_tiles<F: Float>(
    simd: Simd,
    siblings: &mut Siblings<F>,
    tiles: (&[Node<F>], &[PowerSums<F>]),
    particles: usize,
    starts: &mut [u64],
) -> (Node<F>, Vec<PowerSums<F>>) {
    let (nodes, moments) = tiles;
    if let [root] = nodes {
        starts.copy_from_slice(&[0, particles as u64 * CHILD]);
        return (*root, moments.to_vec());
    }
    let (width, count) = (moments.len() / nodes.len(), nodes.len().div_ceil(TILE));
    let mut cumulative = vec![0; padded(nodes.len())];
    let mut block_moments = vec![PowerSums::default(); count * width];
    let mut blocks = Vec::new();
    for (block, (nodes, cumulative)) in nodes
        .chunks(TILE)
        .zip(cumulative.chunks_mut(TILE))
        .enumerate()
    {
        let children = (nodes, &moments[block * TILE * width..]);
        blocks.push(siblings.combine(
            simd,
            children,
            cumulative,
            &mut block_moments[block * width..][..width],
        ));
    }
    let mut block_starts = vec![0; count + 1];
    let root = combine_tiles(
        simd,
        siblings,
        (&blocks, &block_moments),
        particles,
        &mut block_starts,
    );
    for (block, (ends, cumulative)) in starts[1..]
        .chunks_mut(TILE)
        .zip(cumulative.chunks(TILE))
        .enumerate()
    {
        let span = Span::new(
            block_starts[block],
            block_starts[block + 1],
            blocks[block].total,
        );
        simd.map(
            ends,
            cumulative,
            #[inline(always)]
            move |cumulative| span.position(cumulative),
        );
    }
    root
}
