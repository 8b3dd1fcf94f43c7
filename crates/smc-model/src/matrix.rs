//! Small dense matrices of `f64` or of [`Real`]. Linear-algebra crates take no `Real`, and choose
//! their order of operations by processor, which would change the bits.

use std::ops::{Add, Div, Index, IndexMut, Mul, Sub};

use crate::{Real, recorder};

pub trait MatrixEntry:
    Copy + From<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn sqrt(self) -> Self;

    /// Whether it is 0 for every particle, so that a product with it can be left out.
    fn is_always_zero(self) -> bool;

    /// Reports shapes that do not fit.
    fn refuse(mistake: String);
}

impl MatrixEntry for f64 {
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn is_always_zero(self) -> bool {
        false
    }

    fn refuse(mistake: String) {
        panic!("{mistake}");
    }
}

impl MatrixEntry for Real {
    fn sqrt(self) -> Self {
        Real::sqrt(self)
    }

    fn is_always_zero(self) -> bool {
        self.as_constant() == Some(0.0)
    }

    fn refuse(mistake: String) {
        recorder::reject(mistake);
    }
}

/// The sum of the products of pairs, in order.
pub fn products<T: MatrixEntry>(pairs: impl Iterator<Item = (T, T)>) -> T {
    let terms = pairs.filter(|(a, b)| !a.is_always_zero() && !b.is_always_zero());
    terms.fold(0.0.into(), |sum, (a, b)| sum + a * b)
}

/// A small dense matrix of `f64` or of [`Real`], whose arithmetic has the same bits on every machine. A
/// vector is a matrix of one column. References to matrices add, subtract and multiply, and
/// `matrix[(i, j)]` is an entry. With `Real`s, operands whose shapes do not fit fail the step's compiling.
/// With `f64`s they panic, as in `ndarray`.
#[derive(Clone, Debug)]
pub struct Matrix<T> {
    rows: usize,
    columns: usize,
    entries: Vec<T>,
}

impl<T: MatrixEntry> Matrix<T> {
    /// From the entry at each row and column.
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

    fn misfit(&self, verb: &str, other: &Self) -> Self {
        let [left, right] =
            [self, other].map(|matrix| format!("{} × {}", matrix.rows, matrix.columns));
        T::refuse(format!("it {verb} matrices of {left} and {right}"));
        self.clone()
    }

    /// All zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |_, _| 0.0.into())
    }

    /// Ones on the diagonal.
    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |i, j| f64::from(i == j).into())
    }

    /// One column.
    pub fn vector(entries: &[T]) -> Self {
        Self::from_fn(entries.len(), 1, |i, _| entries[i])
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Row after row.
    pub fn entries(&self) -> &[T] {
        &self.entries
    }

    /// The function of each entry.
    pub fn map(&self, function: impl Fn(T) -> T) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| function(self[(i, j)]))
    }

    /// Its transpose.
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

    /// The entries on the diagonal.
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
fn quotient<T: MatrixEntry>(dividend: T, divisor: T) -> T {
    match dividend.is_always_zero() {
        true => dividend,
        false => dividend * (T::from(1.0) / divisor),
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;
    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.entries[row * self.columns..][..self.columns][column]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.entries[row * self.columns..][..self.columns][column]
    }
}

impl<T: MatrixEntry> Add for &Matrix<T> {
    type Output = Matrix<T>;
    fn add(self, other: Self) -> Matrix<T> {
        if (self.rows, self.columns) != (other.rows, other.columns) {
            return self.misfit("adds", other);
        }
        Matrix::from_fn(self.rows, self.columns, |i, j| self[(i, j)] + other[(i, j)])
    }
}

impl<T: MatrixEntry> Sub for &Matrix<T> {
    type Output = Matrix<T>;
    fn sub(self, other: Self) -> Matrix<T> {
        if (self.rows, self.columns) != (other.rows, other.columns) {
            return self.misfit("subtracts", other);
        }
        Matrix::from_fn(self.rows, self.columns, |i, j| self[(i, j)] - other[(i, j)])
    }
}

impl<T: MatrixEntry> Mul for &Matrix<T> {
    type Output = Matrix<T>;
    fn mul(self, other: Self) -> Matrix<T> {
        if self.columns != other.rows {
            return self.misfit("multiplies", other);
        }
        Matrix::from_fn(self.rows, other.columns, |i, j| {
            products((0..self.columns).map(|k| (self[(i, k)], other[(k, j)])))
        })
    }
}
