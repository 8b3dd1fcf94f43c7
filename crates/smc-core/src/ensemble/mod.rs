//! A population with the host's bookkeeping: what is queued, the evidence, and what went wrong.

mod blocks;
mod draw;
mod fork;
mod saved;
mod totals;

pub use fork::Copies;

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2, aview1};

use crate::backend::{
    Column, Float, Pass, PassInputs, Population, Report, Request, Resample, Stage, Store,
    StoreShape, Task, Total,
};
use crate::graph::{Op, Program};
use crate::random::{Key, SLOTS};
use crate::scratch::{Scratch, ScratchPrograms};
use crate::{Backend, BackendInfo, Error, Result, memory};

/// How many log-weights are read at a time in search of a failed particle.
const SEARCH_CHUNK: usize = 1 << 20;

/// The running totals of one filter.
#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub log_normalizing_constant: f64,
    pub ess: f64,
    pub collapsed_at: Option<usize>,
}

/// A finished pass.
#[derive(Debug)]
pub struct Entry {
    pub step: usize,
    pub report: Report,
}

#[derive(Debug)]
struct ParticleFault {
    step: usize,
    filter: usize,
    particle: usize,
    cause: String,
}

impl ParticleFault {
    fn error(&self) -> Error {
        Error::Particle {
            step: self.step,
            filter: self.filter,
            particle: self.particle,
            cause: self.cause.clone(),
        }
    }
}

/// What algorithms drive. It checks their stages, and turns reports into totals and errors.
pub struct Ensemble {
    population: Box<dyn Population>,
    request: Request,
    keys: Vec<Key>,
    /// For each unit of a group, the first unit of its block, unless each is a block by itself.
    leaders: Option<Arc<[usize]>>,
    statuses: Vec<Status>,
    totals: Vec<Total>,
    fault: Option<ParticleFault>,
    /// The step and the map of each pass that has not been settled.
    unreported: VecDeque<(usize, Option<Arc<Program>>)>,
    entries: Vec<Entry>,
    passes_queued: usize,
    step: u32,
    slots_used: u32,
    scratch_programs: ScratchPrograms,
}

impl Ensemble {
    /// The stream of monitors that draw, so that turning one on or off changes no move.
    pub const MONITOR_SLOT: u32 = SLOTS - 1;

    pub fn new(backend: &(impl Backend + ?Sized), request: Request, seed: u64) -> Result<Self> {
        request.check()?;
        let mut ensemble = Self {
            population: backend.allocate(&request)?,
            request,
            keys: Vec::new(),
            leaders: None,
            statuses: Vec::new(),
            totals: Vec::new(),
            fault: None,
            unreported: VecDeque::new(),
            entries: Vec::new(),
            passes_queued: 0,
            step: 0,
            slots_used: 0,
            scratch_programs: ScratchPrograms::default(),
        };
        ensemble.restart(seed)?;
        Ok(ensemble)
    }

    /// Goes back to equal weights and step 0. Filter b takes stream b of the seed.
    pub fn restart(&mut self, seed: u64) -> Result<()> {
        self.restart_on_streams(seed, 0..self.request.filters as u64)
    }

    /// As [`Self::restart`], with one stream for each filter.
    pub fn restart_on_streams(
        &mut self,
        seed: u64,
        streams: impl Iterator<Item = u64>,
    ) -> Result<()> {
        self.restart_on_keys(streams.map(|stream| Key::new(seed, stream)))
    }

    /// As [`Self::restart`], with one key for each filter.
    pub fn restart_on_keys(&mut self, keys: impl Iterator<Item = Key>) -> Result<()> {
        self.keys = keys.collect();
        self.restart_on_same_streams()
    }

