//! A batch of filters in host memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;
use smc_core::backend::tree::{Combined, PowerSums};
use smc_core::backend::{
    Column, Drawn, Float, Moments, Pass, PassInputs, Population, Record, Report, Request, Shard,
    Store, StoreShape, Sweeps,
};
use smc_core::graph::Program;
use smc_core::memory::Reservation;
use smc_core::random::Key;
use smc_core::{Backend, BackendInfo, Error, Result, memory};

use crate::Cpu;
use crate::filter::{Context, CpuFilter, Workspaces};
use crate::pass::{CompiledPass, CompiledProgram};
use crate::simd::zeros;
use crate::store::HostStore;
use crate::tiles::{pieces_per_tile, row, row_mut, splits_filters};

/// What each filter costs apart from its particles, with the allocator's share.
const FILTER_BYTES: u128 = 1536;

pub(crate) struct CpuPopulation<F: Float> {
    pub cpu: Cpu,
    pub filters: Vec<CpuFilter<F>>,
    pub request: Request,
    pub workspaces: Workspaces<F>,
    /// What a shard's last pass left: each tile's moments, and the blocks if those are its branches.
    pub unsettled: (Vec<PowerSums<F>>, Option<Combined<F>>),
    info: BackendInfo,
    reservation: Reservation,
    programs: HashMap<u64, Arc<CompiledProgram<F>>>,
    reports: Vec<Report>,
}

impl<F: Float> CpuPopulation<F> {
    pub fn new(cpu: &Cpu, request: &Request) -> Result<Self> {
        // The threads' stacks and heaps count against a limit on the address space.
        cpu.start_threads()?;
        let bytes = request.bytes(F::PRECISION) + FILTER_BYTES * request.filters as u128;
        Ok(Self {
            reservation: Reservation::new(bytes)?,
            cpu: cpu.clone(),
            filters: (0..request.filters)
                .map(|_| CpuFilter::new(request))
                .collect(),
            info: cpu.info(),
            request: *request,
            workspaces: Workspaces::new(cpu.threads()),
            unsettled: Default::default(),
            programs: HashMap::new(),
            reports: Vec::new(),
        })
    }

    pub fn compile_pass(&mut self, pass: &Pass) -> Result<CompiledPass<F>> {
        if let Some(resample) = pass.resample.filter(|resample| resample.scheme.is_merged()) {
            self.grow(Request {
                scheme: resample.scheme,
                ..self.request
            })?;
        }
        let mut compile = |program: &Arc<Program>| {
            let entry = self.programs.entry(program.id());
            Arc::clone(
                entry.or_insert_with(|| Arc::new(CompiledProgram::new(program, self.cpu.simd))),
            )
        };
        Ok(CompiledPass {
            resample: pass.resample,
            map: pass.map_program().map(&mut compile),
            slot: pass.map.as_ref().map_or(0, |task| task.slot),
            reduce: pass.reduce.as_ref().map(&mut compile),
            weighs: pass.weighs(),
            summaries: pass.summaries(),
        })
    }

    /// Runs `work` among the backend's threads, unless there is only one tile for them to share.
    pub fn in_pool<R: Send>(&mut self, work: impl FnOnce(&mut Self) -> R + Send) -> R {
        match self.filters.len() * self.request.tiles() {
            1 => work(self),
            _ => self.cpu.clone().install(|| work(self)),
        }
    }

    /// Adds a pass's statistics to its report. It must be the last pass that has run.
    fn take_statistics(&mut self, pass: &Pass) -> Result<()> {
        if let Some(statistics) = &pass.statistics
            && let Some(mut report) = self.reports.pop()
        {
            let request = self.request;
            statistics.take(&mut *self.sweeps(), &request, F::PRECISION, &mut report)?;
            self.reports.push(report);
        }
        Ok(())
    }

    /// Runs all but the passes' statistics.
    fn run_filters(
        &mut self,
        passes: &[Pass],
        steps: Range<u32>,
        inputs: &PassInputs,
    ) -> Result<()> {
        let passes: Vec<_> = passes
            .iter()
            .map(|pass| self.compile_pass(pass))
            .collect::<Result<_>>()?;
        let (simd, workspaces) = (self.cpu.simd, &self.workspaces);
        let no_store = HostStore::default();
        let store = inputs.store.map_or(Ok(&no_store), Store::numbers)?;
        let splits_filters = splits_filters(self.filters.len(), self.cpu.threads());
        let tiles = self.filters.len() * self.request.tiles();
        let pieces = match splits_filters {
            true => pieces_per_tile(tiles, self.cpu.threads()),
            false => 1,
        };
        let is_one_task =
            tiles == 1 && (pieces == 1 || !passes.iter().any(CompiledPass::is_costly));
        let rows_per_step = inputs.rows_per_step(steps.len(), self.filters.len());
        // Each filter runs all its steps while its particles are in the cache.
        let run_filter = |(index, filter): (usize, &mut CpuFilter<F>)| {
            let (mut records, mut moments) =
                (Vec::with_capacity(steps.len() * passes.len()), Vec::new());
            for (row, step) in steps.clone().enumerate() {
                let context = Context {
                    simd,
                    workspaces,
                    splits_filters,
                    pieces,
                    step,
                    parameters: input_row(&inputs.parameters, index),
                    series: input_row(&inputs.series, row * rows_per_step + index % rows_per_step),
                    store,
                };
                for (index, pass) in passes.iter().enumerate() {
                    let next = Pass::after(&passes, index, step + 1 < steps.end);
                    records.push(filter.run(pass, next, &context, &mut moments));
                }
            }
            (records, moments)
        };
        let results: Vec<(Vec<Record>, Vec<Moments>)> = match &mut self.filters[..] {
            [filter] if is_one_task => vec![run_filter((0, filter))],
            filters => self
                .cpu
                .install(|| filters.par_iter_mut().enumerate().map(run_filter).collect()),
        };
        let mut summaries = 0..0;
        for (index, pass) in steps.flat_map(|_| &passes).enumerate() {
            summaries = summaries.end..summaries.end + pass.summaries;
            self.reports.push(Report {
                records: results.iter().map(|(records, _)| records[index]).collect(),
                moments: results
                    .iter()
                    .flat_map(|(_, moments)| &moments[summaries.clone()])
                    .copied()
                    .collect(),
                ..Report::default()
            });
        }
        Ok(())
    }

