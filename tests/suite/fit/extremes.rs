//! Outliers, priors far too wide or too narrow, and posteriors that the precision cannot hold.

use smc::prelude::*;
use smc::{Fit, Warning};

use super::hard_cases::{independent, posteriors};
use super::nile::exact_log_likelihood;
use super::{assert_moments, quadrature};
use crate::support::{RUNS, assert_unbiased, nile};

#[track_caller]
fn assert_evidence(fits: &[Fit], exact: f64) {
    assert_unbiased(
        fits.iter()
            .map(|fit| (fit.log_evidence().unwrap() - exact).exp()),
        1.0,
    );
}

fn single() -> Engine {
    Engine::cpu().with_precision(Precision::F32)
}

#[test]
fn costly_the_evidence_survives_an_outlier_that_calls_for_larger_filters() {
    let (mut model, mut data) = (
        models::local_level().unwrap().ignoring_data(),
        nile()[..8].to_vec(),
    );
    model.remove_prior("obs_sd").unwrap();
    data[6] += 1500.0;
    let (log_evidence, exact) = quadrature([2.0, 9.0], |u| {
        let log_prior = -0.5 * ((u - 4.0).powi(2) + std::f64::consts::TAU.ln());
        log_prior + exact_log_likelihood(&[15099f64.sqrt(), u.exp()], &data)
    });
    let fitter = Fitter::new(&model)
        .method(FitMethod::Smc2)
        .parameter_particles(256);
    let run = |seed| fitter.clone().seed(seed).run(&Cpu::new(), &data).unwrap();
    let fits = Vec::from_iter((0..RUNS).map(run));
    assert_evidence(&fits, log_evidence);
    assert_moments(&fits, 0, f64::ln, exact);
}

#[test]
fn the_evidence_counts_the_part_of_a_prior_that_overflows() {
    let model = independent(
        Bounds::POSITIVE,
        InverseGamma::new(0.001, 0.001),
        |m, p, _| {
            m.observe("y", Normal::new(0.0, p.sqrt()));
        },
    );
    // The prior is conjugate, and with four rows the gamma functions' ratio is a product.
    let (data, shape, scale) = ([1.0, -2.0, 0.5, 1.5], 0.001f64, 0.001f64);
    let evidence = shape * (shape + 1.0) * scale.powf(shape)
        / (scale + 3.75).powf(shape + 2.0)
        / std::f64::consts::TAU.powi(2);
    assert_evidence(
        &posteriors(&model, FitMethod::Smc2, &Engine::cpu(), &data),
        evidence.ln(),
    );
}

#[test]
fn smc2_follows_a_curved_ridge() {
    let mut model = StateSpaceModel::build(|m| {
        let [a, b] = ["a", "b"].map(|name| m.parameter_in(name, 1.0, Bounds::POSITIVE));
        let x = m.state("x", Normal::new(0.0, 1.0));
        m.transition(x, Normal::new(0.0, 1.0));
        m.observe("y", Normal::new(a + b, 0.1));
    })
    .unwrap();
    model.set_prior("a", Exponential::new(1.0)).unwrap();
    model.set_prior("b", Exponential::new(1.0)).unwrap();
    // The sum is gamma, and given that, `a` is uniform.
    let (log_evidence, [mean, sd]) = quadrature([4.0, 6.0], |sum| {
        sum.ln() - sum - 200.0 * (sum - 5.0).powi(2) - 2.0 * (0.01 * std::f64::consts::TAU).ln()
    });
    let fits = posteriors(&model, FitMethod::Smc2, &Engine::cpu(), &[5.0; 4]);
    assert_evidence(&fits, log_evidence);
    assert_moments(
        &fits,
        0,
        |a| a,
        [mean / 2.0, (sd * sd / 3.0 + mean * mean / 12.0).sqrt()],
    );
    assert!(fits.iter().all(|fit| fit.warnings().is_empty()));
}

#[test]
fn a_posterior_that_the_precision_cuts_short_or_blurs_gets_a_warning() {
    let warnings = |model: &StateSpaceModel, datum: f64| {
        let fitter = Fitter::new(model)
            .filter(FilterMethod::Bootstrap)
            .particles(16)
            .seed(1);
        fitter.run(&single(), &[datum]).unwrap().warnings().to_vec()
    };
    let vague = independent(Bounds::POSITIVE, Gamma::new(0.001, 0.001), |m, p, _| {
        m.observe("y", Normal::new(p, 1.0));
    });
    let found = warnings(&vague, 0.0);
    assert!(
        found
            .iter()
            .any(|warning| matches!(warning, Warning::AtEdge { .. })),
        "{found:?}"
    );

    let sharp = independent(Bounds::FINITE, Normal::new(1e6, 1.0), |m, p, _| {
        m.observe("y", Normal::new(p - 1e6, 0.05));
    });
    let found = warnings(&sharp, 0.0);
    assert!(
        found
            .iter()
            .any(|warning| matches!(warning, Warning::TooNarrow { .. })),
        "{found:?}"
    );
}

#[test]
fn particle_gibbs_warns_when_the_states_noise_is_lost_in_their_rounding() {
    let mut model = models::local_level().unwrap().ignoring_data();
    // From a start at 1000, the fit would be refused.
    model.set("initial_mean", 0.0).unwrap();
    model
        .set_prior("level_sd", LogNormal::new(-12.0, 0.5))
        .unwrap();
    let fitter = Fitter::new(&model)
        .method(FitMethod::Gibbs)
        .warmup(50)
        .iterations(50)
        .seed(1);
    let is_rounded = |cpu: Engine| {
        fitter
            .run(&cpu, &nile()[..20])
            .unwrap()
            .warnings()
            .iter()
            .any(|warning| matches!(warning, Warning::RoundedPath { .. }))
    };
    assert!(is_rounded(single()) && !is_rounded(Engine::cpu()));
}

#[test]
fn if2_leaves_a_narrow_prior_behind_or_says_that_it_has_not_settled() {
    let model = independent(Bounds::FINITE, Normal::new(0.0, 1.0), |m, p, _| {
        m.observe("y", Normal::new(p, 100.0));
    });
    let fitter = crate::support::fitter(&model, FitMethod::If2).seed(1);
    let fit = fitter
        .run(&Cpu::new(), &[900.0, 1100.0, 950.0, 1050.0])
        .unwrap();
    let shortfall = 0.5 * ((fit.maximum().unwrap().estimate[0] - 1000.0) / 50.0).powi(2);
    assert!(shortfall < 0.1 && fit.warnings().is_empty(), "{fit}");

    let steep = fitter.run(&Cpu::new(), &[1e4; 4]).unwrap();
    let shortfall = 0.5 * ((steep.maximum().unwrap().estimate[0] - 1e4) / 50.0).powi(2);
    assert!(shortfall < 0.1 && steep.warnings().is_empty(), "{steep}");

    let fit = fitter.iterations(15).run(&Cpu::new(), &[1e4; 4]).unwrap();
    assert!(
        fit.warnings()
            .iter()
            .any(|warning| matches!(warning, Warning::Unsettled { .. })),
        "{fit}"
    );
}
