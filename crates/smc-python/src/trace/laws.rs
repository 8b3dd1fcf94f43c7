//! Distributions, by their names in Rust.

use std::sync::Arc;

use serde::Deserialize;
use smc::prelude::*;
use smc::{Error, Result};
use smc_model::derive::{Family, flatten};

use super::instructions::Operand;
use super::replay::Slot;

pub type Scalar = Arc<dyn Distribution<Value = Real>>;

#[derive(Clone, Deserialize)]
pub enum Law {
    /// Each argument is a list, which for a number has one item.
    Family(String, Vec<Vec<Operand>>),
    /// A method of `Univariate`. A tolerance may be followed by the conditions that rule it out.
    Form(String, Box<Law>, Vec<Operand>),
    Mixture(Vec<(Operand, Law)>),
    Sorted(Box<Law>, usize),
}

/// The slot of each operand.
pub type Lookup<'a, 'm> = &'a dyn Fn(Operand) -> Option<Slot<'m>>;

fn reals(operands: &[Operand], slot: Lookup) -> Option<Vec<Real>> {
    operands
        .iter()
        .map(|&operand| slot(operand)?.real())
        .collect()
}

impl Law {
    /// None if it is a vector's.
    pub fn scalar(&self, slot: Lookup) -> Option<Scalar> {
        match self {
            Self::Family(name, arguments) => {
                scalar_family(name, &reals(&arguments.concat(), slot)?)
            }
            Self::Form(name, law, arguments) => form(name, law.scalar(slot)?, arguments, slot),
            Self::Mixture(parts) => Some(Arc::new(Self::mixture(parts, slot, Self::scalar)?)),
            Self::Sorted(..) => None,
        }
    }

    /// None if it is a number's.
    pub fn vector(&self, slot: Lookup) -> Option<Family> {
        match self {
            Self::Family(name, arguments) => {
                let arguments: Vec<_> = arguments
                    .iter()
                    .map(|argument| reals(argument, slot))
                    .collect::<Option<_>>()?;
                vector_family(name, &Vec::from_iter(arguments.iter().map(Vec::as_slice)))
            }
            Self::Mixture(parts) => Some(Arc::new(Self::mixture(parts, slot, Self::vector)?)),
            Self::Sorted(each, count) => Some(Arc::new(Sorted::new(each.scalar(slot)?, *count))),
            Self::Form(..) => None,
        }
    }

    /// `observe` treats a large one in a way of its own, which it knows by the type.
    pub fn multivariate_normal(&self, slot: Lookup) -> Option<MultivariateNormal> {
        match self {
            Self::Family(name, arguments) if name == "MultivariateNormal" => {
                let (mean, covariance) = (
                    reals(arguments.first()?, slot)?,
                    reals(arguments.get(1)?, slot)?,
                );
                Some(MultivariateNormal::new(
                    &mean,
                    covariance.chunks(mean.len().max(1)),
                ))
            }
            _ => None,
        }
    }

    fn mixture<D: Distribution>(
        parts: &[(Operand, Self)],
        slot: Lookup,
        build: fn(&Self, Lookup) -> Option<D>,
    ) -> Option<Mixture<D::Value>> {
        let parts = parts
            .iter()
            .map(|(weight, law)| Some((slot(*weight)?.real()?, build(law, slot)?)));
        Some(Mixture::new(parts.collect::<Option<Vec<_>>>()?))
    }
}

fn scalar_family(name: &str, arguments: &[Real]) -> Option<Scalar> {
    macro_rules! families {
        ($arguments:tt $call:tt: $($family:ident)*) => {
            match (name, arguments) {
                $((stringify!($family), &$arguments) => return Some(Arc::new($family::new $call)),)*
                _ => {}
            }
        };
    }
    families!([a](a): Bernoulli Exponential HalfCauchy HalfNormal Poisson);
    families!([a, b](a, b): Beta Binomial Cauchy Gamma GammaNoise HalfStudentT InverseGamma Laplace LogNormal NegativeBinomial
        Normal Uniform VonMises Weibull WrappedNormal);
    families!([a, b, c](a, b, c): BetaBinomial StudentT);
    families!([a, b, c, d](a, b, c, d): TruncatedNormal);
    match (name, arguments) {
        ("Bernoulli.from_logit", &[logit]) => Some(Arc::new(Bernoulli::from_logit(logit))),
        ("Categorical", weights) => Some(Arc::new(Categorical::new(weights))),
        _ => None,
    }
}

fn vector_family(name: &str, arguments: &[&[Real]]) -> Option<Family> {
    Some(match (name, arguments) {
        ("Dirichlet", &[concentrations]) => Arc::new(Dirichlet::new(concentrations)),
        ("Multinomial", &[&[n], weights]) => Arc::new(Multinomial::new(n, weights)),
        ("MultivariateNormal", &[mean, covariance]) => Arc::new(MultivariateNormal::new(
            mean,
            covariance.chunks(mean.len().max(1)),
        )),
        ("MultivariateStudentT", &[location, scale, &[df]]) => Arc::new(MultivariateStudentT::new(
            location,
            scale.chunks(location.len().max(1)),
            df,
        )),
        ("EulerMultinomial", &[&[n], rates, &[dt]]) => {
            // The number of exits is part of the type.
            macro_rules! with_exits {
                ($($count:literal)*) => {
                    match rates.len() {
                        $($count => flatten(EulerMultinomial::<$count>::new(n, <[Real; $count]>::try_from(rates).ok()?, dt)),)*
                        _ => return None,
                    }
                };
            }
            with_exits!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
        }
        _ => return None,
    })
}

fn form(name: &str, law: Scalar, operands: &[Operand], slot: Lookup) -> Option<Scalar> {
    let real = |k: usize| slot(*operands.get(k)?)?.real();
    Some(match name {
        "rounded" => Arc::new(law.rounded()),
        "censored_below" => Arc::new(law.censored_below(real(0)?)),
        "censored_above" => Arc::new(law.censored_above(real(0)?)),
        "truncated" => Arc::new(law.truncated(real(0)?, real(1)?)),
        "zero_inflated" => Arc::new(law.zero_inflated(real(0)?)),
        "with_tolerance" => {
            let tolerant = law.with_tolerance(real(0)?);
            Arc::new(operands[1..].iter().try_fold(tolerant, |law, &condition| {
                Some(law.ruled_out_if(slot(condition)?.condition()?))
            })?)
        }
        _ => return None,
    })
}

/// The prior of a state-space model's parameter.
#[derive(Deserialize)]
pub enum PriorSpec {
    /// As the command's `--prior` takes it.
    Text(String),
    /// Slot k is the k-th of these parameters.
    Given(Vec<String>, Law),
}

impl PriorSpec {
    pub fn build(&self) -> Result<Prior> {
        let (parents, law) = match self {
            Self::Text(text) => return text.parse(),
            Self::Given(parents, law) => (parents.clone(), law.clone()),
        };
        let build = move |values: &[Real]| {
            law.scalar(&|operand| match operand {
                Operand::Slot(parent) => values.get(parent).copied().map(Slot::Real),
                Operand::Constant(number) => Some(Slot::Constant(number.0)),
            })
        };
        build(&vec![1.0.into(); parents.len()])
            .ok_or_else(|| Error::setting("prior", "it must be the distribution of one number"))?;
        Ok(Prior::given_list(parents, move |values| {
            build(values).expect("it has been built once")
        }))
    }
}
