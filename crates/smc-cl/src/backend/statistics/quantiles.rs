//! Queues quantiles, with the kernels of `quantiles.cl` after the sweeps of `histogram.cl`.

use smc_core::Result;
use smc_core::backend::statistics::TailMasses;
use smc_core::backend::{Statistics, TILE};

use super::columns::{COLUMN_PARAMETERS, SweptPopulation};
use super::histogram::{COST, ColumnBatch, HistogramKernels};
use super::results::{Results, Thresholds};
use super::snapshots::Snapshots;
use crate::backend::launch::launch_groups;
use crate::backend::pacer::Pacer;
use crate::{Buffer, Kernel};

/// Columns share their launches, up to this many columns and this many values in all.
const MOST_COLUMNS: usize = 32;
const MOST_VALUES: usize = 1 << 23;
/// A value's snapshot and candidate take under 32 bytes, so a batch takes under 1/32 of the memory.
const DEVICE_BYTES_PER_VALUE: u64 = 1024;

/// `QuantileTarget` of `quantiles.cl`.
type QuantileTarget = [u64; 3];

pub(super) struct QuantileQueue {
    selector: Selector,
    /// None if a batch has room for only one column.
    snapshots: Option<Snapshots>,
    /// The bits of the probabilities that the selector holds.
    probabilities: Vec<u64>,
}

impl QuantileQueue {
    pub fn new(swept: SweptPopulation) -> Result<Self> {
        let (manager, request) = (swept.backend.manager(), swept.request);
        let program = HistogramKernels::program(swept)?;
        let values = request.filters * request.stride();
        let most_values =
            MOST_VALUES.min((manager.device().global_memory() / DEVICE_BYTES_PER_VALUE) as usize);
        let columns = (most_values / values).clamp(1, MOST_COLUMNS);
        // A chosen bin seldom holds a larger share of the particles than this.
        let candidates = TILE.max(values / 256);
        let selector = Selector {
            sweeps: HistogramKernels::for_batches(swept, &program, columns)?,
            choose_bins: program.kernel("choose_bins")?,
            select_quantiles: (
                program.kernel("select_quantiles")?,
                Pacer::new(manager, COST, candidates),
            ),
            probabilities: manager.buffer(0)?,
            asked: 0,
            targets: manager.buffer(0)?,
            results: Results::new(swept.backend)?,
        };
        Ok(Self {
            selector,
            snapshots: (columns > 1)
                .then(|| Snapshots::new(swept, &program, columns))
                .transpose()?,
            probabilities: Vec::new(),
        })
    }

    /// Queues the quantiles of each column in turn. A few columns wait as snapshots for more to join them.
    pub fn run(
        &mut self,
        swept: SweptPopulation,
        columns: &Buffer<u32>,
        statistics: &Statistics,
    ) -> Result<()> {
        let probabilities = statistics.searched_probabilities(swept.request);
        let (bits, at_once) = (
            bytemuck::cast_slice(&probabilities),
            self.selector.sweeps.histograms.len(),
        );
        let has_room = |snapshots: &Snapshots| snapshots.has_room_for(columns.len());
        let waits = 2 * columns.len() <= at_once;
        if self.probabilities != bits || !waits || !self.snapshots.as_ref().is_some_and(has_room) {
            self.flush(swept)?;
        }
        if self.probabilities != bits {
            self.selector.probabilities = swept.backend.manager().buffer_from(bits)?;
            self.selector.targets = swept.backend.manager().buffer(at_once * bits.len())?;
            self.selector.asked = statistics.probabilities.len();
            self.probabilities = bits.to_vec();
        }
        if let Some(snapshots) = self.snapshots.as_mut().filter(|_| waits) {
            return snapshots.take(swept, columns);
        }
        (0..columns.len()).step_by(at_once).try_for_each(|start| {
            self.selector.run(&ColumnBatch {
                swept,
                snapshots: None,
                numbers: columns,
                range: start..columns.len().min(start + at_once),
            })
        })
    }

    /// Waits for the queue, and hands over all the quantiles that were searched for and any tail
    /// masses, in order.
    pub fn take(&mut self, swept: SweptPopulation) -> Result<(Vec<f64>, Vec<TailMasses>)> {
        self.flush(swept)?;
        Ok((
            self.selector.results.take()?,
            self.selector.sweeps.tails.take()?,
        ))
    }

    pub fn discard(&mut self) {
        self.selector.results.used = 0;
        self.selector.sweeps.tails.used = 0;
        self.snapshots
            .iter_mut()
            .for_each(|snapshots| snapshots.taken = 0);
    }

    /// Queues the quantiles of the snapshots.
    fn flush(&mut self, swept: SweptPopulation) -> Result<()> {
        let Some(snapshots) = self
            .snapshots
            .as_mut()
            .filter(|snapshots| snapshots.taken > 0)
        else {
            return Ok(());
        };
        let range = 0..std::mem::take(&mut snapshots.taken);
        self.selector.run(&ColumnBatch {
            swept,
            snapshots: Some(snapshots),
            numbers: &snapshots.columns,
            range,
        })
    }
}

/// Finds the quantiles of a batch of columns.
struct Selector {
    sweeps: HistogramKernels,
    choose_bins: Kernel,
    select_quantiles: (Kernel, Pacer),
    probabilities: Buffer<u64>,
    /// How many of the probabilities were asked for. The rest serve only the errors.
    asked: usize,
    targets: Buffer<QuantileTarget>,
    results: Results,
}

impl Selector {
    fn run(&mut self, batch: &ColumnBatch) -> Result<()> {
        let (first_column, count) = (batch.range.start as u32, self.probabilities.len());
        let quantiles = batch.range.len() * count;
        let first_result = self.results.append(quantiles)? as u64;
        self.sweeps.count(batch, false)?;
        batch.set_columns(&mut self.choose_bins)?;
        self.choose_bins.set_args(
            COLUMN_PARAMETERS,
            (
                &self.sweeps.histograms,
                first_column,
                &self.probabilities,
                count as u32,
                &self.targets,
            ),
        )?;
        launch_groups(&self.choose_bins, batch.range.len())?;
        self.sweeps.collect(batch)?;
        let (kernel, sweeps) = (&mut self.select_quantiles.0, &self.sweeps);
        batch.set_columns(kernel)?;
        kernel.set_args(
            COLUMN_PARAMETERS,
            (
                &sweeps.histograms,
                first_column,
                &self.targets,
                count as u32,
                &sweeps.candidate_values,
                &sweeps.candidate_masses,
                &self.results.numbers,
                first_result,
            ),
        )?;
        batch.swept.run(&mut self.select_quantiles, quantiles)?;
        if count == self.asked {
            return Ok(());
        }
        let thresholds = Thresholds {
            numbers: &self.results.numbers,
            first: first_result as usize,
            spacing: count,
            count: self.asked,
        };
        self.sweeps.weigh(batch, thresholds)
    }
}
