//! The fixed-lag smoother: after each row, every particle looks up its ancestor.

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, ArrayView2};
use smc_core::backend::{Store, check_count};
use smc_core::{Backend, BackendInfo, Particle, Result};
use smc_engine::checkpoint::{Pages, schema};
use smc_engine::{
    Algorithm, CheckpointReader, CheckpointWriter, CompiledStep, Derivation, Inputs, Progress,
    Provenance, Schedule, Slot, Step, Summariser, SummaryOptions, has_gaps, model_series,
};
use smc_model::derive;

use super::history::{HistoryView, Visit, segment_length};
use super::result::{SMOOTHED, SmootherResult};
use super::settings::SmootherMethod;
use crate::auto::Evidence;
use crate::filter::{OnlineFilter, ParticleFilter};

/// The limit of a loop whose count is known only at run time.
const LONGEST_LAG: usize = 1 << 16;

pub(super) struct FixedLag {
    online: OnlineFilter,
    view: HistoryView,
    store: Arc<Store>,
    pages: Pages,
    /// Summarises the last rows, which have fewer rows after them.
    closing: Arc<CompiledStep>,
    series: Array2<f64>,
    /// At most the rows after the first.
    lag: usize,
    method: SmootherMethod,
}

impl FixedLag {
    /// Allocates and compiles.
    pub fn new(
        filter: ParticleFilter,
        backend: &dyn Backend,
        data: ArrayView2<f64>,
        lag: usize,
    ) -> Result<Self> {
        let method = SmootherMethod::FixedLag(lag);
        let lag = lag.min(data.nrows().saturating_sub(1));
        check_count("lag", lag, 0, LONGEST_LAG)?;
        let (step, closing, view) = filter.model.derive(|model| {
            let (mut step, view) = HistoryView::wrap(model, filter.step(model)?, lag.max(1), false);
            let ancestors = summariser(model, &view, &filter.settings.summary_options())?;
            let smooth = Schedule::new().summarise(SMOOTHED, &ancestors);
            let closing = Step::repeating(step.inputs().clone(), smooth.clone()).compile(model)?;
            Ok((step.then(&smooth).compile(model)?, closing, view))
        })?;
        let mut online = OnlineFilter::new(filter, &step, backend, data.nrows())?;
        online.check(data)?;
        let (model, system) = (&online.filter.model, &mut online.system);
        let store = view.allocate(system, data.nrows(), 0)?;
        let parameters = online.filter.parameter_rows(backend.precision())?;
        system.parameters = view.parameters(step.inputs(), parameters.view(), system)?;
        system.prepare(has_gaps(data))?;
        let series = model_series(model, &data, backend.precision())?;
        online.position = model.layout().end_of(data);
        Ok(Self {
            pages: Pages::new(0..view.fields())?,
            online,
            view,
            store,
            closing,
            series,
            lag,
            method,
        })
    }

    /// Without the last rows, which have shorter lags.
    pub fn evidence(&self) -> Evidence {
        let mut filter = self.online.result.clone();
        let lagged = filter.rows.take_estimates(SMOOTHED);
        let smoothed = Some(lagged.select(&Default::default(), self.lag..lagged.steps()));
        Evidence { filter, smoothed }
    }

    fn places_written(&self) -> usize {
        (self.online.result.rows.rows().saturating_sub(1)).min(self.lag.max(1))
    }

    fn series(&self, visits: impl Iterator<Item = Visit>) -> Result<Array2<f64>> {
        let inner = Inputs::of(&self.online.filter.model);
        (self.view).series(self.closing.inputs(), (&inner, self.series.view()), visits)
    }
}

impl Algorithm for FixedLag {
    type Output = SmootherResult;

    fn advance(&mut self, _: usize) -> Result<()> {
        let Progress { done, total, .. } = self.progress();
        let series = self.series((done..total).take(segment_length(total)).map(|row| Visit {
            row,
            target: row.saturating_sub(self.lag),
            kept: row.checked_sub(1),
        }))?;
        self.online.advance(series.view(), |_, _| {})
    }

    fn progress(&self) -> Progress {
        let results = &self.online.result.rows;
        Progress::new(results.rows(), self.series.nrows(), results.elapsed)
    }

    fn backend(&self) -> &BackendInfo {
        self.online.system.backend()
    }

    fn save(&mut self, file: &mut CheckpointWriter) -> Result<()> {
        file.item(&self.online.result.rows.saved())?;
        self.online.system.save_particles(file)?;
        let places = self.places_written();
        (self.pages).save(file, &mut self.online.system.ensemble, &self.store, places)
    }

    fn restore(&mut self, file: &mut CheckpointReader) -> Result<()> {
        self.online
            .result
            .rows
            .restore(file.item::<schema::Pass>()?);
        (self.online.system).restore_particles(file, self.online.result.rows.rows())?;
        let places = self.places_written();
        (self.pages).restore(file, &mut self.online.system.ensemble, &self.store, places)
    }

    fn finish(mut self, provenance: Provenance) -> Result<SmootherResult> {
        let (rows, lag, started) = (self.series.nrows(), self.lag, Instant::now());
        let series = self.series((rows - lag..rows).map(|target| Visit {
            row: rows - 1,
            target,
            kept: rows.checked_sub(2),
        }))?;
        let mut last = (self.online.system).look(&self.closing, rows - lag, series.view())?;
        // The first `lag` summaries were taken before their target had all its later rows.
        let lagged = self.online.result.rows.take_estimates(SMOOTHED);
        let smoothed = lagged.select(&last.take_estimates(SMOOTHED), lag..rows + lag);
        let closing = started.elapsed();
        let filter = self.online.finish()?.with_provenance(provenance);
        let elapsed = filter.elapsed() + closing;
        Ok(SmootherResult::new(self.method, filter, smoothed, elapsed))
    }
}

/// Summarises the ancestors, and whether another particle, taken at random, has the same one.
fn summariser(
    model: &Derivation,
    view: &HistoryView,
    options: &SummaryOptions,
) -> Result<Summariser> {
    let place = |hops| {
        let place = view.place.real() - hops;
        place.lt(0.0).pick(place + view.places.real(), place)
    };
    let (hops, is_now) = ((view.lag.real() - 1.0).max(0.0), view.lag.real().eq(0.0));
    let pair = [derive::particle(), view.random_position()];
    let [ancestor, other] = derive::repeat(hops, pair, |hop, pair| {
        pair.map(|position| view.parent(place(hop), position))
    });
    let pairs = (view.columns(place(hops), ancestor).into_iter()).zip(model.columns());
    let states = Vec::from_iter(pairs.map(|(then, now)| is_now.pick(now, then)));
    let mut values = view.reported(model, &states);
    let is_shared = (view.parent(place(hops), ancestor)).eq(view.parent(place(hops), other));
    values.push((is_shared & !is_now).pick(1.0, 0.0));
    Summariser::reporting(
        model,
        Slot::Smoothing,
        model.reported_names(),
        values,
        options,
    )
}
