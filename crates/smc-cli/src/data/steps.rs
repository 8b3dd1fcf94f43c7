//! What the steps of a run are called: those of its data, then those of any forecast.

use smc::data::Dataset;

use crate::failure::{Failure, Result};

/// Steps count from 0.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    /// None for a simulation that has only a length.
    pub past: Option<&'a Dataset>,
    pub future: Option<&'a Dataset>,
}

impl<'a> Steps<'a> {
    /// The header of the column that dates the steps, if there is one.
    pub fn label_name(self) -> Option<&'a str> {
        self.past?.label_name()
    }

    /// In the file's form.
    pub fn label(self, step: usize) -> Option<&'a str> {
        self.locate(step).and_then(|(rows, row)| rows.label(row))
    }

    /// As ISO 8601 writes it, if it is a date.
    pub fn iso_label(self, step: usize) -> Option<String> {
        self.locate(step)
            .and_then(|(rows, row)| rows.iso_label(row))
    }

    /// Those of all the steps after the data, if they are known.
    pub fn future_labels(self) -> Option<Vec<&'a str>> {
        let future = self.future?;
        (0..future.values().nrows())
            .map(|row| future.label(row))
            .collect()
    }

    /// The first step at or after a date, or the step of this number if there are no dates.
    pub fn at(self, date: &str, option: &str) -> Result<usize> {
        let refuse = |reason: &dyn ToString| {
            Failure::usage(format_args!("{option}: {}", reason.to_string()))
        };
        let Some(past) = self.past else {
            let step = date
                .parse::<usize>()
                .ok()
                .and_then(|step| step.checked_sub(1));
            return step.ok_or_else(|| refuse(&format!("`{date}` is not the number of a step")));
        };
        let later = |future: &Dataset| Ok(past.values().nrows() + future.step_at(date)?);
        let found = past
            .step_at(date)
            .or_else(|error| self.future.map_or(Err(error), later));
        found.map_err(|error| refuse(&error))
    }

    fn locate(self, step: usize) -> Option<(&'a Dataset, usize)> {
        match step.checked_sub(self.past?.values().nrows()) {
            None => Some((self.past?, step)),
            Some(ahead) => Some((self.future?, ahead)),
        }
    }
}
