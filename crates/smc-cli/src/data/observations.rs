//! The data of a run, and its messages restated in terms of the file.

use std::fmt;

use ndarray::Array2;
use smc::Error;
use smc::data::{DataWarning, Dataset};

use crate::failure::Failure;

/// Observations that remember where in their file they stand.
pub struct Observations {
    /// One row for each step: the observations, then the covariates. NaN is missing.
    pub values: Array2<f64>,
    pub warnings: Vec<String>,
    pub are_log_returns: bool,
    file: String,
    data: Dataset,
    /// How many columns come before the covariates.
    observed: usize,
}

impl Observations {
    pub(super) fn new(file: String, data: Dataset, observed: usize, are_log_returns: bool) -> Self {
        let remark = |warning: &DataWarning| {
            let advice = match warning {
                DataWarning::RowNames { .. } => "; list it in --covariates if it is",
                _ => "",
            };
            let joint = if warning.line().is_some() { ',' } else { ':' };
            format!("{file}{joint} {warning}{advice}")
        };
        Self {
            values: data.values().to_owned(),
            warnings: data.warnings().iter().map(remark).collect(),
            are_log_returns,
            file,
            data,
            observed,
        }
    }

    /// The headers over `values`.
    pub fn names(&self) -> Vec<&str> {
        self.data.names().iter().map(String::as_str).collect()
    }

    /// The header of the column that dates the steps, if there is one.
    pub fn label_name(&self) -> Option<&str> {
        self.data.label_name()
    }

    pub fn label(&self, step: usize) -> Option<&str> {
        self.data.label(step)
    }

    /// The file and line of a step.
    pub fn place(&self, step: usize) -> String {
        match self.data.line(step) {
            Some(line) => format!("{}, line {line}", self.file),
            None => self.file.clone(),
        }
    }

    /// Restates an error about a step or an observation in terms of the file.
    pub fn locate(&self, error: Error) -> Failure {
        match error {
            Error::Collapse { step, .. }
            | Error::Particle { step, .. }
            | Error::Summary { step, .. }
                if step < self.values.nrows() =>
            {
                Failure::file(self.place(step), error)
            }
            other => self.data.locate(other).into(),
        }
    }

    /// A warning about a step, with where in the file that is.
    pub fn locate_warning(&self, warning: &smc::Warning) -> String {
        match warning.step() {
            Some(step) => format!("{}: {warning}", self.place(step)),
            None => warning.to_string(),
        }
    }

    /// A failure of the file as a whole.
    pub fn error(&self, reason: impl fmt::Display) -> Failure {
        Failure::file(&self.file, reason)
    }
}

impl fmt::Display for Observations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} steps", self.values.nrows())?;
        if self.observed > 0 {
            write!(f, " of {}", self.names()[..self.observed].join(" and "))?;
        }
        match self.values.iter().filter(|value| value.is_nan()).count() {
            0 => {}
            missing => write!(f, ", {missing} missing")?,
        }
        f.write_str(if self.are_log_returns {
            " (log returns)"
        } else {
            ""
        })
    }
}
