//! Paths drawn from the last step to the first. They are a population of their own, whose columns
//! are the states, a position in the archive, and that of a companion that follows only parents.

use ndarray::{Array3, s};
use smc_core::backend::{Request, Stage, check_count};
use smc_core::{Ensemble, Resampling, Result, memory};
use smc_model::derive::{self, Derivation, Outputs, substitute};
use smc_model::{Condition, Real};

use super::archive::{Archive, Keeping, Shelf, Visit, with_columns};
use super::{Found, Smoother};
use crate::OnlineFilter;
use crate::schedule::{Schedule, Slot, chunks};
use crate::summary::Summariser;
use crate::warning::LowSizes;

pub(super) struct Paths {
    ensemble: Ensemble,
    /// Has the filter keep its last particles, equally weighted.
    closing: [Stage; 2],
    last: Schedule<()>,
    earlier: Schedule<()>,
    found: Found,
    keeps_paths: bool,
}

impl Paths {
    pub fn new(smoother: &Smoother, filter: &mut OnlineFilter, archive: &Archive) -> Result<Self> {
        let settings = &filter.settings;
        let (size, count) = (
            settings.model.state_names().len(),
            smoother.paths.unwrap_or(settings.particles),
        );
        check_count(
            "number of paths",
            count,
            1,
            smc_core::backend::MAX_PARTICLES,
        )?;
        let kept = count as u128 * settings.replicates as u128 * u128::from(smoother.keep_paths);
        memory::check_host(8 * kept * archive.steps() as u128 * size as u128)?;
        let request = Request {
            steps: archive.steps(),
            ..Request::new(settings.replicates, count, size + 2)
        };
        let ensemble = Ensemble::new(&*filter.ensemble.backend(), request, filter.result.seed())?;
        let mut paths = settings.model.derive(|model| {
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
            let stage =
                |outputs: Outputs| outputs.cut().map(|program| Slot::Smoothing.map(&program));
            let schedule = |outputs| {
                stage(outputs)
                    .map(|stage| Schedule::default().then([stage]).summarise(&summariser, ()))
            };
            let keep = Outputs {
                keep: Some(archive.keeping.fields(model, 0.0.into())),
                ..Outputs::default()
            };
            Ok(Self {
                ensemble,
                closing: [
                    Stage::Resample(Resampling::Systematic.with_threshold(1.0)?),
                    stage(keep)?,
                ],
                last: schedule(begin(model, &shelf))?,
                earlier: schedule(step_back(model, &shelf, archive.keeping)?)?,
                found: Found {
                    smoothed: summariser.estimates(),
                    paths: None,
                    ancestors: LowSizes::new(settings.particles),
                },
                keeps_paths: smoother.keep_paths,
            })
        })?;
        filter.ensemble.compile(&[&paths.closing])?;
        paths.last.compile(&mut paths.ensemble)?;
        paths.earlier.compile(&mut paths.ensemble)?;
        Ok(paths)
    }

    pub fn run(mut self, filter: &mut OnlineFilter, archive: &Archive) -> Result<Found> {
        let steps = archive.steps();
        filter.advance(
            archive.forward_series(0).view(),
            Some(&archive.store),
            |_, _, _| {},
        )?;
        filter.conclude()?;
        let series = archive.series((0..steps).rev().map(|target| Visit {
            step: (target + 1).min(steps - 1),
            target,
            kept: Some(target),
        }));
        let (request, log_likelihoods) =
            (*self.ensemble.request(), filter.result.log_likelihoods());
        let living =
            Vec::from_iter((0..request.filters).filter(|&k| log_likelihoods[k].is_finite()));
        let mut paths = self
            .keeps_paths
            .then(|| Array3::zeros((living.len() * request.particles, steps, request.columns - 2)));
        let own = |k: usize| {
            [
                request.particles as f64,
                f64::from(log_likelihoods[k].is_finite()),
            ]
        };
        let parameters = with_columns(&filter.parameters, request.filters, own);

        let closing = steps as u32..(steps + steps.min(1)) as u32;
        filter.ensemble.run(
            &self.closing,
            closing,
            &archive.inputs(&parameters, series.slice(s![..steps.min(1), ..])),
        )?;
        filter.ensemble.settle()?;

        let row_of = |turn: usize| steps - 1 - turn;
        let at_once = if self.keeps_paths { 1 } else { steps.max(1) };
        for turns in chunks(0..steps.min(1), 1).chain(chunks(1..steps, at_once)) {
            let schedule = if turns.start == 0 {
                &self.last
            } else {
                &self.earlier
            };
            let inputs = archive.inputs(&parameters, series.slice(s![turns.clone(), ..]));
            let found = &mut self.found;
            let ran = schedule.run(
                &mut self.ensemble,
                turns.start,
                &inputs,
                |turn, _, summary| {
                    summary
                        .iter()
                        .for_each(|((), summary)| found.record(row_of(turn), summary));
                },
            );
            ran.map_err(|error| error.at_row(row_of))?;
            let blocks = paths
                .iter_mut()
                .flat_map(|all| all.axis_chunks_iter_mut(ndarray::Axis(0), request.particles));
            for (mut block, &replicate) in blocks.zip(&living) {
                let states = self.ensemble.read_states(replicate)?;
                block
                    .slice_mut(s![.., row_of(turns.start), ..])
                    .assign(&states.slice(s![.., ..-2]));
            }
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
    let density = model.at_step(&[model.backward_density(&next)?], shelf.target + 1.0, false);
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
        // A particle of weight zero may hold anything.
        let log_density = log_weight
            .eq(f64::NEG_INFINITY)
            .pick(log_weight, log_weight + substitute(pairs, &density)[0]);
        (states, log_density)
    };
    let ((stay, old), (go, new)) = (weigh(own), weigh(candidate));
    let moves: Condition = derive::uniform().lt((new - old).exp());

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
        log_weight: Some(old.max(new).is_nan().pick(f64::NAN, 0.0)),
        ..Outputs::default()
    })
}
