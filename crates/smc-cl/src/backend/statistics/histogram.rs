//! Launches the sweeps of `histogram.cl`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use smc_core::backend::TILE;
use smc_core::backend::statistics::{Bins, Candidate, TailMasses};
use smc_core::graph::Cost;
use smc_core::{Backend, Result};

use super::columns::{COLUMN_PARAMETERS, SweptPopulation};
use super::results::{TailResults, Thresholds};
use super::snapshots::Snapshots;
use crate::backend::arrays::check_memory;
use crate::backend::launch::{GROUP_SIZE, launch_groups, launch_range};
use crate::backend::numbers::Numbers;
use crate::backend::pacer::Pacer;
use crate::{Buffer, Kernel, Program};

/// Each work-group adds its own histogram to the total, so more than fill the device would only collide.
const GROUPS_PER_UNIT: usize = 8;
/// For each particle, where many wait to add to one bin.
pub(super) const COST: Cost = Cost::fixed(100);
/// `SWEEP_PARAMETERS` of `histogram.cl`.
const SWEEP_PARAMETERS: usize = COLUMN_PARAMETERS + 6;

/// `Histogram` of `histogram.cl`, which explains the fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Histogram {
    bins: Bins,
    low_words: [u32; Bins::COUNT],
    high_words: [u32; Bins::COUNT],
    counts: [u32; Bins::COUNT],
    choices: [u32; Bins::COUNT],
    starts: [u32; Bins::COUNT],
    ends: [u32; Bins::COUNT],
}

/// The columns that share the launches of a sweep: some of the population's, or its snapshots.
#[derive(Clone)]
pub(super) struct ColumnBatch<'a> {
    pub swept: SweptPopulation<'a>,
    pub snapshots: Option<&'a Snapshots>,
    pub numbers: &'a Buffer<u32>,
    /// Which of the numbers.
    pub range: Range<usize>,
}

impl<'a> ColumnBatch<'a> {
    fn of_one(swept: SweptPopulation<'a>, numbers: &'a Buffer<u32>) -> Self {
        Self {
            swept,
            snapshots: None,
            numbers,
            range: 0..1,
        }
    }

    pub fn set_columns(&self, kernel: &mut Kernel) -> Result<()> {
        self.swept.set_columns(kernel, self.numbers)?;
        self.snapshots
            .map_or(Ok(()), |snapshots| kernel.set_arg(1, &snapshots.values))
    }

    fn set_sweep(&self, kernel: &mut Kernel, histograms: &Buffer<Histogram>) -> Result<()> {
        let arrays = self.swept.arrays;
        let (cumulative, spans) = match self.snapshots {
            Some(snapshots) => (&snapshots.cumulative, &snapshots.spans),
            None => (&arrays.cumulative[0], &arrays.spans),
        };
        self.set_columns(kernel)?;
        kernel.set_arg(COLUMN_PARAMETERS, cumulative)?;
        kernel.set_arg(COLUMN_PARAMETERS + 1, spans)?;
        kernel.set_arg(COLUMN_PARAMETERS + 2, &arrays.roots)?;
        kernel.set_arg(COLUMN_PARAMETERS + 3, &u32::from(self.snapshots.is_some()))?;
        kernel.set_arg(COLUMN_PARAMETERS + 4, histograms)?;
        kernel.set_arg(COLUMN_PARAMETERS + 5, &(self.range.start as u32))
    }
}

pub(super) struct HistogramKernels {
    take_sample: Kernel,
    count_masses: (Kernel, Pacer),
    collect_candidates: (Kernel, Pacer),
    weigh_tails: (Kernel, Pacer),
    pub tails: TailResults,
    /// A histogram for each column of a batch. Between batches their sums are zeros.
    pub histograms: Buffer<Histogram>,
    pub candidate_values: Numbers,
    pub candidate_masses: Buffer<u64>,
    /// The particles in each bin of the last histogram that the host read.
    counts: Vec<u32>,
}

impl HistogramKernels {
    /// For the host to steer, a column at a time.
    pub fn new(swept: SweptPopulation) -> Result<Self> {
        Self::for_batches(swept, &Self::program(swept)?, 1)
    }

    pub fn program(swept: SweptPopulation) -> Result<Program> {
        swept.build(&[
            smc_kernels::MERGE,
            smc_kernels::HISTOGRAM,
            smc_kernels::QUANTILES,
        ])
    }

    pub fn for_batches(swept: SweptPopulation, program: &Program, columns: usize) -> Result<Self> {
        let (manager, precision) = (swept.backend.manager(), swept.backend.precision());
        let room = columns * swept.request.filters * swept.request.particles;
        check_memory(
            swept.backend,
            swept.request,
            (room * (8 + precision.bytes())) as u128,
        )?;
        let histograms = manager.buffer(columns)?;
        histograms.fill(Histogram::zeroed())?;
        Ok(Self {
            take_sample: program.kernel("take_sample")?,
            count_masses: (
                program.kernel("count_masses")?,
                Pacer::new(manager, COST, TILE),
            ),
            collect_candidates: (
                program.kernel("collect_candidates")?,
                Pacer::new(manager, COST, TILE),
            ),
            weigh_tails: (
                program.kernel("weigh_tails")?,
                Pacer::new(manager, COST, TILE),
            ),
            tails: TailResults::new(swept.backend)?,
            histograms,
            candidate_values: Numbers::new(manager, precision, room)?,
            candidate_masses: manager.buffer(room)?,
            counts: Vec::new(),
        })
    }

