//! The step that takes paths from the last row to the first. They are a population of their own, whose
//! columns are the filter's, a position in the history, and that of a companion that follows only parents.

use smc_core::Result;
use smc_engine::{
    Derivation, Input, Inputs, Mutation, PerParticle, Schedule, Slot, Step, Summariser,
    SummaryOptions,
};
use smc_model::Real;
use smc_model::derive::{self, DensityUser, substitute};

use super::history::HistoryView;
use super::result::SMOOTHED;
use crate::kalman::RaoBlackwell;

pub(super) const BACKWARD_SAMPLING: DensityUser = DensityUser {
    name: "backward sampling",
    others: "the default smoother",
};

/// How a path gets from one row to the row before.
pub(super) enum Way {
    Parents,
    Moves,
    /// By its parents, with a draw of the linear states.
    Linear(RaoBlackwell),
}

/// Also gives the companion's column. The paths' first row finds them already drawn from the filter's
/// last particles. `inputs` are those of the filter that keeps the history.
pub(super) fn step(
    model: &Derivation,
    view: &HistoryView,
    mut inputs: Inputs,
    way: &Way,
    options: &SummaryOptions,
) -> Result<(Step, Input<PerParticle>)> {
    let column = inputs.column("the companion's position", 1);
    let (position, companion) = (view.position.real(), column.real());
    let mut values = view.reported(model, &model.columns());
    values.push(position.eq(companion).pick(1.0, 0.0));
    let summariser = Summariser::reporting(
        model,
        Slot::Smoothing,
        model.reported_names(),
        values,
        options,
    )?;
    let mut back = match way {
        Way::Moves => metropolis_move(model, view, position, companion)?,
        _ => arrive(
            view,
            view.columns(view.place.real(), position),
            [position, companion],
        ),
    };
    let mut stay = Mutation {
        columns: Vec::from_iter((0..back.columns.len()).map(derive::column)),
        log_weight: None,
    };
    if let Way::Linear(filter) = way {
        let normals = inputs
            .column("the normals of the linear states", filter.size())
            .reals();
        let fresh = Vec::from_iter(normals.iter().map(|_| derive::normal()));
        for (mutation, normals) in [
            (&mut stay, fresh),
            (&mut back, filter.earlier_normals(&normals)),
        ] {
            mutation.columns = filter.revealed(std::mem::take(&mut mutation.columns), &normals);
            mutation.columns.extend(normals);
        }
    }
    let [first, later] = [stay, back].map(|mutation| {
        (Schedule::new().mutate_in(Slot::Smoothing, mutation)).summarise(SMOOTHED, &summariser)
    });
    Ok((Step::new(inputs, first, later), column))
}

/// A path takes these states, and it and its companion the parents of these positions.
fn arrive(view: &HistoryView, states: Vec<Real>, positions: [Real; 2]) -> Mutation {
    let parents = positions.map(|position| view.parent(view.place.real(), position));
    Mutation {
        columns: [&states[..], &parents].concat(),
        log_weight: None,
    }
}

/// One move from the path's parent towards the backward kernel.
fn metropolis_move(
    model: &Derivation,
    view: &HistoryView,
    parent: Real,
    companion: Real,
) -> Result<Mutation> {
    let place = view.place.real();
    // A reflection is a symmetric proposal, however coarse the uniform is.
    let reflected = view.random_position() - parent;
    let candidate = (reflected.lt(0.0)).pick(reflected + view.particles.real(), reflected);
    let next = Vec::from_iter((0..model.columns().len()).map(derive::scratch));
    let density = [model.backward_density(&next, BACKWARD_SAMPLING)?];
    let density = model.at_row(&density, view.target.real() + 1.0, &model.series());
    let weigh = |position| {
        let states = view.columns(place, position);
        let pairs = (model.columns().into_iter().zip(states.clone()))
            .chain(next.iter().copied().zip(model.columns()));
        (
            states,
            view.log_weight(place, position) + substitute(pairs, &density)[0],
        )
    };
    let ((stay, old), (go, new)) = (weigh(parent), weigh(candidate));
    // A particle of weight zero may hold anything, and NaN is not accepted.
    let moves = derive::uniform().lt((new - old).exp());
    let fault = || {
        let is_living = view.log_weight(place, candidate).is_finite();
        (old.is_nan() | (new.is_nan() & is_living)).pick(f64::NAN, 0.0)
    };
    // A path that moves is as good as new, so it takes the position that it left as its companion.
    let positions = [moves.pick(candidate, parent), moves.pick(parent, companion)];
    let states = go
        .into_iter()
        .zip(stay)
        .map(|(go, stay)| moves.pick(go, stay));
    Ok(Mutation {
        log_weight: model.has_own_transition_density().then(fault),
        ..arrive(view, states.collect(), positions)
    })
}
