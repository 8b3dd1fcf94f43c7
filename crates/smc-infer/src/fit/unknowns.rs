//! The fitted parameters on the host. A panel has a coordinate of a specific parameter for each unit, and a single
//! series is a panel of one unit that has none.

use std::ops::Range;

use ndarray::{Array1, ArrayView1, ArrayView3};
use smc_core::graph::Op;
use smc_core::{Error, Precision, Result};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;
use smc_model::derive::Outputs;
use smc_model::{StateSpaceModel, Unknown};

use super::coordinate::{Coordinate, Function, Programs, given};
use crate::host_rng::HostRng;
use crate::marginal::Marginal;
use crate::panel::Members;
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
    /// All the model's parameters, rounded to the precision, for each unit in turn.
    pub parameters: Vec<f64>,
    /// Of the coordinates, so it includes the Jacobian.
    pub log_prior: f64,
    pub log_jacobian: f64,
}

stored_as!(Point => schema::fit::Point { free, values, parameters, log_prior, log_jacobian });

/// One fitted parameter of the model.
pub(super) struct Fitted {
    pub unknown: Unknown,
    /// Its coordinates: one, or one for each unit.
    pub axes: Range<usize>,
    pub is_specific: bool,
    programs: Programs,
}

impl Fitted {
    /// The coordinate that this unit reads.
    pub fn axis_of(&self, unit: usize) -> usize {
        self.axes.start + if self.is_specific { unit } else { 0 }
    }
}

pub(super) struct Unknowns {
    /// For each coordinate. One of a unit's own is named as in `sd[Leeds]`.
    pub each: Vec<Unknown>,
    pub fitted: Vec<Fitted>,
    pub units: usize,
    /// The places among the `fitted`, with each after those that its prior reads.
    order: Vec<usize>,
    model: StateSpaceModel,
    /// As a point's `parameters`.
    fixed: Vec<f64>,
    precision: Precision,
}

