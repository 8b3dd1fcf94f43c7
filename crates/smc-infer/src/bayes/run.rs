//! A sampler under way.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use smc_core::backend::{check_count, with_fallback};
use smc_core::{Backend, Error, History, Precision, Result, Sampler, memory};
use smc_engine::{Checkpoint, Series};
use smc_model::BayesModel;
use smc_model::derive::Position;

use super::builder::SmcSampler;
use super::method::SmcMethod;
use super::posterior::Posterior;
use super::programs::SamplerPrograms;
use super::replicate::Replicate;

impl SmcSampler {
    /// As [`run`](Self::run), but stops after drawing from the prior, to be stepped or fed.
    pub fn start(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<SmcRun> {
        Checkpoint::refuse(&self.checkpoint)?;
        let sampler = self.for_data(backend, data.as_rows())?;
        with_fallback(backend, |backend| {
            SmcRun::new(&sampler, backend, data.as_rows())
        })
    }
}

/// An [`SmcSampler`] that has started. As a [`Sampler`], its iterations are stages, its history is
/// the first replicate's, and iterating past the posterior does nothing.
pub struct SmcRun {
    pub(super) sampler: SmcSampler,
    seed: u64,
    data: Array2<f64>,
    pub(super) programs: SamplerPrograms,
    pub(super) replicates: Vec<Replicate>,
    pub(super) elapsed: Duration,
    has_failed: bool,
}

impl SmcRun {
    fn new(
        sampler: &SmcSampler,
        backend: &(impl Backend + ?Sized),
        data: ArrayView2<f64>,
    ) -> Result<Self> {
        let mut run = Self::allocate(sampler, backend, data)?;
        run.begin()?;
        Ok(run)
    }

    /// One that must yet begin, or be restored.
    pub(super) fn allocate(
        sampler: &SmcSampler,
        backend: &(impl Backend + ?Sized),
        data: ArrayView2<f64>,
    ) -> Result<Self> {
        let (precision, seed) = (
            backend.precision(),
            backend.communicator().seed(sampler.settings.seed)?,
        );
        let data = checked(&sampler.model, data, 0, precision)?;
        let programs = SamplerPrograms::new(sampler, data.view(), precision)?;
        // A backend budgets for one replicate at a time, and the result holds them all again.
        let all =
            sampler.settings.particle_count() as u128 * sampler.settings.replicate_count() as u128;
        let each =
            4 * programs.report_columns() + programs.kernel.scratch(programs.blocks.dimension) + 12;
        memory::check_host(8 * all * each as u128)?;
        let mut replicates = vec![Replicate::new(
            &sampler.settings,
            &programs,
            backend,
            seed,
            0,
        )?];
        let chosen = replicates[0].cloud.ensemble.backend();
        for index in 1..sampler.settings.replicate_count() {
            replicates.push(Replicate::new(
                &sampler.settings,
                &programs,
                &*chosen,
                seed,
                index as u64,
            )?);
        }
        Ok(Self {
            sampler: sampler.clone(),
            seed,
            data,
            programs,
            replicates,
            elapsed: Duration::ZERO,
            has_failed: false,
        })
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        let started = Instant::now();
        (self.replicates.iter_mut())
            .try_for_each(|replicate| replicate.begin(&self.sampler.settings, &self.programs))?;
        self.elapsed = started.elapsed();
        Ok(())
    }

    /// How many come before the first that is unfinished.
    pub(super) fn replicates_finished(&self) -> usize {
        let is_finished = |replicate: &&Replicate| replicate.is_finished(&self.programs);
        self.replicates.iter().take_while(is_finished).count()
    }

    /// Whether it has reached the posterior given all the rows so far.
    pub fn is_finished(&self) -> bool {
        self.replicates_finished() == self.replicates.len()
    }

    /// Runs the remaining stages, and gives the posterior.
    pub fn finish(&mut self) -> Result<Posterior> {
        self.iterate(usize::MAX)?;
        Posterior::new(
            &self.sampler,
            &self.programs,
            &mut self.replicates,
            self.seed,
            self.elapsed,
        )
    }

    /// Adds rows to the data of an [IBIS](SmcMethod::Ibis) run, and gives the posterior given all of
    /// them. After an error the run is as it was, without these rows.
    pub fn feed(&mut self, rows: &(impl Series + ?Sized)) -> Result<Posterior> {
        if self.sampler.settings.method != SmcMethod::Ibis {
            return Err(Error::setting("method", "only IBIS can take more rows"));
        }
        self.iterate(usize::MAX)?;
        let precision = self.replicates[0].cloud.ensemble.info().precision;
        let rows = checked(
            &self.sampler.model,
            rows.as_rows(),
            self.data.nrows(),
            precision,
        )?;
        let data = concatenate![Axis(0), self.data, rows];
        let mut next = Self {
            programs: SamplerPrograms::new(&self.sampler, data.view(), precision)?,
            replicates: self
                .replicates
                .iter_mut()
                .map(Replicate::fork)
                .collect::<Result<_>>()?,
            sampler: self.sampler.clone(),
            data,
            ..*self
        };
        let posterior = next.finish()?;
        *self = next;
        Ok(posterior)
    }
}

impl Sampler for SmcRun {
    fn initialize(&mut self) -> Result<()> {
        let backend = self.replicates[0].cloud.ensemble.backend();
        *self = Self::new(
            &self.sampler.clone().seed(self.seed),
            &*backend,
            self.data.view(),
        )?;
        Ok(())
    }

    fn iterate(&mut self, iterations: usize) -> Result<()> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(Error::setting(
                "call",
                "initialise the sampler again after an error",
            ));
        }
        let started = Instant::now();
        for replicate in &mut self.replicates {
            for _ in 0..iterations {
                if replicate.is_finished(&self.programs) {
                    break;
                }
                replicate.advance(&self.sampler.settings, &self.programs)?;
            }
            replicate.tally(&self.programs)?;
        }
        self.elapsed += started.elapsed();
        self.has_failed = false;
        Ok(())
    }

    fn history(&self) -> &History {
        &self.replicates[0].log.history
    }
}

/// Refuses rows that the model cannot take after `earlier` ones.
fn checked(
    model: &BayesModel,
    rows: ArrayView2<f64>,
    earlier: usize,
    precision: Precision,
) -> Result<Array2<f64>> {
    check_count(
        "number of rows",
        earlier + rows.nrows(),
        0,
        BayesModel::MAX_ROWS,
    )?;
    if rows.nrows() == 0 {
        return Ok(Array2::zeros((0, model.layout().columns())));
    }
    model.layout().check(
        rows,
        Position {
            row: earlier,
            time: None,
        },
        precision,
    )?;
    Ok(rows.to_owned())
}
