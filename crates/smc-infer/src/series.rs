//! The shapes in which data may be passed.

use ndarray::{ArrayBase, ArrayView2, Axis, Data, Ix1, Ix2, aview1, aview2};

/// Observations in time order: a slice, `Vec` or array of numbers, or a matrix with a row for each
/// step. NaN marks a missing value.
pub trait Series {
    /// A row for each step, and a column for each observed quantity.
    fn as_rows(&self) -> ArrayView2<'_, f64>;
}

impl Series for [f64] {
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        aview1(self).insert_axis(Axis(1))
    }
}

impl<const WIDTH: usize> Series for [[f64; WIDTH]] {
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        aview2(self)
    }
}

impl<T> Series for Vec<T>
where
    [T]: Series,
{
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.as_slice().as_rows()
    }
}

impl<T, const STEPS: usize> Series for [T; STEPS]
where
    [T]: Series,
{
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.as_slice().as_rows()
    }
}

impl<S: Data<Elem = f64>> Series for ArrayBase<S, Ix1> {
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.view().insert_axis(Axis(1))
    }
}

impl<S: Data<Elem = f64>> Series for ArrayBase<S, Ix2> {
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.view()
    }
}
