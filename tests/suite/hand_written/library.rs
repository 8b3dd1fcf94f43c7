//! The random numbers and distributions that hand-written kernels are given.

use rand::Rng;
use smc::cl::{InitializeCL, StateCL};
use smc::prelude::*;
use statrs::distribution::{self as oracle, Continuous, Discrete};
use statrs::statistics::Distribution;

use super::try_build;
use crate::support::{PRECISIONS, assert_unbiased, opencl, rounding};

/// A name, its arguments, and its mean, variance and log-density at 1.
fn cases() -> Vec<(&'static str, &'static str, [f64; 3])> {
    fn continuous(law: impl Distribution<f64> + Continuous<f64, f64>) -> [f64; 3] {
        [
            law.mean().unwrap(),
            law.variance().unwrap(),
            law.ln_pdf(1.0),
        ]
    }
    fn discrete(law: impl Distribution<f64> + Discrete<u64, f64>) -> [f64; 3] {
        [law.mean().unwrap(), law.variance().unwrap(), law.ln_pmf(1)]
    }
    vec![
        (
            "bernoulli",
            "0.25f",
            discrete(oracle::Bernoulli::new(0.25).unwrap()),
        ),
        (
            "binomial",
            "100, 0.25f",
            discrete(oracle::Binomial::new(0.25, 100).unwrap()),
        ),
        (
            "exponential",
            "2",
            continuous(oracle::Exp::new(2.0).unwrap()),
        ),
        (
            "gamma",
            "0.5f, 2",
            continuous(oracle::Gamma::new(0.5, 2.0).unwrap()),
        ),
        (
            "inverse_gamma",
            "9, 2",
            continuous(oracle::InverseGamma::new(9.0, 2.0).unwrap()),
        ),
        (
            "laplace",
            "3, 2",
            continuous(oracle::Laplace::new(3.0, 2.0).unwrap()),
        ),
        ("half_normal", "1", continuous(oracle::Chi::new(1).unwrap())),
        (
            "truncated_normal",
            "0, 1, 0, INFINITY",
            continuous(oracle::Chi::new(1).unwrap()),
        ),
        (
            "negative_binomial",
            "6, 2",
            [
                6.0,
                24.0,
                oracle::NegativeBinomial::new(2.0, 0.25).unwrap().ln_pmf(1),
            ],
        ),
        (
            "log_normal",
            "1, 0.25f",
            continuous(oracle::LogNormal::new(1.0, 0.25).unwrap()),
        ),
        (
            "normal",
            "3, 2",
            continuous(oracle::Normal::new(3.0, 2.0).unwrap()),
        ),
        (
            "weibull",
            "2, 3",
            continuous(oracle::Weibull::new(2.0, 3.0).unwrap()),
        ),
        // Each of the five counts is as likely as any other.
        ("beta_binomial", "4, 1, 1", [2.0, 2.0, 0.2f64.ln()]),
        ("poisson", "3", discrete(oracle::Poisson::new(3.0).unwrap())),
        (
            "student_t",
            "2, 3, 12",
            continuous(oracle::StudentsT::new(2.0, 3.0, 12.0).unwrap()),
        ),
        (
            "uniform",
            "-1, 3",
            continuous(oracle::Uniform::new(-1.0, 3.0).unwrap()),
        ),
    ]
}

fn evaluate(state: &mut StateCL, expressions: &[String]) -> smc::ndarray::Array2<f64> {
    let lines = expressions
        .iter()
        .enumerate()
        .map(|(k, value)| format!("SMC_STATE(p, {k}) = {value};\n"));
    let body: String = lines.collect();
    let source = format!("__kernel void evaluate(SMC_PARAMETERS) {{ SMC_PARTICLE(p);\n{body}}}");
    try_build(state, &source, "").unwrap();
    smc::Initialize::initialize(&mut InitializeCL::new("evaluate"), state).unwrap();
    state.read(0).unwrap()
}

#[test]
fn every_distribution_draws_and_has_its_density() {
    let Some(opencl) = opencl() else { return };
    let uses = |(name, arguments, _): &(&str, &str, _)| {
        [
            format!("smc_{name}(p, {arguments})"),
            format!("smc_{name}_log_density(1, {arguments})"),
        ]
    };
    let mut expressions: Vec<String> = cases().iter().flat_map(uses).collect();
    let edges = [
        "poisson_log_density(2.5f, 3)",
        "gamma_log_density(-1, 2, 2)",
        "normal(p, 0, -1)",
        "gamma(p, NAN, 1)",
    ];
    expressions.extend(edges.map(|call| format!("smc_{call}")));
    for precision in PRECISIONS {
        let opencl = opencl.clone().with_precision(precision);
        let values = evaluate(
            &mut StateCL::new(&opencl, 50_000, expressions.len()).unwrap(),
            &expressions,
        );
        for (k, (_, _, [mean, variance, log_density])) in cases().into_iter().enumerate() {
            let draws = values.column(2 * k);
            assert_unbiased(draws.to_vec(), mean);
            assert_unbiased(draws.mapv(|x| (x - mean).powi(2)), variance);
            // The oracle's own error is about 1e-13.
            let tolerance = rounding(&opencl).max(1e-12);
            approx::assert_relative_eq!(
                values[[0, 2 * k + 1]],
                log_density,
                max_relative = tolerance
            );
        }
        let edges = &values.row(0).to_vec()[2 * cases().len()..];
        assert!(edges[..2] == [f64::NEG_INFINITY; 2] && edges[2].is_nan() && edges[3].is_nan());
    }
}

#[test]
fn a_kernel_and_a_closure_get_the_same_words() {
    let Some(opencl) = opencl() else { return };
    let words = vec!["smc_random_word(p)".to_owned(); 6];
    let in_kernel = evaluate(&mut StateCL::new(&opencl, 100, 6).unwrap(), &words);
    let mut states = StateMatrix::new(&Cpu::new(), 100, 6).unwrap();
    states
        .update(|state, rng| state.fill_with(|| rng.next_u32().into()))
        .unwrap();
    assert_eq!(states.view(0).unwrap(), in_kernel);
}
