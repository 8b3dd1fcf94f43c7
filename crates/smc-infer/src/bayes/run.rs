//! A sampler under way.

use std::time::{Duration, Instant};

use ndarray::{Array2, ArrayView2, Axis, aview1, concatenate};
use smc_core::backend::{Column, check_count, with_fallback};
use smc_core::{Backend, Error, History, Precision, Result, Sampler, memory};
use smc_engine::{Checkpoint, Series};
use smc_model::BayesModel;
use smc_model::derive::Position;

use super::builder::SmcSampler;
use super::covariance::ProposalCovariance;
use super::method::SmcMethod;
use super::posterior::Posterior;
use super::programs::SamplerPrograms;
use super::reference::Start;
use super::replicate::Replicate;
use super::settings::SamplerSettings;
use super::sites::Sites;
use crate::host_threads;

impl SmcSampler {
    /// As [`run`](Self::run), but of a fixed size, and stops after drawing from the prior, to be stepped or fed.
    pub fn start(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<SmcRun> {
        Checkpoint::refuse(&self.checkpoint)?;
        let sized = self.clone().particles(self.settings.particle_count());
        let sampler = sized.for_data(backend, data)?;
        with_fallback(backend, |backend| {
            SmcRun::new(&sampler, backend, data.as_rows())
        })
    }
}

/// An [`SmcSampler`] that has started. As a [`Sampler`], its iterations are stages, its history is
/// the first replicate's, and iterating past the posterior does nothing.
pub struct SmcRun {
    pub(super) sampler: SmcSampler,
    pub(super) seed: u64,
    pub(super) data: Array2<f64>,
    pub(super) programs: SamplerPrograms,
    pub(super) replicates: Vec<Replicate>,
    /// How many replicates may run at once.
    threads: usize,
    pub(super) elapsed: Duration,
    has_failed: bool,
}

impl SmcRun {
    fn new(
        sampler: &SmcSampler,
        backend: &(impl Backend + ?Sized),
        data: ArrayView2<f64>,
    ) -> Result<Self> {
        let mut run = Self::allocate(sampler, backend, data, Start::Alone)?;
        run.begin()?;
        Ok(run)
    }

    /// One that must yet begin, or be restored.
    pub(super) fn allocate(
        sampler: &SmcSampler,
        backend: &(impl Backend + ?Sized),
        data: ArrayView2<f64>,
        start: Start,
    ) -> Result<Self> {
        let (precision, seed) = (
            backend.precision(),
            backend.communicator().seed(sampler.settings.seed)?,
        );
        let data = checked(&sampler.model, data, 0, precision)?;
        let programs = SamplerPrograms::new(sampler, data.view(), precision, start)?;
        // A backend budgets for one replicate at a time, and the result holds them all again.
        let all =
            sampler.settings.particle_count() as u128 * sampler.settings.replicate_count() as u128;
        let each = 2 * (programs.names.len() + programs.blocks.dimension)
            + (programs.blocks.dimension + programs.moving_scratch())
            + 16;
        memory::check_host(8 * all * each as u128)?;
        let mut replicates = vec![Replicate::new(
            &sampler.settings,
            &programs,
            backend,
            seed,
            0,
        )?];
        let chosen = replicates[0].cloud.ensemble.backend();
        let lanes = host_threads::lanes(&*chosen, sampler.settings.replicate_count())?;
        for index in 1..sampler.settings.replicate_count() {
            let lane = lanes.get(index % lanes.len().max(1)).unwrap_or(&chosen);
            replicates.push(Replicate::new(
                &sampler.settings,
                &programs,
                &**lane,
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
            threads: lanes.len(),
            elapsed: Duration::ZERO,
            has_failed: false,
        })
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        self.for_each(|replicate, settings, programs| replicate.begin(settings, programs))
    }

    /// One stage of each replicate that is unfinished.
    pub(super) fn advance(&mut self) -> Result<()> {
        self.for_each(
            |replicate, settings, programs| match replicate.is_finished(programs) {
                true => Ok(()),
                false => replicate.advance(settings, programs),
            },
        )
    }

    /// One replicate would keep few of a CPU's threads or a GPU's units busy, so they run at once.
    fn for_each(
        &mut self,
        work: impl Fn(&mut Replicate, &SamplerSettings, &SamplerPrograms) -> Result<()> + Sync,
    ) -> Result<()> {
        let (started, settings, programs) =
            (Instant::now(), &self.sampler.settings, &self.programs);
        let mut each = Vec::from_iter(
            self.replicates
                .iter_mut()
                .map(|replicate| (replicate, Ok(()))),
        );
        host_threads::share(&mut each, self.threads, f64::MAX, |_, some| {
            for (replicate, outcome) in some {
                *outcome = work(replicate, settings, programs);
                if outcome.is_err() {
                    break;
                }
            }
        });
        self.elapsed += started.elapsed();
        each.into_iter().try_for_each(|(_, outcome)| outcome)
    }

    /// Of all the replicates' particles, which first take the coordinates of these `sites`.
    pub(super) fn covariance(&mut self, sites: &Sites) -> Result<ProposalCovariance> {
        let (programs, mut reports) = (&self.programs, Vec::new());
        for replicate in &mut self.replicates {
            replicate.rescale(programs, sites.clone())?;
            reports.extend(replicate.cloud.look(&programs.take_covariance, None)?.pop());
        }
        let mut covariance = ProposalCovariance::new(programs.blocks.dimension);
        covariance
            .update(&programs.blocks, &reports, &programs.coordinate_names)
            .map(|()| covariance)
    }

    /// The coordinates of at most `count` particles, taken evenly from all the replicates and their chains.
    pub(super) fn some_particles(&mut self, count: usize) -> Result<Array2<f64>> {
        let (dimension, particles) = (
            self.programs.blocks.dimension,
            self.sampler.settings.particle_count(),
        );
        let each = (count / self.replicates.len()).min(particles);
        let mut points = Array2::zeros((each * self.replicates.len(), dimension));
        for (replicate, mut own) in self
            .replicates
            .iter_mut()
            .zip(points.axis_chunks_iter_mut(Axis(0), each))
        {
            for (k, mut column) in own.columns_mut().into_iter().enumerate() {
                // The last particles are the ends of different chains.
                column.assign(&aview1(
                    &replicate.cloud.ensemble.read(Column::State(k), 0)?[particles - each..],
                ));
            }
        }
        Ok(points)
    }

    pub(super) fn stages(&self) -> usize {
        self.replicates
            .iter()
            .map(|replicate| replicate.log.history.iterations() - 1)
            .sum()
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
            programs: SamplerPrograms::new(&self.sampler, data.view(), precision, Start::Alone)?,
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
        self.for_each(|replicate, settings, programs| {
            for _ in 0..iterations {
                if replicate.is_finished(programs) {
                    break;
                }
                replicate.advance(settings, programs)?;
            }
            replicate.tally(programs)
        })?;
        self.has_failed = false;
        Ok(())
    }

    fn history(&self) -> &History {
        &self.replicates[0].log.history
    }
}

/// Refuses rows that the model cannot take after `earlier` ones.
pub(super) fn checked(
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
