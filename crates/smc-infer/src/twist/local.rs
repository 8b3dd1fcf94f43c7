//! One part of a model with its derivatives, evaluated at a point on the host.

use std::sync::Arc;

use smc_core::Result;
use smc_core::graph::{Evaluator, Op, Program, Value};
use smc_engine::summary::replicates::spread;
use smc_model::Real;
use smc_model::derive::{self, Derivation, MatrixEntry, Outputs, Part, jacobian, substitute, uses};

use super::dense::{Dense, add_scaled};
use super::row::Shape;
use super::step::TracedPart;
use crate::eigen::positive_root;
use crate::host_rng::HostRng;

/// The draws from which the moments of a start that is not Gaussian are taken.
const START_DRAWS: usize = 256;
/// A curvature that cancels to this share of its diagonal is rounding.
const ROUNDING: f64 = 1e-10;

/// The previous state is in the columns. The noise is in the scratch columns of the outcome's
/// programs, and the outcome in those of the observation's.
pub(super) struct LocalModel {
    pub shape: Shape,
    /// A start that is not Gaussian is taken to be, with one draw for each state.
    pub noise: usize,
    /// The entries of the outcome that the observation reads.
    pub observed: Vec<usize>,
    /// Whether the outcome's derivatives are the same at every point.
    pub is_affine: bool,
    /// Whether the observation's curvature is the same at every point.
    pub is_quadratic: bool,
    /// Whether it draws anything but normal noise for its states.
    pub has_other_draws: bool,
    /// The parameters that the observation reads.
    pub observed_parameters: Vec<usize>,
    program: Arc<Program>,
    outcome: Vec<Value>,
    /// The outcome again, sharing any loop with its derivatives.
    linearised: Vec<Value>,
    /// Each that is not always 0: its entry of the outcome, and its place among the previous state
    /// and the noise.
    derivatives: Vec<(usize, usize, Value)>,
    /// The observation's log-density, its gradient, and the lower triangle of its Hessian.
    expansion: Vec<Value>,
    /// The true start, if this one stands in for it. Its moments follow the model's parameters.
    sampled: Vec<Value>,
}

impl LocalModel {
    pub fn new(model: &Derivation, part: Part, parameters: usize) -> Result<Self> {
        let traced = TracedPart::new(model, part)?;
        let (states, size) = (traced.shape.states, traced.shape.outcome());
        let count = traced.noise.as_ref().map_or(states, Vec::len);
        let noise = Vec::from_iter((0..count).map(derive::scratch));
        let (outcome, sampled) = match &traced.noise {
            Some(draws) => {
                let pairs = draws.iter().copied().zip(noise.iter().copied());
                (substitute(pairs, &traced.outcome), Vec::new())
            }
            None => {
                let moment = |k: usize| derive::parameter(parameters + k);
                let state = |k: usize| noise[k] * moment(2 * k + 1) + moment(2 * k);
                ((0..states).map(state).collect(), traced.outcome)
            }
        };
        let (linearised, rows) = jacobian(&outcome, &[&model.columns()[..], &noise].concat());
        let places = (0..size).flat_map(|i| (0..states + count).map(move |j| (i, j)));
        let places = Vec::from_iter(places.filter(|&(i, j)| !rows[i][j].is_always_zero()));
        let derivatives = Vec::from_iter(places.iter().map(|&(i, j)| rows[i][j]));

        let reads = |op: Op| uses(&[traced.seen], |read| read == op);
        let observed = Vec::from_iter((0..size).filter(|&k| reads(Op::Scratch(k as u32))));
        let at = Vec::from_iter(observed.iter().copied().map(derive::scratch));
        let (gradient, hessian) = jacobian(&jacobian(&[traced.seen], &at).1[0], &at);
        let is_quadratic = !uses(&hessian.concat(), |op| matches!(op, Op::Scratch(_)));
        let lower = (0..at.len()).flat_map(|i| hessian[i][..=i].to_vec());
        let expansion: Vec<Real> = [traced.seen]
            .into_iter()
            .chain(gradient)
            .chain(lower)
            .collect();

        let groups = [
            &outcome[..],
            &linearised,
            &derivatives,
            &expansion,
            &sampled,
        ];
        let outputs = Outputs {
            summaries: groups.concat(),
            ..Outputs::default()
        };
        let program = outputs.cut()?;
        let mut roots = program.outputs().summaries.iter().copied();
        let [outcome, linearised, values, expansion, sampled] =
            groups.map(|group| Vec::from_iter(roots.by_ref().take(group.len())));
        Ok(Self {
            shape: traced.shape,
            noise: count,
            observed,
            is_affine: !uses(&derivatives, |op| {
                matches!(op, Op::Column(_) | Op::Scratch(_))
            }),
            is_quadratic,
            has_other_draws: !sampled.is_empty() || uses(&[traced.seen], Op::is_draw),
            observed_parameters: (0..parameters)
                .filter(|&k| reads(Op::Parameter(k as u32)))
                .collect(),
            derivatives: (places.iter().zip(values))
                .map(|(&(i, j), value)| (i, j, value))
                .collect(),
            program,
            outcome,
            linearised,
            expansion,
            sampled,
        })
    }

