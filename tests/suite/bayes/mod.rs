//! SMC samplers against closed forms and known answers.

mod conjugate;
mod defaults;
mod groups;
mod hard_cases;
mod language;
mod priors;
mod real_data;
mod refusals;
mod rows;

use smc::Posterior;
use smc::prelude::*;

use crate::support::{RUNS, assert_unbiased};

const NO_DATA: &[f64; 0] = &[];

fn runs(
    sampler: &SmcSampler,
    engine: &Engine,
    data: &(impl smc::Series + ?Sized),
) -> Vec<Posterior> {
    let run = |seed| sampler.clone().seed(seed).run(engine, data).unwrap();
    (0..RUNS).map(run).collect()
}

/// Asserts that independent runs average to the evidence, and to some posterior means.
#[track_caller]
fn assert_posterior(runs: &[Posterior], log_evidence: f64, means: &[(&str, f64)]) {
    assert_unbiased(
        runs.iter()
            .map(|run| (run.log_evidence() - log_evidence).exp()),
        1.0,
    );
    assert_means(runs, means);
}

#[track_caller]
fn assert_means(runs: &[Posterior], means: &[(&str, f64)]) {
    for &(name, mean) in means {
        assert_unbiased(
            runs.iter().map(|run| run.marginal(name).unwrap().mean),
            mean,
        );
    }
}

/// What the seed alone must fix.
fn bits(run: &Posterior) -> impl PartialEq + std::fmt::Debug + use<> {
    let evidence = (
        run.log_evidence(),
        run.log_evidence_se(),
        run.path_log_evidence(),
    );
    (
        evidence,
        run.marginals().to_vec(),
        run.exponents().to_vec(),
        run.sweeps().to_vec(),
        Vec::from_iter(
            run.history()
                .acceptance
                .iter()
                .map(|moves| moves.rate.clone()),
        ),
    )
}
