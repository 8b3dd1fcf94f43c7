//! The factors of an observation's constant covariance, which the host takes in f64 for each pattern of
//! missing components.

use std::collections::HashMap;

use ndarray::ArrayView1;
use smc_core::graph::{Op, Table};
use smc_core::math::{LN_SQRT_TAU, ln};

use super::{Layout, SeriesEntry, tail_entry};
use crate::loops::repeat_while;
use crate::matrix::Matrix;
use crate::recorder::{self, record};
use crate::{Condition, Real, dot};

/// What a program reads of a [`Whitening`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Whitened {
    /// The factor for a row without gaps.
    full: Table,
    present: Real,
    log_constant: Real,
    tail_start: Real,
}

impl Layout {
    pub(crate) fn add_whitening(
        &mut self,
        first: usize,
        covariance: Matrix<f64>,
        name: &str,
    ) -> Whitened {
        let (number, whitening) = (self.whitenings.len(), Whitening { first, covariance });
        let full = whitening.factor(&Vec::from_iter(0..whitening.size()));
        self.whitenings.push(whitening);
        Whitened {
            full: recorder::with_open(|recording| recording.graph.table(&full.rows)),
            present: self.slot(SeriesEntry::PresentCount(number), name),
            log_constant: self.slot(SeriesEntry::LogConstant(number), name),
            tail_start: self.slot(SeriesEntry::FactorStart(number), name),
        }
    }
}

impl Whitened {
    /// The log-density of residuals that are 0 where they are missing. It loops over the factor's rows,
    /// so the program grows only in proportion to the components.
    pub fn log_density(self, residuals: &[Real]) -> Real {
        let size = residuals.len();
        let squares = |enter: Condition, first: Real, entry: &dyn Fn(Real, usize) -> Real| {
            repeat_while(size as u32, enter, Real::from(0.0), |row, sum| {
                let base = row.mul_add(size as f64, first);
                let z = dot(
                    (0..size).map(|column| entry(base, column)),
                    residuals.iter().copied(),
                );
                (z.mul_add(z, sum), (row + 1.0).lt(self.present))
            })
        };
        let of_full = |base: Real, column: usize| {
            record([base + column as f64], |graph, [place]| {
                graph.push(Op::Lookup(self.full, place))
            })
        };
        let is_full = self.present.eq(size as f64);
        let sum = squares(is_full, 0.0.into(), &of_full)
            + squares(
                !is_full & self.present.gt(0.0),
                self.tail_start,
                &tail_entry,
            );
        sum.mul_add(-0.5, -self.log_constant)
    }
}

/// A vector observation with a constant covariance.
#[derive(Clone, Debug)]
pub(super) struct Whitening {
    /// Its first column of the data.
    first: usize,
    covariance: Matrix<f64>,
}

/// What turns the residuals of the components that are present into independent standard normals.
struct Factor {
    /// The inverse of the Cholesky factor: a row for each component that is present, one after another,
    /// and a column for every component.
    rows: Vec<f64>,
    /// The logarithm of what divides the density.
    log_constant: f64,
}

impl Whitening {
    fn size(&self) -> usize {
        self.covariance.rows()
    }

    /// The components that a row of the data has.
    pub(super) fn present(&self, row: ArrayView1<f64>) -> impl Iterator<Item = usize> {
        (0..self.size()).filter(move |k| !row[self.first + k].is_nan())
    }

    /// A full row has no tail, since the model holds its factor.
    pub(super) fn tail_length(&self, row: ArrayView1<f64>) -> usize {
        self.present(row).count() % self.size() * self.size()
    }

    fn factor(&self, present: &[usize]) -> Factor {
        let (count, size) = (present.len(), self.size());
        let lower = Matrix::from_fn(count, count, |i, j| {
            self.covariance[(present[i], present[j])]
        })
        .cholesky();
        let mut rows = vec![0.0; count * size];
        for i in 0..count {
            let (earlier, rest) = rows.split_at_mut(i * size);
            let row = &mut rest[..=present[i]];
            row[present[i]] = 1.0;
            for (j, above) in earlier.chunks_exact(size).enumerate() {
                let weight = lower[(i, j)];
                (row.iter_mut().zip(&above[..=present[j]]))
                    .for_each(|(entry, above)| *entry -= weight * above);
            }
            row.iter_mut().for_each(|entry| *entry /= lower[(i, i)]);
        }
        let log_constant = lower.diagonal().map(|sd| ln(sd) + LN_SQRT_TAU).sum();
        Factor { rows, log_constant }
    }
}

/// The factors of the rows so far, by the components that they had.
pub(super) struct Factors<'a> {
    whitening: &'a Whitening,
    known: HashMap<Vec<usize>, Factor>,
    log_constant: f64,
}

impl<'a> Factors<'a> {
    pub fn new(whitening: &'a Whitening) -> Self {
        Self {
            whitening,
            known: HashMap::new(),
            log_constant: 0.0,
        }
    }

    /// Goes on to a row of the data, and gives its tail.
    pub fn move_to(&mut self, row: ArrayView1<f64>) -> &[f64] {
        let entry = self.known.entry(self.whitening.present(row).collect());
        let factor = entry.or_insert_with_key(|present| self.whitening.factor(present));
        self.log_constant = factor.log_constant;
        &factor.rows[..self.whitening.tail_length(row)]
    }

    pub fn log_constant(&self) -> f64 {
        self.log_constant
    }
}
