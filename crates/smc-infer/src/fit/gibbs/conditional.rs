//! The conditional filter, which draws each chain's next path given its last one.
//!
//! A *stage* is a row of the data, or the start if a transition comes first. The forward sweep keeps
//! every stage's particles in a store, and the backward one follows a lineage through them. The
//! reference's parent changes nothing that comes later, so it is drawn only when the lineage needs it.

use ndarray::{Array2, ArrayView2, aview1, s};
use serde::{Deserialize, Serialize};
use smc_core::backend::{Inputs, Request, Stage, Store, StoreShape, check_count};
use smc_core::{Ensemble, Error, Resampling, Result};
use smc_model::derive::{self, Derivation, Outputs, Part, fetch, substitute};
use smc_model::{Real, StateSpaceModel};

use super::{GIBBS, Stages};
use crate::batch::Outcomes;
use crate::batch::bank::{interleaved, steps_at_once};
use crate::fit::likelihood::{Likelihood, matrix};
use crate::fit::unknowns::Point;
use crate::schedule::{Slot, chunks};

/// What stands for the parent of the reference, and of any other particle that must draw one.
const REFERENCE: f64 = -1.0;
const UNDECIDED: f64 = -2.0;
/// Log-weights with Gumbel noise, scaled by this, give all the weight to one exact draw.
const SHARPNESS: f64 = (1u64 << 50) as f64;

/// One chain's states, with a row for each stage.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Path {
    pub states: Array2<f64>,
    /// Whether each stage's is that of the path before.
    pub is_kept: Vec<bool>,
}

pub(super) struct Conditional {
    ensemble: Ensemble,
    store: Store,
    stages: Stages,
    start: [Stage; 1],
    forward: [Stage; 2],
    backward: [Stage; 3],
}

impl Conditional {
    pub fn new(model: &StateSpaceModel, likelihood: &Likelihood, chains: usize) -> Result<Self> {
        let (stages, size) = (Stages::new(model, likelihood), model.state_names().len());
        let (runner, pages) = (&likelihood.runner, stages.count().saturating_mul(chains));
        // Programs hold pages and positions as numbers.
        let most = (2.0 / runner.info.precision.epsilon()).min(f64::from(1 << 30)) as usize;
        check_count(
            "number of particles for particle Gibbs",
            runner.particles(),
            2,
            most,
        )?;
        check_count(
            "number of steps × chains for particle Gibbs",
            pages,
            1,
            most,
        )?;
        let resample = |scheme: Resampling| scheme.with_threshold(1.0).map(Stage::Resample);
        let (start, forward, backward) = model.derive(|model| {
            let chosen = Outputs {
                summaries: (0..=size).map(derive::column).collect(),
                ..Outputs::default()
            };
            let step = |part| Ok(Slot::Move.map(&model.program(step_forward(model, part))?));
            let back = Slot::Move.map(&step_back(model)?.cut()?);
            Ok((
                [step(Part::Start)?],
                [resample(Resampling::Multinomial)?, step(Part::Transition)?],
                [
                    resample(Resampling::Systematic)?,
                    back,
                    Stage::Reduce(chosen.cut()?),
                ],
            ))
        })?;
        let request = Request {
            scheme: Resampling::Multinomial,
            ..Request::new(chains, runner.particles(), size + 1)
        };
        let mut ensemble = Ensemble::new(&*runner.backend, request, runner.seed)?;
        let store = ensemble.new_store(StoreShape {
            pages: pages as u32,
            fields: size as u32 + 2,
            positions: request.particles as u32,
            is_own: true,
        })?;
        ensemble.compile(&[&start, &forward, &backward])?;
        Ok(Self {
            ensemble,
            store,
            stages,
            start,
            forward,
            backward,
        })
    }

