//! A filter under way, which takes its data as they come.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Column, check_count, with_fallback};
use smc_core::{Backend, Error, Result, Weights, memory};
use smc_engine::checkpoint::schema;
use smc_engine::{
    Checkpoint, CheckpointReader, CompiledStep, MAX_STEPS, ParticleSystem, RowResults, Series, Size,
};
use smc_model::derive::Position;

use super::builder::ParticleFilter;
use super::method::FilterMethod;
use super::result::{FilterResult, WeightedParticles};
use crate::kalman::RaoBlackwell;
use crate::warning::Warning;

/// The length that a stream is taken to have, for choosing a backend.
const TYPICAL_STEPS: usize = 1000;

impl ParticleFilter {
    /// Refuses the settings that only a whole run can honour.
    pub(super) fn check_stepped(&self) -> Result<()> {
        if self.settings.checks {
            let reason = "only `run` makes them; a filter that is stepped can give `predictions`";
            return Err(Error::setting("checks", reason));
        }
        let reason = "a filter that is stepped keeps particles, and the Kalman filter has none; \
                      the default is as exact";
        match self.settings.method {
            Some(FilterMethod::Kalman) => Err(Error::setting("method", reason)),
            _ => Ok(()),
        }
    }

    /// A filter that waits to be fed its data.
    ///
    /// # Errors
    /// As for [`run`](Self::run). The twisted filter is refused, since it needs all the data.
    pub fn online(&self, backend: &impl Backend) -> Result<OnlineFilter> {
        with_fallback(backend, |backend| {
            OnlineFilter::for_stream(self.clone(), backend)
        })
    }

    /// As [`online`](Self::online), with these particles in place of the model's start, and their
    /// number for N. The first row then comes after a transition.
    pub fn online_from(
        &self,
        backend: &impl Backend,
        particles: &WeightedParticles,
    ) -> Result<OnlineFilter> {
        let mut filter = self
            .clone()
            .particles(particles.states.nrows())
            .online(backend)?;
        filter.take_particles(particles)?;
        Ok(filter)
    }
}

