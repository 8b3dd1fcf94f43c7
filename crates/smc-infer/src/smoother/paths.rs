//! The smoothers that draw paths, in the memory of 2 sqrt(T) rows' particles.
//!
//! The filter leaves a snapshot at the start of each segment of rows. Since its random numbers are
//! counted, a second filter can replay any segment bit for bit, and keep its particles for the paths.
//! That is quicker than writing every row's particles to memory.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ndarray::{Array2, Array3, ArrayBase, ArrayView2, Data, Ix2, s};
use smc_core::backend::{Column, MAX_PARTICLES, Stage, check_count};
use smc_core::ensemble::Copies;
use smc_core::{Backend, BackendInfo, Error, Particle, Result, memory};
use smc_engine::checkpoint::schema;
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, Input, Inputs, ParticleSystem, PerParticle,
    Progress, Provenance, RowResults, Size, Slot, SummaryOptions, chunks, has_gaps, model_series,
};
use smc_model::derive::{self, Outputs};

use super::backward::{self, Way};
use super::history::{HistoryView, Visit, segment_length};
use super::result::{SMOOTHED, SmootherResult};
use super::settings::SmootherMethod;
use crate::auto::Evidence;
use crate::filter::{FilterMethod, FilterResult, OnlineFilter, ParticleFilter};
use crate::host_rng::HostRng;
use crate::host_threads;
use crate::kalman::RaoBlackwell;
use crate::twist::{Twist, TwistLearner};

pub(crate) struct PathSmoother<'a> {
    data: ArrayView2<'a, f64>,
    /// With all the filter's inputs: one for all the replicates, or one for each.
    series: Vec<Array2<f64>>,
    online: OnlineFilter,
    snapshots: Copies,
    replay: ParticleSystem,
    /// Gives the replay's particles their positions, which a snapshot lacks.
    number_particles: Stage,
    view: HistoryView,
    paths: ParticleSystem,
    companion: Input<PerParticle>,
    /// Of the rows that the paths have visited, from the last.
    backward: RowResults,
    method: SmootherMethod,
    counts: PathCounts,
    /// By path, row and state, once the paths are drawn and if they are to be kept.
    kept: Option<Array3<f64>>,
    elapsed: Duration,
}

/// How many paths are drawn and kept.
#[derive(Clone, Copy)]
pub(super) struct PathCounts {
    /// In each replicate, if that is not N.
    pub drawn: Option<usize>,
    /// At most this many in all, taken evenly from the replicates. None if the result has no paths.
    pub kept: Option<usize>,
}

