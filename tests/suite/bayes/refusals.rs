//! Wrong models, settings and data are refused by name.

use smc::prelude::*;

use super::conjugate::{cases, regression};
use crate::support::assert_refused;

#[test]
fn wrong_models_are_refused() {
    let standard = |m: &BayesBuilder| m.unknown("x", Normal::new(0.0, 1.0));
    let refused =
        |part, define: &dyn Fn(&BayesBuilder)| assert_refused(BayesModel::build(define), &[part]);
    refused("no unknown", &|m| m.log_weight(1.0));
    refused("no likelihood", &|m| _ = standard(m));
    refused("must be continuous", &|m| {
        m.log_weight(m.unknown("k", Poisson::new(1.0)))
    });
    refused("given twice", &|m| m.log_weight(standard(m) + standard(m)));
    refused("more than 4000", &|m| {
        m.log_weight(m.unknowns("x", vec![Normal::new(0.0, 1.0); 4001])[0])
    });
    refused("a prior uses the data", &|m| {
        m.log_weight(m.unknown("x", Normal::new(m.covariate("c"), 1.0)))
    });
    refused("likelihood uses a draw", &|m| {
        m.log_weight(m.draw(Normal::new(standard(m), 1.0)))
    });
    refused("derived quantity uses the data", &|m| {
        m.derived("d", m.observe("y", Normal::new(standard(m), 1.0)))
    });
    refused("not an unknown", &|m| {
        let x = standard(m);
        m.log_weight(x);
        m.propose("p", [(2.0 * x, x)], 0.0);
    });
}

#[test]
fn wrong_settings_are_refused() {
    let sampler = || SmcSampler::new(&regression()).particles(64);
    let refused =
        |sampler: SmcSampler, part| assert_refused(sampler.run(&Engine::cpu(), &cases(5)), &[part]);
    refused(sampler().particles(0), "number of particles");
    refused(sampler().replicates(0), "number of replicates");
    refused(sampler().chain_length(0), "chain length");
    refused(sampler().sweeps(0), "number of sweeps");
    refused(sampler().particles(1 << 30).replicates(4096), "GiB");
    refused(sampler().tempering(Tempering::Ess(1.0)), "strictly between");
    refused(
        sampler().tempering(Tempering::ConditionalEss(f64::NAN)),
        "strictly between",
    );
    for exponents in [
        vec![],
        vec![0.5],
        vec![0.0, 1.0],
        vec![0.6, 0.5, 1.0],
        vec![f64::NAN, 1.0],
    ] {
        refused(
            sampler().tempering(Tempering::Fixed(exponents)),
            "must rise",
        );
    }
    refused(
        sampler()
            .method(SmcMethod::Ibis)
            .tempering(Tempering::Fixed(vec![1.0])),
        "IBIS",
    );
    refused(sampler().mcmc(McmcMove::blocks(&[&["bet"]])), "`bet`");
    refused(
        sampler().mcmc(McmcMove::blocks(&[&["beta"], &["beta[1]"]])),
        "listed twice",
    );
}

#[test]
fn wrong_data_are_refused_by_row_and_column() {
    let sampler = SmcSampler::new(&models::logistic(&["x"]).unwrap()).particles(64);
    assert_refused(
        sampler.run(&Engine::cpu(), &[[1.0, 0.5], [3.0, 0.5]]),
        &["row 2", "response", "3"],
    );
    assert_refused(
        sampler.run(&Engine::cpu(), &[[1.0, f64::INFINITY]]),
        &["row 1", "column of x"],
    );
    assert_refused(sampler.run(&Engine::cpu(), &[1.0, 0.0]), &["column"]);
    let prior = sampler.run(&Engine::cpu(), super::NO_DATA).unwrap();
    assert_eq!(prior.log_evidence(), 0.0);
}
