//! Runs one attempt after another, until one is good or the budget is spent.

use std::collections::HashMap;

use ndarray::ArrayView2;
use smc_core::{Backend, BackendInfo, Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Driver, Progress, Provenance, RunIdentity,
};

use super::assessment::{Attempt, Evidence};
use super::course::{Course, Hindsight};
use super::plan::Plan;
use super::withholding::check_precision;
use crate::filter::ParticleFilter;

/// A run whose replicates can be looked at once it has taken its last step.
pub(crate) trait Assessed: Algorithm {
    fn evidence(&self) -> Evidence;

    fn amend(output: &mut Self::Output, hindsight: Hindsight);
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
    course: Course,
    /// None until it starts or is restored, and while one attempt gives its memory to the next.
    current: Option<A>,
    /// Of the earlier attempts.
    steps: usize,
}

const HAS_ATTEMPT: &str = "a run ends if its next attempt cannot begin";

impl<'a, A: Assessed> Growth<'a, A> {
    fn new(plan: &'a Plan, seed: u64, prepare: Attempts<'a, A>) -> Self {
        Self {
            course: Course::new(plan, &mut HashMap::new()),
            current: None,
            steps: 0,
            plan,
            prepare,
            seed,
        }
    }

    fn current(&self) -> &A {
        self.current.as_ref().expect(HAS_ATTEMPT)
    }

    fn prepared(&self) -> Result<A> {
        let Attempt {
            method,
            particles,
            lag,
        } = self.course.attempt;
        (self.prepare)(self.plan.attempt(method, particles, self.seed), lag)
    }

    fn recover(&mut self, error: Error) -> Result<()> {
        self.course.recover(self.plan, error)?;
        self.start()
    }
}

impl<A: Assessed> Algorithm for Growth<'_, A> {
    type Output = A::Output;

    /// Begins the attempt that the course has come to.
    fn start(&mut self) -> Result<()> {
        if let Some(Progress { done, elapsed, .. }) = self.current.take().map(|run| run.progress())
        {
            (self.steps, self.course.time) = (self.steps + done, self.course.time + elapsed);
        }
        let started = self
            .prepared()
            .and_then(|run| self.current.insert(run).start());
        started.or_else(|error| self.recover(error))
    }

    fn advance(&mut self, steps: usize) -> Result<()> {
        let run = self.current.as_mut().expect(HAS_ATTEMPT);
        if let Err(error) = run.advance(steps) {
            return self.recover(error);
        }
        match run.progress().is_done() && self.course.goes_on(self.plan, &run.evidence()) {
            true => self.start(),
            false => Ok(()),
        }
    }

    fn progress(&self) -> Progress {
        let now = self.current().progress();
        Progress::new(
            self.steps + now.done,
            self.steps + now.total,
            self.course.time + now.elapsed,
        )
    }

    fn backend(&self) -> &BackendInfo {
        self.current().backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&self.course.saved(self.steps))?;
        self.current.as_mut().expect(HAS_ATTEMPT).save(file)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let saved: schema::Growth = file.item()?;
        self.steps = saved.steps;
        self.course.restore(saved);
        let run = self.prepared()?;
        self.current.insert(run).restore(file)
    }

    fn finish(self, provenance: Provenance) -> Result<A::Output> {
        let mut output = self.current.expect(HAS_ATTEMPT).finish(provenance)?;
        A::amend(&mut output, self.course.hindsight(self.plan));
        Ok(output)
    }
}
