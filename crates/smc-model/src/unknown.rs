//! The parameters that a fit moves: their intervals, their priors, and where they start.

use smc_core::{Error, Result};

use crate::bayes::Transform;
use crate::derive::{Outputs, column, normal, parameter};
use crate::distributions::family::{Family, flatten};
use crate::parameter::position;
use crate::recorder::Session;
use crate::*;

/// The coordinate about which a search starts if the parameter's value is an end of its range.
const OFF_THE_END: f64 = 3.0;

/// A parameter that a fit moves, with the interval in which it may.
///
/// Its prior may read other unknowns, as the model's parameters of their indices.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Unknown {
    pub name: String,
    /// Its place among the model's parameters.
    pub index: usize,
    /// Whether the parameter's range leaves out part of the prior.
    pub is_truncated: bool,
    /// The ends of the values that both the prior and the range allow.
    pub ends: [f64; 2],
    /// The places of the fitted parameters that its prior reads.
    pub parents: Vec<usize>,
    /// Whether no transition reads it. It is worked out only for a maximum.
    pub acts_only_at_start: bool,
    origin: Origin,
    /// False if its draws are only starts, so that their density does not matter.
    has_density: bool,
}

/// Where an unknown's draws come from.
#[derive(Clone, Debug)]
enum Origin {
    Prior {
        prior: Prior,
        arguments: Vec<Argument>,
        /// Whether the share of the prior that the range keeps may vary with the parents.
        is_rescaled: bool,
    },
    SearchBox([f64; 2]),
    Near(f64),
}

#[derive(Clone, Copy, Debug)]
enum Argument {
    Fixed(f64),
    Fitted(usize),
}

#[doc(hidden)]
impl Unknown {
    /// The parameter at `index` under this prior. A parent that does not vary is taken at its value.
    pub(crate) fn with_prior(
        parameters: &[Parameter],
        index: usize,
        prior: &Prior,
        varies: impl Fn(&Parameter) -> bool,
    ) -> Result<Self> {
        let (name, range) = (&parameters[index].name, parameters[index].range);
        let refuse = |reason: &str| Error::setting("prior", format!("that of `{name}` {reason}"));
        let (mut arguments, mut parents) = (Vec::new(), Vec::new());
        for parent in prior.parents() {
            let place = position(parameters, parent)?;
            arguments.push(match varies(&parameters[place]) {
                true => Argument::Fitted(place),
                false => Argument::Fixed(parameters[place].value),
            });
            parents.extend(varies(&parameters[place]).then_some(place));
        }
        let _session = Session::start();
        let support = family_at(prior, &arguments).support();
        if let Some(kind) = support.irregularity() {
            return Err(refuse(&format!("is {kind}, which a prior cannot be")));
        } else if support.is_discrete() || range.whole {
            return Err(refuse(
                "would be discrete, but only continuous parameters can be fitted",
            ));
        }
        // An end that moves with the parents is NaN, which `max` and `min` pass over.
        let [low, high] = (support.ends()).map(|end| end.as_constant().unwrap_or(f64::NAN));
        let [least, most] = range.ends();
        let is_truncated = low < least || high > most;
        let may_be_truncated =
            is_truncated || low.is_nan() && least.is_finite() || high.is_nan() && most.is_finite();
        let ends = [low.max(least), high.min(most)];
        let unknown = Self {
            name: name.clone(),
            index,
            is_truncated,
            ends,
            origin: Origin::Prior {
                prior: prior.clone(),
                arguments,
                is_rescaled: may_be_truncated && !parents.is_empty() && ends[0] < ends[1],
            },
            parents,
            acts_only_at_start: false,
            has_density: true,
        };
        let outputs = Outputs {
            summaries: vec![unknown.draw(), unknown.log_density(column(0))],
            ..Outputs::default()
        };
        outputs.cut()?;
        match ends[0] < ends[1] {
            true => Ok(unknown),
            false => Err(refuse(&format!(
                "has no mass {range}, where the parameter must be"
            ))),
        }
    }

    /// The parameter at `index`, as a search for the maximum likelihood moves it.
    pub(crate) fn searched(parameters: &[Parameter], index: usize) -> Result<Self> {
        let searched = &parameters[index];
        let origin = match (searched.search_box, &searched.prior) {
            (Some(sides), _) => Origin::SearchBox(sides),
            (None, Some(prior)) => {
                let unknown = Self::with_prior(parameters, index, prior, Parameter::has_prior)?;
                return Ok(Self {
                    has_density: unknown.parents.is_empty(),
                    ..unknown
                });
            }
            (None, None) => Origin::Near(searched.value),
        };
        if searched.range.whole {
            let name = &searched.name;
            let reason =
                format!("`{name}` is a whole number, but only continuous parameters can be fitted");
            return Err(Error::setting("parameter", reason));
        }
        Ok(Self {
            name: searched.name.clone(),
            index,
            is_truncated: false,
            ends: searched.range.ends(),
            parents: Vec::new(),
            acts_only_at_start: false,
            origin,
            has_density: false,
        })
    }