    fn grow(&mut self, larger: Request) -> Result<()> {
        self.reservation.grow(
            larger
                .bytes(F::PRECISION)
                .saturating_sub(self.request.bytes(F::PRECISION)),
        )?;
        self.request = larger;
        Ok(())
    }
}

/// A row of an input that may have one row for all.
fn input_row<'a>(input: &'a ArrayView2<f64>, index: usize) -> ArrayView1<'a, f64> {
    input.row(index.min(input.nrows() - 1))
}

impl<F: Float> Population for CpuPopulation<F> {
    fn info(&self) -> &BackendInfo {
        &self.info
    }

    fn backend(&self) -> Box<dyn Backend> {
        Box::new(self.cpu.clone())
    }

    fn new_store(&self, shape: StoreShape) -> Result<Store> {
        HostStore::allocate(shape, self.request.origin(), F::PRECISION)
    }

    fn shard(&mut self) -> Option<&mut dyn Shard> {
        self.request.shard.map(|_| self as &mut dyn Shard)
    }

    fn restart(&mut self, keys: &[Key]) -> Result<()> {
        self.reports.clear();
        self.filters
            .iter_mut()
            .zip(keys)
            .for_each(|(filter, &key)| filter.restart(key));
        Ok(())
    }

    fn set_keys(&mut self, keys: &[Key]) -> Result<()> {
        (self.filters.iter_mut().zip(keys)).for_each(|(filter, &key)| filter.key = key);
        Ok(())
    }

    fn compile(&mut self, passes: &[Pass]) -> Result<()> {
        passes
            .iter()
            .try_for_each(|pass| self.compile_pass(pass).map(drop))
    }

    fn run(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &PassInputs) -> Result<()> {
        if !passes.iter().any(Pass::joins_filters) {
            return self.run_filters(passes, steps, inputs);
        }
        self.in_pool(|population| {
            for (row, step) in steps.clone().enumerate() {
                let inputs = inputs.at_step(row, steps.len(), population.filters.len());
                for pass in passes {
                    (pass.exchange.iter()).for_each(|exchange| population.exchange(exchange));
                    population.run_filters(std::slice::from_ref(pass), step..step + 1, &inputs)?;
                    population.take_statistics(pass)?;
                }
            }
            Ok(())
        })
    }

    fn reports(&mut self) -> Result<Vec<Report>> {
        Ok(std::mem::take(&mut self.reports))
    }

    fn reserve_scratch(&mut self, scratch: usize) -> Result<()> {
        if scratch > self.request.scratch {
            self.grow(Request {
                scratch,
                ..self.request
            })?;
            for filter in &mut self.filters {
                filter.scratch = zeros(scratch, self.request.stride());
            }
        }
        Ok(())
    }

    fn read(&mut self, column: Column, filter: usize, range: Range<usize>) -> Result<Vec<f64>> {
        memory::check_host(range.len() as u128 * 8)?;
        let filter = &self.filters[filter];
        let widen = |values: &[F]| {
            values[range.clone()]
                .iter()
                .map(|&value| value.into())
                .collect()
        };
        Ok(match column {
            Column::State(k) => widen(row(filter.state.view(), k)),
            Column::Scratch(k) => widen(row(filter.scratch.view(), k)),
            Column::LogWeight => filter.log_weights[range]
                .iter()
                .map(|value| value.widen_log_weight())
                .collect(),
            Column::Ancestor => filter.ancestors[range]
                .iter()
                .map(|&parent| parent.into())
                .collect(),
        })
    }

    fn draw(&mut self, filter: usize, points: &[u64], columns: usize) -> Result<Drawn> {
        let (line, state) = (self.filters[filter].line(), &self.filters[filter].state);
        let parents = Vec::from_iter(points.iter().map(|&point| line.parent_at(point)));
        let state_of =
            |&parent: &u32| (0..columns).map(move |k| state[[k, parent as usize]].into());
        let states = parents.iter().flat_map(state_of).collect();
        Ok(Drawn { parents, states })
    }

    fn sweeps(&mut self) -> Box<dyn Sweeps + '_> {
        Box::new(self)
    }

    fn write(&mut self, column: Column, filter: usize, first: usize, values: &[f64]) -> Result<()> {
        let filter = &mut self.filters[filter];
        let target = match column {
            Column::State(k) => row_mut(filter.state.view_mut(), k),
            Column::Scratch(k) => row_mut(filter.scratch.view_mut(), k),
            _ => return Err(Error::setting("column", "only passes write it")),
        };
        target[first..]
            .iter_mut()
            .zip(values)
            .for_each(|(target, &value)| *target = F::constant(value));
        Ok(())
    }
}
