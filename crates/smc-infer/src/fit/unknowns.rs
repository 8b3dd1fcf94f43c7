//! The fitted parameters on the host: their priors, and the map from the unconstrained scale.

use std::sync::Arc;

use ndarray::{Array1, ArrayView1, ArrayView3};
use smc_core::backend::Float;
use smc_core::graph::{Evaluator, Op, Program};
use smc_core::{Error, Precision, Result};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;
use smc_model::derive::{Outputs, column};
use smc_model::{Real, StateSpaceModel, Unknown};

use crate::host_rng::HostRng;
use crate::marginal::Marginal;
use crate::warning::Warning;

/// A prior with less than about one part in this many inside its parameter's range is refused.
const MOST_DRAWS: usize = 20_000;
/// With 2.5% of a posterior this far towards an edge, more lies beyond it.
const NEAR_EDGE: f64 = 0.7;
/// How many draws, of the prior and of the posterior, judge whether the two conflict.
const CONFLICT_DRAWS: usize = 256;

/// Values that the model can take, and that have a positive prior density.
#[derive(Clone, Debug)]
pub(super) struct Point {
    /// The fitted parameters, on the unconstrained scale.
    pub free: Vec<f64>,
    /// The fitted parameters, on their own scale.
    pub values: Vec<f64>,
    /// All the model's parameters, rounded to the precision.
    pub parameters: Vec<f64>,
    /// Of the coordinates, so it includes the Jacobian.
    pub log_prior: f64,
    pub log_jacobian: f64,
}

stored_as!(Point => schema::fit::Point { free, values, parameters, log_prior, log_jacobian });