impl<'a> PathSmoother<'a> {
    /// Allocates and compiles. A twisted `filter` must have no summaries.
    pub(super) fn new(
        (method, counts, options): (SmootherMethod, PathCounts, &SummaryOptions),
        filter: ParticleFilter,
        backend: &dyn Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let (rows, states) = (data.nrows(), filter.model.state_names().len());
        let length = segment_length(rows);
        let way = match filter.chosen_method() {
            _ if method == SmootherMethod::Backward => Way::Moves,
            FilterMethod::RaoBlackwell => Way::Linear(RaoBlackwell::declare(
                &filter.model,
                &mut Inputs::of(&filter.model),
                true,
            )?),
            _ => Way::Parents,
        };
        let (replay_step, view, paths_step, companion, number_particles) =
            filter.model.derive(|model| {
                let plain = filter.without_summaries().step(model)?;
                let (mut replay, view) =
                    HistoryView::wrap(model, plain, length, matches!(way, Way::Moves));
                let (paths, companion) =
                    backward::step(model, &view, replay.inputs().clone(), &way, options)?;
                let columns = (0..view.width).map(derive::column);
                let numbered = Slot::Smoothing.map(Outputs {
                    columns: columns.chain([derive::particle()]).collect(),
                    ..Outputs::default()
                })?;
                Ok((
                    replay.compile(model)?,
                    view,
                    paths.compile(model)?,
                    companion,
                    numbered,
                ))
            })?;
        let step = filter.compiled_step()?;
        let mut online = OnlineFilter::new(filter, &step, backend, rows)?;
        online.check(data)?;

        let (particles, replicates) = (online.system.particles(), online.system.filters());
        let count = counts.drawn.unwrap_or(particles);
        check_count("number of paths", count, 1, MAX_PARTICLES)?;
        let kept = (count as u128 * replicates as u128).min(counts.kept.unwrap_or(0) as u128);
        memory::check_host(8 * kept * rows as u128 * states as u128)?;
        let (chosen, seed) = (online.system.ensemble.backend(), online.result.seed());
        let allocate = |step, particles| {
            ParticleSystem::new(
                &*chosen,
                step,
                Size::particles(particles).rows(rows).filters(replicates),
                seed,
            )
        };
        let (mut replay, segments) = (allocate(&replay_step, particles)?, rows.div_ceil(length));
        let store = view.allocate(&mut replay, rows, segments)?;
        let snapshots = Copies::new(&replay.ensemble, segments * replicates, view.width)
            .map_err(Error::for_history)?;
        let mut paths = allocate(&paths_step, count)?;
        let parameters = online.filter.parameter_rows(backend.precision())?;
        replay.parameters = view.parameters(replay_step.inputs(), parameters.view(), &replay)?;
        (paths.parameters, paths.store) = (replay.parameters.clone(), Some(Arc::clone(&store)));

        online.system.prepare(has_gaps(data))?;
        replay_step.prepare(&mut replay.ensemble, false, has_gaps(data))?;
        snapshots.compile(&mut online.system.ensemble, &mut replay.ensemble)?;
        (replay.ensemble).compile(&[std::slice::from_ref(&number_particles)])?;
        paths.prepare(false)?;
        // A device compiles its drawing at the first draw. The replay restarts before each use.
        replay.ensemble.draw_indices(1, 0)?;
        let (model, started) = (&online.filter.model, Instant::now());
        let series = model_series(model, &data, backend.precision())?;
        let series = match online.result.method() {
            FilterMethod::Twisted if online.filter.draws.is_some() => {
                let mut learner = TwistLearner::new(model)?;
                learner.set_reference(series.view(), &parameters.row(0).to_vec())?;
                learner.learn(
                    &[series.view()],
                    parameters.view(),
                    host_threads::of(&*chosen),
                )?
            }
            FilterMethod::Twisted => {
                vec![Twist::learn(model, &*chosen, series.view(), seed)?.series]
            }
            _ => vec![series],
        };
        Ok(Self {
            series,
            backward: paths.new_results(),
            kept: None,
            elapsed: started.elapsed(),
            data,
            online,
            snapshots,
            replay,
            number_particles,
            view,
            paths,
            companion,
            method,
            counts,
        })
    }

    /// One that draws and keeps this many paths from each replicate of a `filter` without summaries.
    pub fn for_paths(
        mut filter: ParticleFilter,
        each: usize,
        backend: &dyn Backend,
        data: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        let counts = PathCounts {
            drawn: Some(each),
            kept: Some(usize::MAX),
        };
        filter.is_smoothed = true;
        let what = (SmootherMethod::Genealogy, counts, &Default::default());
        Self::new(what, filter, backend, data)
    }

    /// The filter's result, and the paths of each replicate that has not collapsed.
    pub fn into_paths(self) -> (FilterResult, Array3<f64>) {
        (self.online.result, self.kept.unwrap_or_default())
    }

    /// What the replay and the paths read at these visits, for all the replicates or for each.
    fn series_at(&self, visits: impl Iterator<Item = Visit> + Clone) -> Result<Vec<Array2<f64>>> {
        let (outer, inner) = (
            self.replay.step().inputs(),
            self.online.system.step().inputs(),
        );
        let at = |series: &Array2<f64>| {
            self.view
                .series(outer, (inner, series.view()), visits.clone())
        };
        self.series.iter().map(at).collect()
    }

    fn rows_filtered(&self) -> usize {
        self.online.result.rows.rows()
    }

    /// The rows that the paths have yet to visit, from the first.
    fn rows_unvisited(&self) -> usize {
        self.data.nrows() - self.backward.rows()
    }

    /// How many snapshots have been taken and are still needed.
    fn snapshot_count(&self) -> usize {
        let rows = self.rows_filtered().min(self.rows_unvisited());
        rows.div_ceil(segment_length(self.data.nrows()))
    }

    fn pages(&self, snapshot: usize) -> Range<usize> {
        snapshot * self.replay.filters()..(snapshot + 1) * self.replay.filters()
    }

