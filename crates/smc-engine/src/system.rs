//! Weighted particles on a backend, and the step that moves them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ndarray::{ArrayView2, s};
use smc_core::backend::{MAX_FILTERS, Request, Store, check_count};
use smc_core::{Backend, Ensemble, Error, Particle, Result, memory};
use smc_model::StateSpaceModel;

use crate::checkpoint::{CheckpointReader, CheckpointWriter, RELEASE, schema};
use crate::inputs::{PerFilter, PerRow, Values};
use crate::results::RowResults;
use crate::rows::{CompiledStep, RowSpan};
use crate::series::MAX_STEPS;
use crate::step::Label;
use crate::summary::Summary;

/// How large a [`ParticleSystem`] is.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    filters: usize,
    particles: usize,
    rows: usize,
}

impl Size {
    /// One filter of this many particles.
    pub fn particles(particles: usize) -> Self {
        Self {
            filters: 1,
            particles,
            rows: 1,
        }
    }

    /// This many independent filters, side by side. Their summaries are pooled.
    #[must_use]
    pub fn filters(self, filters: usize) -> Self {
        Self { filters, ..self }
    }

    /// The rows that it expects to run in all, which help an automatic engine to choose.
    #[must_use]
    pub fn rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }
}

/// The host's turn within a row, where the [schedule](crate::Schedule::host) gives it one.
#[non_exhaustive]
pub struct HostTurn<'a> {
    /// Which of the schedule's turns it is.
    pub label: Label,
    /// The row, counted from 0.
    pub row: usize,
    /// What the rest of the row, and later rows, will read.
    pub parameters: &'a mut Values<PerFilter>,
    summaries: &'a [(Label, Summary)],
}

