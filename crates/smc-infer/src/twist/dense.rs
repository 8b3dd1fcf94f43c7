//! Matrices that are overwritten in place, so that a sweep over the rows allocates nothing. A product
//! skips the zeros of its left factor, which are most of a trend's or a season's transition.

use std::ops::{Index, IndexMut};

#[derive(Clone, Debug, Default)]
pub(super) struct Dense {
    pub rows: usize,
    pub columns: usize,
    /// Row after row.
    pub entries: Vec<f64>,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            entries: vec![0.0; rows * columns],
        }
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut self.entries[i * self.columns..][..self.columns]
    }

    #[inline(always)]
    pub fn clear(&mut self) -> &mut Self {
        self.entries.fill(0.0);
        self
    }

    #[inline(always)]
    pub fn set_identity(&mut self) -> &mut Self {
        self.clear();
        (0..self.rows).for_each(|k| self[(k, k)] = 1.0);
        self
    }

    #[inline(always)]
    pub fn set_transpose(&mut self, other: &Self) {
        for i in 0..self.rows {
            for (j, entry) in self.row_mut(i).iter_mut().enumerate() {
                *entry = other[(j, i)];
            }
        }
    }

    /// Adds `left` × `right`, in as many rows and columns as all three have.
    #[inline(always)]
    pub fn add_product(&mut self, left: &Self, right: &Self) {
        for i in 0..self.rows.min(left.rows) {
            right.add_rows_to(self.row_mut(i), left.row(i));
        }
    }

    /// Adds `left`' × `right`.
    #[inline(always)]
    pub fn add_cross(&mut self, left: &Self, right: &Self) {
        for k in 0..left.rows {
            for (i, &factor) in left.row(k).iter().enumerate() {
                add_scaled(self.row_mut(i), factor, right.row(k));
            }
        }
    }

    /// Adds its transpose × `weights` to `sum`.
    #[inline(always)]
    pub fn add_rows_to(&self, sum: &mut [f64], weights: &[f64]) {
        for (k, &weight) in weights.iter().enumerate() {
            add_scaled(sum, weight, self.row(k));
        }
    }

    /// Replaces the lower triangle by its Cholesky factor, whose squared pivots are held at `least`
    /// or more, and the rest by zeros.
    #[inline(always)]
    pub fn factor(&mut self, least: f64) {
        for i in 0..self.rows {
            for j in 0..=i {
                let rest = self[(i, j)] - dot(&self.row(i)[..j], self.row(j));
                self[(i, j)] = match i == j {
                    true if rest < least => least.sqrt(),
                    true => rest.sqrt(),
                    false => rest / self[(j, j)],
                };
            }
            self.row_mut(i)[i + 1..].fill(0.0);
        }
    }

    /// Inverts a lower-triangular matrix.
    #[inline(always)]
    pub fn invert_lower(&mut self) {
        for i in 0..self.rows {
            let reciprocal = 1.0 / self[(i, i)];
            for j in 0..i {
                let known: f64 = (j..i).map(|k| self[(i, k)] * self[(k, j)]).sum();
                self[(i, j)] = -known * reciprocal;
            }
            self[(i, i)] = reciprocal;
        }
    }
}

impl Index<(usize, usize)> for Dense {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.entries[i * self.columns + j]
    }
}

impl IndexMut<(usize, usize)> for Dense {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut f64 {
        &mut self.entries[i * self.columns + j]
    }
}

#[inline]
pub(super) fn add_scaled(sum: &mut [f64], factor: f64, terms: &[f64]) {
    if factor != 0.0 {
        (sum.iter_mut().zip(terms)).for_each(|(sum, term)| *sum += factor * term);
    }
}

#[inline]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

/// Some numbers for each stage of a path. The start has its own count of them.
#[derive(Clone, Debug, Default)]
pub(super) struct PerStage {
    widths: [usize; 2],
    numbers: Vec<f64>,
}

impl PerStage {
    pub fn new(widths: [usize; 2]) -> Self {
        Self {
            widths,
            numbers: Vec::new(),
        }
    }

    /// Makes it all zeros.
    pub fn reset(&mut self, stages: usize) {
        self.numbers.clear();
        self.resize(stages);
    }

    pub fn resize(&mut self, stages: usize) {
        self.numbers.resize(self.start(stages), 0.0);
    }

    /// Takes the first stages of another.
    pub fn set_prefix(&mut self, other: &Self, stages: usize) {
        self.numbers.clear();
        (self.numbers).extend_from_slice(&other.numbers[..other.start(stages)]);
    }

    #[inline(always)]
    fn start(&self, stage: usize) -> usize {
        match stage {
            0 => 0,
            _ => self.widths[0] + (stage - 1) * self.widths[1],
        }
    }
}

impl Index<usize> for PerStage {
    type Output = [f64];

    #[inline(always)]
    fn index(&self, stage: usize) -> &[f64] {
        &self.numbers[self.start(stage)..][..self.widths[stage.min(1)]]
    }
}

impl IndexMut<usize> for PerStage {
    #[inline(always)]
    fn index_mut(&mut self, stage: usize) -> &mut [f64] {
        let start = self.start(stage);
        &mut self.numbers[start..][..self.widths[stage.min(1)]]
    }
}
