//! Rounded, censored and truncated observations in whole runs.

use smc::prelude::*;

use crate::support::{
    assert_log_likelihood, assert_refused, assert_same_bits, assert_unbiased, bootstrap, engines,
};

/// The limit of 0.5 stands for a censored value.
const CENSORED: [f64; 5] = [1.4, 0.5, 0.9, 0.5, 2.0];
/// By quadrature over mu.
const LOG_EVIDENCE: f64 = -7.46556;

fn constant_level() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let mu = m.state("mu", Normal::new(0.0, 3.0));
        let mu = m.transition(mu, mu.previous());
        m.observe("y", Normal::new(mu, 1.0).censored_below(0.5));
    });
    model.unwrap()
}

#[test]
fn a_censored_normal_has_its_exact_likelihood() {
    let filter = bootstrap(&constant_level())
        .particles(4000)
        .replicates(32)
        .seed(1);
    for engine in engines() {
        for method in [FilterMethod::Bootstrap, FilterMethod::Twisted] {
            let run = filter
                .clone()
                .method(method)
                .run(&engine, &CENSORED)
                .unwrap();
            assert_log_likelihood(&run, 0.05, LOG_EVIDENCE);
        }
    }
    assert_refused(
        filter.run(&Engine::cpu(), &[1.4, 0.0]),
        &["`y`", "below the limit of 0.5"],
    );
}

#[test]
fn hmc_gives_the_same_evidence_with_the_limit_as_a_covariate() {
    let model = BayesModel::build(|m| {
        let mu = m.unknown("mu", Normal::new(0.0, 3.0));
        m.observe(
            "y",
            Normal::new(mu, 1.0).censored_below(m.covariate("limit")),
        );
    });
    let sampler = SmcSampler::new(&model.unwrap())
        .mcmc(McmcMove::Hmc)
        .particles(1000);
    let rows = CENSORED.map(|y| [y, 0.5]);
    let ratio = |seed| {
        let posterior = sampler
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &rows)
            .unwrap();
        (posterior.log_evidence() - LOG_EVIDENCE).exp()
    };
    assert_unbiased((0..16).map(ratio), 1.0);
    assert_refused(
        sampler.run(&Engine::cpu(), &[[0.4, 0.5]]),
        &["beyond its censoring limit"],
    );
}

#[test]
fn costly_forms_are_simulated_and_weighed_to_the_same_bits_on_every_backend() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Gamma::new(2.5, 1.0).truncated(9.0, f64::INFINITY));
        let x = m.transition(
            x,
            x.previous() + (0.1 * x.previous()).erf() - x.previous().erfc(),
        );
        let report = Normal::new(x, x).rounded().censored_below(0.0);
        m.observe("report", report.with_tolerance(1e-18));
        m.observe("capped", NegativeBinomial::new(x, 3.0).censored_above(8.0));
    });
    let model = model.unwrap();
    let simulated = simulate(&model, &Engine::cpu(), 12, 1).unwrap();
    let filter = bootstrap(&model).particles(100).seed(1);
    assert_same_bits(|engine| {
        let run = filter.run(engine, &simulated.observations()).unwrap();
        (run.log_likelihood(), run.filtered().clone())
    });
}
