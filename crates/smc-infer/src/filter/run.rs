//! A filter with all its data at hand.

use ndarray::{ArrayView2, s};
use smc_core::backend::{Column, Moments, Report};
use smc_core::{Backend, BackendInfo, Error, History, Result, Sampler, Trace};

use super::plan::Plan;
use super::{FilterMethod, FilterResult, OnlineFilter, ParticleFilter};
use crate::series::has_gaps;
use crate::twist::Twist;

/// A filter that advances a step at a time, with the same bits as one call of
/// [`ParticleFilter::run`]. Its history pools the replicates as [`FilterResult`] does. That of a
/// twisted filter has no moments.
pub struct FilterRun<'a> {
    settings: ParticleFilter,
    pub(super) data: ArrayView2<'a, f64>,
    pub(super) filter: OnlineFilter,
    twist: Option<Twist>,
    history: History,
}

impl<'a> FilterRun<'a> {
    pub(crate) fn new(
        settings: ParticleFilter,
        backend: &(impl Backend + ?Sized),
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let is_twisted = settings.method == FilterMethod::Twisted;
        settings.extras.check()?;
        let own = if is_twisted {
            settings.without_summaries()
        } else {
            settings.clone()
        };
        let plan = Plan::new(&own, None)?;
        let mut filter = OnlineFilter::new(own, plan, backend, data.nrows())?;
        filter.check(data)?;
        filter.check_forecast(&settings)?;
        filter.compile(has_gaps(data))?;
        let twist = is_twisted.then(|| {
            Twist::learn(
                &settings.model,
                &*filter.ensemble.backend(),
                data,
                filter.result.seed(),
            )
        });
        Ok(Self {
            twist: twist.transpose()?,
            history: empty_history(&filter),
            settings,
            data,
            filter,
        })
    }

    /// The result of the steps so far.
    pub fn finish(self) -> Result<FilterResult> {
        self.finish_with(|bootstrap, twisted| bootstrap.advance(twisted.ess().len()))
    }

    /// `complete` runs the bootstrap pass of a twisted filter, and is shown the twisted one's result.
    pub(super) fn finish_with(
        self,
        complete: impl FnOnce(&mut Self, &FilterResult) -> Result<()>,
    ) -> Result<FilterResult> {
        let backend = self.filter.ensemble.backend();
        let mut result = self.filter.finish()?;
        let Some(twist) = self.twist else {
            return Ok(result);
        };
        let rows = result.ess().len();
        if rows < self.data.nrows() {
            return Err(Error::setting(
                "call",
                "a twisted filter has no likelihood before its last row",
            ));
        }
        let bootstrap = self.settings.has_summaries().then(|| {
            let settings = self
                .settings
                .method(FilterMethod::Bootstrap)
                .seed(result.seed());
            let mut run = Self::new(settings, &*backend, self.data)?;
            complete(&mut run, &result)?;
            run.finish()
        });
        result.complete(bootstrap, twist.pilot_log_likelihood)?;
        result.elapsed += twist.elapsed;
        Ok(result)
    }

    /// Where it runs.
    pub fn backend(&self) -> &BackendInfo {
        self.filter.ensemble.info()
    }

    pub(crate) fn settings(&self) -> &ParticleFilter {
        &self.settings
    }

    pub(crate) fn read(&mut self, column: Column, replicate: usize) -> Result<Vec<f64>> {
        self.filter.ensemble.read(column, replicate)
    }

    /// Goes back to before the first step.
    pub(crate) fn reseed(&mut self, seed: u64) -> Result<()> {
        self.history = empty_history(&self.filter);
        self.filter.restart(seed)
    }

    /// Leaves the history behind, which for a large batch saves most of the host's work.
    pub(crate) fn advance(&mut self, steps: usize) -> Result<()> {
        self.advance_with(steps, |_, _, _| {})
    }

    fn advance_with(
        &mut self,
        steps: usize,
        on_pass: impl Fn(&mut History, &Report, &FilterResult),
    ) -> Result<()> {
        let next = self.filter.result.ess().len();
        let left = self.data.nrows() - next;
        if steps > left {
            let reason = format!("{steps} were asked for, but the data have {left} more");
            return Err(Error::setting("number of steps", reason));
        }
        let mut on_pass =
            |report: &Report, result: &FilterResult| on_pass(&mut self.history, report, result);
        match &self.twist {
            None => self
                .filter
                .feed_checked(self.data.slice(s![next..next + steps, ..]), on_pass),
            Some(twist) => self.filter.advance(
                twist.series(next..next + steps),
                None,
                |report, result, _| on_pass(report, result),
            ),
        }
    }
}

fn empty_history(filter: &OnlineFilter) -> History {
    let mut history = History::default();
    history.monitors.extend(
        filter
            .result
            .filtered()
            .names()
            .iter()
            .map(|name| Trace::new(name)),
    );
    history
}

fn record(history: &mut History, report: &Report, result: &FilterResult) {
    if let Some(after_last_step) = history.resampled.last_mut() {
        *after_last_step |= report.records.iter().any(|record| record.resampled);
    }
    let (step, filtered) = (history.iterations(), result.filtered());
    if step < result.ess().len() {
        history.resampled.push(false);
        history.ess.push(result.ess()[step]);
        history
            .log_normalizing_constant
            .push(result.log_likelihood());
        for (column, trace) in history.monitors.iter_mut().enumerate() {
            let (mean, sd) = (
                filtered.mean()[[step, column]],
                filtered.sd()[[step, column]],
            );
            trace.push(
                step,
                Moments {
                    mean,
                    variance: sd * sd,
                },
            );
        }
    }
}

impl Sampler for FilterRun<'_> {
    fn initialize(&mut self) -> Result<()> {
        self.reseed(self.filter.result.seed())?;
        self.advance_with(1, record)
    }

    fn iterate(&mut self, iterations: usize) -> Result<()> {
        if self.filter.check_running().is_err() {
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
