//! Paths drawn from the last step to the first. They are a population of their own, whose columns
//! are the states, a position in the archive, and that of a companion that follows only parents.

use ndarray::{Array3, ArrayView2, Axis, s};
use smc_core::backend::{MAX_PARTICLES, Request, check_count};
use smc_core::{Ensemble, Result, memory};
use smc_model::Real;
use smc_model::derive::{self, Asker, Derivation, Outputs, substitute};

use super::archive::{Keeping, Shelf, Visit, with_columns};
use super::replay::Replay;
use super::{Found, Pause, Smoother};
use crate::OnlineFilter;
use crate::schedule::{Schedule, Slot, chunks};
use crate::series::has_gaps;
use crate::summary::Summariser;
use crate::warning::LowSizes;

pub(super) const BACKWARD_SAMPLING: Asker = Asker {
    name: "backward sampling",
    others: "the fixed-lag or genealogy smoother",
};

pub(super) struct Paths {
    ensemble: Ensemble,
    replay: Replay,
    /// For the last step, and for the others.
    schedules: [Schedule<()>; 2],
    found: Found,
    keeps_paths: bool,
}

impl Paths {
    /// Allocates and compiles, for the filter too.
    pub fn new(
        smoother: &Smoother,
        filter: &mut OnlineFilter,
        keeping: Keeping,
        data: ArrayView2<f64>,
    ) -> Result<Self> {
        let (settings, steps) = (&smoother.filter, data.nrows());
        let (size, count) = (
            settings.model.state_names().len(),
            smoother.paths.unwrap_or(settings.particles),
        );
        check_count("number of paths", count, 1, MAX_PARTICLES)?;
        let kept = count as u128 * settings.replicates as u128 * u128::from(smoother.keep_paths);
        memory::check_host(8 * kept * steps as u128 * size as u128)?;
        let (schedules, smoothed) = settings.model.derive(|model| {
            let shelf = Shelf::new(model);
            let mut values = shelf.reported(model, &model.columns());
            values.push(
                derive::column(size)
                    .eq(derive::column(size + 1))
                    .pick(1.0, 0.0),
            );
            let summariser = Summariser::new(
                model.reported_names(),
                values,
                &settings.extras,
                Slot::Smoothing,
            )?;
            let schedule = |outputs: Outputs| -> Result<_> {
                let stage = Slot::Smoothing.map(&outputs.cut()?);
                Ok(Schedule::default().then([stage]).summarise(&summariser, ()))
            };
            Ok((
                [
                    schedule(begin(model, &shelf))?,
                    schedule(step_back(model, &shelf, keeping)?)?,
                ],
                summariser.estimates(),
            ))
        })?;

        let mut replay = Replay::new(filter, keeping, data)?;
        let request = Request {
            steps,
            ..Request::new(settings.replicates, count, size + 2)
        };
        let mut ensemble =
            Ensemble::new(&*filter.ensemble.backend(), request, filter.result.seed())?;
        filter.compile(has_gaps(data))?;
        replay.compile(filter, has_gaps(data))?;
        schedules
            .iter()
            .try_for_each(|schedule| schedule.compile(&mut ensemble))?;
        Ok(Self {
            ensemble,
            replay,
            schedules,
            found: Found {
                smoothed,
                paths: None,
                ancestors: LowSizes::new(settings.particles),
            },
            keeps_paths: smoother.keep_paths,
        })
    }

