//! The shapes in which data may be passed.

use ndarray::{Array2, ArrayBase, ArrayView2, Axis, Data, Ix1, Ix2, aview1, aview2};
use smc_core::backend::check_count;
use smc_core::{Error, Precision, Result};
use smc_model::StateSpaceModel;
use smc_model::derive::{Layout, Position};

/// The most rows in one run.
#[doc(hidden)]
pub const MAX_STEPS: usize = 1 << 31;

/// Observations in time order: a slice, `Vec` or array of numbers, or a matrix with a row for each
/// step. NaN marks a missing value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used as data",
    label = "this needs `f64`s: a slice, `Vec`, array, `ndarray` matrix or `Dataset`",
    note = "convert counts with `n as f64`, and write `f64::NAN` for a missing value",
    note = "for several columns, use `Vec<[f64; N]>`; for a `Result`, add `?`"
)]
pub trait Series {
    /// A row for each step, and a column for each observed quantity.
    fn as_rows(&self) -> ArrayView2<'_, f64>;

    /// The labels that the numbers in each of a model's factors stand for, if it has labels.
    fn levels(&self) -> &[Vec<String>] {
        &[]
    }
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

#[diagnostic::do_not_recommend]
impl<T> Series for Vec<T>
where
    [T]: Series,
{
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.as_slice().as_rows()
    }
}

#[diagnostic::do_not_recommend]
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

/// Steps without observations: their number, or a reference to their covariates and times.
#[derive(Clone, Copy, Debug)]
pub struct Horizon<'a> {
    steps: usize,
    covariates: Option<ArrayView2<'a, f64>>,
}

impl From<usize> for Horizon<'_> {
    fn from(steps: usize) -> Self {
        Self {
            steps,
            covariates: None,
        }
    }
}

impl<'a, S: Series + ?Sized> From<&'a S> for Horizon<'a> {
    fn from(covariates: &'a S) -> Self {
        Self {
            steps: covariates.as_rows().nrows(),
            covariates: Some(covariates.as_rows()),
        }
    }
}

#[doc(hidden)]
impl Horizon<'_> {
    /// The checked series of these steps, which start `at` some row.
    pub fn series(
        self,
        layout: &Layout,
        at: Position,
        precision: Precision,
    ) -> Result<Array2<f64>> {
        check_count("number of steps", self.steps, 0, MAX_STEPS - at.row)?;
        let none = Array2::zeros((self.steps, 0));
        let data = layout.unobserved(
            self.covariates
                .as_ref()
                .map_or(none.view(), |given| given.view()),
        )?;
        checked_series(layout, data.view(), at, precision)
    }

    /// A row of covariates for each of these steps, if there is room for their series.
    pub fn to_covariates(self, layout: &Layout, at: Position) -> Result<Array2<f64>> {
        check_count("number of steps", self.steps, 1, MAX_STEPS - at.row)?;
        smc_core::memory::check_host(16 * self.steps as u128 * layout.width() as u128)?;
        Ok((self.covariates).map_or_else(|| Array2::zeros((self.steps, 0)), |all| all.to_owned()))
    }

    pub fn steps(self) -> usize {
        self.steps
    }
}

/// The checked series of a forecast. Its errors count the steps ahead, which are no rows of the data.
#[doc(hidden)]
pub fn future_series(
    layout: &Layout,
    horizon: Horizon,
    at: Position,
    precision: Precision,
) -> Result<Array2<f64>> {
    horizon
        .series(layout, at, precision)
        .map_err(|error| match error {
            Error::Observation {
                row,
                column,
                name,
                value,
                reason,
                ..
            } => {
                let value = match layout.time_column() == Some(column) {
                    true => layout.timing.write(value),
                    false => value.to_string(),
                };
                let ahead = row - at.row + 1;
                Error::setting(
                    "forecast",
                    format!("step {ahead} ahead, `{name}`: {value} {reason}"),
                )
            }
            other => other,
        })
}

#[doc(hidden)]
pub fn has_gaps(data: ArrayView2<f64>) -> bool {
    data.iter().any(|value| value.is_nan())
}

/// What a model's programs read at each row of its data: the observations and covariates, and what it
/// takes from the times.
///
/// # Errors
/// If the model cannot take a row at this precision.
#[doc(hidden)]
pub fn model_series(
    model: &StateSpaceModel,
    data: &(impl Series + ?Sized),
    precision: Precision,
) -> Result<Array2<f64>> {
    let (data, layout) = (data.as_rows(), model.layout());
    check_count("number of steps", data.nrows(), 0, MAX_STEPS)?;
    checked_series(layout, data, Position::default(), precision)
}

fn checked_series(
    layout: &Layout,
    data: ArrayView2<f64>,
    mut at: Position,
    precision: Precision,
) -> Result<Array2<f64>> {
    layout.check(data, at, precision)?;
    let width = layout.series_width(data, at);
    if width > layout.width() {
        // An algorithm copies the tails, to put its own inputs before them.
        smc_core::memory::check_host(2 * 8 * data.nrows() as u128 * width as u128)?;
    }
    Ok(layout.series(data, &mut at))
}