    /// The places in `unknowns` in an order that puts each after its parents.
    pub fn parents_first(unknowns: &[Self]) -> Result<Vec<usize>> {
        let (mut order, mut waiting) = (Vec::new(), Vec::from_iter(0..unknowns.len()));
        while !waiting.is_empty() {
            let is_waiting = |&parent: &usize| waiting.iter().any(|&k| unknowns[k].index == parent);
            let (blocked, ready): (Vec<usize>, Vec<usize>) =
                (waiting.iter()).partition(|&&k| unknowns[k].parents.iter().any(is_waiting));
            if ready.is_empty() {
                let names = blocked.iter().map(|&k| format!("`{}`", unknowns[k].name));
                let names = Vec::from_iter(names).join(", ");
                let reason = format!("there is a cycle among the priors of {names}");
                return Err(Error::setting("prior", reason));
            }
            order.extend(ready);
            waiting = blocked;
        }
        Ok(order)
    }

    pub fn renamed(&self, name: String) -> Self {
        Self {
            name,
            ..self.clone()
        }
    }

    /// The sides of the box in which its searches start, if that is where they do.
    pub fn search_box(&self) -> Option<[f64; 2]> {
        match self.origin {
            Origin::SearchBox(sides) => Some(sides),
            _ => None,
        }
    }

    /// A draw from the prior or the starts, which may lie outside the parameter's range.
    pub fn draw(&self) -> Real {
        match self.origin {
            Origin::Near(value) if self.is_transformed() => {
                let free = self.unconstrain(value.into());
                let inside = free.lt(0.0).pick(-OFF_THE_END, OFF_THE_END);
                self.constrain(free.is_finite().pick(free, inside) + normal())
            }
            Origin::Near(0.0) => normal(),
            Origin::Near(value) => normal().mul_add(0.5 * value, value),
            Origin::SearchBox([low, high]) => faults::draw(&Uniform::new(low, high), &self.name),
            Origin::Prior { .. } => {
                let family = self.family().expect("it has a prior");
                faults::draw(&*family, &self.subject())[0]
            }
        }
    }

    /// The value at a coordinate on the unconstrained scale.
    pub fn constrain(&self, free: Real) -> Real {
        self.transform().constrain(&[free]).values[0]
    }

    /// How far a coordinate is towards the edge of what the precision can hold, which is at 1.
    pub fn reach(&self, free: Real) -> Real {
        self.transform().reach(free)
    }

    /// Whether the coordinate is a logarithm or a logit, and so has no unit.
    pub fn is_transformed(&self) -> bool {
        self.ends.iter().any(|end| end.is_finite())
    }

    /// The ends that the value nears as its coordinate falls, and as it rises.
    pub fn ends_by_coordinate(&self) -> [f64; 2] {
        match self.ends {
            [low, high] if low.is_infinite() && high.is_finite() => [high, low],
            ends => ends,
        }
    }

    pub fn unconstrain(&self, value: Real) -> Real {
        self.transform().unconstrain(&[value])[0]
    }

    /// The prior's log-density of the value at a coordinate.
    pub fn log_density(&self, free: Real) -> Real {
        match self.family().filter(|_| self.has_density) {
            Some(family) => {
                faults::log_density(&*family, &self.subject(), &vec![self.constrain(free)])
            }
            None => 0.0.into(),
        }
    }

    /// The logarithm of the prior's share that the range keeps, unless its density already allows for that.
    /// It is the same at any coordinate.
    pub fn log_mass(&self, free: Real) -> Real {
        match self
            .family()
            .filter(|_| self.is_truncated && self.parents.is_empty())
        {
            Some(whole) => {
                let cut = flatten(Scalar(whole).truncated(self.ends[0], self.ends[1]));
                let value = vec![self.constrain(free)];
                self.log_density(free) - faults::log_density(&*cut, &self.subject(), &value)
            }
            None => 0.0.into(),
        }
    }

    /// The term that turns the value's log-density into the coordinate's.
    pub fn log_jacobian(&self, free: Real) -> Real {
        self.transform().constrain(&[free]).log_jacobian
    }

    /// The prior, in the open graph.
    fn family(&self) -> Option<Family> {
        let Origin::Prior {
            prior,
            arguments,
            is_rescaled,
        } = &self.origin
        else {
            return None;
        };
        let whole = family_at(prior, arguments);
        Some(match is_rescaled {
            true => flatten(Scalar(whole).truncated(self.ends[0], self.ends[1])),
            false => whole,
        })
    }

    fn subject(&self) -> String {
        format!("the prior of `{}`", self.name)
    }

    fn transform(&self) -> Transform {
        let [low, high] = self.ends.map(Real::from);
        Transform::onto(Support::Between(low, high), |end| end)
    }
}

fn family_at(prior: &Prior, arguments: &[Argument]) -> Family {
    let real = |argument: &Argument| match *argument {
        Argument::Fixed(value) => value.into(),
        Argument::Fitted(place) => parameter(place),
    };
    prior.family(&Vec::from_iter(arguments.iter().map(real)))
}

/// A family of one component, as a distribution that can be truncated.
#[derive(Clone, Debug)]
struct Scalar(Family);

impl Distribution for Scalar {
    type Value = Real;

    fn name(&self) -> &str {
        self.0.name()
    }

    fn support(&self) -> Support {
        self.0.support()
    }

    fn requirements(&self) -> Vec<Requirement> {
        self.0.requirements()
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        self.0.raw_draw(draws)[0]
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        self.0.raw_log_density(&vec![x])
    }

    fn raw_tails(&self, x: Real) -> Option<Tails> {
        self.0.raw_tails(x)
    }

    fn raw_log_mass(&self, low: Real, high: Real) -> Option<Real> {
        self.0.raw_log_mass(low, high)
    }
}
