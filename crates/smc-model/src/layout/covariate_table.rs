//! Covariates that have times of their own, between which they are interpolated linearly.

use ndarray::{Array2, ArrayView2, Axis};
use smc_core::{Error, Precision, Result};

use crate::calendar::TimeUnit;

/// A covariate's first and last lines reach on by this share of their length, since times are saved
/// rounded.
const OVERHANG: f64 = 2e-3;

/// The rows of a covariate table: a view of an array, or a table that was read from a file, which knows
/// whether its times are dates.
#[derive(Clone, Copy, Debug)]
pub struct TableRows<'a> {
    #[doc(hidden)]
    pub values: ArrayView2<'a, f64>,
    #[doc(hidden)]
    pub unit: Option<TimeUnit>,
}

impl<'a> From<ArrayView2<'a, f64>> for TableRows<'a> {
    fn from(values: ArrayView2<'a, f64>) -> Self {
        Self { values, unit: None }
    }
}

/// A checked table.
#[derive(Debug)]
pub struct CovariateTable {
    /// In time order: the time, then each covariate.
    pub rows: Array2<f64>,
    curves: Vec<Curve>,
}

/// The values that one covariate has, and their rising times.
#[derive(Debug)]
struct Curve {
    times: Vec<f64>,
    values: Vec<f64>,
    largest: f64,
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::setting("covariate table", reason))
}

impl CovariateTable {
    pub(crate) fn new(table: ArrayView2<f64>, names: &[String]) -> Result<Self> {
        if names.is_empty() {
            return refuse("the model interpolates no covariate".to_owned());
        } else if table.ncols() != names.len() + 1 {
            let (found, names) = (table.ncols(), names.join(", "));
            return refuse(format!(
                "it has {found} columns, but needs the time and then {names}"
            ));
        }
        let is_bad = |&((_, column), x): &((usize, usize), &f64)| {
            x.is_infinite() || column == 0 && x.is_nan()
        };
        if let Some(((row, column), x)) = table.indexed_iter().find(is_bad) {
            let name = column
                .checked_sub(1)
                .map_or("the time".to_owned(), |k| format!("`{}`", names[k]));
            return refuse(format!("{name} is {x} in row {}", row + 1));
        }
        let (times, mut order) = (table.column(0), Vec::from_iter(0..table.nrows()));
        order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        if let Some(&[a, b]) = order.array_windows().find(|&&[a, b]| times[a] == times[b]) {
            return refuse(format!(
                "rows {} and {} both have the time {}",
                a + 1,
                b + 1,
                times[a]
            ));
        }
        let rows = table.select(Axis(0), &order);
        let curve = |(column, name): (usize, &String)| {
            let points = rows.rows().into_iter().map(|row| (row[0], row[column]));
            let (times, values): (Vec<_>, Vec<_>) =
                points.filter(|point| !point.1.is_nan()).unzip();
            match values.iter().map(|value| value.abs()).reduce(f64::max) {
                Some(largest) => Ok(Curve {
                    times,
                    values,
                    largest,
                }),
                None => refuse(format!("`{name}` has no value")),
            }
        };
        let curves = (1..).zip(names).map(curve).collect::<Result<_>>()?;
        Ok(Self { rows, curves })
    }

    pub(super) fn check_precision(&self, names: &[String], precision: Precision) -> Result<()> {
        let overflows = |(curve, _): &(&Curve, _)| precision.round(curve.largest).is_infinite();
        match self.curves.iter().zip(names).find(overflows) {
            Some((_, name)) => refuse(format!("`{name}` is too large for {precision}; use f64")),
            None => Ok(()),
        }
    }

    /// The times of a covariate's first and last values.
    pub(super) fn span(&self, column: usize) -> [f64; 2] {
        let times = &self.curves[column].times;
        [times[0], times[times.len() - 1]]
    }

    pub(super) fn covers(&self, column: usize, time: f64) -> bool {
        let (times, [first, last]) = (&self.curves[column].times, self.span(column));
        let (second, last_but_one) = (
            times[1.min(times.len() - 1)],
            times[times.len().saturating_sub(2)],
        );
        (first - OVERHANG * (second - first)..=last + OVERHANG * (last - last_but_one))
            .contains(&time)
    }

    /// A covariate as a function of times that do not fall, from `start` on. It is level past its ends.
    pub(super) fn reader(&self, column: usize, start: f64) -> impl FnMut(f64) -> f64 {
        let Curve { times, values, .. } = &self.curves[column];
        let mut next = times.partition_point(|&known| known <= start);
        move |time| {
            while times.get(next).is_some_and(|&known| known <= time) {
                next += 1;
            }
            if next == 0 || next == times.len() {
                return values[next.saturating_sub(1)];
            }
            let share = (time - times[next - 1]) / (times[next] - times[next - 1]);
            values[next - 1] + share * (values[next] - values[next - 1])
        }
    }
}
