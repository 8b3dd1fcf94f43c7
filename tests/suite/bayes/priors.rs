//! Each kind of support has the right transform and Jacobian.

use smc::Warning;
use smc::prelude::*;
use statrs::function::gamma::ln_gamma;

use super::{NO_DATA, assert_means, assert_posterior, runs};

/// With a flat likelihood, moves of the wrong density would leave the prior.
#[test]
fn moves_keep_every_kind_of_prior() {
    let model = BayesModel::build(|m| {
        m.unknown("positive", Gamma::new(3.0, 2.0));
        m.unknown("proportion", Beta::new(2.0, 6.0));
        m.unknown("above", TruncatedNormal::new(1.0, 1.0, 1.0, f64::INFINITY));
        m.unknown(
            "below",
            TruncatedNormal::new(1.0, 1.0, f64::NEG_INFINITY, 1.0),
        );
        let end = m.unknown("end", Uniform::new(2.0, 4.0));
        m.unknown("inside", Uniform::new(-1.0, end));
        m.unknown("w", Dirichlet::new([1.0, 2.0, 5.0]));
        m.unknown(
            "pair",
            MultivariateNormal::new([1.0, -1.0], [[1.0, 0.5], [0.5, 1.0]]),
        );
        m.unknown("sorted", Sorted::new(Normal::new(0.0, 1.0), 2));
        m.log_weight(0.0 * end);
    });
    let (model, half) = (model.unwrap(), (2.0 / std::f64::consts::PI).sqrt());
    let means = [
        ("positive", 1.5),
        ("proportion", 0.25),
        ("above", 1.0 + half),
        ("below", 1.0 - half),
        ("end", 3.0),
        ("inside", 1.0),
        ("w[1]", 0.125),
        ("w[3]", 0.625),
        ("pair[2]", -1.0),
        ("sorted[2]", half / 2f64.sqrt()),
    ];
    for (mcmc, sweeps, precision) in [
        (McmcMove::RandomWalk, 60, Precision::F32),
        (McmcMove::Hmc, 5, Precision::F64),
    ] {
        let sampler = SmcSampler::new(&model)
            .method(SmcMethod::Tempering)
            .mcmc(mcmc)
            .sweeps(sweeps)
            .particles(2000)
            .replicates(1);
        let runs = runs(&sampler, &Engine::cpu().with_precision(precision), NO_DATA);
        assert!(runs[0].history().acceptance[0].rate[1] > 0.05);
        assert_means(&runs, &means);
    }
}

#[test]
fn a_simplex_gives_the_dirichlet_multinomial() {
    let model = BayesModel::build(|m| {
        _ = m.observe(
            "y",
            Categorical::new(m.unknown("w", Dirichlet::new([0.5, 1.0, 2.0]))),
        )
    });
    let data = [vec![0.0; 9], vec![1.0; 1], vec![2.0; 4]].concat();
    let log_beta =
        |alphas: [f64; 3]| alphas.map(ln_gamma).iter().sum::<f64>() - ln_gamma(alphas.iter().sum());
    let runs = runs(
        &SmcSampler::new(&model.unwrap()).particles(4096),
        &Engine::cpu(),
        &data,
    );
    assert_posterior(
        &runs,
        log_beta([9.5, 2.0, 6.0]) - log_beta([0.5, 1.0, 2.0]),
        &[("w[1]", 9.5 / 17.5), ("w[3]", 6.0 / 17.5)],
    );
}

#[test]
fn a_vague_gamma_prior_is_exact_even_below_the_least_number() {
    let define = |m: &BayesBuilder| {
        _ = m.observe(
            "y",
            Poisson::new(m.unknown("rate", Gamma::new(0.001, 0.001))),
        )
    };
    let sampler = SmcSampler::new(&BayesModel::build(define).unwrap()).particles(16_384);
    let (shape, rate) = (5.001, 2.001f64);
    let log_evidence =
        0.001 * 0.001f64.ln() - ln_gamma(0.001) + ln_gamma(shape) - shape * rate.ln() - 12f64.ln();
    let runs = runs(&sampler, &Engine::cpu(), &[2.0, 3.0]);
    assert_posterior(&runs, log_evidence, &[("rate", shape / rate)]);
    assert!(runs[0].warnings().is_empty());

    for precision in [Precision::F32, Precision::F64] {
        let (model, engine) = (
            BayesModel::build(define).unwrap(),
            Engine::cpu().with_precision(precision),
        );
        let zeros = super::runs(&SmcSampler::new(&model), &engine, &[0.0; 3]);
        assert_posterior(&zeros, 0.001 * (0.001f64 / 3.001).ln(), &[]);
        assert!(zeros[0].warnings().is_empty(), "{:?}", zeros[0]);
    }
}

#[test]
fn a_posterior_at_the_edge_of_the_precision_gets_a_warning() {
    let model = BayesModel::build(|m| {
        let shape = m.unknown("shape", Uniform::new(0.001, 0.002));
        m.observe(
            "y",
            Poisson::new(m.unknown("rate", Gamma::new(shape, 0.001))),
        );
    });
    let sampler = SmcSampler::new(&model.unwrap()).particles(16_384).seed(1);
    let run = sampler.run(&Engine::cpu(), &[0.0]).unwrap();
    assert!(
        matches!(&run.warnings()[..], [Warning::AtEdge { name, .. }] if name == "rate"),
        "{run:?}"
    );
}

/// The answers are by quadrature over tau, with the means integrated out.
#[test]
fn eight_schools_match_quadrature() {
    let data = [
        [28.0, 15.0],
        [8.0, 10.0],
        [-3.0, 16.0],
        [7.0, 11.0],
        [-1.0, 9.0],
        [1.0, 11.0],
        [18.0, 10.0],
        [12.0, 18.0],
    ];
    let model = BayesModel::build(|m| {
        let (mu, tau) = (
            m.unknown("mu", Normal::new(0.0, 5.0)),
            m.unknown("tau", HalfNormal::new(5.0)),
        );
        let z = m.unknowns("z", [Normal::new(0.0, 1.0); 8]);
        m.observe(
            "y",
            Normal::new(mu + tau * m.row().choose(z), m.covariate("sd")),
        );
    });
    let (mut evidence, mut tau_sum, mut mu_sum, width) = (0.0, 0.0, 0.0, 0.01);
    for tau in (0..5000).map(|k| (f64::from(k) + 0.5) * width) {
        let sum = |term: fn(f64, f64) -> f64| {
            data.iter()
                .map(|&[y, sd]| term(y, sd * sd + tau * tau))
                .sum::<f64>()
        };
        let (precision, shift) = (1.0 / 25.0 + sum(|_, v| 1.0 / v), sum(|y, v| y / v));
        let deviance = sum(|y, v| y * y / v + (std::f64::consts::TAU * v).ln())
            + (25.0 * precision).ln()
            - shift * shift / precision;
        let mass = width
            * (2.0 / std::f64::consts::PI / 25.0).sqrt()
            * (-0.5 * (deviance + tau * tau / 25.0)).exp();
        (evidence, tau_sum, mu_sum) = (
            evidence + mass,
            tau_sum + mass * tau,
            mu_sum + mass * shift / precision,
        );
    }
    let model = model.unwrap();
    for mcmc in [McmcMove::RandomWalk, McmcMove::Hmc] {
        let runs = runs(
            &SmcSampler::new(&model).mcmc(mcmc).particles(4096),
            &Engine::cpu(),
            &data,
        );
        assert_posterior(
            &runs,
            evidence.ln(),
            &[("tau", tau_sum / evidence), ("mu", mu_sum / evidence)],
        );
    }
}
