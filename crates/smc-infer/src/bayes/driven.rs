//! An SMC sampler as the driver runs it: a stage of every replicate at a time.

use std::ops::ControlFlow;

use ndarray::ArrayView2;
use smc_core::backend::with_fallback;
use smc_core::{Backend, BackendInfo, Result};
use smc_engine::checkpoint::SavedRun;
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance, RunIdentity,
    Series,
};

use super::builder::SmcSampler;
use super::method::{McmcMove, Tempering};
use super::posterior::Posterior;
use super::reference::Start;
use super::run::SmcRun;
use super::settings::SamplerSettings;
use super::sizing::{Demand, Sizing};
use crate::warning::Warning;

impl SmcSampler {
    /// Runs to the posterior given `data`, which has a row for each case: its observations, then its
    /// covariates. A model without columns takes `&[0.0; 0]`.
    ///
    /// # Errors
    ///
    /// If a setting or a row is out of range, the model fails at a draw from the prior, no draw has
    /// any likelihood, or the sampler [stalls](smc_core::Error::Stalled).
    pub fn run(&self, backend: &impl Backend, data: &(impl Series + ?Sized)) -> Result<Posterior> {
        self.drive(Driver::new(), backend, data)
    }

    /// As [`run`](Self::run), with the same bits, and a call of `watch` after each stage.
    ///
    /// # Errors
    ///
    /// Also [`Error::Stopped`](smc_core::Error::Stopped), if `watch` breaks before the last stage. Any checkpoint is saved first.
    pub fn run_with(
        &self,
        backend: &impl Backend,
        data: &(impl Series + ?Sized),
        watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Posterior> {
        self.drive(Driver::new().watch(watch), backend, data)
    }

    fn drive(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        data: &(impl Series + ?Sized),
    ) -> Result<Posterior> {
        let (sampler, data) = (self.for_data(backend, data)?, data.as_rows());
        let mut driver = driver
            .seed(self.settings.seed)
            .checkpoint(self.checkpoint.clone());
        with_fallback(backend, |backend| {
            driver.run_on(backend, data, &|| sampler.identity(), |seed| {
                Stages::new(&sampler, backend, data.view(), seed)
            })
        })
    }

    fn identity(&self) -> Result<RunIdentity> {
        let settings = &self.settings;
        let tempering = match &settings.tempering {
            Tempering::Ess(share) => format!("ESS {share}"),
            Tempering::ConditionalEss(share) => format!("conditional ESS {share}"),
            Tempering::Fixed(exponents) => format!("{exponents:?}"),
        };
        let blocks = match &settings.mcmc {
            McmcMove::Blocks(blocks) => Some(format!("{blocks:?}")),
            _ => None,
        };
        RunIdentity::of_sampler(&self.model)
            .with("method", settings.method)
            .with("tempering", tempering)
            .with("move", &settings.mcmc)
            .maybe("list of blocks", blocks)
            .maybe(
                SavedRun::CHOICES,
                settings.sizes_itself().then_some("its size"),
            )
            .with_settings(&SamplerSettings {
                particles: (!settings.sizes_itself()).then(|| settings.particle_count()),
                replicates: (!settings.sizes_itself()).then(|| settings.replicate_count()),
                chain_length: settings
                    .chain_length
                    .or((!settings.sizes_itself()).then(|| settings.chain_states())),
                ..settings.clone()
            })
    }
}

struct Stages<'a> {
    sampler: &'a SmcSampler,
    backend: &'a dyn Backend,
    data: ArrayView2<'a, f64>,
    seed: u64,
    sizing: Option<(Sizing, Demand)>,
    /// None only before the start, and while one attempt gives its memory to the next.
    run: Option<SmcRun>,
    result: Option<Posterior>,
}

const HAS_RUN: &str = "a run ends if its next attempt cannot begin";

impl<'a> Stages<'a> {
    fn new(
        sampler: &'a SmcSampler,
        backend: &'a dyn Backend,
        data: ArrayView2<'a, f64>,
        seed: u64,
    ) -> Result<Self> {
        let demand = || Demand::new(sampler, data, backend.precision());
        let demand = sampler.settings.sizes_itself().then(demand).transpose()?;
        let sizing = demand.map(|demand| (Sizing::new(demand), demand));
        Ok(Self {
            sampler,
            backend,
            data,
            seed,
            sizing,
            run: None,
            result: None,
        })
    }

    fn allocate(&mut self) -> Result<&mut SmcRun> {
        let (sampler, start) = match &self.sizing {
            Some((sizing, _)) => (
                sizing.attempt(self.sampler, self.seed),
                sizing
                    .reference
                    .as_ref()
                    .map_or(Start::FirstAttempt, Start::From),
            ),
            None => (self.sampler.clone().seed(self.seed), Start::Alone),
        };
        self.run = None;
        Ok(self
            .run
            .insert(SmcRun::allocate(&sampler, self.backend, self.data, start)?))
    }

    fn run(&self) -> &SmcRun {
        self.run.as_ref().expect(HAS_RUN)
    }

    /// If the attempt has ended, takes its result or begins the next.
    fn go_on(&mut self) -> Result<()> {
        let run = self.run.as_mut().expect(HAS_RUN);
        if let Some((sizing, demand)) = self.sizing.as_mut().filter(|_| run.is_finished()) {
            self.result = sizing.conclude(run, *demand)?;
            if self.result.is_none() {
                self.allocate()?.begin()?;
            }
        }
        Ok(())
    }
}

impl Algorithm for Stages<'_> {
    type Output = Posterior;

    fn start(&mut self) -> Result<()> {
        self.allocate()?.begin()
    }

    fn advance(&mut self, _: usize) -> Result<()> {
        self.run.as_mut().expect(HAS_RUN).advance()?;
        self.go_on()
    }

    fn progress(&self) -> Progress {
        let (run, earlier) = (
            self.run(),
            self.sizing.as_ref().map(|(sizing, _)| sizing.elapsed),
        );
        let mut progress = Progress::new(
            run.replicates_finished(),
            run.replicates.len(),
            run.elapsed + earlier.unwrap_or_default(),
        );
        let exponents = run
            .replicates
            .iter()
            .map(|replicate| replicate.log.temperature.mean_exponent(run.programs.rows));
        progress.exponent = exponents.reduce(f64::min);
        progress
    }

    fn backend(&self) -> &BackendInfo {
        self.run().replicates[0].cloud.ensemble.info()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        self.sizing
            .iter()
            .try_for_each(|(sizing, _)| file.stored(sizing))?;
        let run = self.run.as_mut().expect(HAS_RUN);
        file.item(&run.elapsed)?;
        (run.replicates.iter_mut()).try_for_each(|replicate| replicate.save(&run.programs, file))
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        if let Some((sizing, _)) = &mut self.sizing {
            *sizing = file.stored()?;
        }
        let run = self.allocate()?;
        run.elapsed = file.item()?;
        (run.replicates.iter_mut())
            .try_for_each(|replicate| replicate.restore(&run.programs, file))?;
        self.go_on()
    }

    fn finish(self, provenance: Provenance) -> Result<Posterior> {
        let mut posterior = self
            .result
            .map_or_else(|| self.run.expect(HAS_RUN).finish(), Ok)?;
        posterior
            .warnings
            .extend(Warning::of_provenance(&provenance));
        (posterior.backend, posterior.seed) = (provenance.backend, self.seed);
        Ok(posterior)
    }

    fn steps_taken(&self) -> usize {
        self.run().stages() + self.sizing.as_ref().map_or(0, |(sizing, _)| sizing.stages)
    }
}
