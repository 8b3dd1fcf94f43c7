//! Refuses a run whose noise would be lost in the rounding of the numbers that carry it.
//!
//! The host draws the model's step a few times in f64, and compares the spread of each state and
//! observation with the gap between the run's numbers of that size.

use std::collections::HashSet;
use std::ops::Range;

use ndarray::ArrayView2;
use smc_core::graph::{Evaluator, Op, Program};
use smc_core::{Error, Precision, Result};
use smc_engine::summary::replicates::spread;
use smc_model::StateSpaceModel;
use smc_model::derive::{Outputs, Part};

use crate::host_rng::HostRng;

const DRAWS: usize = 12;
/// The least noise that is resolved, in epsilons of its size.
const LEAST_NOISE: f64 = 2.0;
/// A run in f64 is looked at only if it has a number this large.
const LARGE: f64 = 1e12;
/// Normal draws are then this many times wider, so that the host's own rounding does not hide them.
const MAGNIFICATION: f64 = (1 << 20) as f64;

/// Looks at the first step from the model's calm start, where every draw is at its median, and at the
/// step into each given row from the given previous state. `series` is what the model's programs read.
///
/// # Errors
/// If `precision` cannot resolve the noise of a state or an observation there.
pub fn check(
    model: &StateSpaceModel,
    parameters: &[f64],
    series: ArrayView2<f64>,
    states: &[(usize, &[f64])],
    precision: Precision,
) -> Result<()> {
    let first_rows = series.rows().into_iter().take(2).flatten();
    let given = states.iter().flat_map(|(_, state)| *state);
    let mut numbers = parameters.iter().chain(first_rows).chain(given);
    if series.is_empty() || (precision == Precision::F64 && !numbers.any(|x| x.abs() > LARGE)) {
        return Ok(());
    }
    let programs = model.derive(|model| {
        let cut = |part| {
            let outputs = Outputs {
                summaries: model.simulated(part).columns,
                ..Outputs::default()
            };
            outputs.cut()
        };
        Ok([cut(Part::Start)?, cut(Part::Transition)?])
    });
    // A model can be filtered though its observations cannot be drawn, and its noise is then unknown.
    let Ok([start, transition]) = programs else {
        return Ok(());
    };
    let inputs = Inputs {
        model,
        parameters,
        series,
        precision,
    };
    let (mut start, mut transition) = (Probe::new(&start, inputs), Probe::new(&transition, inputs));
    let (size, first_row) = (start.size(), usize::from(!model.transition_first()));
    let calm = start.draw((0, &[]), 1.0, |_| false);
    if first_row >= series.nrows() {
        return start.check_observations((0, &[]));
    }
    let first = transition.check((first_row, &calm[..size]))?;
    for &(row, state) in states.iter().filter(|(row, _)| *row < series.nrows()) {
        // A mean of counts is no count, and could not be the size of a binomial.
        let whole = |(&x, first): (&f64, &Noise)| if first.is_whole { x.round() } else { x };
        transition.check((row, &Vec::from_iter(state.iter().zip(&first).map(whole))))?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Inputs<'a> {
    model: &'a StateSpaceModel,
    parameters: &'a [f64],
    series: ArrayView2<'a, f64>,
    precision: Precision,
}

/// A row, and the state before it.
type Place<'a> = (usize, &'a [f64]);

/// How one state or observation varies over some draws.
#[derive(Clone, Copy)]
struct Noise {
    sd: f64,
    size: f64,
    is_whole: bool,
}

impl Noise {
    fn is_lost(self, precision: Precision) -> bool {
        let resolution = LEAST_NOISE * precision.epsilon() * self.size;
        let is_exact = self.is_whole && self.size * precision.epsilon() < 2.0;
        0.0 < self.sd && self.sd < resolution && !is_exact
    }
}

/// A part of the model that draws its states and then its observations.
struct Probe<'a, 'b> {
    program: &'a Program,
    evaluator: Evaluator<'a, f64>,
    inputs: Inputs<'b>,
    /// The draws on which the states depend.
    state_draws: Vec<Op>,
    rng: HostRng,
}

impl<'a, 'b> Probe<'a, 'b> {
    fn new(program: &'a Program, inputs: Inputs<'b>) -> Self {
        let states = &program.outputs().summaries[..inputs.model.state_names().len()];
        let needed = program.needed(states.iter().copied()).into_iter();
        let ops = needed.map(|value| program.node(value).op);
        Self {
            program,
            evaluator: Evaluator::new(program, program.roots()),
            inputs,
            state_draws: ops.filter(|op| op.is_draw()).collect(),
            rng: HostRng::new(0, 0, 0),
        }
    }

    fn size(&self) -> usize {
        self.inputs.model.state_names().len()
    }

