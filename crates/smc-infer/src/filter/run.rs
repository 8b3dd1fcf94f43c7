//! A bootstrap filter under way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use smc_core::backend::{Column, Request, Stage, check_count};
use smc_core::random::fresh_seed;
use smc_core::{
    Backend, BackendInfo, Ensemble, Entry, Error, History, Result, Sampler, Trace, Weights, memory,
};

use super::{FilterResult, ParticleFilter, WeightedParticles, replicates};
use crate::bootstrap::{Checked, MAX_STEPS, first_programs, map};

/// The host reads reports after at most this many steps, or this many numbers in all.
const CHUNK_STEPS: usize = 2048;
const CHUNK_RECORDS: usize = 1 << 20;

/// A filter that advances a step at a time, with the same bits as one call of
/// [`ParticleFilter::run`]. Its history pools the replicates as [`FilterResult`] does.
pub struct FilterRun<'a> {
    settings: ParticleFilter,
    seed: u64,
    checked: Checked,
    data: ArrayView2<'a, f64>,
    ensemble: Ensemble,
    first_stages: Vec<Stage>,
    later_stages: Vec<Stage>,
    history: History,
    log_likelihoods: Vec<f64>,
    next_step: usize,
    elapsed: Duration,
}

impl<'a> FilterRun<'a> {
    pub(super) fn new(
        settings: ParticleFilter,
        backend: &impl Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let model = &settings.model;
        let resample = settings.scheme.with_threshold(settings.threshold)?;
        let request = Request {
            scheme: settings.scheme,
            steps: data.nrows(),
            ..Request::new(
                settings.replicates,
                settings.particles,
                model.state_names().len(),
            )
        };
        check_count(
            "number of replicates",
            request.filters,
            1,
            smc_core::backend::MAX_FILTERS,
        )?;
        check_count("number of steps", request.steps, 0, MAX_STEPS)?;
        request.check()?;
        let checked = Checked::new(model, Some(data), backend.precision())?;
        memory::check_host(result_bytes(&settings, &request))?;

        let programs = model.programs();
        let moments = settings
            .moments
            .then(|| Stage::Reduce(Arc::clone(&programs.moments)));
        let first = first_programs(model, &programs.initial, &programs.step)
            .into_iter()
            .zip(0..);
        let first_stages: Vec<Stage> = first
            .map(|(program, slot)| map(program, slot))
            .chain(moments.clone())
            .collect();
        let resample = (settings.threshold > 0.0).then_some(Stage::Resample(resample));
        let later_stages: Vec<Stage> = [resample, Some(map(&programs.step, 0)), moments]
            .into_iter()
            .flatten()
            .collect();

        let seed = settings.seed.unwrap_or_else(fresh_seed);
        let mut ensemble = Ensemble::new(backend, request, seed)?;
        ensemble.compile(&[&first_stages, &later_stages])?;
        Ok(Self {
            history: empty_history(&settings),
            log_likelihoods: vec![0.0; settings.replicates],
            settings,
            seed,
            checked,
            data,
            ensemble,
            first_stages,
            later_stages,
            next_step: 0,
            elapsed: Duration::ZERO,
        })
    }

    /// The result of the steps so far.
    pub fn finish(mut self) -> Result<FilterResult> {
        let started = Instant::now();
        self.ensemble.settle()?;
        if self.history.iterations() < self.next_step {
            return Err(Error::setting(
                "call",
                "the run has failed, so it has no result",
            ));
        }
        let mut final_particles = Vec::new();
        if self.settings.final_particles && self.next_step > 0 {
            for replicate in 0..self.settings.replicates {
                if self.log_likelihoods[replicate].is_finite() {
                    final_particles.push(self.read_particles(replicate)?);
                }
            }
        }
        Ok(FilterResult::new(
            self.history,
            self.log_likelihoods,
            final_particles,
            (self.settings.particles, self.seed),
            self.ensemble.info().clone(),
            self.elapsed + started.elapsed(),
        ))
    }

    /// Where it runs.
    pub fn backend(&self) -> &BackendInfo {
        self.ensemble.info()
    }

    pub(crate) fn state_names(&self) -> &[String] {
        self.settings.model.state_names()
    }

    pub(crate) fn replicates(&self) -> usize {
        self.settings.replicates
    }

