//! A table of data inside the graph, and loops that sum a term over its rows.

use ndarray::ArrayView2;
use smc_core::graph::{Op, Table};

use crate::derive::{repeat_while, series, step, substitute};
use crate::{Real, recorder};

/// The most rows in a table.
pub const MAX_ROWS: usize = 1 << 22;
/// Summing in blocks keeps the rounding of a long sum small.
const BLOCK: usize = 256;

/// The columns are padded to a power of two, so that most changes of data leave a kernel's source
/// as it was.
pub struct Rows {
    columns: Vec<(Table, bool)>,
    capacity: usize,
}

impl Rows {
    /// `data` has a column for each entry of the model's series.
    pub(super) fn store(data: ArrayView2<f64>) -> Self {
        let capacity = data.nrows().next_power_of_two();
        let store = |column: ndarray::ArrayView1<f64>| {
            let mut entries = column.to_vec();
            entries.resize(capacity, 0.0);
            let table = recorder::with_open(|recording| recording.graph.table(&entries));
            (table, entries.iter().any(|entry| entry.is_nan()))
        };
        Self {
            columns: data.columns().into_iter().map(store).collect(),
            capacity,
        }
    }

    /// The sum of `term` over the rows from `first` up to `end`, with `pairs` replaced in it. Unless
    /// `explains`, the loop saves the work of noting why a term is NaN.
    pub(super) fn sum(
        &self,
        term: Real,
        pairs: &[(Real, Real)],
        [first, end]: [Real; 2],
        explains: bool,
    ) -> Real {
        if term.as_constant() == Some(0.0) {
            return term;
        }
        let length = BLOCK.min(self.capacity);
        let blocks = (self.capacity / length) as u32;
        repeat_while(blocks, first.lt(end), Real::from(0.0), |block, total| {
            let start = block.mul_add(length as f64, first);
            let part = repeat_while(length as u32, true.into(), Real::from(0.0), |index, sum| {
                let row = start + index;
                let earlier = recorder::with_open(|recording| recording.checks.len());
                let value = substitute(pairs.iter().copied().chain(self.entries(row)), &[term])[0];
                if !explains {
                    recorder::with_open(|recording| recording.checks.truncate(earlier));
                }
                (sum + value, (row + 1.0).lt(end))
            });
            (total + part, (start + length as f64).lt(end))
        })
    }

    /// What stands for the model's series at a row.
    fn entries(&self, row: Real) -> Vec<(Real, Real)> {
        let mut pairs = vec![(step(), row)];
        for (k, &(table, has_gaps)) in self.columns.iter().enumerate() {
            let entry = recorder::record([row], |graph, [row]| graph.push(Op::Lookup(table, row)));
            pairs.push((series(k), entry));
            if !has_gaps {
                let is_missing = series(k).is_nan();
                pairs.extend([
                    (is_missing.holds, 0.0.into()),
                    ((!is_missing).holds, 1.0.into()),
                ]);
            }
        }
        pairs
    }
}