/// One unknown's programs, from column 0.
struct Programs {
    /// The value, its log-density and the log Jacobian at a coordinate.
    constrain: Arc<Program>,
    unconstrain: Arc<Program>,
    reach: Arc<Program>,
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
                    unknown.constrain(column(0)),
                    unknown.log_density(column(0)),
                    unknown.log_jacobian(column(0)),
                ])?,
                unconstrain: cut(vec![unknown.unconstrain(column(0))])?,
                reach: cut(vec![unknown.reach(column(0))])?,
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

    /// None where the prior is zero, and an error where only the precision cannot hold a value.
    pub fn at(&self, free: Vec<f64>) -> Result<Option<Point>> {
        let mut point = Point {
            values: Vec::new(),
            parameters: self.fixed.clone(),
            log_prior: 0.0,
            log_jacobian: 0.0,
            free,
        };
        for (k, unknown) in self.each.iter().enumerate() {
            let Some([value, log_density, log_jacobian]) = self.constrain(k, point.free[k]) else {
                return Ok(None);
            };
            point.parameters[unknown.index] =
                self.model.parameters()[unknown.index].check(value, self.precision)?;
            point.values.push(value);
            point.log_prior += log_density + log_jacobian;
            point.log_jacobian += log_jacobian;
        }
        Ok(Some(point))
    }

    /// The coordinates of some values, which are NaN outside the priors' support.
    pub fn unconstrain(&self, values: &[f64]) -> Vec<f64> {
        let coordinate = |(programs, &value): (&Programs, &f64)| {
            evaluate::<1>(&programs.unconstrain, |_| value)[0]
        };
        self.programs.iter().zip(values).map(coordinate).collect()
    }

    pub fn at_values(&self, values: &[f64]) -> Result<Point> {
        let free = self.unconstrain(values);
        if let Some(k) = (0..self.len()).find(|&k| self.constrain(k, free[k]).is_none()) {
            let requirement = "inside its range, where its prior is positive";
            return Err(Error::parameter(&self.each[k].name, values[k], requirement));
        }
        Ok(self.at(free)?.expect("each coordinate has been checked"))
    }

    /// The point of the model's own values, if the priors allow them.
    pub fn at_model(&self) -> Option<Point> {
        let values = self.each.iter().map(|unknown| self.fixed[unknown.index]);
        self.at_values(&Vec::from_iter(values)).ok()
    }

    /// From the part of the priors that the precision can hold. It adds to each unknown's count of
    /// the draws that were `lost` beyond that part.
    pub fn draw(&self, rng: &HostRng, lost: &mut [usize]) -> Result<Point> {
        let coordinate = |(k, lost): (usize, &mut usize)| {
            let parameter = &self.model.parameters()[self.each[k].index];
            for _ in 0..MOST_DRAWS {
                let [free] = evaluate(&self.programs[k].draw, |op| rng.draw(op).unwrap_or(0.0));
                match self.constrain(k, free) {
                    Some([value, ..]) if parameter.check(value, self.precision).is_ok() => {
                        return Ok(free);
                    }
                    _ => *lost += usize::from(!free.is_nan()),
                }
            }
            let (name, range) = (parameter.name(), parameter.bounds());
            let reason = format!(
                "that of `{name}` gives hardly any value that is {range} in {}",
                self.precision
            );
            Err(Error::setting("prior", reason))
        };
        let free = lost
            .iter_mut()
            .enumerate()
            .map(coordinate)
            .collect::<Result<_>>()?;
        Ok(self.at(free)?.expect("each coordinate has been checked"))
    }

    /// Whether the precision has cut the k-th posterior short, or blurred it.
    pub fn precision_warning(&self, k: usize, marginal: &Marginal) -> Option<Warning> {
        let is_near_edge = |&value: &f64| {
            let [free] = evaluate(&self.programs[k].unconstrain, |_| value);
            self.reach(k, free) > NEAR_EDGE
        };
        let (name, spacing) = (
            marginal.name.clone(),
            self.precision.epsilon() * marginal.mean.abs(),
        );
        if marginal.quantiles.iter().any(is_near_edge) {
            Some(Warning::AtEdge { name })
        } else {
            (marginal.sd < 4.0 * spacing && marginal.effective_size > 1.0)
                .then_some(Warning::TooNarrow { name })
        }
    }

    /// Whether the posterior's `draws` lie far out in the priors' tails.
    pub fn prior_conflict(&self, draws: ArrayView3<f64>) -> Option<Warning> {
        let (rng, mut lost) = (HostRng::new(0, 0, 0), vec![0; self.len()]);
        let prior = (0..CONFLICT_DRAWS).map(|_| Some(self.draw(&rng, &mut lost).ok()?.log_prior));
        let prior: Array1<f64> = prior.collect::<Option<_>>()?;
        let stride = (draws.len() / self.len()).div_ceil(CONFLICT_DRAWS).max(1);
        let log_prior =
            |values: ArrayView1<f64>| Some(self.at_values(&values.to_vec()).ok()?.log_prior);
        let thinned = draws.rows().into_iter().step_by(stride);
        let posterior = Array1::from_iter(thinned.filter_map(log_prior));
        Warning::prior_conflict(prior.mean()? - posterior.mean()?, prior.std(1.0))
    }

    /// One unknown's value, log-density and log Jacobian, unless the density is zero
    /// or the precision cannot hold it.
    fn constrain(&self, k: usize, free: f64) -> Option<[f64; 3]> {
        let found @ [value, log_density, _] = evaluate(&self.programs[k].constrain, |_| free);
        let parameter = &self.model.parameters()[self.each[k].index];
        let is_allowed =
            self.reach(k, free) <= 1.0 && parameter.check(value, Precision::F64).is_ok();
        (is_allowed && log_density.is_finite()).then_some(found)
    }

    fn reach(&self, k: usize, free: f64) -> f64 {
        let [reach] = match self.precision {
            Precision::F32 => evaluate_in::<f32, 1>(&self.programs[k].reach, |_| free),
            Precision::F64 => evaluate(&self.programs[k].reach, |_| free),
        };
        reach
    }
}

fn evaluate<const N: usize>(program: &Program, input: impl Fn(Op) -> f64) -> [f64; N] {
    evaluate_in::<f64, N>(program, input)
}

fn evaluate_in<F: Float, const N: usize>(program: &Program, input: impl Fn(Op) -> f64) -> [f64; N] {
    let mut evaluator = Evaluator::<F>::new(program, program.roots());
    evaluator.run(input);
    std::array::from_fn(|k| evaluator.get(program.outputs().summaries[k]))
}
