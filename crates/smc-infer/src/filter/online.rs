//! A filter under way, which takes its data as they come.

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Column, Inputs, MAX_FILTERS, Report, Request, Store, check_count};
use smc_core::{Backend, Ensemble, Error, Result, Weights, memory};
use smc_model::derive::Position;

use super::plan::{Plan, Tense};
use super::{FilterMethod, FilterResult, ParticleFilter, WeightedParticles};
use crate::schedule::{CHUNK_STEPS, MAX_STEPS, chunks};
use crate::summary::Summary;
use crate::{Checkpoint, Series};

/// The length that a stream is taken to have, for choosing a backend.
const TYPICAL_STEPS: usize = 1000;

/// A filter that is fed its data a row or more at a time. However they are split, it gives the bits
/// of [`ParticleFilter::run`].
///
/// ```
/// # use smc_core::{Backend, Result};
/// # use smc_infer::ParticleFilter;
/// fn follow(filter: &ParticleFilter, engine: &impl Backend, stream: &[f64]) -> Result<()> {
///     let mut online = filter.online(engine)?;
///     for (step, &y) in stream.iter().enumerate() {
///         online.observe(&[y])?;
///         println!("{}", online.result().filtered().mean().row(step));
///     }
///     println!("{}", online.forecast(10)?.quantiles());
///     Ok(())
/// }
/// ```
pub struct OnlineFilter {
    pub(crate) settings: ParticleFilter,
    pub(crate) ensemble: Ensemble,
    /// The model's, then the algorithm's own: one row, or one for each replicate.
    pub(crate) parameters: Array2<f64>,
    pub(crate) result: FilterResult,
    pub(crate) position: Position,
    /// The series of the last step.
    pub(super) last_row: Array2<f64>,
    plan: Arc<Plan>,
    next_step: usize,
    condition: Condition,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    WithoutParticles,
    Running,
    Failed,
}

impl OnlineFilter {
    /// Weighs the particles by one more row of data. NaN is missing.
    ///
    /// # Errors
    /// A row that the model cannot take is refused, and the filter is as it was. After any other
    /// error it keeps its [`result`](Self::result) but cannot go on, so [`fork`](Self::fork) it
    /// before a doubtful row.
    pub fn observe(&mut self, row: &[f64]) -> Result<()> {
        self.feed(&ndarray::aview1(row).insert_axis(ndarray::Axis(0)))
    }

    /// As [`observe`](Self::observe), for any number of rows.
    pub fn feed(&mut self, rows: &(impl Series + ?Sized)) -> Result<()> {
        self.check(rows.as_rows())?;
        self.feed_checked(rows.as_rows(), |_, _| {})
    }

    /// The estimates so far.
    pub fn result(&self) -> &FilterResult {
        &self.result
    }

    /// A copy of the particles and weights, for each replicate that has not collapsed.
    pub fn particles(&mut self) -> Result<Vec<WeightedParticles>> {
        self.check_running()?;
        let (request, states) = (
            *self.ensemble.request(),
            self.settings.model.state_names().len(),
        );
        memory::check_host(
            8 * request.filters as u128 * request.particles as u128 * (states as u128 + 1),
        )?;
        let living = (0..request.filters)
            .filter(|&replicate| self.result.log_likelihoods()[replicate].is_finite());
        let read = |replicate| {
            Ok(WeightedParticles {
                states: self
                    .ensemble
                    .read_states(replicate)?
                    .slice_move(s![.., ..states]),
                weights: Weights::from_log_weights(
                    self.ensemble.read(Column::LogWeight, replicate)?,
                )?,
                rows: self.position.row,
                time: self.position.time,
            })
        };
        living.map(read).collect()
    }

    /// An independent copy on the same backend, whose later steps use `seed`. With this filter's own
    /// seed, the two give the same bits for the same data.
    pub fn fork(&mut self, seed: u64) -> Result<Self> {
        self.check_not_failed()?;
        let mut result = self.result.clone();
        result.seed = seed;
        Ok(Self {
            ensemble: self.ensemble.fork(self.plan.columns, seed)?,
            settings: self.settings.clone(),
            parameters: self.parameters.clone(),
            last_row: self.last_row.clone(),
            plan: Arc::clone(&self.plan),
            result,
            ..*self
        })
    }

