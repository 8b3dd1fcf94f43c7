//! A pass, compiled, and what it does to one tile: gather, move, weigh and summarise.

use std::ops::Range;
use std::sync::Arc;

use ndarray::ArrayView2;
use smc_core::backend::tree::WeightNode;
use smc_core::backend::{Float, Resample, TILE};
use smc_core::graph::{Program, Value};
use smc_core::math::is_finite;

use crate::merge::Merge;
use crate::offspring::{ParentLine, Placer, PointStream};
use crate::simd::{Aligned, AlignedVec, MARKS, Simd, padded};
use crate::tape::{Block, Machine, StepInputs, Tape};
use crate::tiles::{Piece, Tile, row, row_mut};
use crate::tree::Siblings;

/// Up to this many particles stay in the cache from step to step.
const CACHED_PARTICLES: usize = 1 << 17;

/// A program, ready to run at one precision.
pub(crate) struct CompiledProgram<F> {
    pub program: Arc<Program>,
    pub tables: Vec<F>,
    /// Its outputs are in the order of [`Program::roots`].
    pub tape: Tape,
    pub diagnosis: Tape,
    pub is_costly: bool,
}

impl<F: Float> CompiledProgram<F> {
    pub fn new(program: &Arc<Program>, simd: Simd) -> Self {
        let roots: Vec<Value> = program.roots().collect();
        Self {
            program: Arc::clone(program),
            is_costly: program.cost().is_costly(),
            tables: program
                .tables()
                .iter()
                .map(|&entry| F::constant(entry))
                .collect(),
            tape: Tape::compile(program, &roots, F::PRECISION, simd),
            diagnosis: Tape::compile(program, &[program.diagnosis()], F::PRECISION, simd),
        }
    }
}

pub(crate) struct CompiledPass<F> {
    pub resample: Option<Resample>,
    pub map: Option<Arc<CompiledProgram<F>>>,
    pub slot: u32,
    pub reduce: Option<Arc<CompiledProgram<F>>>,
    pub weighs: bool,
    pub summaries: usize,
}

impl<F> CompiledPass<F> {
    /// Whether its map repays cutting a tile into pieces for the threads.
    pub fn is_costly(&self) -> bool {
        self.map.as_ref().is_some_and(|map| map.is_costly)
    }
}

/// A program with its inputs for one filter and step.
pub(crate) struct Bound<'a, F> {
    pub compiled: &'a CompiledProgram<F>,
    pub inputs: StepInputs<'a, F>,
    pub cells: &'a [F],
    /// Computes the cells of the diagnosis, which is seldom needed.
    pub diagnosis_cells: &'a (dyn Fn() -> Vec<F> + Sync),
}

/// Where the children's states come from.
pub(crate) struct ParentSource<'a, F> {
    pub state: ArrayView2<'a, F>,
    pub line: ParentLine<'a>,
    pub points: PointStream,
    pub merge: Option<&'a Merge>,
    /// The children whose parents are here. Any others hold their states already.
    pub fed: Range<usize>,
}

/// The parts of a pass that all of a filter's tiles share.
pub(crate) struct TileJob<'a, F> {
    pub simd: Simd,
    pub particles: usize,
    pub parents: Option<ParentSource<'a, F>>,
    /// Whether the log-weights start at 0.
    pub is_reset: bool,
    /// Whether the log-weights also end unread, and so need never leave the cache.
    pub drops_log_weights: bool,
    pub weighs: bool,
    /// The largest log-weight before the pass, or None if it is not finite.
    pub centre: Option<F>,
    pub map: Option<Bound<'a, F>>,
    pub reduce: Option<Bound<'a, F>>,
}

impl<F> Piece<'_, F> {
    fn block(&self, tape: &Tape, offset: usize, end: usize) -> Block<'_, F> {
        Block {
            state: self.state.view(),
            scratch: self.scratch.view(),
            log_weights: self.log_weights,
            offset,
            first_particle: (self.origin + self.first + offset) as u32,
            count: tape.lanes().min(end - offset),
        }
    }
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Workspace<F: Float> {
    siblings: Siblings<F>,
    machine: Machine<F>,
    placer: Placer,
    parents: Aligned<u32, MARKS>,
    log_weights: AlignedVec<F>,
    summaries: Vec<Aligned<F, TILE>>,
}

