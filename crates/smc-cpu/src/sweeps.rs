//! The sweeps behind maxima, covariances and quantiles. `kernels/products.cl`, `maxima.cl` and
//! `quantiles.cl` are its twins.

use rayon::prelude::*;
use smc_core::backend::statistics::{Bins, Candidate, LANES, Products, TailMasses};
use smc_core::backend::tree::unless_zero;
use smc_core::backend::{Column, Float, Sweeps, TILE};
use smc_core::math::{is_finite, relative_weight};
use smc_core::{Result, memory};

use crate::filter::CpuFilter;
use crate::population::CpuPopulation;
use crate::simd::{Simd, padded};
use crate::tiles::row;

/// Fewer tiles do not repay a task, with its own histogram or list.
const TILES_PER_TASK: usize = 4;

/// One tile of one filter.
struct TileView<'a, F> {
    simd: Simd,
    filter: &'a CpuFilter<F>,
    index: usize,
    count: usize,
}

impl<F: Float> CpuPopulation<F> {
    /// Tiles count through one filter after another.
    fn tile(&self, at: usize) -> TileView<'_, F> {
        let index = at % self.request.tiles();
        TileView {
            simd: self.cpu.simd,
            filter: &self.filters[at / self.request.tiles()],
            index,
            count: TILE.min(self.request.particles - index * TILE),
        }
    }

    fn tiles(&self) -> impl IndexedParallelIterator<Item = TileView<'_, F>> {
        let all = (0..self.filters.len() * self.request.tiles()).into_par_iter();
        all.with_min_len(TILES_PER_TASK).map(|at| self.tile(at))
    }

    fn living_tiles(&self) -> impl ParallelIterator<Item = TileView<'_, F>> {
        self.tiles().filter(|tile| tile.filter.root.is_alive())
    }
}

impl<F: Float> Sweeps for &mut CpuPopulation<F> {
    fn maxima(&mut self, column: Column) -> Result<Vec<f64>> {
        let of_tiles: Vec<f64> =
            self.in_pool(|all| all.tiles().map(|tile| tile.maximum(column)).collect());
        let largest = |tiles: &[f64]| tiles.iter().copied().max_by(f64::total_cmp);
        Ok(of_tiles
            .chunks(self.request.tiles())
            .filter_map(largest)
            .collect())
    }

    fn product_sums(&mut self, products: &Products, first_sums: &[f64]) -> Result<Vec<f64>> {
        let (pairs, tiles) = (products.pairs_after(first_sums), self.request.tiles());
        let (count, width) = (
            self.filters.len() * tiles * pairs.len(),
            first_sums.len() / self.filters.len(),
        );
        let mut sums = Vec::new();
        if count > TILE * TILE {
            memory::check_host(8 * count as u128)?;
        }
        sums.resize(count, 0.0);
        self.in_pool(|all| {
            let of_tiles = sums.par_chunks_mut(pairs.len()).enumerate();
            of_tiles.for_each_init(Vec::new, |factors, (at, sums)| {
                let first_sums = &first_sums[at / tiles * width..][..width];
                all.tile(at)
                    .sum_products((&products.columns, first_sums), pairs, factors, sums);
            });
        });
        Ok(sums)
    }

    fn sample(&mut self, column: Column) -> Result<Vec<f64>> {
        let particles = self.request.particles;
        let value = |draw: usize| {
            let at = draw * self.filters.len() * particles / Bins::SAMPLE;
            values(&self.filters[at / particles], column)[at % particles].into()
        };
        Ok((0..Bins::SAMPLE).map(value).collect())
    }

    fn histogram(&mut self, column: Column, bins: Bins) -> Result<Vec<u64>> {
        let empty = || vec![0; Bins::COUNT];
        let add_tile = |mut masses: Vec<u64>, tile: TileView<F>| {
            tile.add_masses(column, bins, &mut masses);
            masses
        };
        let add = |mut masses: Vec<u64>, more: Vec<u64>| {
            masses
                .iter_mut()
                .zip(more)
                .for_each(|(mass, more)| *mass += more);
            masses
        };
        let masses = self.in_pool(|all| all.living_tiles().fold(empty, add_tile).reduce_with(add));
        Ok(masses.unwrap_or_else(empty))
    }

