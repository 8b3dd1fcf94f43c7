//! Sums weights over a tile's particles, as the leaves of smc-core's tree. `kernels/tree.cl` is its twin.

use smc_core::backend::tree::{PowerSums, WeightNode, unless_zero};
use smc_core::backend::{Float, TILE};
use smc_core::math::{is_finite, relative_weight};
use smc_core::placement::weight_scale;

use crate::simd::{Aligned, Simd};

/// The buffers for combining a tile's particles.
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
    ) -> WeightNode<F> {
        let count = log_weights.len();
        let largest = largest(simd, log_weights);
        self.set_masses(simd, log_weights, largest);
        let [sum, squares] = self.sums(simd, count);
        WeightNode {
            largest,
            sum,
            squares,
            accepted: 0,
            total: self.accumulate(simd, sum, cumulative),
        }
    }

    /// Recalls the weights of a tile whose node is known.
    pub fn recall_particles(&mut self, simd: Simd, log_weights: &[F], node: &WeightNode<F>) {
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
    pub fn particle_moments(
        &mut self,
        simd: Simd,
        tile: &WeightNode<F>,
        values: &[F],
    ) -> PowerSums<F> {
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

fn largest<F: Float>(simd: Simd, values: &[F]) -> F {
    let lowest = F::constant(f64::NEG_INFINITY).rank();
    F::from_rank(simd.run(
        #[inline(always)]
        move || values.iter().fold(lowest, |most, x| most.max(x.rank())),
    ))
}
