//! The algorithm that takes one step over all the data.

use std::sync::Arc;
use std::time::Duration;

use smc_core::{Backend, BackendInfo, Result};

use crate::checkpoint::{CheckpointReader, CheckpointWriter, digest_of};
use crate::driver::{Algorithm, Provenance};
use crate::inputs::{PerFilter, PerRow, Values};
use crate::progress::Progress;
use crate::results::RowResults;
use crate::rows::CompiledStep;
use crate::series::has_gaps;
use crate::system::{HostTurn, ParticleSystem, Size};

/// A step and its series, as an [`Algorithm`] for the [`Driver`](crate::Driver).
///
/// A checkpoint holds its particles, its results and its parameters. So the host's closure must keep
/// in the parameters whatever it carries from one row to the next.
pub struct StepRun<'a, H> {
    system: ParticleSystem,
    series: &'a Values<PerRow>,
    results: RowResults,
    seed: u64,
    host: H,
}

/// What a [`StepRun`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepOutput {
    /// The likelihood, the ESS and the summaries.
    pub results: RowResults,
    /// The seed, given or drawn.
    pub seed: u64,
    /// Where it ran.
    pub backend: BackendInfo,
    /// Any other version of smc that ran a part, before a checkpoint was resumed.
    pub other_release: Option<String>,
}

impl<'a, H: FnMut(HostTurn) -> Result<()>> StepRun<'a, H> {
    /// Allocates and compiles one filter. It will call `host` at
    /// each turn that the step gives it.
    pub fn new(
        backend: &(impl Backend + ?Sized),
        step: &Arc<CompiledStep>,
        series: &'a Values<PerRow>,
        particles: usize,
        seed: u64,
        host: H,
    ) -> Result<Self> {
        let rows = step.inputs().check_series(series)?;
        let mut system = ParticleSystem::new(
            backend,
            step,
            Size::particles(particles).rows(rows.nrows()),
            seed,
        )?;
        system.check_rows(rows.nrows())?;
        system.prepare(has_gaps(rows))?;
        Ok(Self {
            results: system.new_results(),
            system,
            series,
            seed,
            host,
        })
    }

    /// The parameters, for setting those that the first row reads.
    pub fn parameters(&mut self) -> &mut Values<PerFilter> {
        &mut self.system.parameters
    }
}

impl<H: FnMut(HostTurn) -> Result<()>> Algorithm for StepRun<'_, H> {
    type Output = StepOutput;

    fn advance(&mut self, steps: usize) -> Result<()> {
        (self.system).advance(self.series, steps, &mut self.results, &mut self.host)
    }

    fn progress(&self) -> Progress {
        let rows = self.series.table().nrows();
        Progress::new(self.results.rows(), rows, self.results.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        self.system.ensemble.info()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&digest_of(self.series.filled()?))?;
        self.system.save(&self.results, file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let (saved, given) = (file.item()?, digest_of(self.series.filled()?));
        if saved != given {
            return Err(file.mismatch("SHA-256 of the series", saved, given));
        }
        self.system
            .restore(file)
            .map(|results| self.results = results)
    }

    fn finish(self, provenance: Provenance) -> Result<StepOutput> {
        Ok(StepOutput {
            backend: provenance.backend,
            other_release: provenance.other_release,
            results: self.results,
            seed: self.seed,
        })
    }
}

impl StepOutput {
    /// The time of the algorithm and its transfers, without opening the device or compiling.
    pub fn elapsed(&self) -> Duration {
        self.results.elapsed
    }
}
