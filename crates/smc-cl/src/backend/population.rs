//! A batch of filters in device memory.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use smc_core::backend::{
    Column, Drawn, Exchange, Pass, PassInputs, Population, Report, Request, Shard, Store,
    StoreShape, Sweeps, Total,
};
use smc_core::random::Key;
use smc_core::{Backend, BackendInfo, Error, Resampling, Result, memory};

use super::OpenCl;
use super::arrays::{Arrays, check_buffer, check_memory};
use super::combine::Combiner;
use super::exchange::Exchanger;
use super::launch::Launch;
use super::merge::Merger;
use super::numbers::Numbers;
use super::parents::ParentCopier;
use super::pass::{CompiledPass, PassKey};
use super::reports::Reports;
use super::shard_kernels::ShardKernels;
use super::statistics::{StatisticsQueue, SweptPopulation};
use super::totals::Adder;
use crate::DeviceKind;

pub(crate) struct ClPopulation {
    pub arrays: Arrays,
    pub(super) backend: OpenCl,
    pub(super) request: Request,
    pub(super) passes: HashMap<PassKey, CompiledPass>,
    /// For a shard of a filter.
    pub(super) shard_kernels: Option<ShardKernels>,
    info: BackendInfo,
    /// For whole filters of several tiles.
    combiner: Option<Combiner>,
    merger: Option<Merger>,
    /// By the id of their couplings.
    exchangers: HashMap<u64, Exchanger>,
    parent_copier: Option<ParentCopier>,
    statistics: StatisticsQueue,
    adder: Option<Adder>,
    reports: Reports,
    /// Whether the sums of the weights are those of the log-weights.
    is_weighed: bool,
}

impl ClPopulation {
    pub(super) fn new(backend: &OpenCl, request: &Request) -> Result<Self> {
        Ok(Self {
            arrays: Arrays::new(backend, request)?,
            backend: backend.clone(),
            info: backend.info(),
            request: *request,
            passes: HashMap::new(),
            shard_kernels: (request
                .shard
                .map(|range| ShardKernels::new(backend, range, Launch::new(request))))
            .transpose()?,
            combiner: (request.tiles() > 1 && request.shard.is_none())
                .then(|| Combiner::new(backend, Launch::new(request)))
                .transpose()?,
            merger: None,
            exchangers: HashMap::new(),
            parent_copier: None,
            statistics: StatisticsQueue::default(),
            adder: None,
            reports: Reports::new(request.filters),
            is_weighed: false,
        })
    }

    pub(super) fn column_length(&self) -> usize {
        self.request.filters * self.request.stride()
    }

    fn grow(&mut self, larger: Request) -> Result<()> {
        check_memory(&self.backend, &larger, 0)?;
        self.request = larger;
        Ok(())
    }

    fn prepare_merging(&mut self, scheme: Resampling) -> Result<()> {
        if scheme.is_merged() && self.request.tiles() > 1 && self.merger.is_none() {
            self.grow(Request {
                scheme,
                ..self.request
            })?;
            if self.arrays.ancestors.is_empty() {
                self.arrays.ancestors = self.backend.manager().buffer(self.column_length())?;
            }
            self.merger = Some(Merger::new(&self.backend, Launch::new(&self.request))?);
        }
        Ok(())
    }

    pub(super) fn prepare(&mut self, passes: &[Pass]) -> Result<()> {
        for pass in passes {
            pass.resample
                .map_or(Ok(()), |resample| self.prepare_merging(resample.scheme))?;
            self.compiled(pass)?;
            if let Some(Exchange { coupling, .. }) = &pass.exchange
                && let Entry::Vacant(entry) = self.exchangers.entry(coupling.id())
            {
                entry.insert(Exchanger::new(&self.backend, coupling)?);
            }
            if let Some(wanted) = &pass.statistics {
                let (statistics, swept, _) = self.statistics();
                statistics.prepare(swept, wanted)?;
            }
            if !self.request.is_one_tile() {
                let moments = Launch::new(&self.request).all_tiles() * 3 * pass.summaries();
                for numbers in &mut self.arrays.tile_moments {
                    numbers.reserve(self.backend.manager(), moments)?;
                }
            }
        }
        Ok(())
    }

    fn compiled(&mut self, pass: &Pass) -> Result<&mut CompiledPass> {
        compiled(&mut self.passes, &self.backend, &self.request, pass)
    }

