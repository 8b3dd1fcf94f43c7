//! Weighted covariances by the corrected two-pass algorithm (Chan, Golub and LeVeque, 1983).
//! `kernels/products.cl` makes the same sums.
//!
//! The first sweep finds each column's mean, in the run's precision. The second sums the products of
//! the deviations from those pivots, and the deviations themselves to correct for the pivots' error.

use ndarray::Array2;

use crate::Precision;
use crate::backend::tree::pairwise_sum;
use crate::backend::{Column, Covariance, Float};

/// Particle i of a tile adds to running sum i mod this, and those sums add pairwise. Results depend on it.
pub const LANES: usize = 16;

/// The products whose weighted sums make some covariances.
#[derive(Clone, Debug)]
pub struct Products {
    pub columns: Vec<Column>,
    /// Pairs of *factors*. Factor 0 is the number 1, and factor k + 1 the deviation of column k.
    /// Each factor is first paired with factor 0, and then come the lower triangles of the sets.
    pub pairs: Vec<[u32; 2]>,
    set_sizes: Vec<usize>,
}

impl Products {
    pub fn new(sets: &[Vec<Column>]) -> Self {
        let columns = sets.concat();
        let mut pairs = Vec::from_iter((0..=columns.len() as u32).map(|factor| [0, factor]));
        let mut first = 1;
        for set in sets {
            let end = first + set.len() as u32;
            pairs.extend((first..end).flat_map(|i| (first..=i).map(move |j| [i, j])));
            first = end;
        }
        let set_sizes = sets.iter().map(Vec::len).collect();
        Self {
            columns,
            pairs,
            set_sizes,
        }
    }

    pub fn factors(&self) -> usize {
        1 + self.columns.len()
    }

    /// The pairs of the first sweep if there are no `first_sums`, and otherwise those of the second.
    /// The pivots are 0 in the first, and then each filter's first sums over the sum of its weights.
    pub fn pairs_after(&self, first_sums: &[f64]) -> &[[u32; 2]] {
        match first_sums {
            [] => &self.pairs[..self.factors()],
            _ => &self.pairs,
        }
    }

    /// For each filter in turn, one for each set.
    pub fn covariances(
        &self,
        first_sums: &[f64],
        second_sums: &[f64],
        precision: Precision,
    ) -> Vec<Covariance> {
        let mut all = Vec::new();
        for (first, second) in first_sums
            .chunks(self.factors())
            .zip(second_sums.chunks(self.pairs.len()))
        {
            let pivot = |factor: usize| precision.round(first[factor] / first[0]);
            let shift = |factor: usize| second[factor] / second[0];
            let (mut start, mut triangle) = (1, &second[self.factors()..]);
            for &size in &self.set_sizes {
                let entry = |(i, j): (usize, usize)| {
                    let (i, j) = (i.max(j), i.min(j));
                    let entry = triangle[i * (i + 1) / 2 + j] / second[0]
                        - shift(start + i) * shift(start + j);
                    if i == j && entry < 0.0 { 0.0 } else { entry }
                };
                all.push(Covariance {
                    mean: (start..start + size)
                        .map(|factor| pivot(factor) + shift(factor))
                        .collect(),
                    matrix: Array2::from_shape_fn((size, size), entry),
                });
                (start, triangle) = (start + size, &triangle[size * (size + 1) / 2..]);
            }
        }
        all
    }
}

/// Adds the sums of neighbouring tiles pairwise. Each tile has a sum for each of the `pairs`.
pub fn sum_over_tiles(sums: &[f64], pairs: usize, precision: Precision) -> Vec<f64> {
    fn in_format<F: Float>(sums: &[f64], pairs: usize) -> Vec<f64> {
        let tiles = sums.len() / pairs;
        let room = &mut vec![F::default(); 2 * tiles.next_power_of_two()];
        let total =
            |pair| pairwise_sum(room, tiles, |tile| F::constant(sums[tile * pairs + pair])).into();
        (0..pairs).map(total).collect()
    }
    match precision {
        Precision::F32 => in_format::<f32>(sums, pairs),
        Precision::F64 => in_format::<f64>(sums, pairs),
    }
}
