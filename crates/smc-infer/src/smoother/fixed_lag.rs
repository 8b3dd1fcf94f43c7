//! The fixed-lag smoother: after each step, every particle looks up its ancestor.

use std::sync::Arc;

use ndarray::{ArrayView2, s};
use smc_core::backend::{StoreShape, check_count};
use smc_core::{Backend, Result};
use smc_model::derive::{self, Derivation};

use super::archive::{Archive, Keeping, Shelf, Visit};
use super::{Found, Pause, segments};
use crate::filter::plan::{Plan, Tense};
use crate::schedule::{Schedule, Slot};
use crate::series::has_gaps;
use crate::summary::{Extras, Summariser};
use crate::warning::LowSizes;
use crate::{OnlineFilter, ParticleFilter};

/// The limit of a loop whose count is known only at run time.
const LONGEST_LAG: usize = 1 << 16;

/// Summarises the ancestors, and whether another particle, taken at random, has the same one.
pub(super) fn summariser(model: &Derivation, extras: &Extras) -> Result<Arc<Summariser>> {
    let shelf = Shelf::new(model);
    let place = |hops| {
        let place = shelf.place - hops;
        place.lt(0.0).pick(place + shelf.places, place)
    };
    let (hops, is_now) = ((shelf.lag - 1.0).max(0.0), shelf.lag.eq(0.0));
    let pair = [derive::particle(), shelf.position_at(derive::uniform())];
    let [own, other] = derive::repeat(hops, pair, |hop, pair| {
        pair.map(|position| shelf.parent(place(hop), position))
    });
    let then = shelf
        .states(place(hops), own)
        .into_iter()
        .zip(model.columns());
    let mut values = shelf.reported(
        model,
        &Vec::from_iter(then.map(|(then, now)| is_now.pick(now, then))),
    );
    let is_shared = shelf
        .parent(place(hops), own)
        .eq(shelf.parent(place(hops), other));
    values.push((is_shared & !is_now).pick(1.0, 0.0));
    Summariser::new(model.reported_names(), values, extras, Slot::Smoothing)
}

/// Allocates and compiles. `lag` must be less than the number of rows, if there are any.
pub(super) fn prepare(
    settings: &ParticleFilter,
    backend: &dyn Backend,
    data: ArrayView2<f64>,
    lag: usize,
) -> Result<(OnlineFilter, Archive)> {
    check_count("lag", lag, 0, LONGEST_LAG)?;
    let plan = Plan::new(settings, Some(Keeping::Recent))?;
    let mut filter = OnlineFilter::new(settings.clone(), plan, backend, data.nrows())?;
    filter.check(data)?;
    let archive = Archive::new(
        &mut filter,
        Keeping::Recent,
        data,
        lag.max(1),
        StoreShape::default(),
    )?;
    filter.compile(has_gaps(data))?;
    Ok((filter, archive))
}

pub(super) fn run(
    filter: &mut OnlineFilter,
    archive: &Archive,
    lag: usize,
    pause: Pause,
) -> Result<Found> {
    let (settings, steps) = (&filter.settings, archive.steps());
    let summariser = settings
        .model
        .derive(|model| summariser(model, &settings.extras))?;
    let series = archive.series((0..steps).map(|step| Visit {
        step,
        target: step.saturating_sub(lag),
        kept: step.checked_sub(1),
    }));
    let mut found = Found {
        smoothed: summariser.estimates(),
        paths: None,
        ancestors: LowSizes::new(settings.particles),
    };
    for segment in segments(steps) {
        let rows = series.slice(s![segment.clone(), ..]);
        filter.advance(rows, Some(&archive.store), |_, result, summary| {
            if let (Some((Tense::Smoothed, summary)), Some(target)) =
                (summary, result.ess().len().checked_sub(lag + 1))
            {
                found.record(target, &summary);
            }
        })?;
        pause([segment.end, steps])?;
    }

    filter.conclude()?;

    // The last steps have fewer rows after them.
    let series = archive.series((steps - lag..steps).map(|target| Visit {
        step: steps - 1,
        target,
        kept: steps.checked_sub(2),
    }));
    let inputs = archive.inputs(&filter.parameters, series.view());
    Schedule::default().summarise(&summariser, ()).run(
        &mut filter.ensemble,
        steps - lag,
        &inputs,
        |step, _, summary| {
            summary
                .iter()
                .for_each(|((), summary)| found.record(step, summary));
        },
    )?;
    Ok(found)
}
