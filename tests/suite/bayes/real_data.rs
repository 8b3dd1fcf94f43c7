//! The ready-made models on the data of `tests/data/README.md`.

use smc::Posterior;
use smc::ndarray::{Array2, Axis};
use smc::prelude::*;

use crate::support::{STANDARD_ERRORS, assert_error_at_most, assert_within_reported_error, galaxy};

/// The response, then the covariates, standardised.
fn regression(text: &str, columns: &[usize]) -> Array2<f64> {
    let rows: Vec<Vec<f64>> = csv::Reader::from_reader(text.as_bytes())
        .into_deserialize()
        .map(Result::unwrap)
        .collect();
    let mut data = Array2::from_shape_fn((rows.len(), columns.len()), |(row, k)| {
        rows[row][columns[k]]
    });
    for mut column in data.axis_iter_mut(Axis(1)).skip(1) {
        let (mean, sd) = (column.mean().unwrap(), column.std(1.0));
        column.mapv_inplace(|value| (value - mean) / sd);
    }
    data
}

/// The evidence may be `allowed` off, and `means` are known to within `rounding`.
#[track_caller]
fn assert_matches(run: &Posterior, log_evidence: f64, allowed: f64, means: &[f64], rounding: f64) {
    assert_within_reported_error(
        run.log_evidence(),
        run.log_evidence_se().unwrap(),
        allowed / 2.0,
        log_evidence,
    );
    assert!(
        (run.log_evidence() - log_evidence).abs() < allowed && run.warnings().is_empty(),
        "{run:?}"
    );
    for (found, mean) in run.marginals().iter().zip(means) {
        let error = found.sd / found.effective_size.sqrt();
        // Each chain of 16 states should be worth a draw or more, and this allows for a quarter of one.
        assert_error_at_most(error, found.sd / (run.weights().len() as f64 / 64.0).sqrt());
        assert!(
            (found.mean - mean).abs() < STANDARD_ERRORS * error + rounding,
            "{found:?} is not {mean}"
        );
    }
}

#[test]
fn costly_pima_matches_with_default_settings() {
    let data = regression(include_str!("../../data/pima.csv"), &[7, 0, 1, 4, 5]);
    let model = models::logistic(&["npreg", "glu", "bmi", "ped"]).unwrap();
    let run = SmcSampler::new(&model)
        .seed(1)
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert_matches(
        &run,
        -257.2321,
        0.1,
        &[-0.981, 0.580, 1.149, 0.590, 0.476],
        0.0007,
    );
}

#[test]
fn costly_galaxy_matches_with_default_settings() {
    let data = Vec::from_iter(galaxy().iter().map(|velocity| velocity / 1000.0));
    let run = SmcSampler::new(&models::mixture(3).unwrap().ignoring_data())
        .seed(1)
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert_matches(
        &run,
        -226.7886,
        0.3,
        &[9.90, 21.33, 30.83, 4.63, 5.00, 11.44],
        0.011,
    );
}

#[test]
fn costly_sonar_matches_by_hmc() {
    let data = regression(
        include_str!("../../data/sonar.csv"),
        &Vec::from_iter([60].into_iter().chain(0..60)),
    );
    let mut model = models::logistic(&Vec::from_iter((1..=60).map(|k| format!("v{k}")))).unwrap();
    model.set("prior_sd", 2.50603).unwrap();
    model.set("intercept_sd", 20.0).unwrap();
    let sampler = SmcSampler::new(&model)
        .mcmc(McmcMove::Hmc)
        .particles(16_384)
        .seed(1);
    let run = sampler
        .run(&Engine::cpu().with_precision(Precision::F32), &data)
        .unwrap();
    assert_matches(&run, -125.447, 0.3, &[-1.73], 0.006);
}
