//! The prior of a state-space model's parameter.

use std::sync::Arc;
use std::{array, fmt, str::FromStr};

use smc_core::{Error, Result};

use crate::derive::parameter;
use crate::distributions::family::{Family, flatten};
use crate::real::Source;
use crate::recorder::Session;
use crate::*;

/// Each family that can be read from text, with its arguments.
const FAMILIES: [&str; 15] = [
    "normal(mean,sd)",
    "lognormal(log_mean,log_sd)",
    "halfnormal(scale)",
    "halfcauchy(scale)",
    "halfstudentt(scale,df)",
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

/// Makes a prior's distribution from the values of its parents.
type Build = dyn Fn(&[Real]) -> Family + Send + Sync;

/// What is believed of a parameter before the data: any continuous scalar [`Distribution`]. It converts
/// from one with constant arguments, or parses from text such as `lognormal(5,1)`. Its arguments may be
/// other parameters, as in `normal(mu,tau)` or through [`given`](Self::given).
#[derive(Clone)]
pub struct Prior {
    parents: Vec<String>,
    build: Arc<Build>,
    description: String,
}

impl<D: Distribution<Value = Real>> From<D> for Prior {
    fn from(distribution: D) -> Self {
        let family = flatten(distribution);
        Self::new(Vec::new(), Arc::new(move |_| family.clone()))
    }
}

impl Prior {
    /// A prior that depends on the parameters of these names, whether they are fitted or fixed.
    ///
    /// ```
    /// use smc_model::{LogNormal, Prior};
    ///
    /// let prior = Prior::given(["obs_sd"], |[obs_sd]| LogNormal::new(obs_sd.ln(), 0.5));
    /// assert_eq!(prior.parents(), ["obs_sd"]);
    /// ```
    pub fn given<const N: usize, D: Distribution<Value = Real>>(
        parents: [&str; N],
        distribution: impl Fn([Real; N]) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::given_list(parents.map(str::to_owned).into(), move |values| {
            distribution(array::from_fn(|k| values[k]))
        })
    }

    /// As [`given`](Self::given), for any number of parents.
    #[doc(hidden)]
    pub fn given_list<D: Distribution<Value = Real>>(
        parents: Vec<String>,
        distribution: impl Fn(&[Real]) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            parents,
            Arc::new(move |values| flatten(distribution(values))),
        )
    }

    /// The names of the parameters on which it depends.
    pub fn parents(&self) -> &[String] {
        &self.parents
    }

    /// Such as `LogNormal(5, 1)` or `Normal(mu, 2)`, however it was written.
    #[doc(hidden)]
    pub fn with_arguments(&self) -> String {
        let _session = Session::start();
        let parents = Vec::from_iter((0..self.parents.len()).map(parameter));
        let text = |argument: Real| {
            let is_it = |parent: &Real| match (parent.0, argument.0) {
                (Source::Node(_, one), Source::Node(_, other)) => one == other,
                _ => false,
            };
            match (argument.as_constant(), parents.iter().position(is_it)) {
                (Some(number), _) => number.to_string(),
                (None, Some(k)) => self.parents[k].clone(),
                (None, None) => format!("f({})", self.parents.join(", ")),
            }
        };
        let family = self.family(&parents);
        let arguments = Vec::from_iter(family.arguments().into_iter().map(text));
        format!("{}({})", family.name(), arguments.join(", "))
    }

    /// Its distribution, given a value for each parent.
    pub(crate) fn family(&self, parents: &[Real]) -> Family {
        (self.build)(parents)
    }

    fn new(parents: Vec<String>, build: Arc<Build>) -> Self {
        let mut prior = Self {
            parents,
            build,
            description: String::new(),
        };
        prior.description = prior.with_arguments();
        prior
    }
}

/// The text that it was parsed from, or else its family and arguments: `LogNormal(5, 1)`.
impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.description)
    }
}

impl fmt::Debug for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Prior").field(&self.description).finish()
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
        let name = name.to_lowercase().replace([' ', '-', '_'], "");
        let arguments = Vec::from_iter(arguments.split(',').map(str::trim));
        let numbers = Vec::from_iter(arguments.iter().map(|text| text.parse::<f64>().ok()));
        let named = (arguments.iter().zip(&numbers)).filter(|(_, number)| number.is_none());
        let parents = Vec::from_iter(named.map(|(name, _)| name.to_string()));
        let is_name = |text: &String| {
            text.starts_with(|first: char| first.is_alphabetic() || first == '_')
                && !text.contains(['(', ')'])
        };
        let is_known = named_family(&name, &vec![1.0.into(); numbers.len()]).is_some();
        if !is_known || !parents.iter().all(is_name) {
            return Err(unknown());
        }
        let build = move |values: &[Real]| {
            let mut values = values.iter().copied();
            let real = |number: &Option<f64>| number.map(Real::from).or_else(|| values.next());
            let arguments = Vec::from_iter(numbers.iter().filter_map(real));
            named_family(&name, &arguments).expect("the name and the count have been checked")
        };
        Ok(Self {
            parents,
            build: Arc::new(build),
            description: text.trim().to_owned(),
        })
    }
}

fn named_family(name: &str, arguments: &[Real]) -> Option<Family> {
    Some(match (name, arguments) {
        ("normal", &[a, b]) => flatten(Normal::new(a, b)),
        ("lognormal", &[a, b]) => flatten(LogNormal::new(a, b)),
        ("halfcauchy", &[a]) => flatten(HalfCauchy::new(a)),
        ("halfstudentt", &[a, b]) => flatten(HalfStudentT::new(a, b)),
        ("halfnormal", &[a]) => flatten(HalfNormal::new(a)),
        ("truncatednormal", &[a, b, c, d]) => flatten(TruncatedNormal::new(a, b, c, d)),
        ("uniform", &[a, b]) => flatten(Uniform::new(a, b)),
        ("beta", &[a, b]) => flatten(Beta::new(a, b)),
        ("gamma", &[a, b]) => flatten(Gamma::new(a, b)),
        ("inversegamma", &[a, b]) => flatten(InverseGamma::new(a, b)),
        ("exponential", &[a]) => flatten(Exponential::new(a)),
        ("weibull", &[a, b]) => flatten(Weibull::new(a, b)),
        ("cauchy", &[a, b]) => flatten(Cauchy::new(a, b)),
        ("laplace", &[a, b]) => flatten(Laplace::new(a, b)),
        ("studentt", &[a, b, c]) => flatten(StudentT::new(a, b, c)),
        _ => return None,
    })
}
