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

/// One unknown's programs, from column 0 and the parameters that its prior reads.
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
    /// Their places, with each after those that its prior reads.
    order: Vec<usize>,
    model: StateSpaceModel,
    fixed: Vec<f64>,
    precision: Precision,
}

impl Unknowns {
    pub fn new(model: &StateSpaceModel, each: Vec<Unknown>, precision: Precision) -> Result<Self> {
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
            order: Unknown::parents_first(&each)?,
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

    /// None where the prior is zero. It is an error if only the precision cannot hold a value, or if a
    /// prior has no density given its parents.
    pub fn at(&self, free: Vec<f64>) -> Result<Option<Point>> {
        Ok(self.locate(free)?.ok())
    }

    /// The coordinates of some values, which are NaN outside the priors' support.
    pub fn unconstrain(&self, values: &[f64]) -> Vec<f64> {
        let coordinate = |(programs, &value): (&Programs, &f64)| {
            evaluate::<1>(&programs.unconstrain, |_| value)[0]
        };
        self.programs.iter().zip(values).map(coordinate).collect()
    }

    pub fn at_values(&self, values: &[f64]) -> Result<Point> {
        self.locate(self.unconstrain(values))?.map_err(|k| {
            let requirement = "inside its range, where its prior is positive";
            Error::parameter(&self.each[k].name, values[k], requirement)
        })
    }

    /// The point of the model's own values, if the priors allow them and no box says where to start.
    pub fn at_model(&self) -> Option<Point> {
        let value = |unknown: &Unknown| {
            unknown
                .search_box()
                .is_none()
                .then(|| self.fixed[unknown.index])
        };
        let values: Vec<f64> = self.each.iter().map(value).collect::<Option<_>>()?;
        self.at_values(&values).ok()
    }

    /// The k-th unknown's value at a coordinate.
    pub fn value(&self, k: usize, free: f64) -> f64 {
        evaluate::<1>(&self.programs[k].constrain, given(&self.fixed, |_| free))[0]
    }

    /// From the part of the priors that the precision can hold. It adds to each unknown's count of
    /// the draws that were `lost` beyond that part.
    pub fn draw(&self, rng: &HostRng, lost: &mut [usize]) -> Result<Point> {
        let (mut free, mut values) = (vec![0.0; self.len()], self.fixed.clone());
        for &k in &self.order {
            let parameter = &self.model.parameters()[self.each[k].index];
            let attempt = |_| {
                let random = given(&values, |op| rng.draw(op).unwrap_or(0.0));
                let [free] = evaluate(&self.programs[k].draw, random);
                let is_held = |&[value, log_density, _]: &[f64; 3]| {
                    log_density.is_finite() && parameter.check(value, self.precision).is_ok()
                };
                let found = self.constrain(k, free, &values).filter(is_held);
                lost[k] += usize::from(found.is_none() && !free.is_nan());
                found.map(|[value, ..]| (free, value))
            };
            let Some(found) = (0..MOST_DRAWS).find_map(attempt) else {
                let (range, precision) = (parameter.bounds(), self.precision);
                let fault = format!("gives hardly any value that is {range} in {precision}");
                return Err(self.faulty_prior(k, &values, &fault));
            };
            (free[k], values[self.each[k].index]) = found;
        }
        Ok(self.at(free)?.expect("each coordinate has been checked"))
    }

    /// What a point's log prior lacks for the priors that their ranges cut short. Any point will do.
    pub fn log_mass(&self, point: &Point) -> Result<f64> {
        let program = self.model.derive(|_| {
            let each = self.each.iter().zip(&point.free);
            let outputs = Outputs {
                summaries: vec![
                    each.map(|(unknown, &free)| unknown.log_mass(free.into()))
                        .sum(),
                ],
                ..Outputs::default()
            };
            outputs.cut()
        })?;
        Ok(evaluate::<1>(&program, |_| f64::NAN)[0])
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

    /// The point at some coordinates, or else the place of an unknown whose prior is zero there.
    fn locate(&self, free: Vec<f64>) -> Result<Result<Point, usize>> {
        let mut point = Point {
            values: vec![0.0; self.len()],
            parameters: self.fixed.clone(),
            log_prior: 0.0,
            log_jacobian: 0.0,
            free,
        };
        for &k in &self.order {
            let (unknown, parameters) = (&self.each[k], &mut point.parameters);
            let Some([value, log_density, log_jacobian]) =
                self.constrain(k, point.free[k], parameters)
            else {
                return Ok(Err(k));
            };
            if log_density.is_nan() && !unknown.parents.is_empty() {
                return Err(self.faulty_prior(k, parameters, "has no density"));
            } else if !log_density.is_finite() {
                return Ok(Err(k));
            }
            (parameters[unknown.index], point.values[k]) = (value, value);
            point.log_prior += log_density + log_jacobian;
            point.log_jacobian += log_jacobian;
        }
        // The priors have read their parents before this rounding.
        for (unknown, &value) in self.each.iter().zip(&point.values) {
            point.parameters[unknown.index] =
                self.model.parameters()[unknown.index].check(value, self.precision)?;
        }
        Ok(Ok(point))
    }

    fn faulty_prior(&self, k: usize, values: &[f64], fault: &str) -> Error {
        let parameters = self.model.parameters();
        let parent =
            |&index: &usize| format!("`{}` is {}", parameters[index].name(), values[index]);
        let mut reason = format!("that of `{}` {fault}", self.each[k].name);
        if !self.each[k].parents.is_empty() {
            let parents = Vec::from_iter(self.each[k].parents.iter().map(parent)).join(" and ");
            reason += &format!(" where {parents}; rule such values out by their own priors");
        }
        Error::setting("prior", reason)
    }

    /// One unknown's value, log-density and log Jacobian, given all the model's `parameters`, unless the
    /// value is out of range or the precision cannot hold its coordinate.
    fn constrain(&self, k: usize, free: f64, parameters: &[f64]) -> Option<[f64; 3]> {
        let found @ [value, _, _] =
            evaluate(&self.programs[k].constrain, given(parameters, |_| free));
        let parameter = &self.model.parameters()[self.each[k].index];
        let is_allowed =
            self.reach(k, free) <= 1.0 && parameter.check(value, Precision::F64).is_ok();
        is_allowed.then_some(found)
    }

    fn reach(&self, k: usize, free: f64) -> f64 {
        let [reach] = match self.precision {
            Precision::F32 => evaluate_in::<f32, 1>(&self.programs[k].reach, |_| free),
            Precision::F64 => evaluate(&self.programs[k].reach, |_| free),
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

fn evaluate<const N: usize>(program: &Program, input: impl Fn(Op) -> f64) -> [f64; N] {
    evaluate_in::<f64, N>(program, input)
}

fn evaluate_in<F: Float, const N: usize>(program: &Program, input: impl Fn(Op) -> f64) -> [f64; N] {
    let mut evaluator = Evaluator::<F>::new(program, program.roots());
    evaluator.run(input);
    std::array::from_fn(|k| evaluator.get(program.outputs().summaries[k]))
}