    pub(super) fn for_stream(settings: ParticleFilter, backend: &dyn Backend) -> Result<Self> {
        if settings.method == FilterMethod::Twisted {
            let reason = "the twisted filter looks ahead to all the data, so it cannot run online";
            return Err(Error::setting("method", reason));
        }
        let plan = Plan::new(&settings, None)?;
        let mut filter = Self::new(settings, plan, backend, TYPICAL_STEPS)?;
        filter.compile(true)?;
        let model = &filter.settings.model;
        if model.follows_data() && model.parameters().iter().any(|p| !p.is_set()) {
            (filter.result.other_warnings).push(crate::Warning::DeclaredValues);
        }
        Ok(filter)
    }

    pub(crate) fn new(
        settings: ParticleFilter,
        plan: Plan,
        backend: &(impl Backend + ?Sized),
        steps: usize,
    ) -> Result<Self> {
        Checkpoint::refuse(&settings.checkpoint)?;
        check_count("number of replicates", settings.replicates, 1, MAX_FILTERS)?;
        let request = Request {
            scheme: settings.scheme,
            scratch: plan.usual.later.scratch(),
            steps,
            ..Request::new(settings.replicates, settings.particles, plan.columns)
        };
        request.check()?;
        let parameters = settings.model.parameter_values(backend.precision())?;
        let seed = backend.communicator().seed(settings.seed)?;
        let ensemble = Ensemble::new(backend, request, seed)?;
        Ok(Self {
            result: FilterResult::new(&settings, &plan, seed, ensemble.info()),
            parameters: ndarray::Array1::from(parameters).insert_axis(ndarray::Axis(0)),
            last_row: Array2::from_elem((1, settings.model.layout().width()), f64::NAN),
            position: Position::default(),
            plan: Arc::new(plan),
            next_step: 0,
            condition: Condition::WithoutParticles,
            settings,
            ensemble,
        })
    }

    /// Does the compiling, before anything has run.
    pub(crate) fn compile(&mut self, may_have_gaps: bool) -> Result<()> {
        (self.plan.all_steps(may_have_gaps))
            .try_for_each(|steps| steps.first.compile(&mut self.ensemble))?;
        self.compile_later_steps(may_have_gaps)
    }

    pub(crate) fn compile_later_steps(&mut self, may_have_gaps: bool) -> Result<()> {
        (self.plan.all_steps(may_have_gaps))
            .try_for_each(|steps| steps.later.compile(&mut self.ensemble))
    }

    /// Makes the weights equal, and goes to a later step, whose particles the caller will load.
    pub(crate) fn resume_at(&mut self, step: usize) -> Result<()> {
        self.restart(self.result.seed())?;
        (self.next_step, self.condition) = (step, Condition::Running);
        Ok(())
    }

    /// Goes back to before the first step.
    pub(crate) fn restart(&mut self, seed: u64) -> Result<()> {
        self.result = FilterResult::new(&self.settings, &self.plan, seed, self.ensemble.info());
        (self.position, self.condition) = (Position::default(), Condition::WithoutParticles);
        self.next_step = 0;
        self.ensemble.restart(seed)
    }

    /// Refuses further rows that the model cannot take, or whose results would not fit.
    pub(crate) fn check(&self, rows: ArrayView2<f64>) -> Result<()> {
        check_count(
            "number of steps",
            rows.nrows(),
            0,
            MAX_STEPS - self.position.row,
        )?;
        let summaries = self.plan.predicted.iter().chain([&self.plan.filtered]);
        let each = 32 + summaries.map(|summariser| summariser.bytes()).sum::<u128>();
        memory::check_host(each * rows.nrows() as u128)?;
        (self.settings.model.layout()).check(rows, self.position, self.ensemble.info().precision)
    }

