//! The series that was read, and where in its file each row stands.

use ndarray::{Array2, ArrayView2};
use smc_core::{DataProblem, Error};
use smc_engine::Series;
use smc_model::{TableRows, calendar::TimeUnit};

use super::{DataWarning, cell::shown, frame::RowOrigin};
use crate::calendar::{Spacing, Style};

/// A file's observations, then its covariates, ready for any `run`. Rows count from 0.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(crate) values: Array2<f64>,
    pub(super) provenance: RowOrigin,
    pub(super) names: Vec<String>,
    /// Of each of the model's factors.
    pub(super) levels: Vec<Vec<String>>,
    pub(super) lines: Vec<Option<usize>>,
    /// The header, and a cell for each row.
    pub(super) labels: Option<(String, csv::StringRecord)>,
    /// If the model's time is dates, its column and a cell for each row.
    pub(super) dates: Option<(usize, csv::StringRecord)>,
    /// What the model's time is.
    pub(super) time_unit: Option<TimeUnit>,
    /// The last row's time, and the time between steps.
    pub(super) end: Option<(f64, Spacing)>,
    pub(super) step: Option<String>,
    /// How the model's time, and how the labels, follow from a step's time.
    pub(super) styles: [Option<Style>; 2],
    pub(super) axis: TimeAxis,
    /// How many columns come before the covariates.
    pub(super) observed: usize,
    /// Which of the covariates is the model's time.
    pub(super) clock: Option<usize>,
}

/// When each step is.
#[derive(Clone, Debug)]
pub(super) struct TimeAxis {
    /// Without a style, these count the steps from 1.
    pub times: Vec<f64>,
    pub style: Option<Style>,
    /// The time of the step before the first, if these steps follow some data.
    pub previous: Option<f64>,
}

impl TimeAxis {
    /// For this many steps that have no times, after so many others.
    pub fn counting(before: usize, steps: usize) -> Self {
        Self {
            times: (1..=steps).map(|step| (before + step) as f64).collect(),
            style: None,
            previous: Some(before as f64),
        }
    }
}

impl Dataset {
    /// A row for each step, in time order, or for each case. NaN marks a missing observation.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }

    /// The file's headers over those columns: `V1`, `V2` and so on if it has none.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The header of the column that dates or names the rows, if there is one.
    pub fn label_name(&self) -> Option<&str> {
        self.labels.as_ref().map(|(name, _)| name.as_str())
    }

    /// A row's date, year or name, in the file's form.
    pub fn label(&self, row: usize) -> Option<&str> {
        self.labels.as_ref()?.1.get(row)
    }

    /// A row's date as ISO 8601 writes it, which R and pandas read, or else its [label](Self::label).
    pub fn iso_label(&self, row: usize) -> Option<String> {
        let dated = || {
            self.axis.style.as_ref().filter(|style| style.is_dates())?;
            let is_daily = self
                .axis
                .times
                .iter()
                .take(2)
                .all(|time| time.fract() == 0.0);
            let time = *self.axis.times.get(row)?;
            let format = if is_daily && time.fract() == 0.0 {
                "%F"
            } else {
                "%F %T"
            };
            Style::Date(format.to_owned()).write(time)
        };
        dated().or_else(|| self.label(row).map(str::to_owned))
    }

    /// The first row at or after a date, which is written as the file's or as ISO 8601's. If the rows have
    /// no times, it is a label, or else a count of the steps from 1.
    ///
    /// # Errors
    /// If it cannot be read, or lies outside the steps.
    pub fn step_at(&self, date: &str) -> smc_core::Result<usize> {
        let (
            date,
            TimeAxis {
                times,
                style,
                previous,
            },
        ) = (date.trim(), &self.axis);
        if let Some(row) = (0..times.len()).find(|&row| self.label(row) == Some(date)) {
            return Ok(row);
        }
        let text = |row: usize| (self.iso_label(row)).unwrap_or_else(|| times[row].to_string());
        let refuse = |fault: &str| {
            let (first, last) = (text(0), text(times.len() - 1));
            let reason = format!(
                "`{}` {fault} the steps, which run from {first} to {last}",
                shown(date)
            );
            Error::setting("date", reason)
        };
        let time = style.as_ref().unwrap_or(&Style::Number(None)).read(date);
        let time = time.ok_or_else(|| refuse("is not written like"))?;
        match times.partition_point(|&step| step < time) {
            row if row == times.len() => Err(refuse("comes after")),
            _ if previous.is_some_and(|previous| time <= previous) => Err(refuse("comes before")),
            row => Ok(row),
        }
    }

    /// The date that a value stands for, in the file's form, if its column is the model's time and holds dates.
    pub fn date(&self, row: usize, column: usize) -> Option<&str> {
        let (_, dates) = self.dates.as_ref().filter(|dates| dates.0 == column)?;
        dates.get(row)
    }

    /// The date this many steps after the last row, if the steps are even.
    pub fn forecast_label(&self, steps: usize) -> Option<String> {
        let (time, spacing) = self.end?;
        self.styles[1].as_ref()?.write(spacing.after(time, steps)?)
    }

    /// The model's time this many steps after the last row, if it has one and the steps are even.
    pub fn forecast_time(&self, steps: usize) -> Option<f64> {
        let ((time, spacing), style) = self.end.zip(self.styles[0].as_ref())?;
        Some(style.as_covariate(spacing.after(time, steps)?))
    }

    /// The time between steps, such as `week`, `weekday` or `0.5`, if it is even.
    pub fn step(&self) -> Option<&str> {
        self.step.as_deref()
    }

    /// A row's line in the file, counted from 1. A row added for a date left out has none.
    pub fn line(&self, row: usize) -> Option<usize> {
        *self.lines.get(row)?
    }

    /// The columns by which its rows were [chosen](super::Reader::rows_where_present).
    pub fn chosen_by(&self) -> &[String] {
        &self.provenance.chosen_by
    }

    /// What was done to make the series, such as sorting the rows or adding missing ones.
    pub fn notes(&self) -> &[String] {
        &self.provenance.notes
    }

    /// Doubts about the file. Show them to whoever made it.
    pub fn warnings(&self) -> &[DataWarning] {
        &self.provenance.warnings
    }

    /// Restates an [`Error::Observation`] from a run on these data as an [`Error::Data`], with the
    /// file's line and header. Other errors pass through.
    pub fn locate(&self, error: Error) -> Error {
        match &error {
            Error::Observation {
                row,
                column,
                value,
                reason,
                ..
            } if self.values.get([*row, *column]).is_some() => {
                let value = self
                    .date(*row, *column)
                    .map_or_else(|| format!("{value:?}"), shown);
                self.error(Some(*row), *column, format_args!("{value} {reason}"))
            }
            _ => error,
        }
    }

    pub(crate) fn error(&self, row: Option<usize>, column: usize, reason: impl ToString) -> Error {
        let (file, name) = (&self.provenance.file, shown(&self.names[column]));
        let line = row.and_then(|row| self.lines[row]);
        Error::data(file, line, Some(&name), DataProblem::Value, reason)
    }
}

impl Series for Dataset {
    fn as_rows(&self) -> ArrayView2<'_, f64> {
        self.values()
    }

    fn levels(&self) -> &[Vec<String>] {
        &self.levels
    }
}

impl<'a> From<&'a Dataset> for TableRows<'a> {
    fn from(table: &'a Dataset) -> Self {
        Self {
            values: table.values(),
            unit: table.time_unit,
        }
    }
}
