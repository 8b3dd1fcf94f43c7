//! Filters side by side in one population, each with its own parameters, data and stream.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, CowArray, Ix2, s};
use smc_core::backend::{Inputs, Report, Request, Total};
use smc_core::{Backend, Ensemble, Result};

use crate::ParticleFilter;
use crate::filter::plan::Plan;
use crate::schedule::{CHUNK_STEPS, chunks};

/// The backend holds about this many records at most, or entries of the series, at a time.
const CHUNK_NUMBERS: usize = 1 << 21;

pub(crate) struct Bank {
    pub ensemble: Ensemble,
    /// A row for each filter.
    pub parameters: Array2<f64>,
    plan: Arc<Plan>,
}

impl Bank {
    pub fn new(
        settings: &ParticleFilter,
        plan: &Arc<Plan>,
        backend: &dyn Backend,
        filters: usize,
    ) -> Result<Self> {
        let request = Request {
            scheme: settings.scheme,
            ..Request::new(filters, settings.particles, plan.columns)
        };
        let mut ensemble = Ensemble::new(backend, request, 0)?;
        ensemble.compile(&plan.usual_stages())?;
        ensemble.totals()?;
        Ok(Self {
            ensemble,
            parameters: Array2::zeros((filters, 0)),
            plan: Arc::clone(plan),
        })
    }

    pub fn filters(&self) -> usize {
        self.ensemble.request().filters
    }

    /// Runs these rows, and gives the totals since the ensemble's restart.
    ///
    /// There is one series for all the filters, or one for each. One that has ended repeats its last
    /// row. The last is the longest, and the others lack what guides the particles where it does.
    pub fn advance(&mut self, series: &[ArrayView2<f64>], rows: Range<usize>) -> Result<&[Total]> {
        let end = rows.end;
        // The last chunk's wait is the one that gives the totals.
        self.run(series, rows, |ensemble, reached| match reached < end {
            true => ensemble.totals().map(drop),
            false => Ok(()),
        })?;
        self.ensemble.totals()
    }

    /// As [`Self::advance`], but gives the report of every pass.
    pub fn reports(
        &mut self,
        series: &[ArrayView2<f64>],
        rows: Range<usize>,
    ) -> Result<Vec<Report>> {
        let mut reports = Vec::new();
        self.run(series, rows, |ensemble, _| {
            ensemble.reports().map(|more| reports.extend(more))
        })?;
        Ok(reports)
    }

    fn run(
        &mut self,
        series: &[ArrayView2<f64>],
        rows: Range<usize>,
        mut after_chunk: impl FnMut(&mut Ensemble, usize) -> Result<()>,
    ) -> Result<()> {
        let longest = &series[series.len() - 1];
        for chunk in chunks(rows, steps_at_once(self.filters(), series)) {
            let stages_at = |row: usize| self.plan.stages(row == 0, longest.row(row));
            let chunk = Vec::from_iter(chunk);
            for alike in chunk.chunk_by(|&a, &b| std::ptr::eq(stages_at(a), stages_at(b))) {
                let rows = alike[0]..alike[0] + alike.len();
                let series = interleaved(series, rows.clone());
                let inputs = Inputs {
                    parameters: self.parameters.view(),
                    series: series.view(),
                    store: None,
                };
                let steps = rows.start as u32..rows.end as u32;
                self.ensemble.run(stages_at(rows.start), steps, &inputs)?;
            }
            after_chunk(&mut self.ensemble, chunk[0] + chunk.len())?;
        }
        Ok(())
    }
}

pub(crate) fn steps_at_once(filters: usize, series: &[ArrayView2<f64>]) -> usize {
    let numbers = filters.max(series.len() * series[0].ncols());
    (CHUNK_NUMBERS / numbers).clamp(1, CHUNK_STEPS)
}

/// Each step's row of every series in turn.
pub(crate) fn interleaved<'a>(
    series: &'a [ArrayView2<f64>],
    rows: Range<usize>,
) -> CowArray<'a, f64, Ix2> {
    if let [only] = series {
        return only.slice(s![rows, ..]).into();
    }
    let mut all = Array2::zeros((rows.len() * series.len(), series[0].ncols()));
    let sources = rows.flat_map(|row| {
        series
            .iter()
            .map(move |own| own.row(row.min(own.nrows() - 1)))
    });
    for (mut target, source) in all.rows_mut().into_iter().zip(sources) {
        target.assign(&source);
    }
    all.into()
}