    fn restart_on_same_streams(&mut self) -> Result<()> {
        let status = Status {
            log_normalizing_constant: 0.0,
            ess: self.request.particles as f64,
            collapsed_at: None,
        };
        self.statuses = vec![status; self.request.filters];
        self.totals = vec![Total::START; self.request.filters];
        self.fault = None;
        self.unreported.clear();
        self.entries.clear();
        self.passes_queued = 0;
        self.begin_step(0);
        self.population.restart(&self.keys)
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn info(&self) -> &BackendInfo {
        self.population.info()
    }

    /// The backend that holds it. [`Backend::allocate`] there makes no new choice of device.
    pub fn backend(&self) -> Box<dyn Backend> {
        self.population.backend()
    }

    pub fn new_store(&self, shape: StoreShape) -> Result<Store> {
        self.population.new_store(shape)
    }

    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    /// The backend's own population, for its native moves.
    pub fn population<P: Population>(&mut self) -> Result<&mut P> {
        let population: &mut dyn Any = self.population.as_mut();
        population
            .downcast_mut()
            .ok_or_else(|| Error::setting("backend", "it does not hold these particles"))
    }

    /// The step that moves and monitors of the sampler layer belong to.
    pub fn step(&self) -> u32 {
        self.step
    }

    pub fn begin_step(&mut self, step: u32) {
        (self.step, self.slots_used) = (step, 0);
    }

    /// A stream that nothing else in this step has drawn from.
    pub fn next_slot(&mut self) -> Result<u32> {
        if self.slots_used == Self::MONITOR_SLOT {
            let reason = format!("an iteration may have at most {}", self.slots_used);
            return Err(Error::setting("number of moves", reason));
        }
        self.slots_used += 1;
        Ok(self.slots_used - 1)
    }

    /// How many passes have been queued since the start. Each yields one [`Entry`].
    pub fn passes_queued(&self) -> usize {
        self.passes_queued
    }

    /// Compiles lists of stages, before anything has run.
    pub fn compile(&mut self, lists: &[&[Stage]]) -> Result<()> {
        let passes: Vec<Pass> = lists.iter().flat_map(|stages| Pass::fuse(stages)).collect();
        self.check_passes(&passes)?;
        self.population.compile(&passes)?;
        self.population.restart(&self.keys)
    }

    /// Queues the stages for each of the steps.
    pub fn run(&mut self, stages: &[Stage], steps: Range<u32>, inputs: &PassInputs) -> Result<()> {
        let passes = Pass::fuse(stages);
        if steps.is_empty() || passes.is_empty() {
            return Ok(());
        }
        for program in passes.iter().flat_map(Pass::programs) {
            self.check_program(program, steps.len(), inputs)?;
        }
        self.check_passes(&passes)?;
        if passes[0].resample.is_some() {
            self.weigh_if_fresh(steps.start)?;
        }
        self.queue(&passes, steps, inputs)
    }

    /// Queues one stage for the current step.
    pub fn run_now(&mut self, stage: Stage, inputs: &PassInputs) -> Result<()> {
        self.run(&[stage], self.step..self.step + 1, inputs)
    }

    /// Makes room for what a closure or kernel will leave.
    pub fn reserve(&mut self, scratch: Scratch) -> Result<()> {
        self.reserve_scratch(scratch.columns()?)
    }

    /// Makes room for this many scratch columns, whose contents may be lost.
    pub fn reserve_scratch(&mut self, columns: usize) -> Result<()> {
        self.population.reserve_scratch(columns)?;
        self.request.scratch = self.request.scratch.max(columns);
        Ok(())
    }

    /// Queues the stage that takes up what a closure or kernel left.
    pub fn absorb(&mut self, scratch: Scratch) -> Result<()> {
        let program = self.scratch_programs.get(scratch)?;
        let stage = match scratch {
            Scratch::Summaries(_) => Stage::Reduce(program),
            Scratch::Outcome { .. } => Stage::Map(Task { program, slot: 0 }),
        };
        self.run_now(stage, &PassInputs::default())
    }

    /// Takes one increment for each particle, filter after filter.
    pub fn add_log_weights(&mut self, increments: &[f64]) -> Result<()> {
        let (particles, found) = (self.request.particles, increments.len());
        let expected = particles * self.request.filters;
        if found != expected {
            let reason = format!("there are {found} for {expected} particles");
            return Err(Error::setting("log-weight increments", reason));
        }
        self.reserve(Scratch::LOG_WEIGHTS)?;
        for (filter, values) in increments.chunks(particles).enumerate() {
            self.population
                .write(Column::Scratch(0), filter, 0, values)?;
        }
        self.absorb(Scratch::LOG_WEIGHTS)
    }

    pub fn read(&mut self, column: Column, filter: usize) -> Result<Vec<f64>> {
        self.check_filter(filter)?;
        self.population
            .read(column, filter, 0..self.request.particles)
    }

    /// A row for each particle.
    pub fn read_states(&mut self, filter: usize) -> Result<Array2<f64>> {
        let shape = (self.request.particles, self.request.columns);
        memory::check_host(8 * shape.0 as u128 * shape.1 as u128)?;
        let mut states = Array2::zeros(shape);
        for (k, mut column) in states.columns_mut().into_iter().enumerate() {
            column.assign(&aview1(&self.read(Column::State(k), filter)?));
        }
        Ok(states)
    }

    pub fn write_states(&mut self, filter: usize, states: ArrayView2<f64>) -> Result<()> {
        self.check_filter(filter)?;
        let (found, expected) = (states.dim(), (self.request.particles, self.request.columns));
        if found != expected {
            let reason = format!("their shape is {found:?}, but the population's is {expected:?}");
            return Err(Error::setting("states", reason));
        }
        for (k, column) in states.columns().into_iter().enumerate() {
            self.population
                .write(Column::State(k), filter, 0, &column.to_vec())?;
        }
        Ok(())
    }

    pub fn check_filter(&self, filter: usize) -> Result<()> {
        crate::backend::check_count("filter", filter, 0, self.request.filters - 1)
    }

    /// Waits for the queue, and gives each filter's totals.
    ///
    /// It fails once a particle has failed or all filters have collapsed. The entries from before
    /// then are kept.
    pub fn settle(&mut self) -> Result<&[Status]> {
        for report in self.population.reports()? {
            let Some((step, map)) = self.unreported.pop_front() else {
                break;
            };
            if self.fault.is_some() {
                continue;
            }
            if let Some(filter) = report
                .records
                .iter()
                .position(|record| record.log_increment.is_nan())
            {
                self.fault = Some(self.locate_fault(step, filter, map.as_deref())?);
            } else {
                self.note(step, report);
            }
        }
        if let Some(fault) = &self.fault {
            return Err(fault.error());
        }
        let last_collapse = self
            .statuses
            .iter()
            .try_fold(0, |last, status| Some(status.collapsed_at?.max(last)));
        match last_collapse {
            Some(step) => Err(Error::Collapse { step }),
            None => Ok(&self.statuses),
        }
    }

    /// The passes settled since the last call.
    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// Resampling reads the integer weights that any pass leaves.
    fn weigh_if_fresh(&mut self, step: u32) -> Result<()> {
        match self.passes_queued {
            0 => self.queue(&[Pass::default()], step..step + 1, &PassInputs::default()),
            _ => Ok(()),
        }
    }

    fn queue(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &PassInputs) -> Result<()> {
        self.run_passes(passes, steps.clone(), inputs)?;
        self.passes_queued += passes.len() * steps.len();
        for step in steps {
            let maps = passes
                .iter()
                .map(|pass| (step as usize, pass.map_program().cloned()));
            self.unreported.extend(maps);
        }
        Ok(())
    }

    fn note(&mut self, step: usize, mut report: Report) {
        for (status, record) in self.statuses.iter_mut().zip(&mut report.records) {
            status.log_normalizing_constant += record.log_increment;
            if record.is_alive() {
                // Rounding can take it a hair outside.
                record.ess = record.ess.clamp(1.0, self.request.particles as f64);
            } else {
                status.collapsed_at.get_or_insert(step);
            }
            status.ess = record.ess;
        }
        if report.records.iter().any(|record| record.is_alive()) {
            self.entries.push(Entry { step, report });
        }
    }

    fn locate_fault(
        &mut self,
        step: usize,
        filter: usize,
        map: Option<&Program>,
    ) -> Result<ParticleFault> {
        for start in (0..self.request.particles).step_by(SEARCH_CHUNK) {
            let range = start..self.request.particles.min(start + SEARCH_CHUNK);
            let log_weights = self.population.read(Column::LogWeight, filter, range)?;
            if let (Some(at), Some(map)) =
                (log_weights.iter().position(|value| value.is_nan()), map)
            {
                return Ok(ParticleFault {
                    step,
                    filter,
                    particle: start + at,
                    cause: map.cause(log_weights[at].diagnosis() as usize).to_owned(),
                });
            }
        }
        let message = format!("the backend's sum of weights is NaN at step {}", step + 1);
        Err(Error::Backend(message.into()))
    }

    fn check_passes(&self, passes: &[Pass]) -> Result<()> {
        for pass in passes {
            pass.resample.iter().try_for_each(Resample::check)?;
            if let Some(statistics) = &pass.statistics {
                statistics.check(&self.request)?;
            }
            (pass.exchange.iter()).try_for_each(|exchange| exchange.check(&self.request))?;
            if pass.programs().any(|program| program.is_coupled()) {
                let reason =
                    "it couples units, so it needs a panel with a coupling, and the block filter";
                return Err(Error::Model(reason.to_owned()));
            }
        }
        Ok(())
    }

    /// Backends index memory by these numbers without looking.
    fn check_program(&self, program: &Program, steps: usize, inputs: &PassInputs) -> Result<()> {
        let (parameters, series) = (&inputs.parameters, &inputs.series);
        let store = inputs.store.map(Store::shape).unwrap_or_default();
        let is_available = |op: &Op| match *op {
            Op::Column(k) => (k as usize) < self.request.columns,
            Op::Scratch(k) => (k as usize) < self.request.scratch,
            Op::Series(k) => {
                (k as usize) < series.ncols()
                    && series.nrows() == steps * inputs.rows_per_step(steps, self.request.filters)
            }
            Op::SeriesAt(..) => {
                series.nrows() == steps * inputs.rows_per_step(steps, self.request.filters)
            }
            Op::Parameter(k) => {
                (k as usize) < parameters.ncols()
                    && [1, self.request.filters].contains(&parameters.nrows())
            }
            Op::Fetch(field, ..) => field < store.fields,
            _ => true,
        };
        if let Some(keep) = &program.outputs().keep
            && (keep.fields.len() > store.fields as usize
                || self.request.particles > store.positions as usize)
        {
            return Err(Error::setting("inputs", "the store is too small"));
        }
        match program.accesses().iter().find(|op| !is_available(op)) {
            None => Ok(()),
            Some(Op::Column(k)) => {
                let found = self.request.columns;
                let reason =
                    format!("the particles have {found}, but the model needs component {k}");
                Err(Error::setting("number of components", reason))
            }
            Some(op) => Err(Error::setting("inputs", format!("{op:?} is not supplied"))),
        }
    }
}
