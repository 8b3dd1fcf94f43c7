//! Runs an algorithm of one series on each independent unit in turn. It pauses and saves between units.

use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use smc_core::backend::Request;
use smc_core::{Backend, BackendInfo, Ensemble, Error, Result};
use smc_engine::checkpoint::{RunIdentity, digest_of, schema};
use smc_engine::{Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance};

use super::members::Members;
use crate::filter::{FilterSettings, Finished};

/// What is done with a unit: its attempts from its seed, and then the conclusion of their result.
pub(super) struct Work<'a, T> {
    pub attempts: &'a dyn Fn(usize, u64) -> Result<T>,
    pub concluded: &'a dyn Fn(usize, T) -> Result<T>,
}

struct Turns<'a, T: Finished> {
    members: &'a Members,
    work: Work<'a, T>,
    seed: u64,
    results: Vec<T>,
    /// The results before their conclusions, if there is a checkpoint.
    items: Option<Vec<T::Item>>,
    /// That of the last unit to run, and exact only if all were.
    backend: BackendInfo,
    elapsed: Duration,
}

impl Members {
    /// The results and the seed. There is an `identity` if the driver has a checkpoint.
    pub(super) fn in_turn<T: Finished>(
        &self,
        (mut driver, identity): (Driver, Option<RunIdentity>),
        settings: &FilterSettings,
        backend: &dyn Backend,
        work: Work<T>,
    ) -> Result<(Vec<T>, u64)> {
        if settings.final_particles && identity.is_some() {
            return Err(Error::setting(
                "checkpoint",
                "it does not hold a panel's final particles",
            ));
        }
        let whole = || {
            // A finished unit has made its forecast, so that may not change as one series' may.
            let futures = (self.panel.units.iter().map(|unit| &unit.future))
                .chain([&settings.future_covariates]);
            let digests = Vec::from_iter(
                futures.map(|future| future.as_ref().map(|rows| digest_of(rows.view()))),
            );
            let identity = identity
                .clone()
                .expect("only a checkpoint asks for it")
                .with("number of steps to forecast", settings.forecast)
                .with(
                    "table of future values",
                    format_args!("{:x}", Sha256::digest(format!("{digests:?}"))),
                );
            self.identity(identity)
        };
        driver.run_on(backend, self.data(0), &whole, |seed| {
            Ok(Turns {
                members: self,
                work,
                seed,
                results: Vec::new(),
                items: identity.is_some().then(Vec::new),
                backend: Ensemble::new(backend, Request::new(1, 1, 0), 0)?
                    .info()
                    .clone(),
                elapsed: Duration::ZERO,
            })
        })
    }
}

impl<T: Finished> Turns<'_, T> {
    fn add(&mut self, result: Result<T>) -> Result<()> {
        let unit = self.results.len();
        let named = |error: Error| error.in_unit(self.members.name(unit));
        let result = result.map_err(named)?;
        self.items
            .iter_mut()
            .for_each(|items| items.push(result.to_item()));
        self.results
            .push((self.work.concluded)(unit, result).map_err(named)?);
        Ok(())
    }
}

impl<T: Finished> Algorithm for Turns<'_, T> {
    type Output = (Vec<T>, u64);

    fn advance(&mut self, _steps: usize) -> Result<()> {
        let (unit, started) = (self.results.len(), Instant::now());
        self.add((self.work.attempts)(
            unit,
            self.members.panel.units[unit].seed(self.seed),
        ))?;
        let were_exact = self.backend.bit_identical;
        self.backend = self.results[unit].filter_mut().backend().clone();
        self.backend.bit_identical &= were_exact;
        self.elapsed += started.elapsed();
        Ok(())
    }

    fn progress(&self) -> Progress {
        Progress::new(self.results.len(), self.members.len(), self.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        &self.backend
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&schema::unit::Turns {
            finished: self.results.len(),
            elapsed: self.elapsed,
        })?;
        self.items
            .iter()
            .flatten()
            .try_for_each(|item| file.item(item))
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let saved: schema::unit::Turns = file.item()?;
        self.elapsed = saved.elapsed;
        (0..saved.finished.min(self.members.len())).try_for_each(|_| {
            let item = file.item()?;
            self.add(T::from_item(item, &self.backend))
        })
    }

    fn finish(mut self, provenance: Provenance) -> Result<Self::Output> {
        for result in &mut self.results {
            result.filter_mut().set_provenance(provenance.clone());
        }
        Ok((self.results, self.seed))
    }
}