    /// The states and observations, with each draw at its median unless it `varies`.
    fn draw(
        &mut self,
        (row, previous): Place,
        magnification: f64,
        varies: impl Fn(Op) -> bool,
    ) -> Vec<f64> {
        let (inputs, rng) = (self.inputs, &self.rng);
        self.evaluator.run(|op| match op {
            Op::Normal(_) | Op::LoopNormal(_) if varies(op) => magnification * rng.normal(),
            Op::Uniform(_) | Op::LoopUniform(_) if varies(op) => rng.uniform(),
            Op::Uniform(_) | Op::LoopUniform(_) => 0.5,
            Op::Parameter(k) => inputs.parameters[k as usize],
            Op::Series(k) => (inputs.series.get((row, k as usize))).map_or(f64::NAN, |&x| x),
            Op::Column(k) => previous.get(k as usize).map_or(f64::NAN, |&x| x),
            Op::Step => row as f64,
            _ => 0.0,
        });
        let outputs = self.program.outputs().summaries.iter();
        outputs.map(|&output| self.evaluator.get(output)).collect()
    }

    /// The noise that the draws which vary give to some of the outputs.
    fn noise(
        &mut self,
        place: Place,
        outputs: Range<usize>,
        varies: impl Fn(Op) -> bool,
    ) -> Vec<Noise> {
        let is_double = self.inputs.precision == Precision::F64;
        let calm = self.draw(place, 1.0, |_| false);
        let mut sample = |magnification| {
            let draws = (0..DRAWS).map(|_| self.draw(place, magnification, &varies));
            (magnification, Vec::from_iter(draws))
        };
        // Magnifying hides the noise of a sampler that rejects, so the larger spread counts.
        let mut samples = vec![sample(1.0)];
        samples.extend(is_double.then(|| sample(MAGNIFICATION)));
        let of_output = |k: usize| {
            // Equal values have no spread about one of them, where their mean may be rounded.
            let sds = samples.iter().map(|(magnification, draws)| {
                let gaps = Vec::from_iter(draws.iter().map(|draw| draw[k] - draws[0][k]));
                spread(&gaps).unwrap_or(0.0) / magnification
            });
            let mut draws = samples.iter().flat_map(|sample| &sample.1);
            Noise {
                sd: sds.fold(0.0, f64::max),
                size: calm[k].abs(),
                is_whole: draws.all(|draw| draw[k].fract() == 0.0),
            }
        };
        outputs.map(of_output).collect()
    }

    /// Gives the noise of each state.
    fn check(&mut self, place: Place) -> Result<Vec<Noise>> {
        let (
            Inputs {
                model, precision, ..
            },
            size,
        ) = (self.inputs, self.size());
        let states = self.noise(place, 0..size, |_| true);
        let lost = Vec::from_iter((0..size).filter(|&k| states[k].is_lost(precision)));
        let count = lost.iter().copied().find(|&k| states[k].is_whole);
        if let Some(k) = count.or_else(|| self.source_of_lost_noise(place, &lost)) {
            let subject = format!("the state `{}`", model.state_names()[k]);
            return Err(refusal(&subject, place.0, states[k], precision));
        }
        self.check_observations(place).map(|()| states)
    }

    /// One of the `lost` states that takes noise from a draw which no state resolves. The others only
    /// inherit a little of some state's noise, as a late compartment does.
    fn source_of_lost_noise(&mut self, place: Place, lost: &[usize]) -> Option<usize> {
        if lost.is_empty() {
            return None;
        }
        self.state_draws.clone().into_iter().find_map(|draw| {
            let noise = self.noise(place, 0..self.size(), |op| op == draw);
            let resolves = |noise: &Noise| noise.sd > 0.0 && !noise.is_lost(self.inputs.precision);
            let takes_noise = lost.iter().copied().find(|&k| noise[k].sd > 0.0);
            takes_noise.filter(|_| !noise.iter().any(resolves))
        })
    }

    fn check_observations(&mut self, place: Place) -> Result<()> {
        let Inputs {
            model, precision, ..
        } = self.inputs;
        let of_states = HashSet::<Op>::from_iter(self.state_draws.iter().copied());
        let outputs = self.size()..self.program.outputs().summaries.len();
        let noise = self.noise(place, outputs, |op| !of_states.contains(&op));
        let mut named = model.observation_names().iter().zip(noise);
        let is_seen = |name: &str| {
            let column = model
                .layout()
                .entry_of(name)
                .map(|k| self.inputs.series.column(k));
            column.is_some_and(|column| column.iter().any(|y| !y.is_nan()))
        };
        let lost = named.find(|(name, noise)| noise.is_lost(precision) && is_seen(name));
        lost.map_or(Ok(()), |(name, noise)| {
            let subject = format!("the observation `{name}`");
            Err(refusal(&subject, place.0, noise, precision))
        })
    }
}

fn refusal(
    subject: &str,
    row: usize,
    Noise { sd, size, .. }: Noise,
    precision: Precision,
) -> Error {
    let remedy = match precision {
        Precision::F32 => "use f64",
        Precision::F64 => "subtract a constant from the data",
    };
    let reason = format!(
        "at step {}, {subject} has noise of about {sd:.1e} at a size of {size:.1e}, where {precision} \
         resolves only {:.1e}; {remedy}",
        row + 1,
        LEAST_NOISE * precision.epsilon() * size
    );
    Error::setting("precision", reason)
}
