//! The Rao-Blackwellised step, in which each particle carries a Kalman filter for the linear states.
//!
//! Their own columns get a fresh draw from that filter's law, which the next step never reads. So a
//! particle is still a draw of the whole state, and summaries and forecasts need know nothing of this.

use ndarray::{Array2, ArrayView2};
use smc_core::backend::check_count;
use smc_core::math::LN_SQRT_TAU;
use smc_core::{Error, Result};
use smc_engine::{Derivation, Input, Inputs, Mutation, Part, PerParticle};
use smc_model::derive::{self, Equations, Structure, Subject, substitute, unless_invalid};
use smc_model::{Real, StateSpaceModel};

use super::joint::{Backward, Joint, Law, triangle};

/// The program grows as the square of the equations, times the states and noises. This allows about 24
/// linear states.
const MOST_OPERATIONS: usize = 40_000;

/// The columns that it adds to the states.
#[derive(Clone)]
pub(crate) struct RaoBlackwell {
    linear: Vec<usize>,
    mean: Input<PerParticle>,
    root: Input<PerParticle>,
    /// The gain, mean and root that lead back to the previous step. Only a smoother has them.
    backward: [Input<PerParticle>; 3],
}

impl RaoBlackwell {
    /// Why the model does not suit it, if it does not.
    pub fn obstacle(structure: &Structure) -> Option<&'static str> {
        let (size, [equations, noises]) = (structure.linear_states.len(), structure.linear_size);
        if size == 0 {
            Some("states that are linear and Gaussian given the others")
        } else if equations.max(size).pow(2) * (size + noises) > MOST_OPERATIONS {
            Some("no more than about 24 linear states and normal observations")
        } else {
            None
        }
    }

    pub fn declare(
        model: &StateSpaceModel,
        inputs: &mut Inputs,
        is_smoothed: bool,
    ) -> Result<Self> {
        if let Some(need) = Self::obstacle(model.structure()) {
            let reason = format!("the Rao-Blackwellised filter needs {need}; use another method");
            return Err(Error::setting("method", reason));
        }
        let linear = model.structure().linear_states.clone();
        let (size, back) = (linear.len(), usize::from(is_smoothed) * linear.len());
        Ok(Self {
            mean: inputs.column("the linear states' means", size),
            root: inputs.column("the root of their covariance", triangle(size)),
            backward: [
                inputs.column("the backward gain", back * back),
                inputs.column("the backward mean", back),
                inputs.column("the backward root", triangle(back)),
            ],
            linear,
        })
    }

    /// The columns of particles whose `states` are known exactly.
    pub fn known(model: &StateSpaceModel, states: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (linear, size) = (&model.structure().linear_states, model.state_names().len());
        check_count("number of components", states.ncols(), size, size)?;
        let width = size + linear.len() + triangle(linear.len());
        let source = |k: usize| {
            k.checked_sub(size)
                .map_or(Some(k), |k| linear.get(k).copied())
        };
        Ok(Array2::from_shape_fn(
            (states.nrows(), width),
            |(row, k)| source(k).map_or(0.0, |k| states[[row, k]]),
        ))
    }

    pub fn size(&self) -> usize {
        self.linear.len()
    }

    /// For the start, and for a transition.
    pub fn mutations(&self, model: &Derivation) -> [Mutation; 2] {
        let form = model.linear_form();
        let mutations =
            [Part::Start, Part::Transition].map(|part| self.mutation(model, part, form.part(part)));
        // Draws are numbered as they are traced, so these come last.
        let normals = Vec::from_iter((0..self.size()).map(|_| derive::normal()));
        mutations.map(|mutation| Mutation {
            columns: self.revealed(mutation.columns, &normals),
            ..mutation
        })
    }

    /// A particle's `columns`, with the linear states at these standard normals.
    pub fn revealed(&self, mut columns: Vec<Real>, normals: &[Real]) -> Vec<Real> {
        let law = Law {
            mean: columns[self.mean.range()].to_vec(),
            root: columns[self.root.range()].to_vec(),
        };
        (self.linear.iter().zip(law.at(normals))).for_each(|(&k, state)| columns[k] = state);
        columns
    }

    /// A draw of the normals of the particle's parent, given its own.
    pub fn earlier_normals(&self, normals: &[Real]) -> Vec<Real> {
        let [gain, mean, root] = self.backward.map(Input::reals);
        let fresh = Vec::from_iter(normals.iter().map(|_| derive::normal()));
        let rest = Law { mean, root };
        Backward { gain, rest }.draw(normals, &fresh)
    }

    fn mutation(&self, model: &Derivation, part: Part, equations: &Equations<Real>) -> Mutation {
        let mut joint = Joint::new(match part {
            Part::Start => Law::zero(self.size()),
            Part::Transition => Law {
                mean: self.mean.reals(),
                root: self.root.reals(),
            },
        });
        joint.begin(equations.noises);
        let (mut columns, mut sampled) = (model.columns(), Vec::new());
        let mut log_weight = Real::from(0.0);
        for (subject, affine) in &equations.each {
            let numbers = substitute(sampled.iter().copied(), &Vec::from_iter(affine.numbers()));
            let sources = affine.terms.iter().map(|term| term.0);
            joint.take(
                numbers[0],
                &Vec::from_iter(sources.zip(numbers[1..].iter().copied())),
            );
            match *subject {
                Subject::Linear(k) => joint.keep_as_state(k),
                Subject::Sampled(k) => {
                    columns[k] = match affine.terms.is_empty() {
                        true => numbers[0],
                        false => sample(&mut joint),
                    };
                    sampled.push((derive::scratch(k), columns[k]));
                }
                Subject::Observed(seen) => log_weight += observe(&mut joint, seen),
            }
        }
        joint.finish();
        log_weight += substitute(sampled, &[equations.log_weight])[0];
        (self.linear.iter().zip(&joint.law.mean)).for_each(|(&k, &mean)| columns[k] = mean);
        let checked = [&columns[..], &joint.law.root].concat();
        columns.extend(joint.law.mean.iter().chain(&joint.law.root));
        if !self.backward[0].range().is_empty() {
            let Backward { gain, rest } = joint.backward();
            columns.extend([gain, rest.mean, rest.root].concat());
        }
        Mutation {
            log_weight: (model.is_observed(part)).then(|| unless_invalid(log_weight, &checked)),
            columns,
        }
    }
}

/// Draws the quantity in hand, which then tells of the linear states.
fn sample(joint: &mut Joint<Real>) -> Real {
    let (found, surprise) = (joint.reduce(), derive::normal());
    joint.condition(found.reciprocal, surprise);
    found.sd.mul_add(surprise, found.mean)
}

/// The log-density of the quantity in hand, or 0 if it is missing.
fn observe(joint: &mut Joint<Real>, seen: Real) -> Real {
    let (found, is_missing) = (joint.reduce(), seen.is_nan());
    let surprise = (seen - found.mean) * found.reciprocal;
    let log_density = (surprise * surprise).mul_add(-0.5, -LN_SQRT_TAU - found.sd.ln());
    let [reciprocal, surprise, log_density] =
        [found.reciprocal, surprise, log_density].map(|x| is_missing.select(0.0, x));
    joint.condition(reciprocal, surprise);
    log_density
}
