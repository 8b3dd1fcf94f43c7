//! Small dense matrices of `f64` or of [`Real`]. Linear-algebra crates take no `Real`, and choose
//! their order of operations by processor, which would change the bits.

use std::ops::{Add, Div, Index, IndexMut, Mul, Sub};

use serde::{Deserialize, Serialize};

use crate::Real;

pub trait Entry:
    Copy + From<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn sqrt(self) -> Self;

    /// Whether it is 0 for every particle, so that a product with it can be left out.
    fn is_always_zero(self) -> bool;
}

impl Entry for f64 {
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn is_always_zero(self) -> bool {
        false
    }
}

impl Entry for Real {
    fn sqrt(self) -> Self {
        Real::sqrt(self)
    }

    fn is_always_zero(self) -> bool {
        self.as_constant() == Some(0.0)
    }
}

/// The sum of the products of pairs, in order.
pub fn products<T: Entry>(pairs: impl Iterator<Item = (T, T)>) -> T {
    let terms = pairs.filter(|(a, b)| !a.is_always_zero() && !b.is_always_zero());
    terms.fold(0.0.into(), |sum, (a, b)| sum + a * b)
}

/// A vector is a matrix of one column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Matrix<T> {
    rows: usize,
    columns: usize,
    entries: Vec<T>,
}

impl<T: Entry> Matrix<T> {
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let mut entries = Vec::with_capacity(rows * columns);
        for i in 0..rows {
            entries.extend((0..columns).map(|j| entry(i, j)));
        }
        Self {
            rows,
            columns,
            entries,
        }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |_, _| 0.0.into())
    }

    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| f64::from(i == j).into())
    }

    pub fn vector(entries: &[T]) -> Self {
        Self::from_fn(entries.len(), 1, |i, _| entries[i])
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Row after row.
    pub fn entries(&self) -> &[T] {
        &self.entries
    }

    pub fn map(&self, function: impl Fn(T) -> T) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| function(self[(i, j)]))
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    /// The transpose of `self`, times `other`.
    pub fn cross(&self, other: &Self) -> Self {
        Self::from_fn(self.columns, other.columns, |i, j| {
            products((0..self.rows).map(|k| (self[(k, i)], other[(k, j)])))
        })
    }

    /// The sum of the products of their entries.
    pub fn dot(&self, other: &Self) -> T {
        products(
            self.entries
                .iter()
                .copied()
                .zip(other.entries.iter().copied()),
        )
    }

    /// The average of a matrix and its transpose, which undoes rounding.
    pub fn symmetrised(&self) -> Self {
        Self::from_fn(self.rows, self.rows, |i, j| {
            (self[(i, j)] + self[(j, i)]) * 0.5.into()
        })
    }

    pub fn diagonal(&self) -> impl Iterator<Item = T> {
        (0..self.rows).map(|k| self[(k, k)])
    }

    /// The lower-triangular L with L L' = `self`, from the lower triangle. Its diagonal is positive
    /// only if `self` is positive definite.
    pub fn cholesky(&self) -> Self {
        let mut factor = Self::zeros(self.rows, self.rows);
        for i in 0..self.rows {
            for j in 0..=i {
                let rest =
                    self[(i, j)] - products((0..j).map(|k| (factor[(i, k)], factor[(j, k)])));
                factor[(i, j)] = match i == j {
                    true => rest.sqrt(),
                    false => quotient(rest, factor[(j, j)]),
                };
            }
        }
        factor
    }

    /// Solves L X = `right`, where `self` is a lower-triangular L.
    pub fn solve_lower(&self, right: &Self) -> Self {
        let mut x = right.clone();
        for (i, j) in (0..x.rows).flat_map(|i| (0..right.columns).map(move |j| (i, j))) {
            let known = products((0..i).map(|k| (self[(i, k)], x[(k, j)])));
            x[(i, j)] = quotient(x[(i, j)] - known, self[(i, i)]);
        }
        x
    }

    /// Solves L' X = `right` likewise.
    pub fn solve_transposed(&self, right: &Self) -> Self {
        let mut x = right.clone();
        for (i, j) in (0..x.rows)
            .rev()
            .flat_map(|i| (0..right.columns).map(move |j| (i, j)))
        {
            let known = products((i + 1..x.rows).map(|k| (self[(k, i)], x[(k, j)])));
            x[(i, j)] = quotient(x[(i, j)] - known, self[(i, i)]);
        }
        x
    }
}

/// The divisor is often the same for all particles, and its reciprocal is then taken once.
fn quotient<T: Entry>(dividend: T, divisor: T) -> T {
    match dividend.is_always_zero() {
        true => dividend,
        false => dividend * (T::from(1.0) / divisor),
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;
    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.entries[row * self.columns + column]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.entries[row * self.columns + column]
    }
}

impl<T: Entry> Add for &Matrix<T> {
    type Output = Matrix<T>;
    fn add(self, other: Self) -> Matrix<T> {
        Matrix::from_fn(self.rows, self.columns, |i, j| self[(i, j)] + other[(i, j)])
    }
}

impl<T: Entry> Sub for &Matrix<T> {
    type Output = Matrix<T>;
    fn sub(self, other: Self) -> Matrix<T> {
        Matrix::from_fn(self.rows, self.columns, |i, j| self[(i, j)] - other[(i, j)])
    }
}

impl<T: Entry> Mul for &Matrix<T> {
    type Output = Matrix<T>;
    fn mul(self, other: Self) -> Matrix<T> {
        Matrix::from_fn(self.rows, other.columns, |i, j| {
            products((0..self.columns).map(|k| (self[(i, k)], other[(k, j)])))
        })
    }
}
