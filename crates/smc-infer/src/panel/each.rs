//! Runs an algorithm of one series on each independent unit, with a unit on each thread. It pauses and saves between units.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use sha2::{Digest, Sha256};
use smc_core::backend::Request;
use smc_core::{Backend, BackendInfo, Ensemble, Error, Result};
use smc_engine::checkpoint::{RunIdentity, digest_of, schema};
use smc_engine::{Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance};

use super::members::Members;
use crate::filter::{FilterSettings, Finished};
use crate::host_threads;

/// Between pauses a thread takes at most this many units, so that a faulty one is soon reported.
const MOST_UNITS_PER_LANE: usize = 8;

/// What is done with a unit: its attempts from its seed, and then the conclusion of their result.
pub(super) struct Work<'a, T> {
    pub attempts: &'a (dyn Fn(usize, u64, &dyn Backend) -> Result<T> + Sync),
    pub concluded: &'a dyn Fn(usize, T) -> Result<T>,
}

struct Turns<'a, T: Finished> {
    members: &'a Members,
    work: Work<'a, T>,
    backend: &'a dyn Backend,
    lanes: Vec<Box<dyn Backend>>,
    seed: u64,
    results: Vec<T>,
    /// The results before their conclusions, if there is a checkpoint.
    items: Option<Vec<T::Item>>,
    /// That of the last unit to run, and exact only if all were.
    info: BackendInfo,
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
                backend,
                lanes: host_threads::lanes(backend, self.len())?,
                info: Ensemble::new(backend, Request::new(1, 1, 0), 0)?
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

    fn advance(&mut self, steps: usize) -> Result<()> {
        let (first, started, lanes) = (self.results.len(), Instant::now(), &self.lanes);
        let (attempts, members, seed) = (self.work.attempts, self.members, self.seed);
        let run = |unit: usize, backend: &dyn Backend| {
            attempts(unit, members.panel.units[unit].seed(seed), backend)
        };
        let count = steps
            .clamp(lanes.len(), MOST_UNITS_PER_LANE * lanes.len())
            .max(1);
        let (units, next) = (
            first..members.len().min(first + count),
            AtomicUsize::new(first),
        );
        let take_units = |lane: &dyn Backend| {
            let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            Vec::from_iter(
                taken
                    .take_while(|&unit| unit < units.end)
                    .filter_map(|unit| Some((unit, run(unit, lane).ok()?))),
            )
        };
        let mut found: HashMap<usize, T> = lanes
            .par_iter()
            .flat_map_iter(|lane| take_units(&**lane))
            .collect();
        for unit in units {
            // A unit that failed beside others may only have lacked the memory that they took.
            self.add(
                found
                    .remove(&unit)
                    .map_or_else(|| run(unit, self.backend), Ok),
            )?;
            let were_exact = self.info.bit_identical;
            self.info = self.results[unit].filter_mut().backend().clone();
            self.info.bit_identical &= were_exact;
        }
        self.elapsed += started.elapsed();
        Ok(())
    }

    fn progress(&self) -> Progress {
        Progress::new(self.results.len(), self.members.len(), self.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        &self.info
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
            self.add(T::from_item(item, &self.info))
        })
    }

    fn finish(mut self, provenance: Provenance) -> Result<Self::Output> {
        for result in &mut self.results {
            // An automatic engine chooses for each unit.
            let (filter, mut own) = (result.filter_mut(), provenance.clone());
            own.backend = filter.backend().clone();
            own.backend.bit_identical &= provenance.backend.bit_identical;
            filter.set_provenance(own);
        }
        Ok((self.results, self.seed))
    }
}
