//! Each distribution against an independent oracle, on every engine.

mod bad_arguments;
mod compartments;
mod densities;
mod draws;
mod forms;
mod vectors;

use smc::prelude::*;
use smc::{Error, Result};

use crate::support::bootstrap;

/// A distribution whose arguments are parameters, so that a device compiles it once.
struct Subject(StateSpaceModel);

impl Subject {
    fn new<D: Distribution<Value = Real> + Clone>(make: fn([Real; 4]) -> D) -> Self {
        let model = StateSpaceModel::build(|m| {
            // Parameters are finite, so NaN and the infinities are made by dividing by zero.
            let argument = |name| m.parameter(name, 1.0) / m.parameter(&format!("per_{name}"), 1.0);
            let distribution = make(ARGUMENTS.map(argument));
            let x = m.state("x", distribution.clone());
            m.transition(x, x.previous());
            m.observe("y", distribution);
        });
        Self(model.unwrap())
    }

    fn normal() -> Self {
        Self::new(|[a, b, ..]| Normal::new(a, b))
    }

    fn log_normal() -> Self {
        Self::new(|[a, b, ..]| LogNormal::new(a, b))
    }

    fn uniform() -> Self {
        Self::new(|[a, b, ..]| Uniform::new(a, b))
    }

    fn exponential() -> Self {
        Self::new(|[a, ..]| Exponential::new(a))
    }

    fn gamma() -> Self {
        Self::new(|[a, b, ..]| Gamma::new(a, b))
    }

    fn student_t() -> Self {
        Self::new(|[a, b, c, _]| StudentT::new(a, b, c))
    }

    fn bernoulli() -> Self {
        Self::new(|[a, ..]| Bernoulli::new(a))
    }

    fn binomial() -> Self {
        Self::new(|[a, b, ..]| Binomial::new(a, b))
    }

    fn poisson() -> Self {
        Self::new(|[a, ..]| Poisson::new(a))
    }

    fn beta() -> Self {
        Self::new(|[a, b, ..]| Beta::new(a, b))
    }

    fn inverse_gamma() -> Self {
        Self::new(|[a, b, ..]| InverseGamma::new(a, b))
    }

    fn cauchy() -> Self {
        Self::new(|[a, b, ..]| Cauchy::new(a, b))
    }

    fn laplace() -> Self {
        Self::new(|[a, b, ..]| Laplace::new(a, b))
    }

    fn half_normal() -> Self {
        Self::new(|[a, ..]| HalfNormal::new(a))
    }

    fn negative_binomial() -> Self {
        Self::new(|[a, b, ..]| NegativeBinomial::new(a, b))
    }

    fn truncated_normal() -> Self {
        Self::new(|[a, b, c, d]| TruncatedNormal::new(a, b, c, d))
    }

    fn categorical() -> Self {
        Self::new(Categorical::new)
    }

    fn mixture() -> Self {
        Self::new(|[a, b, c, d]| {
            Mixture::new([(a, Normal::new(c, 0.5))]).and(b, Exponential::new(d))
        })
    }

    fn with(&self, arguments: &[f64]) -> StateSpaceModel {
        let mut model = self.0.clone();
        for (name, &value) in ARGUMENTS.iter().zip(arguments) {
            let numerator = if value.is_nan() { 0.0 } else { value.signum() };
            let (numerator, denominator) = if value.is_finite() {
                (value, 1.0)
            } else {
                (numerator, 0.0)
            };
            model.set(name, numerator).unwrap();
            model.set(&format!("per_{name}"), denominator).unwrap();
        }
        model
    }

    fn log_density(&self, engine: &Engine, arguments: &[f64], y: f64) -> Result<f64> {
        let model = self.with(arguments);
        match bootstrap(&model)
            .particles(1)
            .seed(1)
            .moments(false)
            .run(engine, &[y])
        {
            Err(Error::Collapse { .. }) => Ok(f64::NEG_INFINITY),
            run => Ok(run?.log_likelihood()),
        }
    }
}

const ARGUMENTS: [&str; 4] = ["a", "b", "c", "d"];

/// The starting values of a model's one state.
fn starts(engine: &Engine, model: &StateSpaceModel, count: usize, seed: u64) -> Result<Vec<f64>> {
    let filter = bootstrap(model).particles(count).seed(seed);
    let run = filter
        .moments(false)
        .final_particles(true)
        .run(engine, &[f64::NAN])?;
    Ok(run.final_particles()[0].states.column(0).to_vec())
}