    /// Filters through the first row of the next segment, and takes a snapshot there.
    fn filter_on(&mut self) -> Result<()> {
        let (rows, snapshot) = (self.data.nrows(), self.snapshot_count());
        let start = snapshot * segment_length(rows);
        let next = s![self.rows_filtered()..rows.min(start + 1), ..];
        let series = Vec::from_iter(self.series.iter().map(|series| series.slice(next)));
        advance(
            &mut self.online.system,
            &series,
            &mut self.online.result.rows,
        )?;
        if start < rows {
            let (pages, ensemble) = (self.pages(snapshot), &mut self.online.system.ensemble);
            self.snapshots.save(ensemble, pages.map(Some))?;
            ensemble.discard_reports()?;
        }
        Ok(())
    }

    fn restart_replay(&mut self) -> Result<()> {
        (self.replay).restart(self.online.result.seed(), 0..self.replay.filters() as u64)
    }

    fn load_snapshot(&mut self, snapshot: usize) -> Result<()> {
        self.restart_replay()?;
        let (pages, ensemble) = (self.pages(snapshot), &mut self.replay.ensemble);
        self.snapshots.load(ensemble, pages)?;
        ensemble.run_now(self.number_particles.clone(), &Default::default())?;
        ensemble.discard_reports()
    }

    /// Replays the last segment that the paths have not visited, and takes them through it.
    fn visit_segment(&mut self) -> Result<()> {
        let (rows, snapshot) = (self.data.nrows(), self.snapshot_count() - 1);
        let segment = snapshot * segment_length(rows)..self.rows_unvisited();
        let visits = (segment.start..segment.end.min(rows - 1)).map(|kept| Visit {
            row: kept + 1,
            target: kept,
            kept: Some(kept),
        });
        let series = self.series_at(visits)?;
        self.load_snapshot(snapshot)?;
        self.replay.go_to(segment.start + 1);
        let mut ignored = self.replay.new_results();
        advance(&mut self.replay, &series, &mut ignored)?;
        if segment.end == rows {
            self.draw_paths()?;
        }

        let at_once = if self.kept.is_some() {
            1
        } else {
            segment.len()
        };
        for targets in Vec::from_iter(chunks(segment, at_once)).into_iter().rev() {
            let visits = targets.clone().rev().map(|target| Visit {
                row: (target + 1).min(rows - 1),
                target,
                kept: Some(target),
            });
            let series = self.series_at(visits)?;
            let visited = advance(&mut self.paths, &series, &mut self.backward);
            visited.map_err(|error| error.at_row(|turn| rows - 1 - turn))?;
            self.keep_states(targets.start)?;
        }
        Ok(())
    }

    /// Draws the paths' last states by weight, and for each an independent companion.
    fn draw_paths(&mut self) -> Result<()> {
        let (count, step) = (self.paths.particles(), self.data.nrows() as u32);
        let (last, paths) = (&mut self.replay.ensemble, &mut self.paths.ensemble);
        last.resample_into(paths, step)?;
        for (replicate, drawn) in last.draw_indices(count, step + 1)?.into_iter().enumerate() {
            // Both draws come sorted, so each path takes its companion at random. A replicate that has
            // collapsed has none.
            let rng = HostRng::new(self.online.result.seed(), 0, replicate);
            let pick =
                |drawn: &Vec<usize>| drawn[(rng.uniform() * count as f64) as usize % count] as f64;
            let companions = Vec::from_iter((0..count).map(|_| drawn.as_ref().map_or(0.0, pick)));
            paths.write(
                Column::State(self.companion.range().start),
                replicate,
                &companions,
            )?;
        }
        self.kept = self.room_for_paths();
        Ok(())
    }

    fn living(&self) -> Vec<usize> {
        let log_likelihoods = self.online.result.log_likelihoods();
        Vec::from_iter((0..log_likelihoods.len()).filter(|&k| log_likelihoods[k].is_finite()))
    }

    fn room_for_paths(&self) -> Option<Array3<f64>> {
        let paths = (self.counts.kept?).min(self.living().len() * self.paths.particles());
        let states = self.online.filter.model.state_names().len();
        Some(Array3::zeros((paths, self.data.nrows(), states)))
    }

