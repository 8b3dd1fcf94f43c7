//! One population, with the count of steps that keeps its draws apart.

use ndarray::ArrayView2;
use smc_core::backend::{self, Report, Request, Stage, Store, Task};
use smc_core::random::Key;
use smc_core::{Backend, Ensemble, Error, Result};
use smc_engine::{PerFilter, Values};
use smc_model::derive::Outputs;

pub(super) struct Cloud {
    pub ensemble: Ensemble,
    seed: u64,
    pub step: u32,
    /// The unread passes whose acceptances count, each with the move that they count for.
    counted: Vec<(usize, usize)>,
    /// The move and the acceptance rate of the counted passes that have been read.
    rates: Vec<(usize, f64)>,
}

impl Cloud {
    /// Clouds on different streams of a seed are independent.
    pub fn new(
        backend: &(impl Backend + ?Sized),
        request: Request,
        seed: u64,
        stream: u64,
    ) -> Result<Self> {
        let seed = Key::new(seed, stream).philox_pair([0; 4])[0];
        Ok(Self {
            ensemble: Ensemble::new(backend, request, seed)?,
            seed,
            step: 0,
            counted: Vec::new(),
            rates: Vec::new(),
        })
    }

    /// A copy that draws what this one would have.
    pub fn fork(&mut self) -> Result<Self> {
        let columns = self.ensemble.request().columns;
        let mut ensemble = self.ensemble.fork(columns, self.seed)?;
        ensemble.reserve_scratch(self.ensemble.request().scratch)?;
        Ok(Self {
            ensemble,
            counted: Vec::new(),
            rates: Vec::new(),
            ..*self
        })
    }

    pub fn particles(&self) -> usize {
        self.ensemble.request().particles
    }

    /// Queues the stages once for each row of the series.
    pub fn queue_steps(
        &mut self,
        stages: &[Stage],
        parameters: &Values<PerFilter>,
        series: ArrayView2<f64>,
    ) -> Result<()> {
        let inputs = backend::PassInputs {
            series: series.view(),
            ..parameters.for_stages(stages)?
        };
        self.run(stages, &inputs)
    }

    pub fn queue(
        &mut self,
        stages: &[Stage],
        parameters: &Values<PerFilter>,
        store: Option<&Store>,
    ) -> Result<()> {
        self.run(
            stages,
            &backend::PassInputs {
                store,
                ..parameters.for_stages(stages)?
            },
        )
    }

    /// Queues a stage that reads no inputs.
    pub fn queue_plain(&mut self, stage: &Stage) -> Result<()> {
        self.run(std::slice::from_ref(stage), &backend::PassInputs::default())
    }

    /// Runs a stage that draws nothing, and gives the report of each pass since the last wait. It counts
    /// no step, so that later draws stay the same.
    pub fn look(
        &mut self,
        stage: &Stage,
        parameters: Option<&Values<PerFilter>>,
    ) -> Result<Vec<Report>> {
        let stages = std::slice::from_ref(stage);
        let inputs = parameters
            .map(|values| values.for_stages(stages))
            .transpose()?;
        self.ensemble
            .run(stages, 0..1, &inputs.unwrap_or_default())?;
        self.reports()
    }

    /// Waits, and gives the report of each pass since the last call.
    pub fn reports(&mut self) -> Result<Vec<Report>> {
        self.ensemble.settle()?;
        let entries = self.ensemble.take_entries();
        let reports = Vec::from_iter(entries.into_iter().map(|entry| entry.report));
        let (first, particles) = (
            self.ensemble.passes_queued() - reports.len(),
            self.particles() as f64,
        );
        self.rates
            .extend(self.counted.drain(..).map(|(pass, kind)| {
                (
                    kind,
                    f64::from(reports[pass - first].records[0].accepted) / particles,
                )
            }));
        Ok(reports)
    }

    /// Names the move that each of the passes last queued decides, if it decides one.
    pub fn count_acceptances(&mut self, moves: &[Option<usize>]) {
        let passes = self.ensemble.passes_queued() - moves.len()..;
        self.counted.extend(
            passes
                .zip(moves)
                .filter_map(|(pass, &kind)| Some((pass, kind?))),
        );
    }

    /// The move and the acceptance rate of each decision since the last call. It waits only if some
    /// are unread.
    pub fn take_rates(&mut self) -> Result<Vec<(usize, f64)>> {
        if !self.counted.is_empty() {
            self.reports()?;
        }
        Ok(std::mem::take(&mut self.rates))
    }

    /// Waits, and gives the last pass's report.
    pub fn last_report(&mut self) -> Result<Report> {
        self.reports()?
            .pop()
            .ok_or_else(|| Error::Backend("a pass left no report".into()))
    }

    fn run(&mut self, stages: &[Stage], inputs: &backend::PassInputs) -> Result<()> {
        let end = self.step.checked_add(inputs.series.nrows() as u32);
        let end = end.ok_or_else(|| {
            Error::setting("number of sweeps", "a run may take 2^32 steps in all")
        })?;
        let steps = std::mem::replace(&mut self.step, end)..end;
        self.ensemble.run(stages, steps, inputs)
    }
}

/// Stages that draw in one step need different slots.
pub(super) fn map(outputs: Outputs, slot: u32) -> Result<Stage> {
    Ok(Stage::Map(Task {
        program: outputs.cut()?,
        slot,
    }))
}
