//! The steps that follow a series, with their dates and covariates, for a forecast.

use ndarray::{Array2, Axis};
use smc_core::backend::check_count;
use smc_core::{DataProblem, Error, Result};

use super::dataset::{Dataset, TimeAxis};
use super::text::MAX_ROWS;
use crate::calendar::Times;

/// Numbers within this share of a step are the same time, since files hold them rounded.
const TOLERANCE: f64 = 0.25;
/// Dates must be within this many days too. The last day of one month is next to the first of another.
const DATE_TOLERANCE: f64 = 0.5;

impl Dataset {
    /// This many further steps, to forecast over. They have their dates, and the model's time if it has one.
    ///
    /// # Errors
    /// If the model has other covariates, or a time whose steps are uneven. [`future_from`](Self::future_from)
    /// takes those from a table.
    pub fn future(&self, steps: usize) -> Result<Self> {
        check_count("number of steps", steps, 1, MAX_ROWS)?;
        let names = &self.names[self.observed..];
        let times: Option<Vec<f64>> = (1..=steps).map(|ahead| self.forecast_time(ahead)).collect();
        let values = match (names, times) {
            ([], _) => Array2::zeros((steps, 0)),
            ([_], Some(times)) => Array2::from_shape_fn((steps, 1), |(step, _)| times[step]),
            _ => {
                let reason = format!("the future values of {} are not known", names.join(" and "));
                return Err(Error::setting("forecast", reason));
            }
        };
        Ok(self.followed_by(values))
    }

    /// The steps of a `table` of [covariates](super::Reader::read_covariates) that follow the data: this many,
    /// or all. If both have times, the table may begin earlier, and must leave no step out.
    ///
    /// # Errors
    /// If the table does not have those steps.
    pub fn future_from(&self, table: &Self, steps: impl Into<Option<usize>>) -> Result<Self> {
        let refuse = |reason: String| table.provenance.error(None, DataProblem::Step, reason);
        let (rows, last) = (
            self.values.nrows(),
            self.axis.times[self.axis.times.len() - 1],
        );
        let are_dates = [self, table].map(|one| Some(one.axis.style.as_ref()?.is_dates()));
        let (is_timed, next) = (are_dates.iter().all(Option::is_some), self.time_after(1));
        if is_timed && are_dates[0] != are_dates[1] {
            return Err(refuse(
                "one of it and the data has dates, and the other numbers".into(),
            ));
        }
        let most = if are_dates[0] == Some(true) {
            DATE_TOLERANCE
        } else {
            f64::MAX
        };
        let slack = next.map_or(0.0, |next| most.min(TOLERANCE * (next - last)));
        // A week's label is the same in both files, though each may place it on another day.
        let label = self.forecast_label(1).filter(|_| is_timed);
        let labelled = (0..table.values.nrows())
            .find(|&row| label.is_some() && table.label(row) == label.as_deref());
        let first = labelled.unwrap_or(match is_timed {
            true => table
                .axis
                .times
                .partition_point(|&time| time <= last + slack),
            false => 0,
        });
        let available = table.values.nrows() - first;
        let steps = steps.into().unwrap_or(available.max(1));
        check_count("number of steps", steps, 1, MAX_ROWS)?;
        if available < steps {
            let reason =
                format!("the forecast needs {steps} rows after the data, but it has {available}");
            return Err(refuse(reason));
        } else if !is_timed && available > rows.max(steps) {
            let reason =
                "it has more rows than the data, and no times to show which are of the future";
            return Err(refuse(reason.into()));
        }
        let chosen = Vec::from_iter(first..first + steps);
        let mut future = self.followed_by(table.values.select(Axis(0), &chosen));
        if is_timed && next.is_some() {
            let is_off = |&k: &usize| {
                (table.axis.times[first + k] - future.axis.times[k]).abs() > slack
                    && (future.label(k).is_none() || table.label(first + k) != future.label(k))
            };
            if let Some(step) = (0..steps).find(is_off) {
                let [wanted, found] = [future.iso_label(step), table.iso_label(first + step)]
                    .map(Option::unwrap_or_default);
                return Err(refuse(format!(
                    "step {} ahead is {wanted}, but its row there is for {found}; give it a row for each step, dated as the data are",
                    step + 1
                )));
            }
            // The model's time goes on evenly, however the table has rounded it.
            let times = (1..=steps).map(|ahead| self.forecast_time(ahead));
            for (step, time) in times.enumerate() {
                if let Some((column, time)) = self.clock.zip(time) {
                    future.values[[step, column]] = time;
                }
            }
        } else if is_timed {
            future.axis = TimeAxis {
                times: table.axis.times[first..first + steps].to_vec(),
                style: table.axis.style.clone(),
                previous: Some(last),
            };
            let texts: Option<_> = chosen.iter().map(|&row| table.label(row)).collect();
            future.labels = self.label_name().map(str::to_owned).zip(texts);
        }
        Ok(future)
    }

    /// Steps that have these dates, or other labels, and no values.
    #[doc(hidden)]
    pub fn of_labels(name: &str, labels: &[String]) -> Self {
        let texts = labels.iter().map(String::as_str);
        let numbers: Option<Vec<f64>> = texts.clone().map(|text| text.parse().ok()).collect();
        let mut readings = match numbers {
            Some(numbers) => Vec::from_iter(Times::of_numbers(numbers, name)),
            None => Times::of_dates(texts.clone()),
        };
        // Of day first and month first, only one is likely to rise by the shorter steps.
        readings.retain(|times| times.values.is_sorted_by(|a, b| a < b));
        let span = |times: &Times| times.values[times.values.len() - 1] - times.values[0];
        let best = readings
            .into_iter()
            .min_by(|a, b| span(a).total_cmp(&span(b)));
        Self {
            levels: Vec::new(),
            axis: best.map_or(
                TimeAxis::counting(0, labels.len()),
                |Times { values, style }| TimeAxis {
                    times: values,
                    style: Some(style),
                    previous: None,
                },
            ),
            values: Array2::zeros((labels.len(), 0)),
            provenance: Default::default(),
            names: Vec::new(),
            lines: vec![None; labels.len()],
            labels: Some((name.to_owned(), texts.collect())),
            dates: None,
            time_unit: None,
            end: None,
            step: None,
            styles: [None, None],
            observed: 0,
            clock: None,
        }
    }

    fn time_after(&self, steps: usize) -> Option<f64> {
        let (time, spacing) = self.end.filter(|_| self.axis.style.is_some())?;
        spacing.after(time, steps)
    }

    /// Further steps with these covariates, dated as the data's spacing has them.
    fn followed_by(&self, values: Array2<f64>) -> Self {
        let ahead = 1..=values.nrows();
        let times: Option<Vec<f64>> = ahead.clone().map(|ahead| self.time_after(ahead)).collect();
        let texts: Option<_> = ahead.map(|ahead| self.forecast_label(ahead)).collect();
        Self {
            levels: Vec::new(),
            axis: match times {
                Some(times) => TimeAxis {
                    times,
                    style: self.axis.style.clone(),
                    previous: self.axis.times.last().copied(),
                },
                None => TimeAxis::counting(self.values.nrows(), values.nrows()),
            },
            provenance: self.provenance.clone(),
            names: self.names[self.observed..].to_vec(),
            lines: vec![None; values.nrows()],
            labels: self.label_name().map(str::to_owned).zip(texts),
            dates: None,
            time_unit: self.time_unit,
            end: None,
            step: self.step.clone(),
            styles: [None, None],
            observed: 0,
            clock: self.clock,
            values,
        }
    }
}