    pub(crate) fn read(&mut self, column: Column, replicate: usize) -> Result<Vec<f64>> {
        self.ensemble.read(column, replicate)
    }

    /// Goes back to before the first step.
    pub(crate) fn reseed(&mut self, seed: u64) -> Result<()> {
        self.seed = seed;
        self.history = empty_history(&self.settings);
        self.log_likelihoods.fill(0.0);
        (self.next_step, self.elapsed) = (0, Duration::ZERO);
        self.ensemble.restart(seed)
    }

    fn read_particles(&mut self, replicate: usize) -> Result<WeightedParticles> {
        let states = self.ensemble.read_states(replicate)?;
        let weights = Weights::from_log_weights(self.ensemble.read(Column::LogWeight, replicate)?)?;
        Ok(WeightedParticles { states, weights })
    }

    fn advance(&mut self, steps: usize) -> Result<()> {
        let left = self.data.nrows() - self.next_step;
        if steps > left {
            return Err(Error::setting(
                "number of steps",
                format!("{steps} were asked for, but the data have {left} more"),
            ));
        }
        let started = Instant::now();
        let request = self.ensemble.request();
        let chunk =
            (CHUNK_RECORDS / (request.filters * (1 + request.columns))).clamp(1, CHUNK_STEPS);
        let end = self.next_step + steps;
        while self.next_step < end {
            let rows = self.next_step..end.min(self.next_step + chunk);
            let stages = if rows.start == 0 {
                &self.first_stages
            } else {
                &self.later_stages
            };
            self.next_step = rows.end;
            let inputs = self.checked.inputs(self.data.view(), rows.clone());
            self.ensemble
                .run(stages, rows.start as u32..rows.end as u32, &inputs)?;
            let settled = self.ensemble.settle().map(drop);
            let mut entries = self.ensemble.take_entries();
            if rows.start == 0 && self.settings.model.transition_first() && !entries.is_empty() {
                // The states before the first transition are no step of the data.
                entries.remove(0);
            }
            entries.iter().try_for_each(|entry| self.record(entry))?;
            settled?;
        }
        self.elapsed += started.elapsed();
        Ok(())
    }

    fn record(&mut self, Entry { step, report }: &Entry) -> Result<()> {
        let history = &mut self.history;
        for (column, trace) in history.monitors.iter_mut().enumerate() {
            let moments = replicates::mixture(report, column);
            if !moments.is_finite() {
                return Err(Error::summary(*step, &trace.name));
            }
            trace.push(*step, moments);
        }
        for (total, record) in self.log_likelihoods.iter_mut().zip(&report.records) {
            *total += record.log_increment;
        }
        if let Some(after_last_step) = history.resampled.last_mut() {
            *after_last_step = report.records.iter().any(|record| record.resampled);
        }
        history.resampled.push(false);
        history.ess.push(replicates::average(report, |filter| {
            report.records[filter].ess
        }));
        history
            .log_normalizing_constant
            .push(replicates::log_mean(&self.log_likelihoods));
        Ok(())
    }
}

fn empty_history(settings: &ParticleFilter) -> History {
    let mut history = History::default();
    if settings.moments {
        history.monitors.extend(
            settings
                .model
                .state_names()
                .iter()
                .map(|name| Trace::new(name)),
        );
    }
    history
}

/// The host memory of the history and the result.
fn result_bytes(settings: &ParticleFilter, request: &Request) -> u128 {
    let columns = request.columns as u128;
    let per_step = 3 + if settings.moments { 5 * columns } else { 0 };
    let particles =
        request.filters as u128 * request.particles as u128 * u128::from(settings.final_particles);
    8 * (request.steps as u128 * per_step + particles * (columns + 1))
}

impl Sampler for FilterRun<'_> {
    fn initialize(&mut self) -> Result<()> {
        if self.next_step > 0 {
            self.reseed(self.seed)?;
        }
        self.advance(1)
    }

    fn iterate(&mut self, iterations: usize) -> Result<()> {
        if self.next_step == 0 || self.history.iterations() < self.next_step {
            return Err(Error::setting(
                "call",
                "initialise the filter first, and again after an error",
            ));
        }
        self.advance(iterations)
    }

    fn history(&self) -> &History {
        &self.history
    }
}