    pub fn run(
        mut self,
        filter: &mut OnlineFilter,
        data: ArrayView2<f64>,
        pause: Pause,
    ) -> Result<Found> {
        // Each row is filtered, filtered again, and visited by the paths.
        let total = 3 * data.nrows();
        self.replay
            .record(filter, data, |rows| pause([rows, total]))?;
        filter.conclude()?;
        let (request, log_likelihoods) =
            (*self.ensemble.request(), filter.result.log_likelihoods());
        let living =
            Vec::from_iter((0..request.filters).filter(|&k| log_likelihoods[k].is_finite()));
        let shape = (
            living.len() * request.particles,
            data.nrows(),
            request.columns - 2,
        );
        let mut paths = self.keeps_paths.then(|| Array3::zeros(shape));
        let own = |k: usize| {
            [
                request.particles as f64,
                f64::from(log_likelihoods[k].is_finite()),
            ]
        };
        let parameters = with_columns(&self.replay.filter.parameters, request.filters, own);

        // Turns count the steps from the last, and so does the same function the other way.
        let mirror = |step: usize| data.nrows() - 1 - step;
        for index in (0..self.replay.segments.len()).rev() {
            self.replay.fill(index)?;
            let (archive, segment) = (&self.replay.archive, &self.replay.segments[index]);
            let (first, end) = (mirror(segment.end - 1), mirror(segment.start) + 1);
            let at_once = if self.keeps_paths { 1 } else { segment.len() };
            for turns in chunks(first..1, 1).chain(chunks(first.max(1)..end, at_once)) {
                let series = archive.series(turns.clone().map(|turn| Visit {
                    step: mirror(turn.saturating_sub(1)),
                    target: mirror(turn),
                    kept: Some(mirror(turn)),
                }));
                let (schedule, inputs) = (
                    &self.schedules[turns.start.min(1)],
                    archive.inputs(&parameters, series.view()),
                );
                let ran = schedule.run(
                    &mut self.ensemble,
                    turns.start,
                    &inputs,
                    |turn, _, summary| {
                        summary
                            .iter()
                            .for_each(|((), summary)| self.found.record(mirror(turn), summary));
                    },
                );
                ran.map_err(|error| error.at_row(mirror))?;
                let blocks = paths
                    .iter_mut()
                    .flat_map(|all| all.axis_chunks_iter_mut(Axis(0), request.particles));
                for (mut block, &replicate) in blocks.zip(&living) {
                    let states = self.ensemble.read_states(replicate)?;
                    block
                        .slice_mut(s![.., mirror(turns.start), ..])
                        .assign(&states.slice(s![.., ..-2]));
                }
            }
            pause([total - 2 * segment.start, total])?;
        }
        self.found.smoothed.reverse();
        Ok(Found {
            paths,
            ..self.found
        })
    }
}

/// The columns of a path that has chosen `position`, beside its companion's.
fn columns_at(shelf: &Shelf, position: Real, companion: Real) -> Vec<Real> {
    let parents = [position, companion].map(|position| shelf.parent(shelf.place, position));
    [shelf.states(shelf.place, position), parents.to_vec()].concat()
}

/// Spreads the paths evenly over the last particles. Those of a collapsed replicate get no weight.
fn begin(model: &Derivation, shelf: &Shelf) -> Outputs {
    let [paths, is_alive] = std::array::from_fn(|k| model.parameter(Shelf::PARAMETERS + k));
    let position = shelf.position_at((derive::particle() + derive::uniform()) / paths);
    Outputs {
        columns: columns_at(shelf, position, shelf.position_at(derive::uniform())),
        log_weight: Some(is_alive.ln()),
        ..Outputs::default()
    }
}

fn step_back(model: &Derivation, shelf: &Shelf, keeping: Keeping) -> Result<Outputs> {
    let size = model.columns().len();
    let [own, companion] = [size, size + 1].map(derive::column);
    if keeping != Keeping::Weights {
        return Ok(Outputs {
            columns: columns_at(shelf, own, companion),
            ..Outputs::default()
        });
    }
    // A reflection is a symmetric proposal, however coarse the uniform is.
    let reflected = shelf.position_at(derive::uniform()) - own;
    let candidate = reflected
        .lt(0.0)
        .pick(reflected + shelf.particles, reflected);

    let next = Vec::from_iter((0..size).map(derive::scratch));
    let density = model.at_step(
        &[model.backward_density(&next, BACKWARD_SAMPLING)?],
        shelf.target + 1.0,
        false,
    );
    let weigh = |position| {
        let (states, log_weight) = (
            shelf.states(shelf.place, position),
            shelf.log_weight(shelf.place, position),
        );
        let pairs = model
            .columns()
            .into_iter()
            .zip(states.clone())
            .chain(next.iter().copied().zip(model.columns()));
        (states, log_weight + substitute(pairs, &density)[0])
    };
    let ((stay, old), (go, new)) = (weigh(own), weigh(candidate));
    // A particle of weight zero may hold anything, and NaN is not accepted.
    let moves = derive::uniform().lt((new - old).exp());

    let fault = || {
        let is_living = shelf.log_weight(shelf.place, candidate).is_finite();
        (old.is_nan() | (new.is_nan() & is_living)).pick(f64::NAN, 0.0)
    };

    // A path that moves is as good as new, so it takes the position that it left as its companion.
    let positions = [moves.pick(candidate, own), moves.pick(own, companion)];
    let states = go
        .into_iter()
        .zip(stay)
        .map(|(go, stay)| moves.pick(go, stay));
    Ok(Outputs {
        columns: states
            .chain(positions.map(|position| shelf.parent(shelf.place, position)))
            .collect(),
        log_weight: model.has_own_transition_density().then(fault),
        ..Outputs::default()
    })
}