    /// A point of a path is the previous state, the noise and the outcome.
    pub fn point_width(&self) -> usize {
        self.shape.states + self.noise + self.shape.outcome()
    }

    #[inline]
    pub fn split<'a>(&self, point: &'a [f64]) -> [&'a [f64]; 3] {
        let (previous, rest) = point.split_at(self.shape.states);
        let (noise, outcome) = rest.split_at(self.noise);
        [previous, noise, outcome]
    }

    #[inline]
    pub fn split_mut<'a>(&self, point: &'a mut [f64]) -> [&'a mut [f64]; 3] {
        let (previous, rest) = point.split_at_mut(self.shape.states);
        let (noise, outcome) = rest.split_at_mut(self.noise);
        [previous, noise, outcome]
    }

    /// An observation's expansion is its log-density, its gradient, and its curvature without any
    /// convex part, in the `observed` entries.
    pub fn expansion_width(&self) -> usize {
        1 + self.observed.len() * (1 + self.observed.len())
    }

    #[inline]
    pub fn split_expansion<'a>(&self, expansion: &'a [f64]) -> (f64, &'a [f64], &'a [f64]) {
        let (slope, curvature) = expansion[1..].split_at(self.observed.len());
        (expansion[0], slope, curvature)
    }

    /// The mean and the sd of each state of a start that is not Gaussian.
    pub fn start_moments(&self, place: Place) -> Vec<f64> {
        if self.sampled.is_empty() {
            return Vec::new();
        }
        let rng = HostRng::new(0, 0, 0);
        let mut evaluator = Evaluator::<f64>::new(&self.program, self.sampled.iter().copied());
        let mut draws = vec![Vec::new(); self.sampled.len()];
        for _ in 0..START_DRAWS {
            evaluator.run(|op| rng.draw(op).unwrap_or_else(|| place.input(op, &[], &[])));
            let pairs = draws.iter_mut().zip(&self.sampled);
            pairs.for_each(|(draws, &state)| draws.push(evaluator.get(state)));
        }
        let mean = |draws: &[f64]| draws.iter().sum::<f64>() / START_DRAWS as f64;
        let moments = |draws: &Vec<f64>| [mean(draws), spread(draws).unwrap_or(0.0)];
        draws.iter().flat_map(moments).collect()
    }
}

/// Where a part is evaluated.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub step: usize,
    pub parameters: &'a [f64],
    pub row: &'a [f64],
}

