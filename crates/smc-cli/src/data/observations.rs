//! The data of a run, and its messages restated in terms of the file.

use std::fmt;

use ndarray::Array2;
use serde_json::{Value, json};
use smc::Error;
use smc::data::Dataset;

use super::model_files::{FilesRead, located};
use crate::failure::Failure;
use crate::ranks::remark;

/// Observations that remember where in their file they stand.
pub struct Observations {
    /// One row for each step: the observations, then the covariates. NaN is missing.
    pub values: Array2<f64>,
    pub warnings: Vec<String>,
    pub are_log_returns: bool,
    /// Notes on the model's files. Their warnings are among `warnings`.
    other_notes: Vec<String>,
    file: String,
    data: Dataset,
    /// How many columns come before the covariates.
    observed: usize,
}

impl Observations {
    pub(super) fn new(
        file: String,
        data: Dataset,
        observed: usize,
        are_log_returns: bool,
        files: &FilesRead,
    ) -> Self {
        Self {
            values: data.values().to_owned(),
            warnings: (files.warnings.iter().cloned())
                .chain(located(&file, data.warnings()))
                .collect(),
            other_notes: files.notes.clone(),
            are_log_returns,
            file,
            data,
            observed,
        }
    }

    /// Says what was done to the file, and what may have been misread.
    pub fn remark(&self) {
        (self.other_notes.iter()).for_each(|note| remark("note", note));
        for note in self.data.notes() {
            remark("note", format_args!("{}: {note}", self.file));
        }
        (self.warnings.iter()).for_each(|warning| remark("warning", warning));
    }

    /// The JSON keys that describe the data of any run.
    pub fn keys(&self) -> Value {
        json!({ "columns": self.names(), "notes": ([&self.other_notes, self.data.notes()].concat()) })
    }

    /// Those that describe a time series too.
    pub fn series_keys(&self) -> Value {
        let (mut keys, steps) = (self.keys(), self.values.nrows());
        keys["steps"] = steps.into();
        keys["time_step"] = self.data.step().into();
        keys["dates"] = json!(
            (0..steps)
                .map(|step| self.label(step))
                .collect::<Option<Vec<_>>>()
        );
        keys
    }

    pub fn dataset(&self) -> &Dataset {
        &self.data
    }

    /// This many steps after the data, or as many as the `table` of their covariates has.
    pub fn future(
        &self,
        steps: Option<usize>,
        table: Option<&Dataset>,
    ) -> Result<Dataset, Failure> {
        match table {
            Some(table) => (self.data.future_from(table, steps))
                .map_err(|error| Failure::File(error.to_string())),
            None => self
                .data
                .future(steps.unwrap_or(0))
                .map_err(|error| match error {
                    Error::Setting {
                        name: "forecast",
                        reason,
                        ..
                    } => {
                        Failure::usage(format_args!("{reason}; give a table of them with --future"))
                    }
                    other => other.into(),
                }),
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
        match (self.data.line(step), self.label(step)) {
            (Some(line), _) => format!("{}, line {line}", self.file),
            (None, Some(date)) if !date.is_empty() => format!("{}, at {date}", self.file),
            _ => self.file.clone(),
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
            Error::CheckpointMismatch { ref what, .. } if what.ends_with("data") => {
                let cause = "the file or the options for reading it have changed, or an earlier \
                             release read it otherwise, as in the order of its rows";
                Failure::File(format!("{error}. Here {cause}"))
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
        if let (Some(step), Some((first, last))) = (
            self.data.step(),
            self.label(0).zip(self.label(self.values.nrows() - 1)),
        ) {
            write!(f, ", {first} to {last} by {step}")?;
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
