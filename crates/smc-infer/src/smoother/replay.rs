//! Gives a backward pass every step's particles in the memory of 2 sqrt(T) steps. The filter leaves
//! a snapshot at the start of each segment, and since its random numbers are counted, a second
//! filter can repeat any segment bit for bit. That is quicker than writing them all to memory.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};
use smc_core::backend::{Inputs, Stage, Store, StoreShape};
use smc_core::{Ensemble, Error, Resampling, Result};
use smc_model::Real;
use smc_model::derive::{self, Outputs, fetch};

use super::archive::{Archive, Keeping, Visit};
use super::{segment_length, segments};
use crate::OnlineFilter;
use crate::filter::plan::Plan;
use crate::schedule::Slot;

pub(super) struct Replay {
    pub archive: Archive,
    pub filter: OnlineFilter,
    /// The steps whose particles the archive holds at one time.
    pub segments: Vec<Range<usize>>,
    snapshots: Store,
    save: Stage,
    load: Stage,
    /// Keeps the last step's particles, equally weighted.
    closing: [Stage; 2],
}

impl Replay {
    pub fn new(
        original: &mut OnlineFilter,
        keeping: Keeping,
        data: ArrayView2<f64>,
    ) -> Result<Self> {
        let settings = original
            .settings
            .without_summaries()
            .seed(original.result.seed());
        let (length, size) = (
            segment_length(data.nrows()),
            settings.model.state_names().len(),
        );
        let segments = Vec::from_iter(segments(data.nrows()));
        let (save, load, close) = settings.model.derive(|model| {
            let (page, own) = (derive::parameter(0), derive::particle());
            let mut restored: Vec<Real> = (0..=size).map(|field| fetch(field, page, own)).collect();
            let stage =
                |outputs: Outputs| outputs.cut().map(|program| Slot::Smoothing.map(&program));
            let keep = |keep| {
                stage(Outputs {
                    keep: Some(keep),
                    ..Outputs::default()
                })
            };
            // New log-weights are 0, so adding the saved ones restores them exactly.
            let load = Outputs {
                log_weight: Some(std::mem::replace(&mut restored[size], own)),
                columns: restored,
                ..Outputs::default()
            };
            let fields = [model.columns(), vec![derive::log_weight()]].concat();
            Ok((
                keep((page, fields))?,
                stage(load)?,
                keep(keeping.fields(model, 0.0.into()))?,
            ))
        })?;

        let plan = Plan::new(&settings, Some(keeping))?;
        let mut filter =
            OnlineFilter::new(settings, plan, &*original.ensemble.backend(), data.nrows())?;
        let request = *filter.ensemble.request();
        let shape = StoreShape {
            pages: (segments.len() * request.filters)
                .try_into()
                .unwrap_or(u32::MAX),
            fields: size as u32 + 1,
            positions: request.particles as u32,
            is_own: true,
        };
        Ok(Self {
            archive: Archive::new(&mut filter, keeping, data, length, shape)?,
            snapshots: filter
                .ensemble
                .new_store(shape)
                .map_err(Error::for_history)?,
            closing: [
                Stage::Resample(Resampling::Systematic.with_threshold(1.0)?),
                close,
            ],
            filter,
            segments,
            save,
            load,
        })
    }

    pub fn compile(&mut self, original: &mut OnlineFilter, has_gaps: bool) -> Result<()> {
        original
            .ensemble
            .compile(&[std::slice::from_ref(&self.save)])?;
        self.filter.compile_later_steps(has_gaps)?;
        self.filter
            .ensemble
            .compile(&[std::slice::from_ref(&self.load), &self.closing])
    }

    /// Feeds the original filter all the data, and tells `after_rows` how many it has had.
    pub fn record(
        &self,
        original: &mut OnlineFilter,
        data: ArrayView2<f64>,
        mut after_rows: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        for (index, segment) in self.segments.iter().enumerate() {
            original.feed(&data.slice(s![original.position.row..=segment.start, ..]))?;
            copy(&mut original.ensemble, &self.save, &self.snapshots, index)?;
            after_rows(segment.start + 1)?;
        }
        original.feed(&data.slice(s![original.position.row.., ..]))
    }

    /// Fills the archive with a segment.
    pub fn fill(&mut self, index: usize) -> Result<()> {
        let (segment, steps) = (self.segments[index].clone(), self.archive.steps());
        self.filter.resume_at(segment.start + 1)?;
        copy(
            &mut self.filter.ensemble,
            &self.load,
            &self.snapshots,
            index,
        )?;
        let series = self.archive.series(segment.clone().map(|kept| Visit {
            step: (kept + 1).min(steps - 1),
            target: kept,
            kept: Some(kept),
        }));
        let (moves, last) = series.view().split_at(
            ndarray::Axis(0),
            segment.len() - usize::from(segment.end == steps),
        );
        self.filter
            .advance(moves, Some(&self.archive.store), |_, _, _| {})?;
        let inputs = self.archive.inputs(&self.filter.parameters, last.view());
        self.filter.ensemble.run(
            &self.closing,
            steps as u32..(steps + last.nrows()) as u32,
            &inputs,
        )?;
        self.filter.ensemble.settle().map(drop)
    }
}

/// Saves or loads one snapshot of every replicate.
fn copy(ensemble: &mut Ensemble, stage: &Stage, snapshots: &Store, index: usize) -> Result<()> {
    let replicates = ensemble.request().filters;
    let pages = Array2::from_shape_fn((replicates, 1), |(replicate, _)| {
        (index * replicates + replicate) as f64
    });
    let inputs = Inputs {
        parameters: pages.view(),
        store: Some(snapshots),
        ..Inputs::default()
    };
    ensemble.run_now(stage.clone(), &inputs)?;
    ensemble.settle()?;
    ensemble.take_entries();
    Ok(())
}
