//! The standard error of SMC²'s evidence, against a grid of Kalman filters.

use smc::prelude::*;
use smc::{Fit, Kalman};

use crate::support;

/// Of `local-level`, where the logarithms of its two sds have these normal priors.
fn exact_log_evidence(data: &[f64], priors: [[f64; 2]; 2]) -> f64 {
    const NODES: usize = 100;
    let step = 10.0 / NODES as f64;
    let nodes = || (0..NODES).map(|k| -5.0 + (k as f64 + 0.5) * step);
    let term = |z: [f64; 2]| {
        let [noise, level] = [0, 1].map(|k| (2.0 * (priors[k][0] + priors[k][1] * z[k])).exp());
        let kalman = Kalman::new(&[1000.0], &[1e6]).transition(&[1.0], &[level]);
        let run = kalman.observation(&[1.0], &[noise]).run(data).unwrap();
        (run.log_likelihood() - (z[0] * z[0] + z[1] * z[1]) / 2.0).exp()
    };
    let sum: f64 = nodes()
        .flat_map(|a| nodes().map(move |b| [a, b]))
        .map(term)
        .sum();
    (sum * step * step / std::f64::consts::TAU).ln()
}

const USUAL: [[f64; 2]; 2] = [[5.0, 1.0], [4.0, 1.0]];
const VAGUE: [[f64; 2]; 2] = [[5.0, 4.0], [4.0, 4.0]];

fn fit(data: &[f64], priors: [[f64; 2]; 2], members: usize, seed: u64) -> Fit {
    let mut model = models::local_level().unwrap().ignoring_data();
    for (name, [mean, sd]) in ["obs_sd", "level_sd"].into_iter().zip(priors) {
        model.set_prior(name, LogNormal::new(mean, sd)).unwrap();
    }
    let fitter = support::fitter(&model, FitMethod::Smc2).particles(32);
    let fitter = fitter.parameter_particles(members).seed(seed);
    fitter.run(&Engine::cpu(), data).unwrap()
}

#[test]
fn costly_the_evidences_interval_covers_and_is_not_much_too_wide() {
    let data = &support::nile()[..20];
    let exact = exact_log_evidence(data, USUAL);
    let gap = |fit: Fit| (fit.log_evidence().unwrap() - exact) / fit.log_evidence_se().unwrap();
    let gaps = Vec::from_iter((0..100).map(|seed| gap(fit(data, USUAL, 200, seed))));
    let covered = gaps.iter().filter(|gap| gap.abs() < 1.96).count();
    let (_, spread) = support::mean_and_sd(gaps);
    assert!(covered >= 90 && spread > 0.6, "{covered} {spread}");
}

/// Under these priors, the first filters mostly miss the data wherever the noise is small.
#[test]
fn costly_filters_that_grow_within_a_row_leave_the_evidence_unbiased() {
    let data = &support::nile()[..2];
    let exact = exact_log_evidence(data, VAGUE);
    let ratio = |seed| (fit(data, VAGUE, 400, seed).log_evidence().unwrap() - exact).exp();
    support::assert_unbiased((0..20).map(ratio), 1.0);
}

#[test]
fn an_error_that_rests_on_few_lineages_is_withheld() {
    let fit = fit(&support::nile()[..20], USUAL, 12, 1);
    assert!(fit.log_evidence().is_some() && fit.log_evidence_se().is_none());
    let says_why =
        |warning: &smc::Warning| warning.to_string().contains("no standard error, since");
    assert!(fit.warnings().iter().any(says_why));
}
