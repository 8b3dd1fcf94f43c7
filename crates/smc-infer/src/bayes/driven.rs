//! An SMC sampler as the driver runs it: a stage of one replicate at a time.

use std::ops::ControlFlow;
use std::time::Instant;

use ndarray::ArrayView2;
use smc_core::{Backend, BackendInfo, Result};
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance, RunIdentity,
    Series,
};

use super::builder::SmcSampler;
use super::method::{McmcMove, Tempering};
use super::posterior::Posterior;
use super::run::SmcRun;
use super::settings::SamplerSettings;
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
        self.drive(Driver::new(), backend, data.as_rows())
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
        self.drive(Driver::new().watch(watch), backend, data.as_rows())
    }

    fn drive(
        &self,
        driver: Driver,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<Posterior> {
        let sampler = self.for_data(backend, data)?;
        let driver = driver
            .seed(self.settings.seed)
            .checkpoint(self.checkpoint.clone());
        driver.run(
            backend,
            &data,
            || sampler.identity(),
            |backend, seed| {
                let run = SmcRun::allocate(&sampler.clone().seed(seed), backend, data)?;
                Ok(Stages { run, latest: 0 })
            },
        )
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
            .with_settings(&SamplerSettings {
                particles: Some(settings.particle_count()),
                replicates: Some(settings.replicate_count()),
                ..settings.clone()
            })
    }
}

struct Stages {
    run: SmcRun,
    /// The replicate that last advanced.
    latest: usize,
}

impl Algorithm for Stages {
    type Output = Posterior;

    fn start(&mut self) -> Result<()> {
        self.run.begin()
    }

    fn advance(&mut self, _: usize) -> Result<()> {
        let (started, run) = (Instant::now(), &mut self.run);
        self.latest = run.replicates_finished();
        run.replicates[self.latest].advance(&run.sampler.settings, &run.programs)?;
        run.elapsed += started.elapsed();
        Ok(())
    }

    fn progress(&self) -> Progress {
        let run = &self.run;
        let mut progress =
            Progress::new(run.replicates_finished(), run.replicates.len(), run.elapsed);
        let temperature = &run.replicates[self.latest].log.temperature;
        progress.exponent = Some(temperature.mean_exponent(run.programs.rows));
        progress
    }

    fn backend(&self) -> &BackendInfo {
        self.run.replicates[0].cloud.ensemble.info()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        let run = &mut self.run;
        file.item(&run.elapsed)?;
        (run.replicates.iter_mut()).try_for_each(|replicate| replicate.save(&run.programs, file))
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let run = &mut self.run;
        run.elapsed = file.item()?;
        (run.replicates.iter_mut()).try_for_each(|replicate| replicate.restore(&run.programs, file))
    }

    fn finish(mut self, provenance: Provenance) -> Result<Posterior> {
        let mut posterior = self.run.finish()?;
        posterior
            .warnings
            .extend(Warning::of_provenance(&provenance));
        posterior.backend = provenance.backend;
        Ok(posterior)
    }

    fn steps_taken(&self) -> usize {
        let stages = self
            .run
            .replicates
            .iter()
            .map(|replicate| replicate.log.history.iterations() - 1);
        stages.sum()
    }
}
