//! The fitted parameters on the host: their priors, and the map from the unconstrained scale.

use std::sync::Arc;

use smc_core::graph::{Evaluator, Op, Program};
use smc_core::{Error, Precision, Result};
use smc_model::derive::{Outputs, column};
use smc_model::{Real, StateSpaceModel, Unknown};

use crate::dice::Dice;

/// A prior with less than about one part in this many inside its parameter's range is refused.
const MOST_DRAWS: usize = 20_000;

/// Values that the model can take, and that have a positive prior density.
#[derive(Clone, Debug)]
pub(super) struct Point {
    /// The fitted ones, on the unconstrained scale.
    pub free: Vec<f64>,
    /// All of the model's, rounded to the precision.
    pub parameters: Vec<f64>,
    /// Of the coordinates.
    pub log_prior: f64,
}

/// One unknown's programs, from column 0.
struct Programs {
    /// The value and the log-density at a coordinate.
    constrain: Arc<Program>,
    unconstrain: Arc<Program>,
    /// A coordinate from the prior, which is NaN outside the parameter's range.
    draw: Arc<Program>,
}

pub(super) struct Unknowns {
    pub each: Vec<Unknown>,
    programs: Vec<Programs>,
    model: StateSpaceModel,
    fixed: Vec<f64>,
    precision: Precision,
}

impl Unknowns {
    pub fn new(model: &StateSpaceModel, precision: Precision) -> Result<Self> {
        let each = model.unknowns()?;
        let cut = |summaries: Vec<Real>| {
            Outputs {
                summaries,
                ..Outputs::default()
            }
            .cut()
        };
        let programs = |unknown: &Unknown| {
            Ok(Programs {
                constrain: cut(vec![
                    unknown.constrain(column(0)).0,
                    unknown.log_density(column(0)),
                ])?,
                unconstrain: cut(vec![unknown.unconstrain(column(0))])?,
                draw: cut(vec![unknown.unconstrain(unknown.draw())])?,
            })
        };
        Ok(Self {
            programs: model.derive(|_| each.iter().map(programs).collect())?,
            fixed: model.parameter_values(precision)?,
            model: model.clone(),
            precision,
            each,
        })
    }

    pub fn len(&self) -> usize {
        self.each.len()
    }

    pub fn names(&self) -> Vec<String> {
        self.each
            .iter()
            .map(|unknown| unknown.name.clone())
            .collect()
    }

    /// The fitted parameters on their own scale.
    pub fn values(&self, point: &Point) -> Vec<f64> {
        self.each
            .iter()
            .map(|unknown| point.parameters[unknown.index])
            .collect()
    }

    /// None where the prior is zero, and an error where only the precision cannot hold a value.
    pub fn at(&self, free: Vec<f64>) -> Result<Option<Point>> {
        let (mut parameters, mut log_prior) = (self.fixed.clone(), 0.0);
        for (k, &free) in free.iter().enumerate() {
            let Some((value, log_density)) = self.constrain(k, free) else {
                return Ok(None);
            };
            let index = self.each[k].index;
            parameters[index] = self.model.parameters()[index].check(value, self.precision)?;
            log_prior += log_density;
        }
        Ok(Some(Point {
            free,
            parameters,
            log_prior,
        }))
    }

    /// The point with these [values](Self::values).
    pub fn at_values(&self, values: &[f64]) -> Result<Point> {
        let mut free = Vec::new();
        for (k, &value) in values.iter().enumerate() {
            let [coordinate] = evaluate(&self.programs[k].unconstrain, |_| value);
            if self.constrain(k, coordinate).is_none() {
                let requirement = "inside its range, where its prior is positive";
                return Err(Error::parameter(&self.each[k].name, value, requirement));
            }
            free.push(coordinate);
        }
        Ok(self.at(free)?.expect("each coordinate has been checked"))
    }

    /// The point of the model's own values, if the priors allow them.
    pub fn at_model(&self) -> Option<Point> {
        let values = self.each.iter().map(|unknown| self.fixed[unknown.index]);
        self.at_values(&Vec::from_iter(values)).ok()
    }

    pub fn draw(&self, dice: &Dice) -> Result<Point> {
        let coordinate = |k: usize| {
            let parameter = &self.model.parameters()[self.each[k].index];
            let draw =
                |_| evaluate::<1>(&self.programs[k].draw, |op| dice.draw(op).unwrap_or(0.0))[0];
            let is_allowed = |&free: &f64| {
                (self.constrain(k, free))
                    .is_some_and(|(value, _)| parameter.check(value, self.precision).is_ok())
            };
            (0..MOST_DRAWS).map(draw).find(is_allowed).ok_or_else(|| {
                let (name, range) = (parameter.name(), parameter.range());
                let reason = format!(
                    "that of `{name}` gives hardly any value that is {range} in {}",
                    self.precision
                );
                Error::setting("prior", reason)
            })
        };
        let free = (0..self.len()).map(coordinate).collect::<Result<_>>()?;
        Ok(self.at(free)?.expect("each coordinate has been checked"))
    }

    /// One unknown's value and log-density, unless that is zero.
    fn constrain(&self, k: usize, free: f64) -> Option<(f64, f64)> {
        let [value, log_density] = evaluate(&self.programs[k].constrain, |_| free);
        let parameter = &self.model.parameters()[self.each[k].index];
        (log_density.is_finite() && parameter.check(value, Precision::F64).is_ok())
            .then_some((value, log_density))
    }
}

fn evaluate<const N: usize>(program: &Program, input: impl Fn(Op) -> f64) -> [f64; N] {
    let mut evaluator = Evaluator::<f64>::new(program, program.roots());
    evaluator.run(input);
    std::array::from_fn(|k| evaluator.get(program.outputs().summaries[k]))
}