    /// Queues one pass for `launch.steps` steps.
    fn queue(&mut self, pass: &Pass, store: Option<&Store>, launch: Launch) -> Result<()> {
        let mut launch = launch.of(pass, store);
        let store = store.map(Store::numbers).transpose()?;
        launch.below_ess = pass
            .resample
            .map_or(0.0, |resample| resample.below_ess(self.request.particles));
        if let Some(exchange) = &pass.exchange {
            let exchanger = self.exchangers.get_mut(&exchange.coupling.id());
            (exchanger.expect("the pass has been prepared")).run(&self.arrays, exchange, launch)?;
        }
        let merged = pass.resample.filter(|resample| resample.scheme.is_merged());
        if let (Some(resample), Some(merger)) = (merged, &mut self.merger) {
            merger.run(&self.arrays, resample, launch)?;
        }
        let reports;
        (reports, launch.report) =
            self.reports
                .reserve(&self.backend, pass, launch.steps as usize)?;
        let kernels = compiled(&mut self.passes, &self.backend, &self.request, pass)?;
        let is_map_alone = self.is_weighed && kernels.needs_map_alone(pass, &self.request);
        kernels.draw_ahead(self.backend.manager(), &self.arrays, launch)?;
        let launch = kernels.launch(
            &mut self.arrays,
            pass,
            is_map_alone,
            (reports, store),
            launch,
        )?;
        self.is_weighed = true;
        if let Some(combiner) = self.combiner.as_mut().filter(|_| !is_map_alone) {
            combiner.run(self.backend.manager(), &self.arrays, reports, launch)?;
        }
        if let Some(wanted) = &pass.statistics {
            let (statistics, swept, reports) = self.statistics();
            statistics.run(swept, wanted, reports)?;
        }
        Ok(())
    }

    fn statistics(&mut self) -> (&mut StatisticsQueue, SweptPopulation<'_>, &mut Reports) {
        let swept = SweptPopulation {
            backend: &self.backend,
            request: &self.request,
            arrays: &self.arrays,
        };
        (&mut self.statistics, swept, &mut self.reports)
    }

    /// The buffer of a column of numbers, and where a filter's entries start in it.
    fn locate(&self, column: Column, filter: usize) -> Result<(&Numbers, usize)> {
        let (numbers, index) = match column {
            Column::State(k) => (&self.arrays.state[0], k),
            Column::Scratch(k) => (&self.arrays.scratch, k),
            Column::LogWeight => (&self.arrays.log_weights, 0),
            Column::Ancestor => return Err(Error::setting("column", "only passes write it")),
        };
        Ok((
            numbers,
            index * self.column_length() + filter * self.request.stride(),
        ))
    }
}

pub(super) fn compiled<'a>(
    passes: &'a mut HashMap<PassKey, CompiledPass>,
    backend: &OpenCl,
    request: &Request,
    pass: &Pass,
) -> Result<&'a mut CompiledPass> {
    Ok(match passes.entry(PassKey::of(pass)) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(CompiledPass::new(backend, request, pass)?),
    })
}

impl Population for ClPopulation {
    fn info(&self) -> &BackendInfo {
        &self.info
    }

    fn backend(&self) -> Box<dyn Backend> {
        Box::new(self.backend.clone())
    }

    fn new_store(&self, shape: StoreShape) -> Result<Store> {
        let (manager, precision) = (self.backend.manager(), self.backend.precision());
        check_memory(&self.backend, &self.request, shape.bytes(precision))?;
        check_buffer(&self.backend, shape.bytes(precision))?;
        let numbers = Numbers::new(manager, precision, shape.entries() as usize)?;
        Ok(Store::new(shape, numbers))
    }

    fn shard(&mut self) -> Option<&mut dyn Shard> {
        self.request.shard.map(|_| self as &mut dyn Shard)
    }

    fn restart(&mut self, keys: &[Key]) -> Result<()> {
        self.reports.discard()?;
        self.statistics.discard();
        self.is_weighed = false;
        self.arrays.restart(&self.backend, &self.request, keys)
    }

    fn set_keys(&mut self, keys: &[Key]) -> Result<()> {
        self.arrays.keys.send(keys)
    }

    fn compile(&mut self, passes: &[Pass]) -> Result<()> {
        self.prepare(passes)?;
        let backend = self.backend.clone();
        if backend.manager().device().kind() == DeviceKind::Gpu || self.shard_kernels.is_some() {
            return Ok(());
        }
        // PoCL does most of its compiling at a kernel's first launch, so there is a rehearsal.
        for pass in passes {
            self.compiled(pass)?.share_zeros(&backend)?;
            let mut pass = pass.clone();
            pass.resample
                .iter_mut()
                .for_each(|resample| resample.threshold = 0.0);
            let launch = Launch {
                steps: 1,
                shared_filters: 1,
                ..Launch::new(&self.request)
            };
            self.is_weighed = false;
            self.queue(&pass, None, launch)?;
        }
        self.arrays.state[0].fill(0.0)?;
        backend.manager().finish()
    }

