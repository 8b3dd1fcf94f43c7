//! Runs one attempt after another, until one is good or the budget is spent.

use std::collections::BTreeSet;
use std::time::Duration;

use ndarray::ArrayView2;
use smc_core::{Backend, BackendInfo, Error, Result};
use smc_engine::checkpoint::{Stored, schema};
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance, RunIdentity,
};

use super::assessment::{Assessment, Attempt, Evidence};
use super::lag;
use super::plan::Plan;
use super::strategy::{self, Entrant};
use super::withholding::check_precision;
use crate::filter::{FilterMethod, ParticleFilter};

/// A run whose replicates can be looked at once it has taken its last step.
pub(crate) trait Assessed: Algorithm {
    fn evidence(&self) -> Evidence;

    fn amend(output: &mut Self::Output, hindsight: Hindsight);
}

/// What the earlier attempts add to the result of the last.
pub(crate) struct Hindsight {
    pub time: Duration,
    /// The least standard error that the log-likelihood may claim.
    pub least_error: f64,
    /// Whether another filter has found what this one missed.
    pub is_disputed: bool,
    /// The cells of the filtered and the smoothed table, counted row after row, that must be withheld.
    pub doubted: [BTreeSet<usize>; 2],
}

/// Prepares the run of a filter, and of any smoother with the lag that has been chosen for it.
type Attempts<'a, A> = &'a dyn Fn(ParticleFilter, Option<usize>) -> Result<A>;

/// What takes a run to its end, where, on which data, and what a checkpoint compares.
pub(crate) type Place<'a, 'b> = (
    &'a mut Driver<'b>,
    &'a dyn Backend,
    ArrayView2<'a, f64>,
    &'a dyn Fn() -> Result<RunIdentity>,
);

impl Plan {
    /// Makes its one attempt, or as many as it takes.
    pub fn run<A: Assessed>(
        &self,
        (driver, backend, data, identity): Place,
        prepare: Attempts<A>,
    ) -> Result<A::Output> {
        check_precision(self, data, backend.precision(), None)?;
        match self.is_judged() {
            true => driver.run_on(backend, data, identity, |seed| {
                Ok(Growth::new(self, seed, prepare))
            }),
            false => driver.run_on(backend, data, identity, |seed| {
                prepare(self.only_filter(seed), None)
            }),
        }
    }
}

struct Growth<'a, A> {
    plan: &'a Plan,
    prepare: Attempts<'a, A>,
    seed: u64,
    entrants: Vec<Entrant>,
    history: Vec<Assessment>,
    attempt: Attempt,
    /// None until it starts or is restored, and while one attempt gives its memory to the next.
    current: Option<A>,
    /// The steps and the time of the earlier attempts.
    earlier: (usize, Duration),
}

const HAS_ATTEMPT: &str = "a run ends if its next attempt cannot begin";

impl<'a, A: Assessed> Growth<'a, A> {
    fn new(plan: &'a Plan, seed: u64, prepare: Attempts<'a, A>) -> Self {
        let entrants = plan.entrants();
        Self {
            attempt: entrants[0].first_attempt(),
            history: Vec::new(),
            current: None,
            earlier: Default::default(),
            plan,
            prepare,
            seed,
            entrants,
        }
    }

    fn current(&self) -> &A {
        self.current.as_ref().expect(HAS_ATTEMPT)
    }

    fn next(&self) -> Option<Attempt> {
        lag::next(&self.entrants, &self.history, self.plan.longest_lag)
    }

    fn prepared(&self) -> Result<A> {
        let Attempt {
            method,
            particles,
            lag,
        } = self.attempt;
        (self.prepare)(self.plan.attempt(method, particles, self.seed), lag)
    }

    fn begin(&mut self, attempt: Attempt) -> Result<()> {
        if let Some(Progress { done, elapsed, .. }) = self.current.take().map(|run| run.progress())
        {
            self.earlier = (self.earlier.0 + done, self.earlier.1 + elapsed);
        }
        self.attempt = attempt;
        match self
            .prepared()
            .and_then(|run| self.current.insert(run).start())
        {
            Ok(()) => Ok(()),
            Err(error) => self.recover(error),
        }
    }

    /// More particles may get past a collapse, and another method past a fault that only this one meets.
    fn recover(&mut self, error: Error) -> Result<()> {
        let is_unsuited = match error {
            Error::Collapse { .. } => false,
            Error::Setting { name: "method", .. } | Error::Model(_) => true,
            Error::Particle { .. } | Error::Summary { .. }
                if self.attempt.method == FilterMethod::Twisted =>
            {
                true
            }
            _ => return Err(error),
        };
        self.history
            .push(Assessment::failed(self.attempt, is_unsuited));
        self.next().map_or(Err(error), |next| self.begin(next))
    }
}

impl<A: Assessed> Algorithm for Growth<'_, A> {
    type Output = A::Output;

    fn start(&mut self) -> Result<()> {
        self.begin(self.attempt)
    }

    fn advance(&mut self, steps: usize) -> Result<()> {
        let run = self.current.as_mut().expect(HAS_ATTEMPT);
        if let Err(error) = run.advance(steps) {
            return self.recover(error);
        }
        let Progress { done, total, .. } = run.progress();
        if done < total {
            return Ok(());
        }
        (self.history).push(Assessment::of(
            self.attempt,
            &run.evidence(),
            self.plan.twist_needs_check || self.plan.longest_lag > 0,
        ));
        self.next().map_or(Ok(()), |next| self.begin(next))
    }

    fn progress(&self) -> Progress {
        let ((steps, time), now) = (self.earlier, self.current().progress());
        Progress::new(steps + now.done, steps + now.total, time + now.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        self.current().backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&schema::Growth {
            history: self.history.to_item(),
            attempt: self.attempt.to_item(),
            steps: self.earlier.0,
            elapsed: self.earlier.1,
        })?;
        self.current.as_mut().expect(HAS_ATTEMPT).save(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let saved: schema::Growth = file.item()?;
        self.history = Stored::from_item(saved.history);
        self.attempt = Stored::from_item(saved.attempt);
        self.earlier = (saved.steps, saved.elapsed);
        let run = self.prepared()?;
        self.current.insert(run).restore(file)
    }

    fn finish(self, provenance: Provenance) -> Result<A::Output> {
        let mut output = self.current.expect(HAS_ATTEMPT).finish(provenance)?;
        let mut doubted = strategy::disputed(&self.entrants, &self.history);
        let is_disputed = doubted.iter().any(|cells| !cells.is_empty());
        doubted[1].extend(lag::unsettled(&self.history));
        let hindsight = Hindsight {
            time: self.earlier.1,
            least_error: strategy::least_error(&self.entrants, &self.history),
            is_disputed,
            doubted,
        };
        A::amend(&mut output, hindsight);
        Ok(output)
    }
}