    /// Replaces each chain's path, unless its filter dies. A chain without one runs a plain filter.
    /// Gives the reason for any death.
    pub fn draw(
        &mut self,
        likelihood: &mut Likelihood,
        points: &[Point],
        paths: &mut [Option<Path>],
    ) -> Result<Option<Error>> {
        let (round, count, request) = (
            likelihood.next_round()?,
            self.stages.count(),
            *self.ensemble.request(),
        );
        let size = request.columns - 1;
        let own = |(chain, point): (usize, &Point)| {
            [&point.parameters[..], &[chain as f64, points.len() as f64]].concat()
        };
        let parameters = matrix(points.iter().enumerate().map(own));
        self.ensemble
            .restart_on_streams(round.seed, round.streams(points.len()))?;

        // The children come sorted. Without one at a random position, the others are independent draws.
        let with_reference = |(chain, path): (usize, &Option<Path>)| {
            let (dice, mut series) = (
                round.dice(chain),
                self.stages.series(0..count, 2 + 2 * size),
            );
            for (stage, mut row) in series
                .slice_mut(s![.., self.stages.width()..])
                .rows_mut()
                .into_iter()
                .enumerate()
            {
                let position = (dice.uniform() * request.particles as f64).floor();
                row.slice_mut(s![..2]).assign(&aview1(&[
                    stage as f64,
                    path.as_ref().map_or(-1.0, |_| position),
                ]));
                if let Some(Path { states, .. }) = path {
                    row.slice_mut(s![2..2 + size])
                        .assign(&states.row(stage.saturating_sub(1)));
                    row.slice_mut(s![2 + size..]).assign(&states.row(stage));
                }
            }
            series
        };
        let series = Vec::from_iter(paths.iter().enumerate().map(with_reference));
        let series = Vec::from_iter(series.iter().map(|own| own.view()));
        for chunk in chunks(0..1, 1).chain(chunks(1..count, steps_at_once(points.len(), &series))) {
            let stages = if chunk.start == 0 {
                &self.start[..]
            } else {
                &self.forward[..]
            };
            let rows = interleaved(&series, chunk.clone());
            let steps = chunk.start as u32..chunk.end as u32;
            self.ensemble.run(
                stages,
                steps,
                &inputs(&parameters, rows.view(), &self.store),
            )?;
            self.ensemble.totals()?;
        }

        let mut series = self
            .stages
            .series((1..=count).rev().map(|later| later.min(count - 1)), 2);
        for (turn, mut row) in series
            .slice_mut(s![.., self.stages.width()..])
            .rows_mut()
            .into_iter()
            .enumerate()
        {
            row.assign(&aview1(&[(count - 1 - turn) as f64, f64::from(turn == 0)]));
        }
        let steps = count as u32..2 * count as u32;
        self.ensemble.run(
            &self.backward,
            steps,
            &inputs(&parameters, series.view(), &self.store),
        )?;
        let reports = self.ensemble.reports()?;
        for (chain, path) in paths.iter_mut().enumerate() {
            let chosen =
                |stage: usize, k: usize| reports[count - 1 - stage].moments_of(chain)[k].mean;
            // In f32 two draws can tie, about once in a million.
            if reports
                .iter()
                .all(|report| report.records[chain].ess == 1.0)
            {
                *path = Some(Path {
                    states: Array2::from_shape_fn((count, size), |(stage, k)| chosen(stage, k)),
                    is_kept: (0..count)
                        .map(|stage| chosen(stage, size) == REFERENCE)
                        .collect(),
                });
            } else if let Some(path) = path {
                path.is_kept.fill(true);
            }
        }

        let mut outcomes = Outcomes::of(&mut self.ensemble)?;
        let row = |step: usize| self.stages.row(step.min(2 * count - 1 - step));
        outcomes.failure = outcomes.failure.map(|failure| failure.at_row(row));
        likelihood.tally(&outcomes);
        Ok(outcomes.failure)
    }
}

fn inputs<'a>(
    parameters: &'a Array2<f64>,
    series: ArrayView2<'a, f64>,
    store: &'a Store,
) -> Inputs<'a> {
    Inputs {
        parameters: parameters.view(),
        series,
        store: Some(store),
    }
}

/// The chain's page for the stage in the series.
fn page(model: &Derivation) -> Real {
    model
        .series(1)
        .mul_add(model.parameter(1), model.parameter(0))
}

/// Its series has the row, the stage, the reference's position, and its last and present states. The
/// column after the states holds a particle's position, which resampling turns into its parent's.
fn step_forward(model: &Derivation, part: Part) -> Outputs {
    let size = model.columns().len();
    let reference = Vec::from_iter((3..3 + 2 * size).map(|k| model.series(k)));
    let is_reference = derive::particle().eq(model.series(2));
    let step = model.pinned(part, is_reference, &reference[..size], &reference[size..]);
    let values = [step.columns, vec![step.log_weight.unwrap_or(0.0.into())]].concat();
    let mut states = model.at_step(&values, model.series(0), false);
    let log_weight = states.remove(size);
    // If a weight depends on the parent, the reference's cannot change alone, so all are drawn afresh.
    let parent = if part == Part::Start || model.observes_previous() {
        UNDECIDED.into()
    } else {
        derive::column(size)
    };
    let fields = [
        &states[..],
        &[is_reference.pick(REFERENCE, parent), log_weight],
    ]
    .concat();
    Outputs {
        columns: [states, vec![derive::particle()]].concat(),
        log_weight: step.log_weight.map(|_| log_weight),
        keep: Some((page(model), fields)),
        ..Outputs::default()
    }
}

/// Every particle comes holding the later stage's choice and its parent, and leaves as the particle
/// at its own position of this stage. Its series has the later row, the stage, and whether it is last.
fn step_back(model: &Derivation) -> Result<Outputs> {
    let size = model.columns().len();
    let mut own =
        Vec::from_iter((0..size + 2).map(|field| fetch(field, page(model), derive::particle())));
    let (log_weight, parent, is_last) = (
        own.remove(size + 1),
        derive::column(size),
        model.series(2).eq(1.0),
    );

    let later = Vec::from_iter((0..size).map(derive::scratch));
    let density = model.at_step(
        &[model.backward_density(&later, GIBBS)?],
        model.series(0),
        false,
    );
    let pairs = (model.columns().into_iter().zip(own.clone()))
        .chain(later.into_iter().zip(model.columns()));
    let has_no_density = is_last | log_weight.eq(f64::NEG_INFINITY);
    let score = has_no_density.pick(log_weight, log_weight + substitute(pairs, &density)[0]);
    let drawn = SHARPNESS * (score - (-derive::uniform().ln()).ln());
    let followed = derive::particle().eq(parent).pick(0.0, f64::NEG_INFINITY);
    Ok(Outputs {
        columns: own,
        log_weight: Some((is_last | parent.lt(0.0)).pick(drawn, followed)),
        ..Outputs::default()
    })
}