    fn run(&mut self, passes: &[Pass], steps: Range<u32>, inputs: &PassInputs) -> Result<()> {
        self.prepare(passes)?;
        let (backend, request) = (self.backend.clone(), self.request);
        let rows_per_step = inputs.rows_per_step(steps.len(), request.filters);
        let mut seen = HashSet::new();
        for pass in passes.iter().filter(|pass| seen.insert(PassKey::of(pass))) {
            self.compiled(pass)?
                .share(&backend, &steps, inputs, rows_per_step)?;
        }
        let mut step = steps.start;
        while step < steps.end {
            let at_once = match passes {
                [only] if !only.joins_filters() => self.compiled(only)?.steps_at_once(&request),
                _ => 1,
            };
            let count = (step..steps.end).len().min(at_once) as u32;
            for (index, pass) in passes.iter().enumerate() {
                let next = Pass::after(passes, index, step + count < steps.end);
                let launch = Launch {
                    step,
                    steps: count,
                    shared_row: step - steps.start,
                    shared_filters: inputs.parameters.nrows().max(rows_per_step) as u32,
                    keeps_log_weights: pass.keeps_log_weights(next).into(),
                    ..Launch::new(&request)
                };
                self.queue(pass, inputs.store, launch)?;
            }
            step += count;
        }
        backend.manager().flush()
    }

    fn reports(&mut self) -> Result<Vec<Report>> {
        let (mut reports, sums) = self.reports.read()?;
        let (statistics, swept, _) = self.statistics();
        statistics.read(swept, &mut reports, sums)?;
        Ok(reports)
    }

    fn add_reports(&mut self, totals: &mut [Total]) -> Result<()> {
        self.statistics.discard();
        if totals.len() < Adder::FEWEST_FILTERS || !self.reports.are_alone() {
            Total::add(totals, &self.reports.read()?.0);
            return self.reports.discard();
        }
        let adder = match &mut self.adder {
            Some(adder) => adder,
            none => none.insert(Adder::new(&self.backend, totals.len())?),
        };
        adder.run(&mut self.reports, totals)
    }

    fn reserve_scratch(&mut self, scratch: usize) -> Result<()> {
        if scratch > self.request.scratch {
            self.grow(Request {
                scratch,
                ..self.request
            })?;
            let length = scratch * self.column_length();
            self.arrays
                .scratch
                .reserve(self.backend.manager(), length)?;
        }
        Ok(())
    }

    fn read(&mut self, column: Column, filter: usize, range: Range<usize>) -> Result<Vec<f64>> {
        memory::check_host(range.len() as u128 * 16)?;
        if column == Column::Ancestor {
            let start = filter * self.request.stride();
            let parents = self
                .arrays
                .ancestors
                .read(start + range.start..start + range.end)?;
            return Ok(parents.into_iter().map(f64::from).collect());
        }
        let (numbers, start) = self.locate(column, filter)?;
        numbers.read(start + range.start..start + range.end)
    }

    fn read_all(&mut self, column: Column, [filters, particles]: [usize; 2]) -> Result<Vec<f64>> {
        let (stride, (numbers, start)) = (self.request.stride(), self.locate(column, 0)?);
        let length = (filters - 1) * stride + particles;
        memory::check_host(length as u128 * 24)?;
        let padded = numbers.read(start..start + length)?;
        let each = padded
            .chunks(stride)
            .flat_map(|filter| &filter[..particles]);
        Ok(each.copied().collect())
    }

    fn draw(&mut self, filter: usize, points: &[u64], columns: usize) -> Result<Drawn> {
        let copier = match &mut self.parent_copier {
            Some(copier) => copier,
            none => none.insert(ParentCopier::new(&self.backend)?),
        };
        let launch = Launch::new(&self.request);
        copier.run(
            &self.backend,
            &self.arrays,
            (filter, points, columns),
            launch,
        )
    }

    fn sweeps(&mut self) -> Box<dyn Sweeps + '_> {
        let (statistics, swept, _) = self.statistics();
        statistics.sweeps(swept)
    }

    fn write(&mut self, column: Column, filter: usize, first: usize, values: &[f64]) -> Result<()> {
        self.is_weighed &= column != Column::LogWeight;
        let (numbers, start) = self.locate(column, filter)?;
        numbers.write(start + first, values)
    }
}
