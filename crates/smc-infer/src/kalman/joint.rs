//! One step of a square-root Kalman filter, over `f64`s on the host or `Real`s in a particle.
//!
//! Each quantity is a mean and its *loadings* on independent standard normals: those behind the previous
//! state, and then the step's noise. Modified Gram-Schmidt takes the quantities in turn and gives each
//! a direction of its own, so no covariance is ever formed, and a very wide start costs few digits.

use smc_model::Real;
use smc_model::derive::{MatrixEntry, Source};

pub(super) trait Number: MatrixEntry {
    /// `sum` + `self` × `other`
    fn times_plus(self, other: Self, sum: Self) -> Self;

    /// The square root of a variance and its reciprocal, or zeros if it is too small to divide by.
    fn sd_and_reciprocal(self) -> [Self; 2];
}

impl Number for f64 {
    #[inline(always)]
    fn times_plus(self, other: Self, sum: Self) -> Self {
        sum + self * other
    }

    #[inline(always)]
    fn sd_and_reciprocal(self) -> [Self; 2] {
        match self < 1e-290 {
            true => [0.0; 2],
            false => [self.sqrt(), 1.0 / self.sqrt()],
        }
    }
}

impl Number for Real {
    fn times_plus(self, other: Self, sum: Self) -> Self {
        match (
            self.is_always_zero() || other.is_always_zero(),
            sum.is_always_zero(),
        ) {
            (true, _) => sum,
            (_, true) => self * other,
            _ => self.mul_add(other, sum),
        }
    }

    fn sd_and_reciprocal(self) -> [Self; 2] {
        if self.is_always_zero() {
            return [self; 2];
        }
        let is_lost = self.lt(Real::epsilon().powi(5));
        [self.sqrt(), 1.0 / self.sqrt()].map(|x| is_lost.select(0.0, x))
    }
}

/// Rows of means and loadings, whose last loadings are left out if they are always 0.
#[derive(Clone, Debug)]
pub(super) struct Law<T> {
    pub mean: Vec<T>,
    /// A lower triangle, row after row. It is a root of the covariance.
    pub root: Vec<T>,
}

pub(super) fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

impl<T: Number> Law<T> {
    pub fn zero(size: usize) -> Self {
        Self {
            mean: vec![0.0.into(); size],
            root: vec![0.0.into(); triangle(size)],
        }
    }

    pub fn row(&self, index: usize) -> &[T] {
        &self.root[triangle(index)..][..=index]
    }

    /// The value at these standard normals.
    pub fn at(&self, normals: &[T]) -> Vec<T> {
        let value = |k| self.mean[k] + dot(self.row(k), normals);
        (0..self.mean.len()).map(value).collect()
    }
}

#[inline(always)]
pub(super) fn dot<T: Number>(some: &[T], others: &[T]) -> T {
    (some.iter().zip(others)).fold(0.0.into(), |sum, (&a, &b)| a.times_plus(b, sum))
}

#[inline(always)]
fn add_multiple<T: Number>(sums: &mut [T], factor: T, row: &[T]) {
    (sums.iter_mut().zip(row)).for_each(|(sum, &x)| *sum = factor.times_plus(x, *sum));
}

/// The joint law of all that one step makes. Its buffers serve step after step.
pub(super) struct Joint<T> {
    /// Of the state before the step, and after [`finish`](Self::finish) of the new one.
    pub law: Law<T>,
    width: usize,
    /// The new states before any conditioning.
    new_means: Vec<T>,
    new_loadings: Vec<T>,
    /// The quantity in hand.
    pub mean: T,
    pub loadings: Vec<T>,
    /// What it has along each direction so far.
    along: Vec<T>,
    directions: Vec<T>,
    direction_count: usize,
    /// How far along each of the first directions the known quantities have been found to lie.
    surprises: Vec<T>,
}

/// A quantity's law given the known ones.
pub(super) struct Conditional<T> {
    pub mean: T,
    pub sd: T,
    pub reciprocal: T,
}

impl<T: Number> Joint<T> {
    pub fn new(law: Law<T>) -> Self {
        Self {
            width: 0,
            new_means: law.mean.clone(),
            new_loadings: Vec::new(),
            mean: 0.0.into(),
            loadings: Vec::new(),
            along: Vec::new(),
            directions: Vec::new(),
            direction_count: 0,
            surprises: Vec::new(),
            law,
        }
    }

    pub fn size(&self) -> usize {
        self.law.mean.len()
    }