    /// `on_pass` gets every report, and the result with it.
    pub(super) fn feed_checked(
        &mut self,
        rows: ArrayView2<f64>,
        mut on_pass: impl FnMut(&Report, &FilterResult),
    ) -> Result<()> {
        for chunk in chunks(0..rows.nrows(), CHUNK_STEPS) {
            let series = self
                .settings
                .model
                .layout()
                .series(rows.slice(s![chunk, ..]), &mut self.position);
            self.advance(series.view(), None, |report, result, _| {
                on_pass(report, result)
            })?;
        }
        Ok(())
    }

    /// Runs a step for each row of a series.
    pub(crate) fn advance(
        &mut self,
        series: ArrayView2<f64>,
        store: Option<&Store>,
        mut on_pass: impl FnMut(&Report, &FilterResult, Option<(Tense, Summary)>),
    ) -> Result<()> {
        self.check_not_failed()?;
        let (started, mut next) = (Instant::now(), 0);
        while next < series.nrows() {
            let steps_for = |row| self.plan.steps_for(series.row(row));
            let steps = steps_for(next);
            let (schedule, length) = match std::mem::replace(&mut self.condition, Condition::Failed)
            {
                Condition::WithoutParticles => (&steps.first, 1),
                _ => (
                    &steps.later,
                    (next..series.nrows())
                        .take_while(|&row| std::ptr::eq(steps_for(row), steps))
                        .count(),
                ),
            };
            let inputs = Inputs {
                parameters: self.parameters.view(),
                series: series.slice(s![next..next + length, ..]),
                store,
            };
            let result = &mut self.result;
            schedule.run(
                &mut self.ensemble,
                self.next_step,
                &inputs,
                |step, report, summary| {
                    result.record(step, report, summary.as_ref());
                    on_pass(report, result, summary);
                },
            )?;
            (self.condition, next) = (Condition::Running, next + length);
            self.next_step += length;
            self.last_row = series.slice(s![next - 1..next, ..]).to_owned();
        }
        self.result.elapsed += started.elapsed();
        Ok(())
    }

    pub(super) fn take_particles(&mut self, particles: &WeightedParticles) -> Result<()> {
        let WeightedParticles {
            rows: row, time, ..
        } = *particles;
        check_count("number of rows seen", row, 0, MAX_STEPS)?;
        if time.map_or(self.settings.model.layout().lacks_starting_time(), |time| {
            !time.is_finite()
        }) {
            return Err(Error::setting("particles", "they need a finite `time`"));
        }
        let (log_weights, precision) = (
            particles.weights.log_weights(),
            self.ensemble.info().precision,
        );
        let (rows, weights) = (particles.states.nrows(), log_weights.len());
        if rows != weights {
            return Err(Error::setting(
                "particles",
                format!("there are {weights} weights for {rows}"),
            ));
        }
        let is_bad = |&((row, _), &x): &((usize, usize), &f64)| {
            log_weights[row].is_finite() && !precision.round(x).is_finite()
        };
        if let Some(((row, column), x)) = particles.states.indexed_iter().find(is_bad) {
            let reason = format!(
                "component {column} of particle {row} is {x}, which is not finite in {precision}"
            );
            return Err(Error::setting("particles", reason));
        }
        for replicate in 0..self.settings.replicates {
            self.ensemble
                .write_states(replicate, particles.states.view())?;
        }
        self.ensemble
            .add_log_weights(&log_weights.to_vec().repeat(self.settings.replicates))?;
        self.ensemble.settle()?;
        self.ensemble.take_entries();
        (self.position, self.next_step) = (Position { row, time }, row);
        self.condition = Condition::Running;
        Ok(())
    }

    pub(super) fn check_running(&self) -> Result<()> {
        self.check_not_failed()?;
        match self.condition {
            Condition::WithoutParticles => Err(Error::setting(
                "call",
                "the filter has no particles until its first row",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn check_not_failed(&self) -> Result<()> {
        match self.condition {
            Condition::Failed => Err(Error::setting(
                "call",
                "the run has failed, so it cannot go on",
            )),
            _ => Ok(()),
        }
    }
}
