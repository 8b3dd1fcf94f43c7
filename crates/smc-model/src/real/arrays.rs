//! `ndarray` arrays of [`Real`]s.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ScalarOperand};
use num_traits::{One, Zero};
use smc_core::graph::Op;

use super::{IntoReal, Real, dot};
use crate::matrix::Matrix;
use crate::{Condition, faults, recorder, shape};

/// Up to this many terms are written out, which lets the backends fold them into what follows.
const MOST_WRITTEN_OUT: usize = 4;

// A `Real` goes on the right of an array. On the left, `x * y` would no longer be known to be a `Real`
// until the type of y was.
impl ScalarOperand for Real {}

impl Zero for Real {
    fn zero() -> Self {
        0.0.into()
    }

    /// Only a constant is known to be 0.
    fn is_zero(&self) -> bool {
        self.as_constant() == Some(0.0)
    }
}

impl One for Real {
    fn one() -> Self {
        1.0.into()
    }
}

/// A matrix times a vector, each of [`Real`]s or of `f64`s.
///
/// A row of fixed numbers is one operation however long it is, so keep parameters out of a large
/// matrix: multiply the vector or the result by them.
///
/// ```
/// use ndarray::{Array1, Array2};
/// use smc_model::{Real, matrix_product};
///
/// fn force(beta: Real, contacts: &Array2<f64>, prevalence: &Array1<Real>) -> Array1<Real> {
///     matrix_product(contacts, prevalence) * beta
/// }
/// ```
pub fn matrix_product(
    matrix: &ArrayRef2<impl IntoReal + Copy>,
    vector: &ArrayRef1<impl IntoReal + Copy>,
) -> Array1<Real> {
    let (vector, (rows, columns)) = (shape::reals(vector.iter().copied()), matrix.dim());
    if columns != vector.len() {
        let length = vector.len();
        recorder::reject(format!(
            "a {rows} × {columns} matrix is multiplied by {length} numbers"
        ));
        return Array1::from_elem(rows, f64::NAN.into());
    }
    let rows = matrix.rows().into_iter();
    rows.map(|row| weighted_sum(&shape::reals(row.iter().copied()), &vector))
        .collect()
}

/// The lower-triangular L for which L L' is a symmetric `matrix`, of which it reads the lower triangle. It can be
/// differentiated, and has NaN unless the matrix is positive definite.
pub fn cholesky(matrix: &ArrayRef2<impl IntoReal + Copy>) -> Array2<Real> {
    let (rows, columns) = matrix.dim();
    if rows != columns {
        recorder::reject(format!("`cholesky` is given a {rows} × {columns} matrix"));
        return Array2::from_elem((rows, columns), f64::NAN.into());
    }
    let factor = Matrix::<Real>::from_fn(rows, rows, |i, j| matrix[[i, j]].into()).cholesky();
    let is_definite = Condition::all(factor.diagonal().map(Real::is_positive));
    for pivot in factor.diagonal() {
        faults::explain(
            pivot,
            is_definite,
            "the matrix of `cholesky` is not positive definite".to_owned(),
        );
    }
    Array2::from_shape_fn((rows, rows), |at| factor[at])
}

/// [`dot`], as one operation if it is long and the weights are fixed.
pub(crate) fn weighted_sum(weights: &[Real], items: &[Real]) -> Real {
    let fixed: Option<Vec<f64>> = weights.iter().map(|weight| weight.as_constant()).collect();
    let is_long =
        items.len() > MOST_WRITTEN_OUT && items.iter().any(|item| item.as_constant().is_none());
    let recorded = fixed.filter(|_| is_long).and_then(|weights| {
        recorder::with(|recording| {
            let items = recording.values(items);
            let graph = &mut recording.graph;
            let sum = Op::Dot(graph.list(&items), graph.table(&weights));
            let sum = graph.push(sum);
            recording.real(sum)
        })
    });
    recorded.unwrap_or_else(|| dot(weights, items))
}