impl<F: Float> Workspace<F> {
    /// Does all of a tile's pass.
    pub fn run(
        &mut self,
        job: &TileJob<F>,
        mut tile: Tile<F>,
        before: WeightNode<F>,
    ) -> WeightNode<F> {
        self.machine.upcoming.clear();
        if job.particles > CACHED_PARTICLES && (job.is_reset || job.weighs) {
            self.machine.upcoming.note(tile.cumulative, 0..TILE);
        }
        if !job.drops_log_weights {
            let accepted = self.move_particles(job, &mut tile.particles);
            return self.weigh(job, tile, WeightNode { accepted, ..before });
        }
        let (mut cached, length) = (
            std::mem::take(&mut self.log_weights),
            tile.particles.log_weights.len(),
        );
        if cached.len() < length {
            cached = AlignedVec::zeros(length);
        }
        let mut particles = tile.particles.reborrow();
        particles.log_weights = &mut cached[..length];
        let accepted = self.move_particles(job, &mut particles);
        let in_cache = Tile {
            particles,
            cumulative: tile.cumulative,
            moments: tile.moments,
        };
        let node = self.weigh(job, in_cache, WeightNode { accepted, ..before });
        // A failed or collapsed filter goes on reading its log-weights.
        if !is_finite(node.largest) {
            tile.particles
                .log_weights
                .copy_from_slice(&cached[..length]);
        }
        self.log_weights = cached;
        node
    }

    /// Gathers and maps, and gives the number of acceptances.
    pub fn move_particles(&mut self, job: &TileJob<F>, piece: &mut Piece<F>) -> u32 {
        if let Some(parents) = &job.parents {
            self.gather(job.simd, parents, piece);
        }
        if job.particles > CACHED_PARTICLES {
            self.note_next_tile(job, piece);
        }
        if job.is_reset {
            job.simd.generate(piece.log_weights, |_| F::default());
        }
        (job.map.as_ref()).map_or(0, |map| self.map(job, map, piece))
    }

    /// Weighs and summarises the moved particles. `before` has the acceptances and the old weights.
    pub fn weigh(
        &mut self,
        job: &TileJob<F>,
        mut tile: Tile<F>,
        before: WeightNode<F>,
    ) -> WeightNode<F> {
        let Piece {
            count, log_weights, ..
        } = &mut tile.particles;
        let mut node = before;
        if job.is_reset || job.weighs {
            log_weights[*count..].fill(F::constant(f64::NEG_INFINITY));
            node = (self.siblings).weigh_particles(job.simd, log_weights, tile.cumulative);
        } else if job.reduce.is_some() {
            (self.siblings).recall_particles(job.simd, log_weights, &node);
        }
        if let Some(reduce) = &job.reduce {
            self.reduce(reduce, &node, &mut tile);
        }
        WeightNode {
            accepted: before.accepted,
            ..node
        }
    }

    /// Notes the memory that the next tile will start on, for the map to fetch as it computes.
    fn note_next_tile(&mut self, job: &TileJob<F>, tile: &Piece<F>) {
        let upcoming = &mut self.machine.upcoming;
        for column in 0..tile.state.nrows() {
            upcoming.note(row(tile.state.view(), column), TILE..2 * TILE);
        }
        if let Some(from) = &job.parents {
            let start = (self.parents.0[(tile.first + tile.count - 1) % TILE] as usize + 1)
                .next_multiple_of(TILE);
            for column in 0..from.state.nrows() {
                upcoming.note(row(from.state, column), start..start + TILE);
            }
            upcoming.note(from.line.cumulative, start..start + TILE);
        }
        if !job.drops_log_weights {
            upcoming.note(tile.log_weights, TILE..2 * TILE);
        }
    }

    fn gather(&mut self, simd: Simd, from: &ParentSource<F>, piece: &mut Piece<F>) {
        // The parents are found by their children's places in the tile.
        let (skipped, count) = (piece.first % TILE, piece.count);
        let (tile, parents) = (piece.first - skipped, &mut self.parents.0);
        let [start, end] = [from.fed.start, from.fed.end]
            .map(|child| child.saturating_sub(piece.first).min(count));
        match from.merge {
            Some(merge) => merge.place(simd, from.points, tile, skipped + count, parents),
            None => {
                let children = skipped + start..skipped + end;
                (self.placer).place(
                    simd,
                    from.line,
                    from.points,
                    piece.origin + tile,
                    children,
                    parents,
                );
            }
        }
        let parents = &mut parents[skipped..][..padded(count)];
        parents[count..].fill(0);
        for column in 0..piece.state.nrows() {
            let (new, old) = (
                row_mut(piece.state.view_mut(), column),
                row(from.state, column),
            );
            match end - start == count {
                true => simd.gather(new, old, parents),
                false => (start..end).for_each(|child| new[child] = old[parents[child] as usize]),
            }
        }
        if let Some(kept) = piece.ancestors.get_mut(..count) {
            kept.copy_from_slice(&parents[..count]);
        }
    }

