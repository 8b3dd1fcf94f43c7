//! Conditional SMC, which draws each chain's next path given its last one.
//!
//! The forward sweep keeps every time's particles in a store, with particle 0 pinned to the reference
//! path. The backward sweep follows a lineage through them. The reference's parent changes nothing that
//! comes later, so it is drawn only when the lineage needs it.

use std::sync::Arc;

use ndarray::{Array2, Axis};
use smc_core::backend::{Resample, StoreShape, check_count};
use smc_core::{Error, Particle, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{
    CompiledStep, Derivation, Input, Inputs, Part, ParticleSystem, PerFilter, PerParticle, PerRow,
    RowSpan, Schedule, Size, Slot, Step, Summariser, SummaryOptions, stored_as,
};
use smc_model::derive::{self, Outputs, fetch, substitute};
use smc_model::{Real, StateSpaceModel};

use super::times::{GIBBS, PathTimes};
use crate::fit::likelihood::Likelihood;
use crate::fit::unknowns::Point;
use crate::outcomes::{Outcomes, add_to_totals};

/// What stands for the parent of the reference, of any other particle that must draw its parent, and of
/// a particle whose parent had no weight.
const REFERENCE: f64 = -1.0;
const UNDECIDED: f64 = -2.0;
const WEIGHTLESS: f64 = -3.0;

/// One chain's states, with a row for each time.
#[derive(Clone)]
pub(super) struct Trajectory {
    pub states: Array2<f64>,
    /// For each time, whether the new path kept the reference path's state.
    pub is_kept: Vec<bool>,
}

stored_as!(Trajectory => schema::fit::GibbsPath { states, is_kept });

/// What the two sweeps read besides the model's inputs.
#[derive(Clone, Copy)]
struct SweepInputs {
    chain: Input<PerFilter>,
    chains: Input<PerFilter>,
    has_reference: Input<PerFilter>,
    /// The row that the model's series is of.
    row: Input<PerRow>,
    /// The time whose particles are kept or fetched.
    time: Input<PerRow>,
    /// Going forward: the reference's states at the time before, and at this time.
    previous: Input<PerRow>,
    reference: Input<PerRow>,
    /// Going backward: whether no later state has been chosen for this time to lead to.
    is_last: Input<PerRow>,
    /// A particle's position, which resampling turns into its parent's.
    parent: Input<PerParticle>,
}

pub(super) struct ConditionalSmc {
    /// It runs the forward sweep.
    system: ParticleSystem,
    backward: Arc<CompiledStep>,
    backward_series: Array2<f64>,
    inputs: SweepInputs,
    times: PathTimes,
}

impl ConditionalSmc {
    pub fn new(model: &StateSpaceModel, likelihood: &Likelihood, chains: usize) -> Result<Self> {
        let (times, size) = (
            PathTimes::new(model, &likelihood.series[0]),
            model.state_names().len(),
        );
        let (runner, count) = (&likelihood.runner, times.count());
        let pages = count.saturating_mul(chains);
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

        let mut for_both = Inputs::of(model);
        let (chain, chain_count) = (
            for_both.parameter("chain", 1),
            for_both.parameter("number of chains", 1),
        );
        let has_reference = for_both.parameter("whether there is a reference", 1);
        let (row, time) = (for_both.series("row", 1), for_both.series("time", 1));
        let parent = for_both.column("parent", 1);
        let (mut ahead, mut back) = (for_both.clone(), for_both);
        let inputs = SweepInputs {
            previous: ahead.series("the reference's previous states", size),
            reference: ahead.series("the reference's states", size),
            is_last: back.series("whether the time is the last", 1),
            chains: chain_count,
            chain,
            has_reference,
            row,
            time,
            parent,
        };
        let forward = model.derive(|model| {
            let start =
                Schedule::new().mutate_in(Slot::Move, inputs.step_forward(model, Part::Start));
            let later = (Schedule::new().resample_by(Resample::PINNED))
                .mutate_in(Slot::Move, inputs.step_forward(model, Part::Transition));
            Step::new(ahead, start, later).compile(model)
        })?;
        let backward = model.derive(|model| {
            let chosen = Vec::from_iter((0..=size).map(derive::scratch));
            let chosen =
                Summariser::in_slot(Slot::Move, Vec::new(), chosen, &SummaryOptions::default())?;
            let turn = (Schedule::new().resample_by(Resample::ONE_PARENT))
                .mutate_in(Slot::Move, inputs.step_back(model)?)
                .summarise("chosen", &chosen);
            Step::repeating(back, turn).compile(model)
        })?;

        // Turn k draws the particle of the time after the one that it fetches, so there is one more.
        let later = Vec::from_iter((0..=count).rev().map(|time| time.min(count - 1)));
        let mut series =
            (backward.inputs()).series_from(times.series.select(Axis(0), &later).view())?;
        series.set_each(inputs.row, |turn| [times.row(later[turn]) as f64])?;
        series.set_each(
            inputs.time,
            |turn| [(count - 1).saturating_sub(turn) as f64],
        )?;
        series.set_each(inputs.is_last, |turn| {
            [f64::from(turn == 0 || turn == count)]
        })?;

        let shape = Size::particles(runner.particles()).filters(chains);
        let mut system = ParticleSystem::new(&*runner.backend, &forward, shape, runner.seed)?;
        system.store = Some(Arc::new(system.ensemble.new_store(StoreShape {
            pages: pages as u32,
            fields: size as u32 + 2,
            positions: runner.particles() as u32,
            is_positional: true,
        })?));
        system.parameters =
            (forward.inputs().parameter_values(chains)).with(inputs.chains, &[chains as f64])?;
        system
            .parameters
            .set_each(inputs.chain, |chain| [chain as f64])?;
        system.prepare(false)?;
        backward.prepare(&mut system.ensemble, false, false)?;
        Ok(Self {
            system,
            backward,
            backward_series: series.into_filled()?,
            inputs,
            times,
        })
    }

    /// Replaces each chain's path, unless its filter dies. A chain without one runs a plain filter.
    /// Gives the reason for any death.
    pub fn draw(
        &mut self,
        likelihood: &mut Likelihood,
        points: &[Point],
        paths: &mut [Option<Trajectory>],
    ) -> Result<Option<Error>> {
        let (round, count) = (likelihood.next_round()?, self.times.count());
        let series: Vec<_> = paths
            .iter()
            .map(|path| self.forward_series(path.as_ref()))
            .collect::<Result<_>>()?;
        let system = &mut self.system;
        (system.parameters)
            .set_each(system.parameters.model(), |chain| &points[chain].parameters)?;
        (system.parameters).set_each(self.inputs.has_reference, |chain| {
            [paths[chain].is_some().into()]
        })?;
        system.restart(round.seed, round.streams(points.len()))?;
        system.queue_batch(
            &Vec::from_iter(series.iter().map(|of_chain| of_chain.view())),
            0..count,
            add_to_totals,
        )?;
        add_to_totals(&mut system.ensemble)?;

        let turns = RowSpan {
            store: system.store.as_deref(),
            ..RowSpan::new(count, self.backward_series.view())
        };
        (self.backward).queue(&mut system.ensemble, &mut system.parameters, &turns, |_| {
            Ok(())
        })?;
        let (reports, precision) = (system.ensemble.reports()?, system.backend().precision);
        let size = self.inputs.parent.range().start;
        for (chain, path) in paths.iter_mut().enumerate() {
            // Every particle holds the choice, so its mean is off by less than the precision's rounding.
            let chosen = |time: usize, k: usize| {
                precision.round(reports[count - time].moments_of(chain)[k].mean)
            };
            if reports[count].records[chain].is_alive() {
                *path = Some(Trajectory {
                    states: Array2::from_shape_fn((count, size), |(time, k)| chosen(time, k)),
                    is_kept: Vec::from_iter(
                        (0..count).map(|time| chosen(time, size).round() == REFERENCE),
                    ),
                });
            } else if let Some(path) = path {
                path.is_kept.fill(true);
            }
        }

        let mut outcomes = Outcomes::of(&mut system.ensemble)?;
        let row = |step: usize| {
            self.times
                .row(step.min((2 * count - 1).saturating_sub(step)))
        };
        outcomes.failure = outcomes.failure.map(|failure| failure.at_row(row));
        likelihood.tally(&outcomes);
        Ok(outcomes.failure)
    }

    fn forward_series(&self, reference: Option<&Trajectory>) -> Result<Array2<f64>> {
        let (inputs, times) = (self.inputs, &self.times);
        let none = Array2::zeros((times.count(), inputs.reference.range().len()));
        let states = reference.map_or(&none, |path| &path.states);
        let before = Vec::from_iter((0..times.count()).map(|time| time.saturating_sub(1)));
        let mut series = self
            .system
            .step()
            .inputs()
            .series_from(times.series.view())?;
        series.set_each(inputs.row, |time| [times.row(time) as f64])?;
        series.set_each(inputs.time, |time| [time as f64])?;
        series.set_rows(inputs.previous, states.select(Axis(0), &before).view())?;
        series.set_rows(inputs.reference, states.view())?;
        series.into_filled()
    }
}

impl SweepInputs {
    fn page(self) -> Real {
        self.time
            .real()
            .mul_add(self.chains.real(), self.chain.real())
    }

    /// The bootstrap mutation, but the reference goes its own way. It keeps each particle's states, its
    /// parent and its log-weight.
    fn step_forward(self, model: &Derivation, part: Part) -> Outputs {
        let is_reference = derive::particle().eq(0.0) & self.has_reference.real().eq(1.0);
        let mutation = model.pinned(
            part,
            is_reference,
            &self.previous.reals(),
            &self.reference.reals(),
        );
        let values = [
            mutation.columns,
            vec![mutation.log_weight.unwrap_or(0.0.into())],
        ]
        .concat();
        let mut states = model.at_row(&values, self.row.real(), &model.series());
        let (mut log_weight, mut parent) = (states.remove(values.len() - 1), self.parent.real());
        if part == Part::Transition {
            // Without a reference, particle 0 keeps its parent whatever that parent's weight.
            log_weight =
                (parent.eq(WEIGHTLESS) & !is_reference).pick(f64::NEG_INFINITY, log_weight);
        }
        // If a weight depends on the parent, the reference's cannot change alone, so all are drawn afresh.
        if part == Part::Start || model.observes_previous() {
            parent = UNDECIDED.into();
        }
        let fields = [
            &states[..],
            &[is_reference.pick(REFERENCE, parent), log_weight],
        ]
        .concat();
        let position = log_weight
            .eq(f64::NEG_INFINITY)
            .pick(WEIGHTLESS, derive::particle());
        Outputs {
            columns: [states, vec![position]].concat(),
            log_weight: mutation.log_weight.map(|_| log_weight),
            keep: Some((self.page(), fields)),
            ..Outputs::default()
        }
    }

    /// Every particle comes holding the later time's choice and its parent, which it leaves in the
    /// scratch columns. It becomes the particle at its own position of this time, weighed by its chance
    /// of being that choice's parent.
    fn step_back(self, model: &Derivation) -> Result<Outputs> {
        let (size, parent, is_last) = (
            model.columns().len(),
            self.parent.real(),
            self.is_last.real().eq(1.0),
        );
        let mut kept = Vec::from_iter(
            (0..size + 2).map(|field| fetch(field, self.page(), derive::particle())),
        );
        let log_weight = kept.remove(size + 1);
        let later = Vec::from_iter((0..size).map(derive::scratch));
        let density = [model.backward_density(&later, GIBBS)?];
        let density = model.at_row(&density, self.row.real(), &model.series());
        let pairs = (model.columns().into_iter().zip(kept.clone()))
            .chain(later.into_iter().zip(model.columns()));
        let has_no_density = is_last | log_weight.eq(f64::NEG_INFINITY);
        let drawn = has_no_density.pick(log_weight, log_weight + substitute(pairs, &density)[0]);
        let followed = derive::particle().eq(parent).pick(0.0, f64::NEG_INFINITY);
        Ok(Outputs {
            columns: kept,
            log_weight: Some((is_last | parent.lt(0.0)).pick(drawn, followed)),
            scratch: [model.columns(), vec![parent]].concat(),
            ..Outputs::default()
        })
    }
}