impl Place<'_> {
    /// Draws that only the observation makes are held at their middle.
    #[inline(always)]
    fn input(&self, op: Op, columns: &[f64], scratch: &[f64]) -> f64 {
        match op {
            Op::Column(k) => columns.get(k as usize).copied().unwrap_or(0.0),
            Op::Scratch(k) => scratch[k as usize],
            Op::Series(k) => self.row.get(k as usize).copied().unwrap_or(f64::NAN),
            Op::Parameter(k) => self.parameters[k as usize],
            Op::Step => self.step as f64,
            Op::Uniform(_) | Op::LoopUniform(_) => 0.5,
            _ => 0.0,
        }
    }
}

/// An evaluator that works out what depends on the parameters alone only when they are new.
struct Function<'a> {
    evaluator: Evaluator<'a, f64>,
    has_parameters: bool,
}

impl<'a> Function<'a> {
    fn new(local: &'a LocalModel, roots: impl IntoIterator<Item = Value>) -> Self {
        Self {
            evaluator: Evaluator::new(&local.program, roots),
            has_parameters: false,
        }
    }

    #[inline]
    fn run(&mut self, place: Place, columns: &[f64], scratch: &[f64]) -> &Evaluator<'a, f64> {
        let input = |op| place.input(op, columns, scratch);
        match std::mem::replace(&mut self.has_parameters, true) {
            true => self.evaluator.run_again(input),
            false => self.evaluator.run(input),
        }
        &self.evaluator
    }
}

/// A part's evaluators, with what they last gave.
pub(super) struct Evaluators<'a> {
    pub local: &'a LocalModel,
    /// From [`Self::linearise`]: the outcome and its derivatives.
    pub outcome: Vec<f64>,
    pub by_previous: Dense,
    pub by_noise: Dense,
    /// From [`Self::expand`]: its first `rank` rows are a square root of the curvature.
    pub root: Dense,
    pub rank: usize,
    /// Whether an observation has had a convex part since the parameters were set.
    pub has_been_convex: bool,
    moving: Function<'a>,
    linearising: Function<'a>,
    weighing: Function<'a>,
    sloping: Function<'a>,
    expanding: Function<'a>,
    /// The derivatives that depend on more than the parameters.
    changing: Vec<(usize, usize, Value)>,
    residual: Dense,
}

impl<'a> Evaluators<'a> {
    pub fn new(local: &'a LocalModel) -> Self {
        let (size, observed) = (local.shape.outcome(), local.observed.len());
        let derivatives = local.derivatives.iter().copied();
        let values = derivatives.clone().map(|derivative| derivative.2);
        let linearising = Function::new(local, values.chain(local.linearised.iter().copied()));
        Self {
            local,
            outcome: vec![0.0; size],
            by_previous: Dense::zeros(size, local.shape.states),
            by_noise: Dense::zeros(size, local.noise),
            root: Dense::zeros(observed, observed),
            rank: 0,
            has_been_convex: false,
            changing: Vec::from_iter(derivatives.filter(|d| linearising.evaluator.changes(d.2))),
            moving: Function::new(local, local.outcome.iter().copied()),
            linearising,
            weighing: Function::new(local, [local.expansion[0]]),
            sloping: Function::new(local, local.expansion[1..][..observed].iter().copied()),
            expanding: Function::new(local, local.expansion.iter().copied()),
            residual: Dense::zeros(observed, observed),
        }
    }

    /// Later calls come with other parameters.
    pub fn forget_parameters(&mut self) {
        let functions = [
            &mut self.moving,
            &mut self.linearising,
            &mut self.weighing,
            &mut self.sloping,
            &mut self.expanding,
        ];
        functions
            .into_iter()
            .for_each(|function| function.has_parameters = false);
        self.has_been_convex = false;
    }

    /// Gives a point the outcome of its previous state and noise.
    #[inline]
    pub fn advance(&mut self, place: Place, point: &mut [f64]) {
        let [previous, noise, outcome] = self.local.split_mut(point);
        let found = self.moving.run(place, previous, noise);
        (outcome.iter_mut().zip(&self.local.outcome)).for_each(|(x, &value)| *x = found.get(value));
    }