    /// Gives the number of acceptances.
    fn map(&mut self, job: &TileJob<F>, map: &Bound<F>, piece: &mut Piece<F>) -> u32 {
        let (tape, outputs) = (&map.compiled.tape, map.compiled.program.outputs());
        let (count, mut accepted) = (piece.count, 0);
        self.machine.prepare(tape, map.cells);
        for offset in (0..count).step_by(tape.lanes()) {
            let block = piece.block(tape, offset, count);
            let lanes = block.count;
            self.machine.run(tape, &map.inputs, &block);
            let output = |index| &self.machine.output(tape, index)[..lanes];
            let mut index = outputs.columns.len();
            let mut next_output = || {
                index += 1;
                output(index - 1)
            };
            if let (Some(increments), Some(centre)) =
                (outputs.log_weight.map(|_| next_output()), job.centre)
            {
                let log_weights = &mut piece.log_weights[offset..][..lanes];
                if !add_increments(job, log_weights, centre, increments) {
                    mark_faults(map, piece, offset, offset + lanes);
                }
            }
            if outputs.accepted.is_some() {
                let flags = next_output().iter();
                accepted += flags.filter(|&&flag| flag != F::default()).count() as u32;
            }
            for &(column, _) in &outputs.scratch {
                row_mut(piece.scratch.view_mut(), column as usize)[offset..][..lanes]
                    .copy_from_slice(next_output());
            }
            if let Some(keep) = &outputs.keep {
                let page = next_output()[0];
                for field in 0..keep.fields.len() as u32 {
                    let row = map.inputs.store.row(page, field);
                    row.write(piece.origin + piece.first + offset, next_output());
                }
            }
            for (index, &(column, _)) in outputs.columns.iter().enumerate() {
                row_mut(piece.state.view_mut(), column as usize)[offset..][..lanes]
                    .copy_from_slice(output(index));
            }
        }
        accepted
    }

    fn reduce(&mut self, reduce: &Bound<F>, node: &WeightNode<F>, tile: &mut Tile<F>) {
        let (count, piece) = (tile.particles.count, &mut tile.particles);
        let (tape, scratch) = (
            &reduce.compiled.tape,
            &reduce.compiled.program.outputs().scratch,
        );
        self.summaries
            .resize_with(tile.moments.len(), Aligned::default);
        self.machine.prepare(tape, reduce.cells);
        for offset in (0..count).step_by(tape.lanes()) {
            let block = piece.block(tape, offset, count);
            let lanes = block.count;
            self.machine.run(tape, &reduce.inputs, &block);
            for (index, &(column, _)) in scratch.iter().enumerate() {
                row_mut(piece.scratch.view_mut(), column as usize)[offset..][..lanes]
                    .copy_from_slice(&self.machine.output(tape, index)[..lanes]);
            }
            for (index, values) in self.summaries.iter_mut().enumerate() {
                values.0[offset..][..tape.lanes()]
                    .copy_from_slice(self.machine.output(tape, scratch.len() + index));
            }
        }
        for (moments, values) in tile.moments.iter_mut().zip(&self.summaries) {
            *moments = self.siblings.particle_moments(
                reduce.inputs.simd,
                node,
                &values.0[..padded(count)],
            );
        }
    }
}

#[inline(always)]
fn is_valid<F: Float>(log_weight: F) -> bool {
    log_weight < F::constant(f64::INFINITY)
}

/// Re-centres and updates the living particles' log-weights, and says whether all are valid.
fn add_increments<F: Float>(
    job: &TileJob<F>,
    log_weights: &mut [F],
    centre: F,
    increments: &[F],
) -> bool {
    let (is_reset, zero) = (job.is_reset, F::default());
    job.simd.run(
        #[inline(always)]
        move || {
            // As truth values, these would take more mask registers than there are.
            let mut faults = zero.to_bits();
            for (log_weight, &increment) in log_weights.iter_mut().zip(increments) {
                let old = if is_reset { zero } else { *log_weight };
                let new = F::select(is_finite(old), (old - centre) + increment, old);
                faults = faults | F::select(is_valid(new), zero, F::constant(1.0)).to_bits();
                *log_weight = new;
            }
            F::from_bits(faults).equals(zero)
        },
    )
}

/// Replaces each invalid log-weight of a block by its diagnosis, while the old states still stand.
#[cold]
fn mark_faults<F: Float>(map: &Bound<F>, piece: &mut Piece<F>, start: usize, end: usize) {
    let (tape, mut machine) = (&map.compiled.diagnosis, Machine::default());
    machine.prepare(tape, &(map.diagnosis_cells)());
    for offset in (start..end).step_by(tape.lanes()) {
        machine.run(tape, &map.inputs, &piece.block(tape, offset, end));
        for (log_weight, &diagnosis) in piece.log_weights[offset..end]
            .iter_mut()
            .zip(machine.output(tape, 0))
        {
            if !is_valid(*log_weight) {
                *log_weight = F::fault(diagnosis.into() as u32);
            }
        }
    }
}
