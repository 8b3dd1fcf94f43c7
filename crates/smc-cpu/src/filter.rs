//! One filter's arrays, and a pass over them.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ndarray::{Array2, ArrayView1};
use smc_core::backend::tree::{PowerSums, WeightNode, combine_all};
use smc_core::backend::{Float, Moments, Record, Request, TILE};
use smc_core::random::Key;

use crate::merge::Merge;
use crate::offspring::{ParentLine, PointStream};
use crate::pass::{Bound, CompiledPass, CompiledProgram, ParentSource, TileJob, Workspace};
use crate::simd::{AlignedVec, Simd, zeros};
use crate::store::HostStore;
use crate::tape::StepInputs;
use crate::tiles::{PerTile, Piece, Tile, for_each_tile};

/// Each thread's buffers. No task waits for another while it holds them.
pub(crate) struct Workspaces<F: Float>(Vec<Mutex<Option<Box<Workspace<F>>>>>);

impl<F: Float> Workspaces<F> {
    pub fn new(threads: usize) -> Self {
        Self((0..threads).map(|_| Mutex::default()).collect())
    }

    fn with<R>(&self, work: impl FnOnce(&mut Workspace<F>) -> R) -> R {
        let thread = rayon::current_thread_index().unwrap_or(0) % self.0.len();
        let mut workspace = self.0[thread]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        work(workspace.get_or_insert_with(new_workspace))
    }
}

/// Inlined, it would swell every frame of the recursion over tiles, until the stack overflowed.
#[inline(never)]
fn new_workspace<F: Float>() -> Box<Workspace<F>> {
    Box::default()
}

/// What a pass needs besides the filter itself.
pub(crate) struct Context<'a, F: Float> {
    pub simd: Simd,
    pub workspaces: &'a Workspaces<F>,
    pub splits_filters: bool,
    /// For each tile of a costly map.
    pub pieces: usize,
    pub step: u32,
    pub parameters: ArrayView1<'a, f64>,
    pub series: ArrayView1<'a, f64>,
    pub store: &'a HostStore,
}

pub(crate) struct CpuFilter<F> {
    pub key: Key,
    /// A row for each component, padded to the stride.
    pub state: Array2<F>,
    pub scratch: Array2<F>,
    pub log_weights: AlignedVec<F>,
    pub ancestors: Vec<u32>,
    /// The parents during resampling, and spare at other times.
    pub old_state: Array2<F>,
    pub cumulative: AlignedVec<u32>,
    pub tiles: Vec<WeightNode<F>>,
    pub starts: Vec<u64>,
    pub root: WeightNode<F>,
    particles: usize,
    origin: usize,
    old_cumulative: AlignedVec<u32>,
    is_fresh: bool,
    merge: Option<Box<Merge>>,
    cells: [Vec<F>; 2],
}

impl<F: Float> CpuFilter<F> {
    pub fn new(request: &Request) -> Self {
        let (stride, tiles) = (request.stride(), request.tiles());
        Self {
            key: Key::default(),
            state: zeros(request.columns, stride),
            scratch: zeros(request.scratch, stride),
            log_weights: AlignedVec::zeros(stride),
            ancestors: vec![0; if request.ancestors { stride } else { 0 }],
            particles: request.particles,
            origin: request.origin(),
            old_state: zeros(request.columns, stride),
            cumulative: AlignedVec::zeros(stride),
            old_cumulative: AlignedVec::zeros(stride),
            tiles: vec![WeightNode::default(); tiles],
            starts: vec![0; tiles + 1],
            root: WeightNode::default(),
            is_fresh: true,
            merge: None,
            cells: Default::default(),
        }
    }

    pub fn restart(&mut self, key: Key) {
        (self.key, self.is_fresh) = (key, true);
        self.root = WeightNode::equal_weights(self.particles);
    }

    /// Gives the record, and appends the moments.
    pub fn run(
        &mut self,
        pass: &CompiledPass<F>,
        next: Option<&CompiledPass<F>>,
        context: &Context<F>,
        moments: &mut Vec<Moments>,
    ) -> Record {
        let resampled = (pass.resample)
            .is_some_and(|resample| self.root.is_below(resample.below_ess(self.particles)));
        let resamples_next = next
            .and_then(|next| next.resample)
            .is_some_and(|resample| resample.is_certain());
        let fed = resampled.then_some(0..self.particles);
        let tile_moments = self.run_tiles(pass, context, fed, resamples_next);
        context.simd.run(
            #[inline(always)]
            || {
                let tiles = (&self.tiles[..], &tile_moments[..]);
                let (root, sums) = combine_all(tiles, self.particles, &mut self.starts);
                moments.extend(sums.into_iter().map(|sums| root.moments(sums)));
                let before = std::mem::replace(&mut self.root, root);
                root.record(&before, pass.weighs, resampled)
            },
        )
    }