    pub fn begin(&mut self, noises: usize) {
        (self.width, self.direction_count) = (self.size() + noises, 0);
        self.loadings.resize(self.width, 0.0.into());
        (self.new_loadings).resize(self.size() * self.width, 0.0.into());
        self.directions.clear();
        self.surprises.clear();
    }

    /// Takes this quantity in hand.
    #[inline(always)]
    pub fn take(&mut self, constant: T, terms: &[(Source, T)]) {
        self.mean = constant;
        self.loadings.fill(0.0.into());
        for &(source, factor) in terms {
            let (mean, loadings) = match source {
                Source::Previous(k) => (self.law.mean[k], self.law.row(k)),
                Source::New(k) => (
                    self.new_means[k],
                    &self.new_loadings[k * self.width..][..self.width],
                ),
                Source::Noise(k) => {
                    let loading = &mut self.loadings[self.law.mean.len() + k];
                    *loading = *loading + factor;
                    continue;
                }
            };
            self.mean = factor.times_plus(mean, self.mean);
            add_multiple(&mut self.loadings, factor, loadings);
        }
    }

    /// Makes the quantity in hand a new state.
    #[inline(always)]
    pub fn keep_as_state(&mut self, k: usize) {
        self.new_means[k] = self.mean;
        self.new_loadings[k * self.width..][..self.width].copy_from_slice(&self.loadings);
    }

    /// Takes out of the quantity in hand all that the directions so far explain.
    #[inline(always)]
    pub fn reduce(&mut self) -> Conditional<T> {
        self.along.clear();
        for k in 0..self.direction_count {
            let direction = &self.directions[k * self.width..][..self.width];
            let along = dot(&self.loadings, direction);
            if !along.is_always_zero() {
                add_multiple(&mut self.loadings, T::from(0.0) - along, direction);
            }
            self.along.push(along);
        }
        let [sd, reciprocal] = dot(&self.loadings, &self.loadings).sd_and_reciprocal();
        Conditional {
            mean: self.mean + dot(&self.along, &self.surprises),
            sd,
            reciprocal,
        }
    }

    /// Makes the reduced quantity known, as this many sds from its mean. A `reciprocal` and a `surprise`
    /// of 0 leave it unknown.
    #[inline(always)]
    pub fn condition(&mut self, reciprocal: T, surprise: T) {
        self.add_direction(reciprocal);
        self.surprises.push(surprise);
    }

    #[inline(always)]
    fn add_direction(&mut self, reciprocal: T) {
        let scaled = |&x: &T| x.times_plus(reciprocal, 0.0.into());
        self.directions.extend(self.loadings.iter().map(scaled));
        self.direction_count += 1;
    }

    /// Gives the new states their law, given all that is known.
    pub fn finish(&mut self) {
        for k in 0..self.size() {
            self.mean = self.new_means[k];
            (self.loadings).copy_from_slice(&self.new_loadings[k * self.width..][..self.width]);
            let found = self.reduce();
            let row = &mut self.law.root[triangle(k)..][..=k];
            row[..k].copy_from_slice(&self.along[self.surprises.len()..]);
            (row[k], self.law.mean[k]) = (found.sd, found.mean);
            self.add_direction(found.reciprocal);
        }
    }

    /// After [`finish`](Self::finish), the way back from the new state to the previous one.
    pub fn backward(&mut self) -> Backward<T> {
        let (size, known) = (self.size(), self.surprises.len());
        let mut kernel = Backward {
            gain: Vec::with_capacity(size * size),
            rest: Law::zero(size),
        };
        for k in 0..size {
            self.mean = 0.0.into();
            self.loadings.fill(0.0.into());
            self.loadings[k] = 1.0.into();
            let found = self.reduce();
            let (by_new, by_rest) = self.along[known..].split_at(size);
            kernel.gain.extend(by_new);
            let row = &mut kernel.rest.root[triangle(k)..][..=k];
            row[..k].copy_from_slice(by_rest);
            (row[k], kernel.rest.mean[k]) = (found.sd, found.mean);
            self.add_direction(found.reciprocal);
        }
        kernel
    }
}

/// The standard normals behind the previous state are `gain` × those behind the new one, plus `rest`.
#[derive(Clone, Debug)]
pub(super) struct Backward<T> {
    /// Row after row.
    pub gain: Vec<T>,
    pub rest: Law<T>,
}

impl<T: Number> Backward<T> {
    pub fn draw(&self, later: &[T], fresh: &[T]) -> Vec<T> {
        let rows = self
            .gain
            .chunks(later.len().max(1))
            .zip(self.rest.at(fresh));
        rows.map(|(gain, rest)| rest + dot(gain, later)).collect()
    }
}