impl Unknowns {
    pub fn new(
        model: &StateSpaceModel,
        unknowns: Vec<Unknown>,
        members: Option<&Members>,
        precision: Precision,
    ) -> Result<Self> {
        let programs: Vec<Programs> =
            model.derive(|_| unknowns.iter().map(Programs::new).collect())?;
        let (order, mut each, mut fitted) =
            (Unknown::parents_first(&unknowns)?, Vec::new(), Vec::new());
        members.map_or(Ok(()), |members| super::pooling::check(members, &unknowns))?;
        for (unknown, programs) in unknowns.into_iter().zip(programs) {
            let (first, owners) = (
                each.len(),
                members.filter(|members| members.panel.specific_names().contains(&unknown.name)),
            );
            match owners {
                None => each.push(unknown.clone()),
                Some(members) => each.extend((0..members.len()).map(|unit| {
                    unknown.renamed(format!("{}[{}]", unknown.name, members.name(unit)))
                })),
            }
            fitted.push(Fitted {
                axes: first..each.len(),
                is_specific: owners.is_some(),
                unknown,
                programs,
            });
        }
        Ok(Self {
            fixed: match members {
                Some(members) => members
                    .each(1, |unit| members.models[unit].parameter_values(precision))?
                    .concat(),
                None => model.parameter_values(precision)?,
            },
            units: members.map_or(1, Members::len),
            model: model.clone(),
            order,
            precision,
            fitted,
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

    pub fn has_specific(&self) -> bool {
        self.fitted.iter().any(|fitted| fitted.is_specific)
    }

    /// The unit whose own the k-th coordinate is.
    pub fn owner(&self, k: usize) -> Option<usize> {
        let fitted = self.fitted_at(k);
        fitted.is_specific.then(|| k - fitted.axes.start)
    }

    /// Where this unit's parameters are among a point's.
    pub fn row(&self, unit: usize) -> Range<usize> {
        let width = self.model.parameters().len();
        unit * width..(unit + 1) * width
    }

    fn fitted_at(&self, k: usize) -> &Fitted {
        &self.fitted[self.fitted.partition_point(|fitted| fitted.axes.end <= k)]
    }

    fn coordinate<'a>(&'a self, fitted: &'a Fitted) -> Coordinate<'a> {
        (fitted.programs).coordinate(
            &self.model.parameters()[fitted.unknown.index],
            self.precision,
        )
    }

    /// Writes the value of the k-th coordinate wherever a unit reads it.
    fn put(&self, parameters: &mut [f64], fitted: &Fitted, k: usize, value: f64) {
        let first = k - fitted.axes.start;
        let readers = if fitted.is_specific {
            first..first + 1
        } else {
            0..self.units
        };
        readers.for_each(|unit| parameters[self.row(unit).start + fitted.unknown.index] = value);
    }

    /// None where the prior is zero. It is an error if only the precision cannot hold a value, or if a
    /// prior has no density given its parents.
    pub fn at(&self, free: Vec<f64>) -> Result<Option<Point>> {
        let (point, log_priors) = self.locate(free)?;
        Ok(log_priors
            .iter()
            .all(|term| term.is_finite())
            .then_some(point))
    }

    /// The coordinates of some values, which are NaN outside the priors' support.
    pub fn unconstrain(&self, values: &[f64]) -> Vec<f64> {
        let of_parameter = |fitted: &'_ Fitted| {
            let mut function: Function = Function::new(&fitted.programs.unconstrain);
            Vec::from_iter(
                values[fitted.axes.clone()]
                    .iter()
                    .map(|&value| function.at::<1>(|_| value)[0]),
            )
        };
        self.fitted.iter().flat_map(of_parameter).collect()
    }

    pub fn at_values(&self, values: &[f64]) -> Result<Point> {
        let (point, log_priors) = self.locate(self.unconstrain(values))?;
        let requirement = "inside its range, where its prior is positive";
        let axes = self
            .order
            .iter()
            .flat_map(|&place| self.fitted[place].axes.clone());
        match { axes }.find(|&k| !log_priors[k].is_finite()) {
            Some(k) => Err(Error::parameter(&self.each[k].name, values[k], requirement)),
            None => Ok(point),
        }
    }

    /// The point of the model's own values, if the priors allow them and no box says where to start.
    pub fn at_model(&self) -> Option<Point> {
        let value = |(k, unknown): (usize, &Unknown)| {
            let row = &self.fixed[self.row(self.owner(k).unwrap_or(0))];
            unknown.search_box().is_none().then(|| row[unknown.index])
        };
        let values: Vec<f64> = self
            .each
            .iter()
            .enumerate()
            .map(value)
            .collect::<Option<_>>()?;
        self.at_values(&values).ok()
    }

    /// The k-th unknown's value at a coordinate.
    pub fn value(&self, k: usize, free: f64) -> f64 {
        self.coordinate(self.fitted_at(k)).at(free, &self.fixed)[0]
    }

    /// Whether the k-th unknown's range and the precision allow this coordinate.
    pub fn holds(&self, k: usize, free: f64) -> bool {
        let mut coordinate = self.coordinate(self.fitted_at(k));
        (coordinate.allowed(free, &self.fixed))
            .is_some_and(|[value, ..]| coordinate.parameter.check(value, self.precision).is_ok())
    }

    /// From the part of the priors that the precision can hold. It adds to each unknown's count of
    /// the draws that were `lost` beyond that part.
    pub fn draw(&self, rng: &HostRng, lost: &mut [usize]) -> Result<Point> {
        let (mut free, mut values) = (vec![0.0; self.len()], self.fixed.clone());
        for fitted in self.order.iter().map(|&place| &self.fitted[place]) {
            let (mut coordinate, mut draw) = (
                self.coordinate(fitted),
                Function::<f64>::new(&fitted.programs.draw),
            );
            let parameter = coordinate.parameter;
            for (unit, k) in fitted.axes.clone().enumerate() {
                let row = &values[self.row(unit)];
                let attempt = |_| {
                    let [free] = draw.at(given(row, |op| rng.draw(op).unwrap_or(0.0)));
                    let is_held = |&[value, log_density, _]: &[f64; 3]| {
                        log_density.is_finite() && parameter.check(value, self.precision).is_ok()
                    };
                    let found = coordinate.allowed(free, row).filter(is_held);
                    lost[k] += usize::from(found.is_none() && !free.is_nan());
                    found.map(|[value, ..]| (free, value))
                };
                let Some((found, value)) = (0..MOST_DRAWS).find_map(attempt) else {
                    let (range, precision) = (parameter.bounds(), self.precision);
                    let fault = format!("gives hardly any value that is {range} in {precision}");
                    return Err(self.faulty_prior(k, row, &fault));
                };
                free[k] = found;
                self.put(&mut values, fitted, k, value);
            }
        }
        Ok(self.at(free)?.expect("each coordinate has been checked"))
    }

    /// The centre and the spread of a coordinate under its prior, given these `parameters`. They are rough, and NaN
    /// where a draw at fixed random numbers leaves the range.
    pub fn prior_place(&self, fitted: &Fitted, parameters: &[f64]) -> [f64; 2] {
        let mut draw = Function::<f64>::new(&fitted.programs.draw);
        let [low, high] = [(-0.674, 0.25), (0.674, 0.75)].map(|(normal, uniform)| {
            let quartile = |op| {
                if matches!(op, Op::Normal(_) | Op::LoopNormal(_)) {
                    normal
                } else {
                    uniform
                }
            };
            draw.at::<1>(given(parameters, quartile))[0]
        });
        [0.5 * (low + high), (high - low).abs()]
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
        Ok(Function::<f64>::new(&program).at::<1>(|_| f64::NAN)[0])
    }

    /// Whether the precision has cut the k-th posterior short, or blurred it.
    pub fn precision_warning(&self, k: usize, marginal: &Marginal) -> Option<Warning> {
        let fitted = self.fitted_at(k);
        let is_near_edge = |&value: &f64| {
            let [free] = Function::<f64>::new(&fitted.programs.unconstrain).at(|_| value);
            self.coordinate(fitted).reach(free) > NEAR_EDGE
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

    /// The point at some coordinates, and each one's term of its log prior. That is -inf where the prior is zero,
    /// and the point then stands only for the other units.
    pub fn locate(&self, free: Vec<f64>) -> Result<(Point, Vec<f64>)> {
        let mut log_priors = vec![f64::NEG_INFINITY; self.len()];
        let mut point = Point {
            values: vec![0.0; self.len()],
            parameters: self.fixed.clone(),
            log_prior: 0.0,
            log_jacobian: 0.0,
            free,
        };
        let mut is_ruled_out = vec![false; self.units];
        for fitted in self.order.iter().map(|&place| &self.fitted[place]) {
            let mut coordinate = self.coordinate(fitted);
            for (unit, k) in fitted.axes.clone().enumerate() {
                let row = &point.parameters[self.row(unit)];
                match coordinate.allowed(point.free[k], row) {
                    Some([value, log_density, log_jacobian]) if log_density.is_finite() => {
                        self.put(&mut point.parameters, fitted, k, value);
                        (point.values[k], log_priors[k]) = (value, log_density + log_jacobian);
                        point.log_prior += log_priors[k];
                        point.log_jacobian += log_jacobian;
                    }
                    Some([_, log_density, _])
                        if log_density.is_nan()
                            && !fitted.unknown.parents.is_empty()
                            && !is_ruled_out[unit] =>
                    {
                        return Err(self.faulty_prior(k, row, "has no density"));
                    }
                    _ if fitted.is_specific => is_ruled_out[unit] = true,
                    _ => return Ok((point, log_priors)),
                }
            }
        }
        // The priors have read their parents before this rounding.
        for fitted in &self.fitted {
            for k in fitted.axes.clone().filter(|&k| log_priors[k].is_finite()) {
                let rounded = self.model.parameters()[fitted.unknown.index]
                    .check(point.values[k], self.precision)?;
                self.put(&mut point.parameters, fitted, k, rounded);
            }
        }
        Ok((point, log_priors))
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
}