    pub fn line(&self) -> ParentLine<'_> {
        ParentLine {
            starts: &self.starts,
            cumulative: &self.cumulative,
        }
    }

    /// If the filter resamples, its particles become the old ones.
    fn begin_resampling(&mut self, pass: &CompiledPass<F>, context: &Context<F>, resamples: bool) {
        let Some(resample) = pass.resample else {
            return;
        };
        if !resamples {
            return (self.ancestors.iter_mut().zip(0..))
                .for_each(|(parent, child)| *parent = child);
        }
        self.root = WeightNode::equal_weights(self.particles);
        std::mem::swap(&mut self.state, &mut self.old_state);
        std::mem::swap(&mut self.cumulative, &mut self.old_cumulative);
        if resample.scheme.is_merged() {
            let line = ParentLine {
                starts: &self.starts,
                cumulative: &self.old_cumulative,
            };
            let merge = self.merge.get_or_insert_default();
            merge.prepare(
                context.simd,
                resample,
                line,
                self.particles,
                self.key,
                context.step,
            );
        }
    }

    /// Resamples if any children are to be `fed`, and gives each tile's moments.
    pub fn run_tiles(
        &mut self,
        pass: &CompiledPass<F>,
        context: &Context<F>,
        fed: Option<Range<usize>>,
        resamples_next: bool,
    ) -> Vec<PowerSums<F>> {
        let (resampled, is_fresh) = (fed.is_some(), std::mem::take(&mut self.is_fresh));
        self.begin_resampling(pass, context, resampled);
        let (simd, key, step) = (context.simd, self.key, context.step);
        let diagnosis_cells = || {
            let mut cells = Vec::new();
            if let Some(map) = &pass.map {
                let inputs = step_inputs(map, context, key, pass.slot);
                map.diagnosis.share(&mut cells, &inputs);
            }
            cells
        };
        let programs = [&pass.map, &pass.reduce].into_iter().zip(&mut self.cells);
        let mut bound = programs.map(|(compiled, cells)| {
            let compiled = compiled.as_deref()?;
            let inputs = step_inputs(compiled, context, key, pass.slot);
            compiled.tape.share(cells, &inputs);
            Some(Bound {
                compiled,
                inputs,
                cells,
                diagnosis_cells: &diagnosis_cells,
            })
        });
        let job = TileJob {
            simd,
            particles: self.particles,
            parents: pass.resample.zip(fed).map(|(resample, fed)| ParentSource {
                fed,
                state: self.old_state.view(),
                line: ParentLine {
                    starts: &self.starts,
                    cumulative: &self.old_cumulative,
                },
                points: PointStream {
                    key,
                    step,
                    is_stratified: resample.scheme.is_stratified(),
                },
                merge: self
                    .merge
                    .as_deref()
                    .filter(|_| resample.scheme.is_merged()),
            }),
            is_reset: resampled || is_fresh,
            drops_log_weights: resampled && resamples_next,
            weighs: pass.weighs,
            centre: self.root.is_alive().then_some(self.root.largest),
            map: bound.next().flatten(),
            reduce: bound.next().flatten(),
        };

        let tiles = 0..self.tiles.len();
        let mut moments = vec![PowerSums::default(); tiles.len() * pass.summaries];
        let columns = (self.state.view_mut(), self.scratch.view_mut());
        let weights = (
            PerTile(&mut self.log_weights, TILE),
            PerTile(&mut self.cumulative, TILE),
        );
        let sums = (
            PerTile(&mut self.tiles, 1),
            PerTile(&mut moments, pass.summaries),
        );
        let arrays = (
            (columns, PerTile(&mut self.ancestors, TILE)),
            (weights, sums),
        );
        let (pieces, workspaces) = (
            if pass.is_costly() { context.pieces } else { 1 },
            context.workspaces,
        );
        for_each_tile(arrays, tiles, context.splits_filters, &|index, arrays| {
            let (((mut state, mut scratch), ancestors), (weights, sums)) = arrays;
            let mut tile = Tile {
                particles: Piece {
                    first: index * TILE,
                    origin: self.origin,
                    count: TILE.min(self.particles - index * TILE),
                    state: state.view_mut(),
                    scratch: scratch.view_mut(),
                    log_weights: weights.0.0,
                    ancestors: ancestors.0,
                },
                cumulative: weights.1.0,
                moments: sums.1.0,
            };
            let node = &mut sums.0.0[0];
            if pieces == 1 {
                return *node = workspaces.with(|workspace| workspace.run(&job, tile, *node));
            }
            node.accepted = tile.particles.reborrow().sum_over(pieces, &|piece| {
                workspaces.with(|workspace| workspace.move_particles(&job, piece))
            });
            *node = workspaces.with(|workspace| workspace.weigh(&job, tile, *node));
        });
        moments
    }
}

fn step_inputs<'a, F: Float>(
    compiled: &'a CompiledProgram<F>,
    context: &'a Context<F>,
    key: Key,
    slot: u32,
) -> StepInputs<'a, F> {
    StepInputs {
        simd: context.simd,
        key,
        step: context.step,
        slot,
        tables: &compiled.tables,
        parameters: context.parameters.view(),
        series: context.series.view(),
        store: context.store,
    }
}
