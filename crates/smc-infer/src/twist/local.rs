//! One part of a model with its derivatives, evaluated at a point on the host.

use std::sync::Arc;

use ndarray::ArrayView1;
use smc_core::Result;
use smc_core::graph::{Evaluator, Op, Program, Value};
use smc_model::Real;
use smc_model::derive::{self, Derivation, Outputs, Part, jacobian, substitute};

use super::step::{Quadratic, noise};
use crate::eigen::positive_part;
use crate::host_rng::HostRng;

pub(super) type Matrix = derive::Matrix<f64>;

/// The draws from which the moments of a start that is not Gaussian are taken.
const START_DRAWS: u32 = 256;

/// The parameters, and a row of the series.
pub(super) type Given<'a> = (&'a [f64], ArrayView1<'a, f64>);

/// Where a path is at one step.
#[derive(Clone, Debug)]
pub(super) struct PathPoint {
    pub noise: Matrix,
    pub state: Matrix,
}

/// A step to first order, and its observation's log-density to second.
pub(super) struct Expansion {
    /// Where the previous state and the noise lead.
    pub state: Matrix,
    pub by_previous: Matrix,
    pub by_noise: Matrix,
    /// In the state less the point's, without any convex part.
    pub observation: Quadratic<f64>,
}

/// The previous state is in the columns. The new one, then the noise, are in the scratch columns.
pub(super) struct LocalModel {
    size: usize,
    noise: usize,
    /// The state and its derivatives, then the gradient and Hessian of the log-density.
    expansion: Arc<Program>,
    /// The state, then the log-density there.
    outcome: Arc<Program>,
}

impl LocalModel {
    pub fn new(model: &Derivation, part: Part) -> Result<Self> {
        let noise = noise(model, part)?.unwrap_or_default();
        Self::from_states(model, part, &model.bootstrap(part).columns, &noise)
    }

    /// A start that is not Gaussian is taken to be, with independent components.
    pub fn of_start(model: &Derivation, given: Given, seed: u64) -> Result<Self> {
        if noise(model, Part::Start)?.is_some() {
            return Self::new(model, Part::Start);
        }
        let program = summaries(model.bootstrap(Part::Start).columns)?;
        let moments = sample_moments(&program, given, seed);
        let noise = Vec::from_iter(moments.iter().map(|_| derive::uniform()));
        let states = moments
            .iter()
            .zip(&noise)
            .map(|(&(mean, sd), z)| z * sd + mean);
        Self::from_states(model, Part::Start, &Vec::from_iter(states), &noise)
    }

    fn from_states(
        model: &Derivation,
        part: Part,
        states: &[Real],
        noise: &[Real],
    ) -> Result<Self> {
        let size = states.len();
        let inputs = Vec::from_iter((0..size + noise.len()).map(derive::scratch));
        let (new, given_noise) = inputs.split_at(size);
        let fix = |values: &[Real]| {
            substitute(
                noise.iter().copied().zip(given_noise.iter().copied()),
                values,
            )
        };
        let seen = |states| {
            fix(&[if model.is_observed(part) {
                model.observation_density(states)
            } else {
                0.0.into()
            }])
        };
        let states = fix(states);
        let (moved, derivatives) = jacobian(&states, &[&model.columns()[..], given_noise].concat());
        let (gradient, hessian) = jacobian(&jacobian(&seen(new), new).1[0], new);
        Ok(Self {
            size,
            noise: noise.len(),
            expansion: summaries(
                [moved, derivatives.concat(), gradient, hessian.concat()].concat(),
            )?,
            outcome: summaries([states.clone(), seen(&states)].concat())?,
        })
    }

    pub fn evaluators(&self) -> Evaluators<'_> {
        Evaluators {
            local: self,
            expansion: Evaluator::new(&self.expansion, self.expansion.roots()),
            outcome: Evaluator::new(&self.outcome, self.outcome.roots()),
        }
    }
}

