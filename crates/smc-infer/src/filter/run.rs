//! A filter with all its data at hand.

use ndarray::{ArrayView2, s};
use smc_core::backend::{Column, Moments, with_fallback};
use smc_core::{Backend, BackendInfo, Error, History, Result, Sampler, Trace};
use smc_engine::summary::replicates::log_mean;
use smc_engine::{RowResults, Series, has_gaps, model_series};

use super::builder::ParticleFilter;
use super::method::FilterMethod;
use super::online::OnlineFilter;
use super::summary_pass::SummaryPass;
use crate::twist::Twist;

impl ParticleFilter {
    /// Checks and allocates a run, to be advanced as a [`Sampler`] with one iteration for each row.
    pub fn start<'a>(
        &self,
        backend: &impl Backend,
        data: &'a (impl Series + ?Sized),
    ) -> Result<FilterRun<'a>> {
        let mut filter = self.clone();
        filter.model = self.model.for_data(data.as_rows())?;
        filter.check_stepped()?;
        with_fallback(backend, |backend| {
            FilterRun::new(filter.clone(), backend, data.as_rows())
        })
    }
}

/// A filter that advances a step at a time, with the same bits as one call of
/// [`ParticleFilter::run`]. Its history pools the replicates as [`FilterResult`](crate::FilterResult) does. That of a
/// twisted filter has no moments.
pub struct FilterRun<'a> {
    pub(crate) filter: ParticleFilter,
    pub(super) data: ArrayView2<'a, f64>,
    pub(super) online: OnlineFilter,
    pub(super) twist: Option<Twist>,
    /// Only in the second pass of a twisted filter.
    summary_pass: Option<SummaryPass>,
    history: History,
}

impl<'a> FilterRun<'a> {
    pub(crate) fn new(
        filter: ParticleFilter,
        backend: &dyn Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let is_twisted = filter.chosen_method() == FilterMethod::Twisted;
        filter.settings.summary_options().check()?;
        let first_pass = match is_twisted {
            true => filter.without_summaries(),
            false => filter.clone(),
        };
        let step = first_pass.compiled_step()?;
        let mut online = OnlineFilter::new(first_pass, &step, backend, data.nrows())?;
        online.check(data)?;
        online.check_forecast(&filter, data)?;
        online.system.prepare(has_gaps(data))?;
        let learn = || {
            let series = model_series(&filter.model, &data, backend.precision())?;
            let chosen = online.system.ensemble.backend();
            Twist::learn(&filter.model, &*chosen, series.view(), online.result.seed())
        };
        Ok(Self {
            twist: is_twisted.then(learn).transpose()?,
            summary_pass: None,
            history: empty_history(&online),
            filter,
            data,
            online,
        })
    }

    /// The second pass of a twisted filter, which gives the summaries.
    pub(super) fn for_summaries(
        filter: ParticleFilter,
        backend: &dyn Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let (pass, online) = SummaryPass::new(&filter, backend, data)?;
        Ok(Self {
            twist: None,
            summary_pass: Some(pass),
            history: empty_history(&online),
            filter,
            data,
            online,
        })
    }

    /// Where it runs.
    pub fn backend(&self) -> &BackendInfo {
        self.online.system.ensemble.info()
    }

    pub(crate) fn read(&mut self, column: Column, replicate: usize) -> Result<Vec<f64>> {
        self.online.system.ensemble.read(column, replicate)
    }

    /// Goes back to before the first step.
    pub(crate) fn reseed(&mut self, seed: u64) -> Result<()> {
        self.history = empty_history(&self.online);
        self.online.restart(seed)
    }

    pub(super) fn rows_left(&self) -> usize {
        self.data.nrows() - self.online.result.rows.rows()
    }

    /// Leaves the history behind, which for a large batch saves most of the host's work.
    pub(super) fn advance(&mut self, steps: usize) -> Result<()> {
        self.advance_with(steps, |_, _, _| {})
    }

    fn advance_with(
        &mut self,
        steps: usize,
        record: impl Fn(&mut History, &RowResults, bool),
    ) -> Result<()> {
        let (next, left) = (self.online.result.rows.rows(), self.rows_left());
        if steps > left {
            let reason = format!("{steps} were asked for, but the data have {left} more");
            return Err(Error::setting("number of steps", reason));
        }
        if let Some(pass) = &mut self.summary_pass {
            return pass.advance(&mut self.online, self.data, next..next + steps);
        }
        let after_row =
            |results: &RowResults, resampled| record(&mut self.history, results, resampled);
        let rows = s![next..next + steps, ..];
        match &self.twist {
            None => self.online.feed_checked(self.data.slice(rows), after_row),
            Some(twist) => self.online.advance(twist.series.slice(rows), after_row),
        }
    }
}

fn empty_history(online: &OnlineFilter) -> History {
    let (mut history, names) = (History::default(), online.result.filtered().names());
    history.monitors = names.iter().map(|name| Trace::new(name)).collect();
    history
}

/// A history counts the resampling that begins a row as the end of the row before.
fn record(history: &mut History, results: &RowResults, has_resampled: bool) {
    let row = history.iterations();
    if let Some(after_last_row) = history.resampled.last_mut() {
        *after_last_row = has_resampled;
    }
    history.resampled.push(false);
    history.ess.push(results.ess()[row]);
    let log_likelihood = log_mean(&results.log_likelihoods().to_vec());
    history.log_normalizing_constant.push(log_likelihood);
    if let Ok(filtered) = results.estimates(RowResults::FILTERED) {
        for (column, trace) in history.monitors.iter_mut().enumerate() {
            let [mean, sd] = [filtered.mean(), filtered.sd()].map(|table| table[[row, column]]);
            let variance = sd * sd;
            trace.push(row, Moments { mean, variance });
        }
    }
}

impl Sampler for FilterRun<'_> {
    fn initialize(&mut self) -> Result<()> {
        self.reseed(self.online.result.seed())?;
        self.advance_with(1, record)
    }

    fn iterate(&mut self, iterations: usize) -> Result<()> {
        if self.online.system.check_running().is_err() {
            return Err(Error::setting(
                "call",
                "initialise the filter first, and again after an error",
            ));
        }
        self.advance_with(iterations, record)
    }

    fn history(&self) -> &History {
        &self.history
    }
}