    fn keep_states(&mut self, row: usize) -> Result<()> {
        let (living, drawn) = (self.living(), self.paths.particles());
        let Some(kept) = &mut self.kept else {
            return Ok(());
        };
        let (paths, _, states) = kept.dim();
        for state in 0..states {
            let column = self.paths.ensemble.read_state(state)?;
            for (index, &replicate) in living.iter().enumerate() {
                let share = paths * index / living.len()..paths * (index + 1) / living.len();
                // Paths that share ancestors are neighbours, so those that are kept lie far apart.
                for (k, path) in share.clone().enumerate() {
                    let source = (2 * k + 1) * drawn / (2 * share.len());
                    kept[[path, row, state]] = column[replicate * drawn + source];
                }
            }
        }
        Ok(())
    }

    pub fn evidence(&self) -> Evidence {
        Evidence {
            filter: self.online.result.clone(),
            smoothed: self
                .backward
                .estimates(SMOOTHED)
                .ok()
                .map(|table| table.reversed()),
        }
    }
}

fn advance<S: Data<Elem = f64>>(
    system: &mut ParticleSystem,
    series: &[ArrayBase<S, Ix2>],
    results: &mut RowResults,
) -> Result<()> {
    let series = Vec::from_iter(series.iter().map(|one| one.view()));
    system.advance_with(&series, results, |_| Ok(()), |_, _| {})
}

impl Algorithm for PathSmoother<'_> {
    type Output = SmootherResult;

    fn advance(&mut self, _: usize) -> Result<()> {
        let started = Instant::now();
        match self.rows_filtered() < self.data.nrows() {
            true => self.filter_on()?,
            false => self.visit_segment()?,
        }
        self.elapsed += started.elapsed();
        Ok(())
    }

    /// Each row is filtered, filtered again, and visited by the paths.
    fn progress(&self) -> Progress {
        let done = self.rows_filtered() + 2 * self.backward.rows();
        Progress::new(done, 3 * self.data.nrows(), self.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        self.online.system.backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        let visited = s![.., self.rows_unvisited().., ..];
        file.item(&schema::PathSmoother {
            filter: self.online.result.rows.saved(),
            backward: self.backward.saved(),
            states: (self
                .kept
                .iter()
                .flat_map(|kept| kept.slice(visited))
                .copied())
            .collect(),
            elapsed: self.elapsed,
        })?;
        self.online.system.save_particles(file)?;
        self.paths.save_particles(file)?;
        (0..self.snapshot_count()).try_for_each(|snapshot| {
            self.load_snapshot(snapshot)?;
            self.replay.save_particles(file)
        })
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        let saved: schema::PathSmoother = file.item()?;
        self.online.restore(saved.filter, None, file)?;
        self.backward.restore(saved.backward);
        self.paths.restore_particles(file, self.backward.rows())?;
        (self.kept, self.elapsed) = (
            self.room_for_paths().filter(|_| self.backward.rows() > 0),
            saved.elapsed,
        );
        let visited = s![.., self.rows_unvisited().., ..];
        let entries = self
            .kept
            .iter_mut()
            .flat_map(|kept| kept.slice_mut(visited));
        entries
            .zip(saved.states)
            .for_each(|(entry, state)| *entry = state);
        for snapshot in 0..self.snapshot_count() {
            self.restart_replay()?;
            self.replay.restore_particles(file, 1)?;
            let (pages, ensemble) = (self.pages(snapshot), &mut self.replay.ensemble);
            self.snapshots.save(ensemble, pages.map(Some))?;
            ensemble.discard_reports()?;
        }
        Ok(())
    }

    fn finish(mut self, provenance: Provenance) -> Result<SmootherResult> {
        let (started, smoothed) = (
            Instant::now(),
            self.backward.take_estimates(SMOOTHED).reversed(),
        );
        let kept = self.kept.take().or_else(|| self.room_for_paths());
        self.online.position = self.online.filter.model.layout().end_of(self.data);
        let filter = self.online.finish()?.with_provenance(provenance);
        let result = SmootherResult::new(
            self.method,
            filter,
            smoothed,
            self.elapsed + started.elapsed(),
        );
        Ok(result.with_paths(
            self.counts.drawn.map(|paths| paths * self.replay.filters()),
            kept,
        ))
    }
}
