//! The inputs of a batch's filters.

use ndarray::ArrayView2;

/// Checked inputs.
#[derive(Clone, Copy)]
pub(crate) struct Cases<'a> {
    /// The filters take them in rotation.
    pub series: &'a [ArrayView2<'a, f64>],
    /// A row for each filter.
    pub parameters: ArrayView2<'a, f64>,
    pub streams: &'a [u64],
}

impl<'a> Cases<'a> {
    pub(super) fn of(&self, case: usize) -> ArrayView2<'a, f64> {
        self.series[case % self.series.len()]
    }
}
