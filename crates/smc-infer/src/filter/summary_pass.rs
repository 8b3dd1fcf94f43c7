//! The pass that gives a twisted filter its summaries. Its particles follow the filtering law: each row
//! is twisted by its own observation, or else [refreshed](CausalTwists) from the start.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2, s};
use smc_core::ensemble::Copies;
use smc_core::{Backend, Result};
use smc_engine::{
    CompiledStep, Inputs, Part, ParticleSystem, RowResults, Schedule, Size, Step, model_series,
};

use super::builder::ParticleFilter;
use super::online::OnlineFilter;
use crate::feynman_kac::summarise_predictions;
use crate::twist::{CausalTwists, TwistInputs};

pub(super) struct SummaryPass {
    twists: CausalTwists,
    /// None if no row is refreshed.
    refresher: Option<Refresher>,
}

struct Refresher {
    /// A twisted filter without summaries, and the room through which its particles are copied.
    rerun: ParticleSystem,
    copies: Copies,
    /// Steps that only summarise: the first row's prediction, a later row's, and the filtered state.
    predictions: Option<[Arc<CompiledStep>; 2]>,
    filtered: Option<Arc<CompiledStep>>,
}

impl SummaryPass {
    /// With the filter that it advances.
    pub fn new(
        filter: &ParticleFilter,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
    ) -> Result<(Self, OnlineFilter)> {
        let model = &filter.model;
        let step = model.derive(|open| {
            let mut inputs = Inputs::of(model);
            let form = TwistInputs::declare_one_step(model, &mut inputs).twisted(open)?;
            filter.summarised(open, form, inputs)?.compile(open)
        })?;
        let mut online = OnlineFilter::new(filter.clone(), &step, backend, data.nrows())?;
        online.system.prepare(false)?;
        let (started, precision) = (Instant::now(), backend.precision());
        let twists = CausalTwists::new(model, model_series(model, &data, precision)?, precision)?;
        online.result.rows.elapsed += started.elapsed();
        let refresher = (!twists.refreshes.is_empty()).then(|| Refresher::new(&online, backend));
        let refresher = refresher.transpose()?;
        Ok((Self { twists, refresher }, online))
    }

    pub fn advance(
        &mut self,
        online: &mut OnlineFilter,
        data: ArrayView2<f64>,
        mut rows: Range<usize>,
    ) -> Result<()> {
        let seen = data.slice(s![rows.clone(), ..]);
        online.position = online.filter.model.layout().past(seen, online.position);
        let refreshes = &self.twists.refreshes;
        for &row in &refreshes[refreshes.partition_point(|&row| row < rows.start)..] {
            let Some(refresher) = self.refresher.as_mut().filter(|_| row < rows.end) else {
                break;
            };
            online.advance(self.twists.series.slice(s![rows.start..row, ..]), |_, _| {})?;
            rows.start = row;
            let started = Instant::now();
            if let Some(series) = self.twists.up_to(row)? {
                refresher.refresh(online, &series, self.twists.model_row(row))?;
                rows.start += 1;
            }
            online.result.rows.elapsed += started.elapsed();
        }
        online.advance(self.twists.series.slice(s![rows, ..]), |_, _| {})
    }
}

impl Refresher {
    fn new(online: &OnlineFilter, backend: &dyn Backend) -> Result<Self> {
        let (filter, model) = (&online.filter, &online.filter.model);
        let replicates = filter.settings.replicate_count();
        let size = Size::particles(filter.settings.particle_count()).filters(replicates);
        let mut rerun = ParticleSystem::new(
            backend,
            &filter.without_summaries().compiled_step()?,
            size,
            0,
        )?;
        rerun.prepare(false)?;
        let (predictions, filtered) = model.derive(|open| {
            let look = |schedule| Step::repeating(Inputs::of(model), schedule).compile(open);
            let (predictions, filtered) = filter.summarisers(open)?;
            // Only a first row that follows an unobserved start is ever refreshed.
            let predict = || -> Result<_> {
                let start = Schedule::new().mutate(open.bootstrap(Part::Start));
                Ok([
                    look(summarise_predictions(start, &predictions, 0))?,
                    look(summarise_predictions(Schedule::new(), &predictions, 1))?,
                ])
            };
            let filtered = (filter.settings.has_moments())
                .then(|| look(Schedule::new().summarise(RowResults::FILTERED, &filtered)));
            let predictions = (!predictions.is_empty()).then(predict);
            Ok((predictions.transpose()?, filtered.transpose()?))
        })?;
        Ok(Self {
            copies: Copies::new(&rerun.ensemble, replicates, model.state_names().len())?,
            rerun,
            predictions,
            filtered,
        })
    }

    /// Takes the filter through its next row, by running the `twisted` series from the start.
    fn refresh(
        &mut self,
        online: &mut OnlineFilter,
        twisted: &Array2<f64>,
        model_row: ArrayView2<f64>,
    ) -> Result<()> {
        let (system, row, mut looks) = (&mut online.system, twisted.nrows() - 1, Vec::new());
        let (seed, replicates) = (
            online.result.seed(),
            online.filter.settings.replicate_count(),
        );
        if let Some(predictions) = &self.predictions {
            looks.push(system.look(&predictions[row.min(1)], row, model_row)?);
        }
        self.rerun.restart(seed, 0..replicates as u64)?;
        let mut results = self.rerun.new_results();
        (self.rerun).advance_with(&[twisted.view()], &mut results, |_| Ok(()), |_, _| {})?;

        self.copies
            .save(&mut self.rerun.ensemble, (0..replicates).map(Some))?;
        self.rerun.ensemble.discard_reports()?;
        system.restart(seed, 0..replicates as u64)?;
        self.copies.load(&mut system.ensemble, 0..replicates)?;
        system.ensemble.finish_import()?;
        system.go_to(row + 1);
        if let Some(filtered) = &self.filtered {
            looks.push(system.look(filtered, row, model_row)?);
        }
        online.result.rows.push_row(&results, &looks);
        Ok(())
    }
}
