//! Makes the series that a model's programs read from checked rows of data.

use ndarray::{Array2, ArrayView1, ArrayView2, s};
use smc_core::graph::Op;

use super::whitening::Factors;
use super::{Layout, Position, SeriesEntry};
use crate::Real;
use crate::recorder::record;

/// The most rows in a part of the series, and the most entries if it has several rows.
const ROWS_AT_ONCE: usize = 2048;
const ENTRIES_AT_ONCE: usize = 1 << 21;

/// The entry of the row that is `offset` after the place `base`.
pub(crate) fn tail_entry(base: Real, offset: usize) -> Real {
    record([base], |graph, [base]| {
        graph.push(Op::SeriesAt(base, offset as u32))
    })
}

impl Layout {
    /// The width of the series for these rows, which is that of its longest row.
    pub fn series_width(&self, data: ArrayView2<f64>, at: Position) -> usize {
        let widths = self
            .positioned(&data, at)
            .map(|(row, at)| self.row_width(row, at));
        widths.max().unwrap_or(self.width())
    }

    /// The series for checked rows, a few at a time, so that long tails take little memory.
    pub fn series_in_parts(
        &self,
        data: ArrayView2<f64>,
        mut at: Position,
    ) -> impl Iterator<Item = Array2<f64>> {
        let mut done = 0;
        std::iter::from_fn(move || {
            let (rest, mut widest) = (data.slice(s![done.., ..]), 0);
            let fitting = (1..=ROWS_AT_ONCE)
                .zip(self.positioned(&rest, at))
                .take_while(|&(rows, (row, at))| {
                    widest = widest.max(self.row_width(row, at));
                    rows == 1 || rows * widest <= ENTRIES_AT_ONCE
                });
            let count = fitting.count();
            done += count;
            (count > 0).then(|| self.series(rest.slice(s![..count, ..]), &mut at))
        })
    }

    /// The series for checked rows. It moves `at` past them.
    pub fn series(&self, data: ArrayView2<f64>, at: &mut Position) -> Array2<f64> {
        let mut series = Array2::zeros((data.nrows(), self.series_width(data, *at)));
        let table = self.table.as_deref();
        let mut writers = Vec::from_iter(self.loops.iter().map(|steps| steps.writer(table)));
        let mut factors = Vec::from_iter(self.whitenings.iter().map(Factors::new));
        let (mut step_starts, mut factor_starts) = (vec![0; writers.len()], vec![0; factors.len()]);
        for (row, entries) in data.rows().into_iter().zip(series.rows_mut()) {
            let entries = entries
                .into_slice()
                .expect("a new array's rows are contiguous");
            let (interval, mut end) = (self.interval(row, *at), self.width());
            for ((steps, write), start) in self.loops.iter().zip(&mut writers).zip(&mut step_starts)
            {
                (*start, end) = (end, end + steps.count(interval) * steps.stride());
                write(interval, &mut entries[*start..end]);
            }
            for (factors, start) in factors.iter_mut().zip(&mut factor_starts) {
                let tail = factors.move_to(row);
                (*start, end) = (end, end + tail.len());
                entries[*start..end].copy_from_slice(tail);
            }
            for (entry, slot) in entries.iter_mut().zip(&self.slots) {
                *entry = match *slot {
                    SeriesEntry::Observation(k) => row[k],
                    SeriesEntry::Covariate(k) => row[self.observation_names.len() + k],
                    SeriesEntry::Elapsed => interval.elapsed,
                    SeriesEntry::Date(part) => part.of(interval.end),
                    SeriesEntry::Interpolated(column, moment) => {
                        let time = interval.at(moment);
                        table.map_or(f64::NAN, |table| table.reader(column, time)(time))
                    }
                    SeriesEntry::StepCount(k) => self.loops[k].count(interval) as f64,
                    SeriesEntry::StepLength(k) => self.loops[k].dt(interval),
                    SeriesEntry::StepStride(k) => self.loops[k].stride() as f64,
                    SeriesEntry::StepsStart(k) => step_starts[k] as f64,
                    SeriesEntry::PresentCount(k) => self.whitenings[k].present(row).count() as f64,
                    SeriesEntry::LogConstant(k) => factors[k].log_constant(),
                    SeriesEntry::FactorStart(k) => factor_starts[k] as f64,
                };
            }
            *at = self.after(row, *at);
        }
        series
    }

    fn row_width(&self, row: ArrayView1<f64>, at: Position) -> usize {
        let of_steps =
            (self.loops.iter()).map(|steps| steps.count(self.interval(row, at)) * steps.stride());
        let of_factors = self.whitenings.iter().map(|factor| factor.tail_length(row));
        self.width() + of_steps.chain(of_factors).sum::<usize>()
    }
}