    /// Queues the first sweep, which chooses the bins unless the histograms have them.
    pub fn count(&mut self, batch: &ColumnBatch, has_bins: bool) -> Result<()> {
        let ((kernel, pacer), swept, columns) =
            (&mut self.count_masses, batch.swept, batch.range.len());
        batch.set_sweep(kernel, &self.histograms)?;
        let units = swept.backend.manager().device().compute_units();
        let most_groups = (GROUPS_PER_UNIT * units / columns).max(1);
        pacer.run(swept.launch().all_tiles(), columns, |tiles| {
            let groups = tiles.len().min(most_groups);
            kernel.set_args(
                SWEEP_PARAMETERS,
                (tiles.end as u32, groups as u32, u32::from(has_bins)),
            )?;
            let launched = tiles.start..tiles.start + groups * columns;
            launch_range(kernel, (0, swept.launch()), launched, GROUP_SIZE)
        })
    }

    /// Queues the second sweep.
    pub fn collect(&mut self, batch: &ColumnBatch) -> Result<()> {
        let kernel = &mut self.collect_candidates.0;
        batch.set_sweep(kernel, &self.histograms)?;
        kernel.set_args(
            SWEEP_PARAMETERS,
            (&self.candidate_values, &self.candidate_masses),
        )?;
        let groups = batch.range.len() * batch.swept.launch().all_tiles();
        batch.swept.run(&mut self.collect_candidates, groups)
    }

    /// Queues the tail masses of each column, which join the [`tails`](Self::tails).
    pub fn weigh(&mut self, batch: &ColumnBatch, thresholds: Thresholds) -> Result<()> {
        let ((kernel, pacer), swept) = (&mut self.weigh_tails, batch.swept);
        let (columns, Thresholds { count, .. }) = (batch.range.len(), thresholds);
        let first_tail = self.tails.append(columns * count * swept.request.filters)?;
        batch.set_sweep(kernel, &self.histograms)?;
        kernel.set_args(
            SWEEP_PARAMETERS,
            (
                thresholds.numbers,
                thresholds.first as u64,
                thresholds.spacing as u32,
                count as u32,
                &self.tails.words,
                first_tail as u64,
            ),
        )?;
        pacer.run(columns * swept.launch().all_tiles(), count, |groups| {
            launch_range(kernel, (0, swept.launch()), groups, GROUP_SIZE)
        })
    }

    pub fn tail_masses(
        &mut self,
        swept: SweptPopulation,
        column: &Buffer<u32>,
        thresholds: &[f64],
    ) -> Result<Vec<TailMasses>> {
        let (manager, precision) = (swept.backend.manager(), swept.backend.precision());
        let thresholds = Thresholds {
            numbers: &Numbers::from_values(manager, precision, thresholds)?,
            first: 0,
            spacing: 0,
            count: thresholds.len(),
        };
        self.weigh(&ColumnBatch::of_one(swept, column), thresholds)?;
        self.tails.take()
    }

    pub fn sample(&mut self, swept: SweptPopulation, column: &Buffer<u32>) -> Result<Vec<f64>> {
        let sample = Numbers::new(
            swept.backend.manager(),
            swept.backend.precision(),
            GROUP_SIZE,
        )?;
        swept.set_columns(&mut self.take_sample, column)?;
        self.take_sample.set_arg(COLUMN_PARAMETERS, &sample)?;
        launch_groups(&self.take_sample, 1)?;
        sample.read(0..GROUP_SIZE)
    }

    pub fn histogram(
        &mut self,
        swept: SweptPopulation,
        column: &Buffer<u32>,
        bins: Bins,
    ) -> Result<Vec<u64>> {
        self.histograms.send(&[Histogram {
            bins,
            ..Histogram::zeroed()
        }])?;
        self.count(&ColumnBatch::of_one(swept, column), true)?;
        let histogram = &self.histograms.read(..1)?[0];
        self.counts = histogram.counts.to_vec();
        let words = histogram.high_words.iter().zip(&histogram.low_words);
        Ok(words
            .map(|(&high, &low)| u64::from(high) << 32 | u64::from(low))
            .collect())
    }

    pub fn candidates(
        &mut self,
        swept: SweptPopulation,
        column: &Buffer<u32>,
        bins: Bins,
        is_chosen: &[bool],
    ) -> Result<Vec<Candidate>> {
        let (mut histogram, mut total) = (
            Histogram {
                bins,
                ..Histogram::zeroed()
            },
            0,
        );
        for (bin, (&is_chosen, count)) in is_chosen.iter().zip(&self.counts).enumerate() {
            (histogram.choices[bin], histogram.ends[bin]) = (is_chosen.into(), total);
            total += u32::from(is_chosen) * count;
        }
        self.histograms.send(&[histogram])?;
        self.collect(&ColumnBatch::of_one(swept, column))?;
        let values = self.candidate_values.read(0..total as usize)?.into_iter();
        let masses = self.candidate_masses.read(..total as usize)?;
        Ok(values
            .zip(masses)
            .map(|(value, mass)| Candidate::new(value, mass))
            .collect())
    }
}