impl<'a> HostTurn<'a> {
    /// A summary that this row has taken.
    pub fn summary(&self, label: &str) -> Result<&'a Summary> {
        let found = self.summaries.iter().find(|summary| summary.0 == label);
        let reason = || format!("`{label}` has not been taken in this row");
        (found.map(|summary| &summary.1)).ok_or_else(|| Error::setting("summary", reason()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SystemState {
    WithoutParticles,
    Running,
    Failed,
}

/// Filters of weighted particles on some backend, which a [`CompiledStep`] takes from row to row.
///
/// It is a [`Particle`], so its weights can be read between rows.
pub struct ParticleSystem {
    step: Arc<CompiledStep>,
    #[doc(hidden)]
    pub ensemble: Ensemble,
    /// One row for all the filters, or one for each.
    pub parameters: Values<PerFilter>,
    #[doc(hidden)]
    pub store: Option<Arc<Store>>,
    next_row: usize,
    state: SystemState,
}

impl ParticleSystem {
    /// Allocates the particles. Filter b takes stream b of the seed.
    ///
    /// # Errors
    /// If the size is out of range or would not fit, or the first row does not begin by drawing the
    /// particles.
    pub fn new(
        backend: &(impl Backend + ?Sized),
        step: &Arc<CompiledStep>,
        size: Size,
        seed: u64,
    ) -> Result<Self> {
        step.check_start()?;
        Self::allocate(backend, step, size, seed)
    }

    /// The step need not draw its own start.
    pub(crate) fn allocate(
        backend: &(impl Backend + ?Sized),
        step: &Arc<CompiledStep>,
        size: Size,
        seed: u64,
    ) -> Result<Self> {
        check_count("number of replicates", size.filters, 1, MAX_FILTERS)?;
        let request = Request {
            scheme: step.scheme(),
            scratch: step.scratch(),
            steps: size.rows,
            step_cost: step.cost(),
            ..Request::new(size.filters, size.particles, step.inputs().columns())
        };
        let mut parameters = step.inputs().parameter_values(1);
        if let Some(model) = step.inputs().model() {
            parameters.set(
                parameters.model(),
                &model.parameter_values(backend.precision())?,
            )?;
        }
        let mut ensemble = Ensemble::new(backend, request, seed)?;
        step.join_blocks(&mut ensemble);
        Ok(Self {
            ensemble,
            parameters,
            step: Arc::clone(step),
            store: None,
            next_row: 0,
            state: SystemState::WithoutParticles,
        })
    }

    /// Gives every filter the present parameters of the step's model, which may have been set since.
    ///
    /// # Errors
    /// If it is another model, or a parameter is out of range in this precision.
    pub fn set_model_parameters(&mut self, model: &StateSpaceModel) -> Result<()> {
        if !(self.step.inputs().model()).is_some_and(|traced| traced.is_same_build(model)) {
            return Err(Error::setting(
                "model",
                "the step was traced from another one",
            ));
        }
        let values = model.parameter_values(self.backend().precision)?;
        self.parameters.set(self.parameters.model(), &values)
    }

    /// Results with no rows yet, for [`advance`](Self::advance) to add to.
    pub fn new_results(&self) -> RowResults {
        RowResults::new(&self.step, self.ensemble.request())
    }

    /// Runs the step at this many further rows of the series, or at all that are left. It calls `host`
    /// at each of the step's turns.
    ///
    /// # Errors
    /// If an input has not been set, a particle turns NaN, or every filter collapses. The results
    /// keep the rows before that, and the system cannot go on.
    pub fn advance(
        &mut self,
        series: &Values<PerRow>,
        rows: usize,
        results: &mut RowResults,
        host: impl FnMut(HostTurn) -> Result<()>,
    ) -> Result<()> {
        let series = self.step.inputs().check_series(series)?;
        if self.state == SystemState::WithoutParticles {
            self.step.check_columns()?;
        }
        let (rows_done, filters) = (results.rows(), results.log_likelihoods().len());
        if (rows_done, filters) != (self.next_row, self.filters()) {
            return Err(Error::setting(
                "results",
                "they are not those of this system's rows so far",
            ));
        }
        let start = self.next_row.min(series.nrows());
        let end = series.nrows().min(start.saturating_add(rows));
        self.advance_with(
            &[series.slice(s![start..end, ..])],
            results,
            host,
            |_, _| {},
        )
    }

    /// Goes back to before the first row, with one stream of the seed for each filter. Filters on
    /// different streams are independent.
    pub fn restart(&mut self, seed: u64, streams: impl IntoIterator<Item = u64>) -> Result<()> {
        let streams = Vec::from_iter(streams.into_iter().take(self.filters() + 1));
        check_count(
            "number of streams",
            streams.len(),
            self.filters(),
            self.filters(),
        )?;
        (self.next_row, self.state) = (0, SystemState::WithoutParticles);
        self.ensemble.restart_on_streams(seed, streams.into_iter())
    }

    /// The number of the next row.
    pub fn next_row(&self) -> usize {
        self.next_row
    }

    /// Writes its particles, its parameters and its `results` so far, between rows.
    pub fn save(&mut self, results: &RowResults, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&schema::System {
            step: (RELEASE.to_owned(), self.step.digest()),
            pass: results.saved(),
            inputs: self.parameters.table().iter().copied().collect(),
        })?;
        self.save_particles(file)
    }

    /// Reads what [`save`](Self::save) wrote, and gives the results. The system must be new, or just
    /// restarted on the streams that it then had.
    ///
    /// # Errors
    /// If the step's programs or the size are not the saved ones.
    pub fn restore(&mut self, file: &mut CheckpointReader) -> Result<RowResults> {
        let schema::System {
            step: (release, saved),
            pass,
            inputs,
        } = file.item()?;
        if release == RELEASE && saved != self.step.digest() {
            return Err(file.mismatch("digest of the step", saved, self.step.digest()));
        }
        self.restore_particles(file, pass.ess.len())?;
        self.parameters.restore(inputs)?;
        let mut results = self.new_results();
        results.restore(pass);
        Ok(results)
    }
}

#[doc(hidden)]
impl ParticleSystem {
    pub fn save_particles(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.population(&mut self.ensemble)
    }

    /// `next_row` is the row that was next when they were saved.
    pub fn restore_particles(
        &mut self,
        file: &mut CheckpointReader,
        next_row: usize,
    ) -> Result<()> {
        file.population(&mut self.ensemble)?;
        if next_row > 0 {
            self.ensemble.finish_import()?;
            self.go_to(next_row);
        }
        Ok(())
    }

    pub fn step(&self) -> &Arc<CompiledStep> {
        &self.step
    }

    /// Does the compiling, before anything has run.
    pub fn prepare(&mut self, has_gaps: bool) -> Result<()> {
        self.step.prepare(&mut self.ensemble, true, has_gaps)
    }

    /// Refuses further rows whose results would not fit.
    pub fn check_rows(&self, rows: usize) -> Result<()> {
        check_count("number of steps", rows, 0, MAX_STEPS - self.next_row)?;
        memory::check_host(self.step.bytes_per_row() * rows as u128)
    }

    /// For particles that the caller loads.
    pub fn go_to(&mut self, row: usize) {
        (self.next_row, self.state) = (row, SystemState::Running);
    }

    /// A copy of the particles that goes on by this step, which may give them more columns.
    pub fn fork(&mut self, step: &Arc<CompiledStep>, seed: u64) -> Result<Self> {
        self.check_not_failed()?;
        let mut ensemble = self.ensemble.fork(step.inputs().columns(), seed)?;
        ensemble.reserve_scratch(step.scratch())?;
        Ok(Self {
            ensemble,
            step: Arc::clone(step),
            parameters: self.parameters.clone(),
            store: None,
            ..*self
        })
    }

    /// As [`Self::advance`], with one series for all the filters, or one of the same rows for each.
    /// `after_row` is told whether each row resampled.
    pub fn advance_with(
        &mut self,
        series: &[ArrayView2<f64>],
        results: &mut RowResults,
        host: impl FnMut(HostTurn) -> Result<()>,
        after_row: impl FnMut(&RowResults, bool),
    ) -> Result<()> {
        self.check_not_failed()?;
        if series[0].nrows() == 0 {
            return Ok(());
        }
        let (step, first) = (Arc::clone(&self.step), self.next_row);
        let is_start =
            std::mem::replace(&mut self.state, SystemState::Failed) != SystemState::Running;
        self.record(&step, (first, is_start), series, results, host, after_row)?;
        self.go_to(first + series[0].nrows());
        Ok(())
    }

    /// The results of another step, which only looks at the particles, at rows numbered from `first`.
    pub fn look(
        &mut self,
        step: &CompiledStep,
        first: usize,
        series: ArrayView2<f64>,
    ) -> Result<RowResults> {
        self.ensemble.reserve_scratch(step.scratch())?;
        let mut results = RowResults::new(step, self.ensemble.request());
        self.record(
            step,
            (first, false),
            &[series],
            &mut results,
            |_| Ok(()),
            |_, _| {},
        )?;
        Ok(results)
    }

    /// Queues these rows of a batch, whose filters fail one by one: its series are as
    /// [`RowSpan`] describes. It calls `wait` whenever the queue is long, and leaves the last
    /// wait to the caller.
    pub fn queue_batch(
        &mut self,
        series: &[ArrayView2<f64>],
        numbers: Range<usize>,
        wait: impl FnMut(&mut Ensemble) -> Result<()>,
    ) -> Result<()> {
        let rows = RowSpan::of_batch(series, numbers, self.store.as_deref());
        (self.step).queue(&mut self.ensemble, &mut self.parameters, &rows, wait)
    }

    pub fn check_running(&self) -> Result<()> {
        self.check_not_failed()?;
        let reason = "the filter has no particles until its first row";
        match self.state {
            SystemState::WithoutParticles => Err(Error::setting("call", reason)),
            _ => Ok(()),
        }
    }

    pub fn check_not_failed(&self) -> Result<()> {
        let reason = "the run has failed, so it cannot go on";
        match self.state {
            SystemState::Failed => Err(Error::setting("call", reason)),
            _ => Ok(()),
        }
    }

    fn record(
        &mut self,
        step: &CompiledStep,
        (first, is_start): (usize, bool),
        series: &[ArrayView2<f64>],
        results: &mut RowResults,
        mut host: impl FnMut(HostTurn) -> Result<()>,
        mut after_row: impl FnMut(&RowResults, bool),
    ) -> Result<()> {
        let rows = RowSpan {
            numbers: first..first + series[0].nrows(),
            series: series.iter().map(|one| one.view()).collect(),
            is_start,
            store: self.store.as_deref(),
        };
        let started = Instant::now();
        step.run(
            &mut self.ensemble,
            &mut self.parameters,
            &rows,
            |mut queued| {
                results.read(&mut queued, &mut after_row)?;
                queued.phase.host.map_or(Ok(()), |label| {
                    host(HostTurn {
                        label,
                        row: queued.rows.start,
                        parameters: queued.parameters,
                        summaries: results.pending(),
                    })
                })
            },
        )?;
        results.elapsed += started.elapsed();
        Ok(())
    }
}

#[doc(hidden)]
impl CompiledStep {
    /// Queues the rows without reading their results. It calls `wait` whenever the queue is long.
    pub fn queue(
        &self,
        ensemble: &mut Ensemble,
        parameters: &mut Values<PerFilter>,
        rows: &RowSpan,
        mut wait: impl FnMut(&mut Ensemble) -> Result<()>,
    ) -> Result<()> {
        let (mut waited_at, most) = (rows.numbers.start, self.at_once(ensemble.filters(), rows));
        self.run(ensemble, parameters, rows, |queued| {
            if queued.rows.end - waited_at >= most && queued.rows.end < rows.numbers.end {
                waited_at = queued.rows.end;
                wait(queued.particles)?;
            }
            Ok(())
        })
    }
}

impl Particle for ParticleSystem {
    fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    fn ensemble_mut(&mut self) -> &mut Ensemble {
        &mut self.ensemble
    }
}
