//! What a filter keeps for a smoother, and how programs find it.
//!
//! A row's particles are kept as the next row finds them: after any resampling, and before they move.
//! So the particle at a position descends from that same position of the page before it, and each entry
//! names the position of the particle that it is a copy of.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, s};
use smc_core::backend::{Store, StoreShape};
use smc_core::{Error, Particle, Result};
use smc_engine::{
    Derivation, Input, Inputs, ParticleSystem, PerFilter, PerParticle, PerRow, Step, Values,
};
use smc_model::Real;
use smc_model::derive::{self, fetch};

/// The rows that a smoother takes at one time.
pub(super) fn segment_length(rows: usize) -> usize {
    rows.isqrt() + 1
}

/// What the programs of a smoother read at one row.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    /// The row whose series the model reads.
    pub row: usize,
    /// The row whose states are wanted.
    pub target: usize,
    /// The row whose particles are written, or read first. None before the first row's.
    pub kept: Option<usize>,
}

/// The kept particles as a program sees them. A kept row has a *place* in a store, and a page there
/// for each replicate.
#[derive(Clone, Copy)]
pub(super) struct HistoryView {
    /// The columns of the filter: the states, and then any of its method's.
    pub width: usize,
    keeps_weights: bool,
    /// How many rows' particles there is room for.
    place_count: usize,
    replicate: Input<PerFilter>,
    replicates: Input<PerFilter>,
    pub particles: Input<PerFilter>,
    pub places: Input<PerFilter>,
    target_series: Input<PerRow>,
    pub target: Input<PerRow>,
    pub place: Input<PerRow>,
    /// How many rows the target is before the filter.
    pub lag: Input<PerRow>,
    /// A particle's position, which resampling turns into its parent's.
    pub position: Input<PerParticle>,
}

impl HistoryView {
    /// Makes a filter's step keep the particles that each transition finds, in this many places.
    pub fn wrap(
        model: &Derivation,
        mut step: Step,
        places: usize,
        keeps_weights: bool,
    ) -> (Step, Self) {
        let inputs = step.inputs();
        let view = Self {
            width: inputs.columns(),
            keeps_weights,
            place_count: places,
            replicate: inputs.parameter("replicate", 1),
            replicates: inputs.parameter("number of replicates", 1),
            particles: inputs.parameter("number of particles", 1),
            places: inputs.parameter("number of places", 1),
            target_series: inputs.series("the target's series", model.series().len()),
            target: inputs.series("target", 1),
            place: inputs.series("place", 1),
            lag: inputs.series("lag", 1),
            position: inputs.column("position", 1),
        };
        let step = step.map_mutations(|outputs, look_ahead, is_start| {
            outputs.columns.push(derive::particle());
            let mut fields = Vec::from_iter((0..=view.width).map(derive::column));
            fields.extend(keeps_weights.then(|| derive::log_weight() - look_ahead));
            outputs.keep = (!is_start).then(|| (view.page(view.place.real()), fields));
        });
        (step, view)
    }

    /// The columns, the parent's position, and perhaps the log-weight.
    pub fn fields(&self) -> usize {
        self.width + 1 + usize::from(self.keeps_weights)
    }

    /// Gives a filter the store that it writes, if that would fit with this many `more_places` beside it.
    pub fn allocate(
        &self,
        filter: &mut ParticleSystem,
        rows: usize,
        more_places: usize,
    ) -> Result<Arc<Store>> {
        let pages = |places: usize| places as u128 * filter.filters() as u128;
        // Programs hold pages, rows and positions as numbers.
        let most = (2.0 / filter.backend().precision.epsilon()).min(f64::from(i32::MAX));
        if pages(self.place_count).max(rows.max(filter.particles()) as u128) as f64 > most {
            let reason = "a smoother counts particles, steps, and kept steps × replicates up to 2^24 in f32 and 2^31 in f64";
            return Err(Error::setting("size", reason));
        }
        let store = |places| {
            let shape = StoreShape {
                pages: pages(places).try_into().unwrap_or(u32::MAX),
                fields: self.fields() as u32,
                positions: filter.particles() as u32,
                is_positional: false,
            };
            filter.ensemble.new_store(shape).map_err(Error::for_history)
        };
        // A backend budgets for one store at a time, and touches no memory until it is used.
        store(self.place_count + more_places)?;
        let store = Arc::new(store(self.place_count)?);
        Ok(Arc::clone(filter.store.insert(store)))
    }

    /// The parameters of a step that reads or writes the particles of this `filter`, from one row of the
    /// model's for all the replicates, or one for each.
    pub fn parameters(
        &self,
        inputs: &Inputs,
        model_parameters: ArrayView2<f64>,
        filter: &ParticleSystem,
    ) -> Result<Values<PerFilter>> {
        let mut values = inputs.parameter_values(filter.filters());
        values.set_each(self.replicate, |replicate| [replicate as f64])?;
        values.set_each(values.model(), |replicate| {
            model_parameters
                .row(replicate % model_parameters.nrows())
                .to_vec()
        })?;
        values
            .with(self.replicates, &[filter.filters() as f64])?
            .with(self.particles, &[filter.particles() as f64])?
            .with(self.places, &[self.place_count as f64])
    }

    /// A row for each visit, from the inputs and the series of the filter, for all the data.
    pub fn series(
        &self,
        inputs: &Inputs,
        (inner, model_series): (&Inputs, ArrayView2<f64>),
        visits: impl Iterator<Item = Visit>,
    ) -> Result<Array2<f64>> {
        let visits = Vec::from_iter(visits);
        let place = |visit: Visit| {
            visit
                .kept
                .map_or(-1.0, |row| (row % self.place_count) as f64)
        };
        let rows = Vec::from_iter(visits.iter().map(|visit| visit.row));
        let mut values =
            inputs.series_wrapping(inner, model_series.select(Axis(0), &rows).view())?;
        values.set_each(self.target_series, |k| {
            model_series
                .slice(s![visits[k].target, ..self.target_series.range().len()])
                .to_vec()
        })?;
        values.set_each(self.target, |k| [visits[k].target as f64])?;
        values.set_each(self.place, |k| [place(visits[k])])?;
        values.set_each(self.lag, |k| [(visits[k].row - visits[k].target) as f64])?;
        values.into_filled()
    }

    pub fn columns(&self, place: Real, position: Real) -> Vec<Real> {
        Vec::from_iter((0..self.width).map(|k| fetch(k, self.page(place), position)))
    }

    pub fn parent(&self, place: Real, position: Real) -> Real {
        fetch(self.width, self.page(place), position)
    }

    pub fn log_weight(&self, place: Real, position: Real) -> Real {
        fetch(self.width + 1, self.page(place), position)
    }

    /// A position drawn uniformly.
    pub fn random_position(&self) -> Real {
        let particles = self.particles.real();
        (derive::uniform() * particles).floor().min(particles - 1.0)
    }

    /// The states at the target row, then what the model derives from them there.
    pub fn reported(&self, model: &Derivation, states: &[Real]) -> Vec<Real> {
        let unknown = Vec::from_iter((0..states.len()).map(derive::scratch));
        let (target, series) = (self.target.real(), self.target_series.reals());
        let at_target = model.at_row(&model.reported(&unknown), target, &series);
        derive::substitute(unknown.into_iter().zip(states.iter().copied()), &at_target)
    }

    fn page(&self, place: Real) -> Real {
        place.mul_add(self.replicates.real(), self.replicate.real())
    }
}
