//! How some data differ from those of a fit.

use std::fmt;

use ndarray::ArrayView1;
use smc_core::{Precision, Result};
use smc_engine::{Series, model_series};

use super::result::Fit;

/// What has changed since a fit. Its `Display` says so in words.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Revision {
    /// How many rows have been added at the end.
    pub new_rows: usize,
    /// How many have gone from the end.
    pub removed_rows: usize,
    /// The rows, counted from 0, whose observations, covariates or time are no longer the same.
    pub revised_rows: Vec<usize>,
    /// Any other version of smc that made the fit, if it recorded the model's equations differently.
    pub other_release: Option<String>,
}

impl Fit {
    /// How these data, and the model's covariate table, differ from those that were fitted, if they do.
    ///
    /// # Errors
    /// If the model cannot take them.
    pub fn revision(&self, data: &(impl Series + ?Sized)) -> Result<Option<Revision>> {
        self.check_single("and only a fit of one series can be updated")?;
        let (basis, mut fitted) = (&self.basis, self.basis.model.clone());
        if let Some(table) = &basis.table {
            fitted.set_covariate_table(table.view())?;
        }
        let old = model_series(&fitted, &basis.data, Precision::F64)?;
        let new = model_series(&basis.model, data, Precision::F64)?;
        let differs = |&row: &usize| !is_same(old.row(row), new.row(row));
        let revision = Revision {
            new_rows: new.nrows().saturating_sub(old.nrows()),
            removed_rows: old.nrows().saturating_sub(new.nrows()),
            revised_rows: (0..old.nrows().min(new.nrows())).filter(differs).collect(),
            other_release: basis.other_release.clone(),
        };
        let is_unchanged = old.nrows() == new.nrows()
            && revision.revised_rows.is_empty()
            && revision.other_release.is_none();
        Ok((!is_unchanged).then_some(revision))
    }
}

/// Rows of a series are padded to the longest, and every NaN means the same.
fn is_same(old: ArrayView1<f64>, new: ArrayView1<f64>) -> bool {
    (old.iter().zip(new)).all(|(old, new)| old == new || old.is_nan() && new.is_nan())
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = |count: usize, state: &str| match count {
            0 => None,
            1 => Some(format!("1 row is {state}")),
            _ => Some(format!("{count} rows are {state}")),
        };
        let revised = (self.revised_rows.first()).and_then(|first| {
            rows(
                self.revised_rows.len(),
                &format!("revised, from step {}", first + 1),
            )
        });
        let release = (self.other_release.as_ref())
            .map(|release| format!("smc {release} recorded the model's equations differently"));
        let parts = [
            rows(self.new_rows, "new"),
            rows(self.removed_rows, "gone"),
            revised,
            release,
        ];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", and "))
    }
}
