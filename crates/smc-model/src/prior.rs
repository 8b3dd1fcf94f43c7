//! The prior of a state-space model's parameter.

use std::{fmt, str::FromStr};

use smc_core::{Error, Result};

use crate::bayes::Transform;
use crate::derive::{Outputs, column};
use crate::distributions::family::{Family, flatten};
use crate::recorder::Session;
use crate::*;

/// Each family that can be read from text, with its arguments.
const FAMILIES: [&str; 13] = [
    "normal(mean,sd)",
    "lognormal(log_mean,log_sd)",
    "halfnormal(scale)",
    "truncatednormal(mean,sd,low,high)",
    "uniform(low,high)",
    "beta(alpha,beta)",
    "gamma(shape,rate)",
    "inversegamma(shape,scale)",
    "exponential(rate)",
    "weibull(shape,scale)",
    "cauchy(location,scale)",
    "laplace(location,scale)",
    "studentt(location,scale,df)",
];

/// What is believed of a parameter before the data: any continuous scalar [`Distribution`] with
/// constant arguments. It converts from one, or parses from text such as `lognormal(5,1)`.
#[derive(Clone, Debug)]
pub struct Prior {
    family: Family,
    description: String,
}

impl<D: Distribution<Value = Real>> From<D> for Prior {
    fn from(distribution: D) -> Self {
        let (family, description) = (flatten(distribution), String::new());
        let mut prior = Self {
            family,
            description,
        };
        prior.description = prior.with_arguments();
        prior
    }
}

impl Prior {
    /// Such as `LogNormal(5, 1)`, however it was written.
    #[doc(hidden)]
    pub fn with_arguments(&self) -> String {
        let text = |argument: Real| argument.as_constant().unwrap_or(f64::NAN).to_string();
        let arguments = Vec::from_iter(self.family.arguments().into_iter().map(text));
        format!("{}({})", self.family.name(), arguments.join(", "))
    }
}

/// The text that it was parsed from, or else its family and arguments: `LogNormal(5, 1)`.
impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.description)
    }
}

impl FromStr for Prior {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || Error::unknown("prior", text, FAMILIES);
        let call = text.trim().strip_suffix(')');
        let (name, arguments) = call
            .and_then(|call| call.split_once('('))
            .ok_or_else(unknown)?;
        let arguments = arguments.split(',').map(|number| number.trim().parse());
        let arguments: Vec<f64> = arguments.collect::<Result<_, _>>().map_err(|_| unknown())?;
        let name = name.to_lowercase().replace([' ', '-', '_'], "");
        let prior: Self = match (name.as_str(), &arguments[..]) {
            ("normal", &[a, b]) => Normal::new(a, b).into(),
            ("lognormal", &[a, b]) => LogNormal::new(a, b).into(),
            ("halfnormal", &[a]) => HalfNormal::new(a).into(),
            ("truncatednormal", &[a, b, c, d]) => TruncatedNormal::new(a, b, c, d).into(),
            ("uniform", &[a, b]) => Uniform::new(a, b).into(),
            ("beta", &[a, b]) => Beta::new(a, b).into(),
            ("gamma", &[a, b]) => Gamma::new(a, b).into(),
            ("inversegamma", &[a, b]) => InverseGamma::new(a, b).into(),
            ("exponential", &[a]) => Exponential::new(a).into(),
            ("weibull", &[a, b]) => Weibull::new(a, b).into(),
            ("cauchy", &[a, b]) => Cauchy::new(a, b).into(),
            ("laplace", &[a, b]) => Laplace::new(a, b).into(),
            ("studentt", &[a, b, c]) => StudentT::new(a, b, c).into(),
            _ => return Err(unknown()),
        };
        Ok(Self {
            description: text.trim().to_owned(),
            ..prior
        })
    }
}

/// A parameter that has a prior, with the interval that both of them allow.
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
    family: Family,
}

#[doc(hidden)]
impl Unknown {
    pub(crate) fn new(parameter: &Parameter, index: usize, prior: &Prior) -> Result<Self> {
        let (name, range) = (&parameter.name, parameter.range);
        let refuse = |reason: &str| Error::setting("prior", format!("that of `{name}` {reason}"));
        let _session = Session::start();
        let constant = |end: Real| end.as_constant().unwrap_or(f64::NAN);
        if let Some(kind) = prior.family.support().irregularity() {
            return Err(refuse(&format!("is {kind}, which a prior cannot be")));
        }
        let [low, high] = match prior.family.support() {
            support if support.is_discrete() || range.whole => {
                return Err(refuse(
                    "would be discrete, but only continuous parameters can be fitted",
                ));
            }
            Support::Between(low, high) => [low, high].map(constant),
            Support::UnitInterval => [0.0, 1.0],
            Support::Real => [f64::NEG_INFINITY, f64::INFINITY],
            _ => [0.0, f64::INFINITY],
        };
        let [least, most] = range.ends();
        let unknown = Self {
            name: name.clone(),
            index,
            is_truncated: low < least || high > most,
            family: prior.family.clone(),
            ends: [low.max(least), high.min(most)],
        };
        let outputs = Outputs {
            summaries: vec![unknown.draw(), unknown.log_density(column(0))],
            ..Outputs::default()
        };
        outputs.cut()?;
        match unknown.ends[0] < unknown.ends[1] {
            true => Ok(unknown),
            false => Err(refuse(&format!(
                "has no mass {range}, where the parameter must be"
            ))),
        }
    }

    /// A draw from the whole prior, which may lie outside the parameter's range.
    pub fn draw(&self) -> Real {
        faults::draw(&*self.family, &self.subject())[0]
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

    pub fn unconstrain(&self, value: Real) -> Real {
        self.transform().unconstrain(&[value])[0]
    }

    /// The prior's log-density of the value at a coordinate.
    pub fn log_density(&self, free: Real) -> Real {
        faults::log_density(&*self.family, &self.subject(), &vec![self.constrain(free)])
    }

    /// The term that turns the value's log-density into the coordinate's.
    pub fn log_jacobian(&self, free: Real) -> Real {
        self.transform().constrain(&[free]).log_jacobian
    }

    fn subject(&self) -> String {
        format!("the prior of `{}`", self.name)
    }

    fn transform(&self) -> Transform {
        let [low, high] = self.ends.map(Real::from);
        Transform::onto(Support::Between(low, high), |end| end)
    }
}
