//! One fitted parameter's programs on the host: its prior, and the map from the unconstrained scale.

use std::sync::Arc;

use smc_core::backend::Float;
use smc_core::graph::{Evaluator, Op, Program};
use smc_core::{Precision, Result};
use smc_model::derive::{Outputs, column};
use smc_model::{Parameter, Real, Unknown};

/// They read column 0, and the parameters that the prior does.
pub(super) struct Programs {
    /// The value, its log-density and the log Jacobian at a coordinate.
    constrain: Arc<Program>,
    pub unconstrain: Arc<Program>,
    reach: Arc<Program>,
    /// A coordinate from the prior, which is NaN outside the parameter's range.
    pub draw: Arc<Program>,
}

impl Programs {
    /// The model's graph must be open.
    pub fn new(unknown: &Unknown) -> Result<Self> {
        let cut = |summaries: Vec<Real>| {
            Outputs {
                summaries,
                ..Outputs::default()
            }
            .cut()
        };
        let free = column(0);
        Ok(Self {
            constrain: cut(vec![
                unknown.constrain(free),
                unknown.log_density(free),
                unknown.log_jacobian(free),
            ])?,
            unconstrain: cut(vec![unknown.unconstrain(free)])?,
            reach: cut(vec![unknown.reach(free)])?,
            draw: cut(vec![unknown.unconstrain(unknown.draw())])?,
        })
    }

    pub fn coordinate<'a>(
        &'a self,
        parameter: &'a Parameter,
        precision: Precision,
    ) -> Coordinate<'a> {
        Coordinate {
            parameter,
            constrain: Function::new(&self.constrain),
            reach: match precision {
                Precision::F32 => Reach::Single(Function::new(&self.reach)),
                Precision::F64 => Reach::Double(Function::new(&self.reach)),
            },
        }
    }
}

/// A program that is ready to be evaluated many times.
pub(super) struct Function<'a, F = f64>(&'a Program, Evaluator<'a, F>);

impl<'a, F: Float> Function<'a, F> {
    pub fn new(program: &'a Program) -> Self {
        Self(program, Evaluator::new(program, program.roots()))
    }

    pub fn at<const N: usize>(&mut self, input: impl Fn(Op) -> f64) -> [f64; N] {
        self.1.run(input);
        std::array::from_fn(|k| self.1.get(self.0.outputs().summaries[k]))
    }
}

enum Reach<'a> {
    Single(Function<'a, f32>),
    Double(Function<'a>),
}

pub(super) struct Coordinate<'a> {
    pub parameter: &'a Parameter,
    constrain: Function<'a>,
    reach: Reach<'a>,
}

impl Coordinate<'_> {
    /// The value, its log-density and the log Jacobian, given all the model's `parameters`.
    pub fn at(&mut self, free: f64, parameters: &[f64]) -> [f64; 3] {
        self.constrain.at(given(parameters, |_| free))
    }

    /// The same, unless the value is out of range or the precision cannot hold its coordinate.
    pub fn allowed(&mut self, free: f64, parameters: &[f64]) -> Option<[f64; 3]> {
        let found = self.at(free, parameters);
        (self.reach(free) <= 1.0 && self.parameter.check(found[0], Precision::F64).is_ok())
            .then_some(found)
    }

    pub fn reach(&mut self, free: f64) -> f64 {
        let [reach] = match &mut self.reach {
            Reach::Single(function) => function.at(|_| free),
            Reach::Double(function) => function.at(|_| free),
        };
        reach
    }
}

/// A program's inputs: these parameters, and the `rest`.
pub(super) fn given(parameters: &[f64], rest: impl Fn(Op) -> f64) -> impl Fn(Op) -> f64 {
    move |op| match op {
        Op::Parameter(index) => parameters[index as usize],
        _ => rest(op),
    }
}
