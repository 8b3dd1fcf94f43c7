//! Refuses rows of data that a model cannot take.

use ndarray::{ArrayView1, ArrayView2};
use smc_core::graph::{MAX_RUN_TIME_COUNT, index_below};
use smc_core::{Error, Precision, Result};

use super::{Layout, Moment, Position, SeriesEntry};
use crate::{Support, calendar};

/// How far observed proportions may be from summing to 1.
const SIMPLEX_TOLERANCE: f64 = 1e-6;
/// With this many entries for its sub-steps, the places in a row are still exact in f32.
const MAX_TAIL: usize = 1 << 23;

impl Layout {
    /// Refuses rows that the model cannot take.
    pub fn check(&self, data: ArrayView2<f64>, at: Position, precision: Precision) -> Result<()> {
        let names = || self.observation_names.iter().chain(&self.covariate_names);
        if data.ncols() != self.columns() {
            let reason = format!(
                "each row has {} values, but the model takes {}: {}",
                data.ncols(),
                self.columns(),
                Vec::from_iter(names().cloned()).join(", ")
            );
            return Err(Error::setting("data", reason));
        }
        if data.nrows() > 0 {
            self.check_table(precision)?;
        }
        for (row, at) in self.positioned(&data, at) {
            if let Some((column, reason)) = self.objection(row, at, precision) {
                let name = names().nth(column).map_or("", String::as_str);
                return Err(Error::observation(
                    at.row,
                    column,
                    name,
                    row[column],
                    &reason,
                ));
            }
        }
        Ok(())
    }

    fn objection(
        &self,
        row: ArrayView1<f64>,
        at: Position,
        precision: Precision,
    ) -> Option<(usize, String)> {
        let mut columns = 0..0;
        for &(support, length) in &self.supports {
            columns = columns.end..columns.end + length;
            let objection = |k| Some((k, support.objection(row[k], precision)?));
            if let Some(found) = columns.clone().find_map(objection) {
                return Some(found);
            }
            if matches!(support, Support::Simplex) {
                let sum: f64 = columns.clone().map(|k| row[k]).sum();
                if (sum - 1.0).abs() > SIMPLEX_TOLERANCE {
                    return Some((
                        columns.end - 1,
                        format!("brings the proportions to {sum}, not 1"),
                    ));
                }
            }
        }
        if let Some(&column) = self.carried_columns.iter().find(|&&k| row[k].is_nan()) {
            let reason = "is missing, but the model carries it to the next row; have the model select a stand-in, such as its mean, where it is NaN";
            return Some((column, reason.to_owned()));
        }
        for factor in &self.factors {
            let (column, count) = (columns.end + factor.covariate, factor.levels.len());
            if index_below(row[column], count as u32).is_none() {
                return Some((
                    column,
                    format!(
                        "is not a whole number from 0 and below {count}, as that of a factor's level is"
                    ),
                ));
            }
        }
        let objection = |k: usize| match row[k].is_nan() {
            true => Some((
                k,
                "is missing, which a covariate or time may not be".to_owned(),
            )),
            false => Some((k, Support::Real.objection(row[k], precision)?)),
        };
        (columns.end..row.len()).find_map(objection).or_else(|| {
            let column = self.time_column()?;
            if self.timing.takes_dates == Some(true) && calendar::moment(row[column]).is_none() {
                return Some((column, "is no date, as days since 1970-01-01".to_owned()));
            }
            Some((column, self.objection_to_time(row, at)?))
        })
    }

    fn objection_to_time(&self, row: ArrayView1<f64>, at: Position) -> Option<String> {
        let interval = self.interval(row, at);
        if interval.elapsed < 0.0 {
            return Some("is earlier than the time before it".to_owned());
        }
        let mut entries = 0;
        for steps in &self.loops {
            let count = steps.count(interval);
            entries += count.saturating_mul(steps.stride()).min(MAX_TAIL + 1);
            if count > MAX_RUN_TIME_COUNT as usize || entries > MAX_TAIL {
                return Some(format!(
                    "is {} after the time before it, which takes {count} sub-steps of {}; the limit for \
                     a row is 2^16, and 2^23 values for them to read",
                    interval.elapsed, steps.max_dt
                ));
            }
        }
        let table = self.table.as_ref()?;
        let at_rows = self.slots.iter().filter_map(|slot| match *slot {
            SeriesEntry::Interpolated(_, Moment::Initial) if at.time.is_some() => None,
            SeriesEntry::Interpolated(column, moment) => Some((column, interval.at(moment))),
            _ => None,
        });
        let at_steps = (self.loops.iter()).flat_map(|steps| steps.table_reads(interval));
        let mut reads = at_rows.chain(at_steps);
        let (column, time) = reads.find(|&(column, time)| !table.covers(column, time))?;
        let write = |time: f64| self.timing.write(time);
        let (name, [first, last]) = (
            &self.interpolated_names[column],
            table.span(column).map(write),
        );
        Some(format!(
            "needs `{name}` at time {}, but the covariate table has it only from {first} to {last}",
            write(time)
        ))
    }

    fn check_table(&self, precision: Precision) -> Result<()> {
        match (&self.table, &self.interpolated_names[..]) {
            (_, []) => Ok(()),
            (Some(table), names) => table.check_precision(names, precision),
            (None, names) => {
                let reason = format!(
                    "none is set, but the model interpolates {}",
                    names.join(", ")
                );
                Err(Error::setting("covariate table", reason))
            }
        }
    }
}
