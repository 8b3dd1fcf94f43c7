//! The standard error of SMC²'s evidence, against a grid of Kalman filters.

use smc::prelude::*;
use smc::{Fit, Kalman};

use crate::support;

/// Of `local-level`, where the logarithms of its two sds have these normal priors.
fn exact_log_evidence(data: &[f64], priors: [[f64; 2]; 2]) -> f64 {
    const NODES: usize = 60;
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

fn fit(data: &[f64], members: usize, particles: usize, seed: u64) -> Fit {
    let model = models::local_level().unwrap().ignoring_data();
    let fitter = support::fitter(&model, FitMethod::Smc2).particles(particles);
    let fitter = fitter.parameter_particles(members).seed(seed);
    fitter.run(&Engine::cpu(), data).unwrap()
}

#[test]
fn costly_the_evidences_interval_covers_and_is_not_much_too_wide() {
    let data = &support::nile()[..20];
    let exact = exact_log_evidence(data, [[5.0, 1.0], [4.0, 1.0]]);
    let gap = |fit: Fit| (fit.log_evidence().unwrap() - exact) / fit.log_evidence_se().unwrap();
    let gaps = Vec::from_iter((0..100).map(|seed| gap(fit(data, 200, 32, seed))));
    let covered = gaps.iter().filter(|gap| gap.abs() < 1.96).count();
    let (_, spread) = support::mean_and_sd(gaps);
    assert!(covered >= 90 && spread > 0.6, "{covered} {spread}");
}

#[test]
fn an_error_that_rests_on_few_lineages_is_withheld() {
    let fit = fit(&support::nile()[..20], 12, 32, 1);
    assert!(fit.log_evidence().is_some() && fit.log_evidence_se().is_none());
    let says_why =
        |warning: &smc::Warning| warning.to_string().contains("no standard error, since");
    assert!(fit.warnings().iter().any(says_why));
}
