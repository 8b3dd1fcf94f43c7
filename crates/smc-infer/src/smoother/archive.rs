//! What a filter keeps for a smoother, and how programs find it.
//!
//! A step's particles are kept as the next step finds them: after any resampling, and before they
//! move. So the particle at a position descends from that same position of the page before it, and
//! each entry names the position of the particle that it is a copy of.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, aview1, s};
use smc_core::backend::{Inputs, Store, StoreShape};
use smc_core::{Error, Result};
use smc_model::Real;
use smc_model::derive::{self, Derivation, Outputs, Part, fetch};

use super::fixed_lag;
use crate::OnlineFilter;
use crate::summary::{Extras, Summariser};

/// What is kept besides the states and each one's parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keeping {
    /// Nothing, and only for the last few steps.
    Recent,
    Parents,
    /// Their log-weights.
    Weights,
}

impl Keeping {
    /// Makes a move keep the particles that it finds, whose weights include `look_ahead`. The column
    /// after the states holds a particle's position, which resampling turns into its parent's.
    pub fn extend(self, model: &Derivation, part: Part, look_ahead: Real, outputs: &mut Outputs) {
        outputs.columns.push(derive::particle());
        if part == Part::Transition {
            outputs.keep = Some(self.fields(model, look_ahead));
        }
    }

    pub(super) fn fields(self, model: &Derivation, look_ahead: Real) -> (Real, Vec<Real>) {
        let (shelf, mut fields) = (Shelf::new(model), model.columns());
        fields.push(derive::column(fields.len()));
        fields.extend((self == Self::Weights).then(|| derive::log_weight() - look_ahead));
        (shelf.page(shelf.place), fields)
    }

    /// What the filter summarises after each step, if anything.
    pub fn summariser(
        self,
        model: &Derivation,
        extras: &Extras,
    ) -> Option<Result<Arc<Summariser>>> {
        (self == Self::Recent).then(|| fixed_lag::summariser(model, extras))
    }
}

/// The archive as a program sees it. Its inputs are those that [`Archive`] supplies.
pub(super) struct Shelf {
    size: usize,
    replicate: Real,
    replicates: Real,
    pub particles: Real,
    /// How many steps' particles there is room for.
    pub places: Real,
    /// The step whose states are wanted. Its series follows the usual one.
    pub target: Real,
    /// Which place the pass writes to, or starts reading at.
    pub place: Real,
    /// How many steps the target is before the filter.
    pub lag: Real,
}

impl Shelf {
    /// How many parameters it takes after the model's.
    pub const PARAMETERS: usize = 4;

    pub fn new(model: &Derivation) -> Self {
        let [replicate, replicates, particles, places] =
            std::array::from_fn(|k| model.parameter(k));
        let [target, place, lag] = std::array::from_fn(|k| model.series(model.series_width() + k));
        Self {
            size: model.columns().len(),
            replicate,
            replicates,
            particles,
            places,
            target,
            place,
            lag,
        }
    }

    pub fn states(&self, place: Real, position: Real) -> Vec<Real> {
        (0..self.size)
            .map(|k| fetch(k, self.page(place), position))
            .collect()
    }

    pub fn parent(&self, place: Real, position: Real) -> Real {
        fetch(self.size, self.page(place), position)
    }

    pub fn log_weight(&self, place: Real, position: Real) -> Real {
        fetch(self.size + 1, self.page(place), position)
    }

    /// The position this `share` of the way along.
    pub fn position_at(&self, share: Real) -> Real {
        (share * self.particles).floor().min(self.particles - 1.0)
    }

    /// The states at the target step, then what the model derives from them there.
    pub fn reported(&self, model: &Derivation, states: &[Real]) -> Vec<Real> {
        let unknown = Vec::from_iter((0..states.len()).map(derive::scratch));
        let at_target = model.at_step(&model.reported(&unknown), self.target, true);
        derive::substitute(unknown.into_iter().zip(states.iter().copied()), &at_target)
    }