    /// The observation's log-density.
    #[inline]
    pub fn weigh(&mut self, place: Place, point: &[f64]) -> f64 {
        let [.., outcome] = self.local.split(point);
        (self.weighing.run(place, &[], outcome)).get(self.local.expansion[0])
    }

    /// Writes the gradient of the observation's log-density, in the observed entries.
    pub fn slope_at(&mut self, place: Place, outcome: &[f64], slope: &mut [f64]) {
        let found = self.sloping.run(place, &[], outcome);
        (slope.iter_mut().zip(&self.local.expansion[1..]))
            .for_each(|(x, &value)| *x = found.get(value));
    }

    #[inline]
    pub fn linearise(&mut self, place: Place, point: &[f64]) {
        let [previous, noise, _] = self.local.split(point);
        let derivatives = match self.linearising.has_parameters {
            true => &self.changing,
            false => &self.local.derivatives,
        };
        let found = self.linearising.run(place, previous, noise);
        let pairs = self.outcome.iter_mut().zip(&self.local.linearised);
        pairs.for_each(|(x, &value)| *x = found.get(value));
        for &(i, j, value) in derivatives {
            match j.checked_sub(previous.len()) {
                None => self.by_previous[(i, j)] = found.get(value),
                Some(j) => self.by_noise[(i, j)] = found.get(value),
            }
        }
    }

    /// Writes the observation's expansion. One that is not finite becomes flat, and gives false.
    pub fn expand(&mut self, place: Place, point: &[f64], expansion: &mut [f64]) -> bool {
        let ([.., outcome], size) = (self.local.split(point), self.local.observed.len());
        let found = self.expanding.run(place, &[], outcome);
        let mut values = self.local.expansion.iter().map(|&value| found.get(value));
        let (first, curvature) = expansion.split_at_mut(1 + size);
        (first.iter_mut().zip(&mut values)).for_each(|(slot, value)| *slot = value);
        for ((i, j), value) in (0..size)
            .flat_map(|i| (0..=i).map(move |j| (i, j)))
            .zip(values)
        {
            (curvature[i * size + j], curvature[j * size + i]) = (-value, -value);
        }
        if !expansion.iter().all(|x| x.is_finite()) {
            expansion.fill(0.0);
            self.rank = 0;
            return false;
        }
        let curvature = &mut expansion[1 + size..];
        if !self.take_root(curvature) {
            self.has_been_convex = true;
            self.rank = positive_root(curvature, size, &mut self.root.entries);
            curvature.fill(0.0);
            for (k, i) in (0..self.rank).flat_map(|k| (0..size).map(move |i| (k, i))) {
                add_scaled(
                    &mut curvature[i * size..],
                    self.root[(k, i)],
                    self.root.row(k),
                );
            }
        }
        true
    }

    /// Sets the root and the rank by Cholesky's steps, with the vanishing pivots left out.
    /// False unless the matrix is semi-definite.
    pub fn take_root(&mut self, curvature: &[f64]) -> bool {
        let (size, residual) = (self.root.rows, &mut self.residual);
        let diagonal = |i: usize| curvature[i * size + i];
        residual.entries.copy_from_slice(curvature);
        self.rank = 0;
        for k in 0..size {
            if residual[(k, k)] > ROUNDING * diagonal(k).abs() {
                let row = self.root.row_mut(self.rank);
                row.fill(0.0);
                add_scaled(row, 1.0 / residual[(k, k)].sqrt(), residual.row(k));
                (k..size).for_each(|i| add_scaled(residual.row_mut(i), -row[i], row));
                self.rank += 1;
            } else if (k..size).any(|j| {
                residual[(k, j)].abs() > ROUNDING.sqrt() * (diagonal(k) * diagonal(j)).abs().sqrt()
            }) {
                return false;
            }
        }
        true
    }
}