pub(super) struct Evaluators<'a> {
    local: &'a LocalModel,
    expansion: Evaluator<'a, f64>,
    outcome: Evaluator<'a, f64>,
}

/// Where a part is evaluated.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub step: usize,
    pub given: Given<'a>,
    pub previous: &'a Matrix,
}

impl Place<'_> {
    /// Draws that only the observation makes are held at their middle.
    fn input(&self, op: Op, state: &Matrix, noise: &Matrix) -> f64 {
        match op {
            Op::Column(k) => self.previous.entries()[k as usize],
            Op::Scratch(k) => match (k as usize).checked_sub(state.rows()) {
                None => state.entries()[k as usize],
                Some(k) => noise.entries()[k],
            },
            Op::Step => self.step as f64,
            Op::Uniform(_) | Op::LoopUniform(_) => 0.5,
            _ => given_or_zero(op, self.given),
        }
    }
}

impl Evaluators<'_> {
    pub fn zero_point(&self) -> PathPoint {
        PathPoint {
            noise: Matrix::zeros(self.local.noise, 1),
            state: Matrix::zeros(self.local.size, 1),
        }
    }

    /// The point to which `noise` leads, and the log-density of the noise and the observation, up
    /// to a constant.
    pub fn advance(&mut self, place: Place, noise: Matrix) -> (PathPoint, f64) {
        self.outcome
            .run(|op| place.input(op, place.previous, &noise));
        let (outputs, size) = (&self.local.outcome.outputs().summaries, self.local.size);
        let state = Matrix::from_fn(size, 1, |i, _| self.outcome.get(outputs[i]));
        let log_density = self.outcome.get(outputs[size]) - 0.5 * noise.dot(&noise);
        (PathPoint { noise, state }, log_density)
    }

    pub fn expand(&mut self, place: Place, point: &PathPoint) -> Expansion {
        self.expansion
            .run(|op| place.input(op, &point.state, &point.noise));
        let LocalModel { size, noise, .. } = *self.local;
        let outputs = &self.local.expansion.outputs().summaries;
        let block = |outputs: &[Value], pitch: usize, columns: usize| {
            Matrix::from_fn(size, columns, |i, j| {
                self.expansion.get(outputs[i * pitch + j])
            })
        };
        let (derivatives, seen) = outputs[size..].split_at(size * (size + noise));
        Expansion {
            state: block(outputs, 1, 1),
            by_previous: block(derivatives, size + noise, size),
            by_noise: block(&derivatives[size..], size + noise, noise),
            observation: Quadratic {
                slope: block(seen, 1, 1),
                curvature: positive_part(block(&seen[size..], size, size).map(|x| -x)),
            },
        }
    }
}

fn summaries(summaries: Vec<Real>) -> Result<Arc<Program>> {
    let outputs = Outputs {
        summaries,
        ..Outputs::default()
    };
    outputs.cut()
}

fn given_or_zero(op: Op, (parameters, row): Given) -> f64 {
    match op {
        Op::Parameter(k) => parameters[k as usize],
        Op::Series(k) => row[k as usize],
        _ => 0.0,
    }
}

/// The mean and standard deviation of each of a program's outputs.
fn sample_moments(program: &Program, given: Given, seed: u64) -> Vec<(f64, f64)> {
    let rng = HostRng::new(seed, 0, 0);
    let mut evaluator = Evaluator::<f64>::new(program, program.roots());
    let mut draws = vec![Vec::new(); program.roots().count()];
    for _ in 0..START_DRAWS {
        evaluator.run(|op| rng.draw(op).unwrap_or_else(|| given_or_zero(op, given)));
        draws
            .iter_mut()
            .zip(program.roots())
            .for_each(|(draws, root)| draws.push(evaluator.get(root)));
    }
    let moments = |draws: &Vec<f64>| {
        let mean = draws.iter().sum::<f64>() / f64::from(START_DRAWS);
        (
            mean,
            smc_engine::summary::replicates::spread(draws).unwrap_or(0.0),
        )
    };
    draws.iter().map(moments).collect()
}