    fn page(&self, place: Real) -> Real {
        place.mul_add(self.replicates, self.replicate)
    }
}

/// One row of what a [`Shelf`] reads.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    /// The step whose series comes first.
    pub step: usize,
    pub target: usize,
    /// None before the first step's particles.
    pub kept: Option<usize>,
}

pub(super) struct Archive {
    pub store: Store,
    series: Array2<f64>,
    places: usize,
}

impl Archive {
    /// Makes room for `places` steps, and gives the filter the parameters that it needs. Another
    /// store of the shape `beside` must fit too.
    pub fn new(
        filter: &mut OnlineFilter,
        keeping: Keeping,
        data: ArrayView2<f64>,
        places: usize,
        beside: StoreShape,
    ) -> Result<Self> {
        let (request, model) = (*filter.ensemble.request(), &filter.settings.model);
        let pages = places as u128 * request.filters as u128;
        let shape = StoreShape {
            pages: pages.try_into().unwrap_or(u32::MAX),
            fields: request.columns as u32 + u32::from(keeping == Keeping::Weights),
            positions: request.particles as u32,
            is_own: false,
        };
        // Programs hold pages, steps and positions as numbers.
        let most = (2.0 / filter.ensemble.info().precision.epsilon()).min(f64::from(i32::MAX));
        if pages.max(data.nrows().max(request.particles) as u128) as f64 > most {
            let reason = "a smoother counts particles, steps, and kept steps × replicates up to 2^24 in f32 and 2^31 in f64";
            return Err(Error::setting("size", reason));
        }
        // A backend budgets for one store at a time, and touches no memory until it is used.
        let both = StoreShape {
            pages: shape.pages.saturating_add(beside.pages),
            ..shape
        };
        filter
            .ensemble
            .new_store(both)
            .map_err(Error::for_history)?;
        let archive = Self {
            store: filter
                .ensemble
                .new_store(shape)
                .map_err(Error::for_history)?,
            series: model.layout().series(data, &mut filter.position),
            places,
        };
        let own = |replicate: usize| {
            [replicate, request.filters, request.particles, places].map(|count| count as f64)
        };
        filter.parameters = with_columns(&filter.parameters, request.filters, own);
        Ok(archive)
    }

    pub fn steps(&self) -> usize {
        self.series.nrows()
    }

    pub fn series(&self, visits: impl ExactSizeIterator<Item = Visit>) -> Array2<f64> {
        let width = self.series.ncols();
        let mut series = Array2::zeros((visits.len(), 2 * width + 3));
        for (mut row, Visit { step, target, kept }) in series.rows_mut().into_iter().zip(visits) {
            let place = kept.map_or(-1.0, |kept| (kept % self.places) as f64);
            row.slice_mut(s![..width]).assign(&self.series.row(step));
            row.slice_mut(s![width..2 * width])
                .assign(&self.series.row(target));
            row.slice_mut(s![2 * width..]).assign(&aview1(&[
                target as f64,
                place,
                (step - target) as f64,
            ]));
        }
        series
    }

    pub fn inputs<'a>(
        &'a self,
        parameters: &'a Array2<f64>,
        series: ArrayView2<'a, f64>,
    ) -> Inputs<'a> {
        Inputs {
            parameters: parameters.view(),
            series,
            store: Some(&self.store),
        }
    }
}

/// A row of parameters for each replicate, with more columns.
pub(super) fn with_columns<const N: usize>(
    parameters: &Array2<f64>,
    replicates: usize,
    more: impl Fn(usize) -> [f64; N],
) -> Array2<f64> {
    let (rows, columns) = parameters.dim();
    Array2::from_shape_fn((replicates, columns + N), |(row, column)| {
        match column.checked_sub(columns) {
            None => parameters[[row.min(rows - 1), column]],
            Some(k) => more(row)[k],
        }
    })
}