/// A filter that is fed its data a row or more at a time. However they are split, it gives the same
/// bits: those of [`ParticleFilter::run`], if the method and the particles are named.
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
    pub(crate) filter: ParticleFilter,
    pub(crate) system: ParticleSystem,
    pub(crate) result: FilterResult,
    pub(crate) position: Position,
    /// The series of the last row.
    pub(super) last_row: Array2<f64>,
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
        self.system.check_running()?;
        let (request, states) = (
            *self.system.ensemble.request(),
            self.filter.model.state_names().len(),
        );
        memory::check_host(
            8 * request.filters as u128 * request.particles as u128 * (states as u128 + 1),
        )?;
        let living = (0..request.filters)
            .filter(|&replicate| self.result.log_likelihoods()[replicate].is_finite());
        let read = |replicate| {
            Ok(WeightedParticles {
                states: self
                    .system
                    .ensemble
                    .read_states(replicate)?
                    .slice_move(s![.., ..states]),
                weights: Weights::from_log_weights(
                    self.system.ensemble.read(Column::LogWeight, replicate)?,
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
        let mut result = self.result.clone();
        result.seed = seed;
        Ok(Self {
            system: self.system.fork(&Arc::clone(self.system.step()), seed)?,
            filter: self.filter.clone(),
            last_row: self.last_row.clone(),
            result,
            position: self.position,
        })
    }

    fn for_stream(filter: ParticleFilter, backend: &dyn Backend) -> Result<Self> {
        if filter.chosen_method() == FilterMethod::Twisted {
            let reason = "the twisted filter looks ahead to all the data, so it cannot run online";
            return Err(Error::setting("method", reason));
        }
        filter.check_stepped()?;
        let step = filter.compiled_step()?;
        let mut online = Self::new(filter, &step, backend, TYPICAL_STEPS)?;
        online.system.prepare(true)?;
        let model = &online.filter.model;
        if model.follows_data() && model.parameters().iter().any(|p| !p.is_set()) {
            online.result.other_warnings.push(Warning::DeclaredValues);
        }
        Ok(online)
    }

    /// For the filter's step, or one that wraps it. `rows` is how many it expects.
    pub(crate) fn new(
        filter: ParticleFilter,
        step: &Arc<CompiledStep>,
        backend: &dyn Backend,
        rows: usize,
    ) -> Result<Self> {
        Checkpoint::refuse(&filter.checkpoint)?;
        let (model, settings) = (&filter.model, &filter.settings);
        let seed = backend.communicator().seed(settings.seed)?;
        let size = Size::particles(settings.particle_count())
            .rows(rows)
            .filters(settings.replicate_count());
        let mut system = ParticleSystem::new(backend, step, size, seed)?;
        if let Some(draws) = &filter.draws {
            system.parameters = step.inputs().parameters_from(draws.view())?;
        }
        Ok(Self {
            result: FilterResult::new(filter.chosen_method(), &system, seed),
            last_row: Array2::from_elem((1, model.layout().width()), f64::NAN),
            position: Position::default(),
            filter,
            system,
        })
    }

    /// Goes back to before the first row.
    pub(super) fn restart(&mut self, seed: u64) -> Result<()> {
        self.result = FilterResult::new(self.result.method(), &self.system, seed);
        self.position = Position::default();
        (self.system).restart(seed, 0..self.filter.settings.replicate_count() as u64)
    }

    /// Takes saved results, whose last row was at this time, and reads the particles that follow them.
    pub(crate) fn restore(
        &mut self,
        pass: schema::Pass,
        time: Option<f64>,
        file: &mut CheckpointReader,
    ) -> Result<()> {
        self.result.rows.restore(pass);
        let row = self.result.rows.rows();
        self.position = Position { row, time };
        self.system.restore_particles(file, row)
    }

    /// Refuses further rows that the model cannot take, or whose results would not fit.
    pub(crate) fn check(&self, rows: ArrayView2<f64>) -> Result<()> {
        self.system.check_rows(rows.nrows())?;
        let precision = self.system.ensemble.info().precision;
        (self.filter.model.layout()).check(rows, self.position, precision)
    }

    /// `after_row` gets the results, and whether the row resampled.
    pub(crate) fn feed_checked(
        &mut self,
        rows: ArrayView2<f64>,
        mut after_row: impl FnMut(&RowResults, bool),
    ) -> Result<()> {
        let (layout, mut done) = (Arc::clone(self.filter.model.layout()), 0);
        for series in layout.series_in_parts(rows, self.position) {
            let part = rows.slice(s![done..done + series.nrows(), ..]);
            self.position = layout.past(part, self.position);
            done += series.nrows();
            self.advance(series.view(), &mut after_row)?;
            self.last_row = series.slice(s![-1.., ..]).to_owned();
        }
        Ok(())
    }

    /// Runs each row of a series that has all the step's inputs.
    pub(crate) fn advance(
        &mut self,
        series: ArrayView2<f64>,
        after_row: impl FnMut(&RowResults, bool),
    ) -> Result<()> {
        (self.system).advance_with(&[series], &mut self.result.rows, |_| Ok(()), after_row)
    }

    fn take_particles(&mut self, particles: &WeightedParticles) -> Result<()> {
        let WeightedParticles {
            rows: row, time, ..
        } = *particles;
        check_count("number of rows seen", row, 0, MAX_STEPS)?;
        if time.map_or(self.filter.model.layout().lacks_starting_time(), |time| {
            !time.is_finite()
        }) {
            return Err(Error::setting("particles", "they need a finite `time`"));
        }
        let (log_weights, precision) = (
            particles.weights.log_weights(),
            self.system.ensemble.info().precision,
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
        let columns = match self.result.method() {
            FilterMethod::RaoBlackwell => {
                RaoBlackwell::known(&self.filter.model, particles.states.view())?
            }
            _ => particles.states.clone(),
        };
        for replicate in 0..self.filter.settings.replicate_count() {
            self.system
                .ensemble
                .write_states(replicate, columns.view())?;
        }
        self.system.ensemble.add_log_weights(
            &log_weights
                .to_vec()
                .repeat(self.filter.settings.replicate_count()),
        )?;
        self.system.ensemble.discard_reports()?;
        self.position = Position { row, time };
        self.system.go_to(row);
        Ok(())
    }
}