    fn candidates(
        &mut self,
        column: Column,
        bins: Bins,
        is_chosen: &[bool],
    ) -> Result<Vec<Candidate>> {
        let add_tile = |mut candidates: Vec<Candidate>, tile: TileView<F>| {
            tile.add_candidates(column, bins, is_chosen, &mut candidates);
            candidates
        };
        Ok(self.in_pool(|all| {
            let lists: Vec<_> = all.living_tiles().fold(Vec::new, add_tile).collect();
            // The host would sort them on one thread.
            let mut candidates = lists.concat();
            candidates.par_sort_unstable_by_key(|candidate| candidate.value.rank());
            candidates
        }))
    }

    fn tail_masses(&mut self, column: Column, thresholds: &[f64]) -> Result<Vec<TailMasses>> {
        let (filters, tiles) = (self.filters.len(), self.request.tiles());
        let mut of_tiles = vec![[0; 2]; filters * tiles * thresholds.len()];
        self.in_pool(|all| {
            let each = all.tiles().zip(of_tiles.par_chunks_mut(thresholds.len()));
            each.filter(|(tile, _)| tile.filter.root.is_alive())
                .for_each(|(tile, masses)| tile.tail_masses(column, thresholds, masses));
        });
        let mut masses = vec![[0; 2]; thresholds.len() * filters];
        for (tile, of_tile) in of_tiles.chunks(thresholds.len()).enumerate() {
            for (k, [below, through]) in of_tile.iter().enumerate() {
                let sums = &mut masses[k * filters + tile / tiles];
                *sums = [sums[0] + below, sums[1] + through];
            }
        }
        Ok(masses)
    }
}

/// The ensemble lets through only state and scratch columns.
fn values<F>(filter: &CpuFilter<F>, column: Column) -> &[F] {
    match column {
        Column::State(k) => row(filter.state.view(), k),
        Column::Scratch(k) => row(filter.scratch.view(), k),
        Column::LogWeight | Column::Ancestor => &[],
    }
}

