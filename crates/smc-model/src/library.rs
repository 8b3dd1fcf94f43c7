//! Each scalar distribution's sampler and log-density as functions, for hand-written kernels.

use smc_core::Result;
use smc_core::graph::{Function, Op, Outputs, Program};

use crate::recorder::Session;
use crate::*;

type Constructor = fn(&[Real]) -> Box<dyn Distribution<Value = Real>>;

macro_rules! families {
    ($($name:literal: $family:ident($($argument:ident),*),)*) => {
        const FAMILIES: &[(&str, &[&str], Constructor)] = &[$((
            $name,
            &[$(stringify!($argument)),*],
            |arguments| {
                let mut arguments = arguments.iter().copied();
                $(let $argument = arguments.next().expect("there is one for each name");)*
                Box::new($family::new($($argument),*))
            },
        ),)*];
    };
}

families! {
    "bernoulli": Bernoulli(p),
    "beta": Beta(alpha, beta),
    "beta_binomial": BetaBinomial(n, alpha, beta),
    "binomial": Binomial(n, p),
    "cauchy": Cauchy(location, scale),
    "exponential": Exponential(rate),
    "gamma": Gamma(shape, rate),
    "half_cauchy": HalfCauchy(scale),
    "half_normal": HalfNormal(scale),
    "half_student_t": HalfStudentT(scale, df),
    "inverse_gamma": InverseGamma(shape, scale),
    "laplace": Laplace(location, scale),
    "log_normal": LogNormal(log_mean, log_sd),
    "negative_binomial": NegativeBinomial(mean, size),
    "normal": Normal(mean, sd),
    "poisson": Poisson(mean),
    "student_t": StudentT(location, scale, df),
    "truncated_normal": TruncatedNormal(mean, sd, low, high),
    "uniform": Uniform(low, high),
    "von_mises": VonMises(mean, concentration),
    "weibull": Weibull(shape, scale),
    "wrapped_normal": WrappedNormal(mean, sd),
}

/// `NAME(arguments)` draws, and `NAME_log_density(x, arguments)` is -inf outside the support. Both
/// give NaN for an argument out of range.
pub fn distribution_library() -> Result<Vec<Function>> {
    let mut functions = Vec::new();
    for &(name, arguments, make) in FAMILIES {
        functions.push(function(name.to_owned(), arguments.to_vec(), |values| {
            faults::draw(&*make(values), name)
        })?);
        let parameters = [&["x"], arguments].concat();
        functions.push(function(
            format!("{name}_log_density"),
            parameters,
            |values| faults::log_density(&*make(&values[1..]), name, &values[0]),
        )?);
    }
    Ok(functions)
}

fn function(
    name: String,
    parameters: Vec<&'static str>,
    body: impl FnOnce(&[Real]) -> Real,
) -> Result<Function> {
    let session = Session::start();
    let columns = (0..parameters.len() as u32).map(|k| Real::input(Op::Column(k)));
    let result = body(&Vec::from_iter(columns));
    let mut recording = session.finish();
    let outputs = Outputs {
        summaries: vec![recording.value(result)],
        ..Outputs::default()
    };
    let program = Program::new(recording.graph, outputs)?;
    Ok(Function {
        name,
        parameters,
        program,
    })
}
