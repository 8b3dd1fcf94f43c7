//! Priors that depend on other parameters, against quadrature.

use std::f64::consts::TAU;

use smc::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal as Gaussian};

use super::{assert_moments, quadrature};
use crate::support::{assert_refused, assert_unbiased};

const DATA: [f64; 2] = [0.9, 0.3];

/// `a` is declared before the parameters that its prior reads.
fn model(range: Bounds, priors: &[(&str, &str)]) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let a = m.parameter_in("a", 0.5, range);
        m.parameter("mu", 0.2);
        m.parameter("tau", 0.7);
        let x = m.state("x", Normal::new(0.0, 0.6));
        let x = m.transition(x, Normal::new(0.0, 0.6));
        m.observe("y", Normal::new(a + x, 0.8));
    });
    let mut model = model.unwrap();
    for (name, prior) in priors {
        model
            .set_prior(name, prior.parse::<Prior>().unwrap())
            .unwrap();
    }
    model
}

fn log_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - (sd * TAU.sqrt()).ln()
}

/// Checks `mu`, whose prior is standard normal, and the evidence. Given `mu`, `a` has this log-density over
/// this interval.
fn assert_posterior(
    model: &StateSpaceModel,
    interval: fn(f64) -> [f64; 2],
    log_density: impl Fn(f64, f64) -> f64,
) {
    let (log_evidence, exact) = quadrature([-6.0, 6.0], |mu| {
        let [low, high] = interval(mu);
        let step = (high - low) / 400.0;
        let joint =
            |a: f64| DATA.iter().map(|&y| log_normal(y, a, 1.0)).sum::<f64>() + log_density(a, mu);
        let mass: f64 = (0..400)
            .map(|k| joint(low + (f64::from(k) + 0.5) * step).exp() * step)
            .sum();
        mass.ln() + log_normal(mu, 0.0, 1.0)
    });
    let run = |fitter: Fitter| fitter.run(&Cpu::new(), &DATA).unwrap();
    let fitter = |method| Fitter::new(model).method(method).seed(1);
    for method in [FitMethod::Pmmh, FitMethod::Gibbs] {
        let fit = run(fitter(method).chains(24).warmup(200).iterations(400));
        assert_moments(&[fit], 1, |mu| mu, exact);
    }
    let fits = Vec::from_iter(
        (1..=16).map(|seed| run(fitter(FitMethod::Smc2).parameter_particles(256).seed(seed))),
    );
    assert_moments(&fits, 1, |mu| mu, exact);
    assert_unbiased(
        fits.iter()
            .map(|fit| (fit.log_evidence().unwrap() - log_evidence).exp()),
        1.0,
    );
}

#[test]
fn a_prior_reads_a_fitted_and_a_fixed_parameter() {
    let mut model = model(Bounds::FINITE, &[("mu", "normal(0,1)")]);
    let prior = Prior::given(["mu", "tau"], |[mu, tau]| Normal::new(2.0 * mu, tau));
    model.set_prior("a", prior).unwrap();
    assert_posterior(
        &model,
        |_| [-8.0, 8.0],
        |a, mu| log_normal(a, 2.0 * mu, 0.7),
    );
}

#[test]
fn costly_a_prior_that_its_range_cuts_is_rescaled_at_each_value_of_its_parent() {
    let model = model(
        Bounds::POSITIVE,
        &[("a", "normal(mu,tau)"), ("mu", "normal(0,1)")],
    );
    let kept = |mu: f64| Gaussian::standard().cdf(mu / 0.7);
    assert_posterior(
        &model,
        |_| [0.0, 6.0],
        |a, mu| log_normal(a, mu, 0.7) - kept(mu).ln(),
    );
}

#[test]
fn a_priors_support_moves_with_its_parent() {
    let mut model = model(Bounds::FINITE, &[("mu", "normal(0,1)")]);
    let prior = Prior::given(["mu"], |[mu]| Uniform::new(mu, mu + 1.0 + mu * mu));
    model.set_prior("a", prior).unwrap();
    assert_posterior(
        &model,
        |mu| [mu, mu + 1.0 + mu * mu],
        |_, mu| -(1.0 + mu * mu).ln(),
    );
}

#[test]
fn cycles_strangers_and_impossible_parents_are_refused() {
    let run = |priors| {
        Fitter::new(&model(Bounds::FINITE, priors))
            .seed(1)
            .run(&Cpu::new(), &DATA)
    };
    assert_refused(
        run(&[("a", "normal(mu,1)"), ("mu", "normal(a,1)")]),
        &["cycle", "`a`, `mu`"],
    );
    assert_refused(run(&[("a", "normal(a,1)")]), &["cycle", "`a`"]);
    assert_refused(
        run(&[("a", "normal(0,tau)"), ("tau", "normal(0,1)")]),
        &["`a`", "`tau` is -"],
    );
    assert_refused(run(&[("a", "uniform(tau,mu)")]), &["`a`", "width"]);
    let stranger = "normal(nu,1)".parse::<Prior>().unwrap();
    assert_refused(
        model(Bounds::FINITE, &[]).set_prior("a", stranger),
        &["`nu`", "tau"],
    );
}

#[test]
fn a_dependent_prior_writes_itself_as_text_that_parses_back() {
    let given = Prior::given(["tau", "mu"], |[tau, mu]| StudentT::new(mu, tau, 3.0));
    assert_eq!(given.to_string(), "StudentT(mu, tau, 3)");
    for text in [
        &given.to_string(),
        " truncated_normal( Mu , 1e0,-inf,b[2])",
        "uniform(a,a)",
    ] {
        let first: Prior = text.parse().unwrap();
        let again: Prior = first.to_string().parse().unwrap();
        assert_eq!(
            (again.with_arguments(), again.parents()),
            (first.with_arguments(), first.parents())
        );
    }
}