impl<F: Float> TileView<'_, F> {
    fn values(&self, column: Column) -> &[F] {
        &values(self.filter, column)[self.index * TILE..][..self.count]
    }

    fn log_weights(&self) -> &[F] {
        &self.filter.log_weights[self.index * TILE..][..self.count]
    }

    fn maximum(&self, column: Column) -> f64 {
        let lowest = F::constant(f64::NEG_INFINITY);
        let particles = self.values(column).iter().zip(self.log_weights());
        let highest = self.simd.run(
            #[inline(always)]
            move || {
                particles.fold(lowest.rank(), |highest, (&x, &log_weight)| {
                    highest
                        .max(F::select(is_finite(log_weight), x.with_positive_nan(), lowest).rank())
                })
            },
        );
        F::from_rank(highest).into().with_positive_nan()
    }

    /// `factors` is room for a row of each factor, then the weights, then a weighted factor.
    fn sum_products(
        &self,
        (columns, first_sums): (&[Column], &[f64]),
        pairs: &[[u32; 2]],
        factors: &mut Vec<F>,
        sums: &mut [f64],
    ) {
        let (simd, length, largest) = (self.simd, padded(self.count), self.filter.root.largest);
        factors.clear();
        factors.resize((columns.len() + 3) * length, F::default());
        let (factors, rest) = factors.split_at_mut((columns.len() + 1) * length);
        let (weights, weighted) = rest.split_at_mut(length);
        simd.map(
            weights,
            self.log_weights(),
            #[inline(always)]
            move |log_weight| relative_weight(log_weight - largest),
        );
        factors[..length].fill(F::constant(1.0));
        for (k, deviations) in factors.chunks_mut(length).enumerate().skip(1) {
            let pivot = first_sums.get(k).map_or(F::default(), |&sum| {
                F::constant(sum) / F::constant(first_sums[0])
            });
            simd.map2(
                deviations,
                weights,
                self.values(columns[k - 1]),
                #[inline(always)]
                move |weight, x| unless_zero(weight, x - pivot),
            );
        }
        let factor = |index: u32| &factors[index as usize * length..][..length];
        let mut sums = sums.iter_mut();
        for run in pairs.chunk_by(|a, b| a[0] == b[0]) {
            simd.map2(
                weighted,
                weights,
                factor(run[0][0]),
                #[inline(always)]
                |weight, deviation| weight * deviation,
            );
            for (pair, sum) in run.iter().zip(&mut sums) {
                *sum = dot(simd, weighted, factor(pair[1])).into();
            }
        }
    }

    /// Writes each particle's bin, and gives the part of `room` that it used.
    fn bins<'a>(&self, column: Column, bins: Bins, room: &'a mut [u32; TILE]) -> &'a [u32] {
        self.simd.map(
            room,
            self.values(column),
            #[inline(always)]
            move |x| bins.bin_of(x),
        );
        &room[..self.count]
    }

    fn add_masses(&self, column: Column, bins: Bins, masses: &mut [u64]) {
        let (line, masses) = (self.filter.line(), &mut masses[..Bins::COUNT]);
        let (span, cumulative) = line.tile(self.index);
        let mut start = span.position(0);
        for (&bin, &sum) in self
            .bins(column, bins, &mut [0; TILE])
            .iter()
            .zip(cumulative)
        {
            let end = span.position(sum);
            masses[bin as usize % Bins::COUNT] += end - start;
            start = end;
        }
    }

    fn tail_masses(&self, column: Column, thresholds: &[f64], tails: &mut [TailMasses]) {
        let (line, values) = (self.filter.line(), self.values(column));
        let (span, cumulative) = line.tile(self.index);
        self.simd.run(
            #[inline(always)]
            move || {
                let mut ends = [span.position(0); TILE + 1];
                for (end, &sum) in ends[1..].iter_mut().zip(cumulative) {
                    *end = span.position(sum);
                }
                for (&threshold, tail) in thresholds.iter().zip(tails) {
                    let threshold = F::constant(threshold).with_positive_nan().rank();
                    let (mut below, mut through) = (0, 0);
                    for (&x, (start, end)) in values.iter().zip(ends.iter().zip(&ends[1..])) {
                        let (rank, mass) = (x.with_positive_nan().rank(), end - start);
                        below += if rank < threshold { mass } else { 0 };
                        through += if rank <= threshold { mass } else { 0 };
                    }
                    *tail = [below, through];
                }
            },
        );
    }

    fn add_candidates(
        &self,
        column: Column,
        bins: Bins,
        is_chosen: &[bool],
        candidates: &mut Vec<Candidate>,
    ) {
        // A branch for each particle would often be mispredicted.
        let (mut chosen, mut count, is_chosen) = ([0u16; TILE], 0, &is_chosen[..Bins::COUNT]);
        for (particle, &bin) in self.bins(column, bins, &mut [0; TILE]).iter().enumerate() {
            chosen[count % TILE] = particle as u16;
            count += usize::from(is_chosen[bin as usize % Bins::COUNT]);
        }
        let (line, values) = (self.filter.line(), self.values(column));
        let (span, cumulative) = line.tile(self.index);
        for particle in chosen[..count]
            .iter()
            .map(|&particle| usize::from(particle))
        {
            let before = particle.checked_sub(1).map_or(0, |last| cumulative[last]);
            let mass = span.position(cumulative[particle]) - span.position(before);
            let candidate = Candidate::new(values[particle], mass);
            if mass > 0
                && !candidates
                    .last_mut()
                    .is_some_and(|last| last.absorb(candidate))
            {
                candidates.push(candidate);
            }
        }
    }
}

/// The sum of products, in the order that every backend keeps.
fn dot<F: Float>(simd: Simd, left: &[F], right: &[F]) -> F {
    let mut lanes = simd.run(
        #[inline(always)]
        move || {
            let mut lanes = [F::default(); LANES];
            for (left, right) in left
                .as_chunks::<LANES>()
                .0
                .iter()
                .zip(right.as_chunks::<LANES>().0)
            {
                for k in 0..LANES {
                    lanes[k] = lanes[k] + left[k] * right[k];
                }
            }
            lanes
        },
    );
    for level in (0..LANES.ilog2()).rev() {
        for k in 0..1 << level {
            lanes[k] = lanes[2 * k] + lanes[2 * k + 1];
        }
    }
    lanes[0]
}
