//! The Kalman smoother as the driver runs it.

use std::time::Instant;

use smc_core::backend::{MAX_PARTICLES, check_count};
use smc_core::{BackendInfo, Result, memory};
use smc_engine::{Algorithm, CheckpointReader, CheckpointWriter, Progress, Provenance};

use super::result::SmootherResult;
use super::settings::{SmootherMethod, SmootherSettings};
use crate::filter::ExactRun;
use crate::kalman::ExactTable;

pub(super) struct ExactSmoother<'a> {
    run: ExactRun<'a>,
    /// How many to keep.
    paths: Option<usize>,
}

impl<'a> ExactSmoother<'a> {
    pub fn new(mut run: ExactRun<'a>, settings: &SmootherSettings) -> Result<Self> {
        let (rows, states) = (run.progress().total, run.filter.model.state_names().len());
        check_count(
            "number of paths",
            settings.paths.unwrap_or(1),
            1,
            MAX_PARTICLES,
        )?;
        let paths = settings.keep_paths.then(|| settings.kept_paths());
        memory::check_host(8 * paths.unwrap_or(0) as u128 * rows as u128 * states as u128)?;
        run.kalman.keep_footprints(rows)?;
        Ok(Self { run, paths })
    }
}

impl Algorithm for ExactSmoother<'_> {
    type Output = SmootherResult;

    fn advance(&mut self, steps: usize) -> Result<()> {
        self.run.advance(steps)
    }

    fn progress(&self) -> Progress {
        self.run.progress()
    }

    fn backend(&self) -> &BackendInfo {
        self.run.backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        self.run.save(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        self.run.restore(file)
    }

    fn finish(self, provenance: Provenance) -> Result<SmootherResult> {
        let (started, run, settings) = (Instant::now(), &self.run, &self.run.filter.settings);
        let mut table = ExactTable::new(
            run.filter.model.reported_names(),
            &settings.summary_options(),
        );
        let laws = run.kalman.smooth(&mut table)?;
        let summarising = (run.filter.without_summaries().moments(true))
            .quantiles(&settings.quantiles)
            .covariance(settings.covariance);
        let sampled = (run.has_inexact_columns() && !laws.is_empty())
            .then(|| run.sample(&summarising, &laws));
        let sampled = sampled.transpose()?;
        let smoothed = run.merged(
            Some(table.estimates.reversed()),
            sampled.as_ref().map(|run| run.filtered()),
        );
        let paths = (self.paths).map(|count| {
            run.kalman
                .paths(0..count, settings.seed.unwrap_or_default())
        });

        let smoothing = started.elapsed();
        let filter = self.run.finish(provenance)?;
        let elapsed = smoothing + filter.elapsed();
        let result = SmootherResult::new(
            SmootherMethod::Kalman,
            filter,
            smoothed.unwrap_or_default(),
            elapsed,
        );
        Ok(result.with_paths(None, paths))
    }
}
