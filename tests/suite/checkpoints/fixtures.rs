//! Files of each format version. `SMC_WRITE_FIXTURES=1` writes those that are missing.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ciborium::Value;
use smc::Error;
use smc::ndarray::Array2;
use smc::prelude::*;

use super::runs::{self, Run};
use super::{fresh_path, stopping};
use crate::support::bootstrap;

/// The numbers in the text of a result.
fn numbers(text: &str) -> Vec<f64> {
    let words = text.split(|letter: char| !(letter.is_alphanumeric() || ".-_".contains(letter)));
    words.filter_map(|word| word.parse().ok()).collect()
}

/// The saved numbers under this key, at any depth.
fn saved(item: &Value, key: &str) -> Vec<f64> {
    let is_wanted = |name: &Value| key.is_empty() || name.as_text() == Some(key);
    match item {
        Value::Float(number) if key.is_empty() => vec![*number],
        Value::Array(items) => items.iter().flat_map(|item| saved(item, key)).collect(),
        Value::Map(entries) => (entries.iter())
            .flat_map(|(name, item)| saved(item, if is_wanted(name) { "" } else { key }))
            .collect(),
        _ => Vec::new(),
    }
}

/// The list of saved numbers that the result must still show, if its method takes another course from a
/// seed than the release that wrote the fixture did.
fn key_of_saved_results(name: &str) -> Option<(usize, &'static str)> {
    match name {
        "twisted" => Some((1, "mean")),
        "sampler" => Some((2, "log_normalizing_constant")),
        "gibbs" | "own-update" => Some((4, "values")),
        "smc2" | "smc2-moves" => Some((2, "log_evidences")),
        "if2" => Some((2, "values")),
        _ => None,
    }
}

/// The fixture is the first save after `steps` that holds the `text`.
#[track_caller]
fn assert_resumes(name: &str, run: &Run, engine: &Engine, steps: usize, text: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoints-v1");
    let fixture = folder.join(format!("{name}.smc"));
    let holds_text = || String::from_utf8_lossy(&fs::read(&fixture).unwrap()).contains(text);
    if std::env::var_os("SMC_WRITE_FIXTURES").is_some() && !fixture.exists() {
        while !matches!(
            run.on(engine, Some(stopping(&fixture))).unwrap_err(),
            Error::Interrupted { steps: done, .. } if done == steps && holds_text()
        ) {}
    }
    assert!(holds_text(), "{name}");
    let ((_folder, path), resumed_at) = (fresh_path(), Arc::new(AtomicUsize::new(0)));
    fs::copy(&fixture, &path).unwrap();
    let noted = Arc::clone(&resumed_at);
    let checkpoint =
        Checkpoint::new(path).on_resume(move |step| noted.store(step, Ordering::Relaxed));
    let found = run.on(engine, Some(checkpoint)).unwrap();
    assert_eq!(resumed_at.load(Ordering::Relaxed), steps, "{name}");
    let (found, undisturbed) = (numbers(&found), numbers(&run.on(engine, None).unwrap()));
    if let Some((index, key)) = key_of_saved_results(name) {
        let bytes = fs::read(&fixture).unwrap();
        let mut body = &bytes[20..];
        let items = Vec::from_iter(
            (0..=index).map(|_| ciborium::from_reader::<Value, _>(&mut body).unwrap()),
        );
        let kept = saved(&items[index], key);
        assert!(
            kept.len() > 2 && kept.iter().all(|number| found.contains(number)),
            "{name}"
        );
        assert!(found.iter().all(|number| !number.is_nan()), "{name}");
    } else if !["pmmh", "ibis", "tempering", "summaries"].contains(&name) {
        assert_eq!(found, undisturbed, "{name}");
    } else {
        // The release that wrote these rounded its proposals and covariances differently.
        let rounding = engine.precision().epsilon().powf(0.6);
        assert_eq!(found.len(), undisturbed.len(), "{name}");
        for (found, expected) in found.into_iter().zip(undisturbed) {
            assert!(
                (found - expected).abs() <= rounding * expected.abs().max(1.0),
                "{name}: {found}, not {expected}"
            );
        }
    }
}

#[test]
fn each_kind_of_run_resumes_from_version_1() {
    for (name, run) in runs::each_kind() {
        // By then the twisted filter is in its second pass, and the chains have draws.
        let steps = match name {
            "twisted" | "pmmh" | "gibbs" => 14,
            "smc2" => 4,
            _ => 2,
        };
        assert_resumes(name, &run, &Engine::cpu(), steps, "record");
    }
}

#[test]
fn smoothers_resume_from_version_1() {
    for ((name, run), steps) in runs::smoothers().into_iter().zip([14, 8]) {
        assert_resumes(name, &run, &Engine::cpu(), steps, "smoother");
    }
}

#[test]
fn samplers_and_fits_with_other_settings_resume_from_version_1() {
    let sampler = |sampler| Run::Sampler(sampler, runs::data());
    let fit = |fitter| Run::Fit(fitter, runs::data());
    let ibis = (runs::sampler().method(SmcMethod::Ibis))
        .mcmc(McmcMove::Blocks(vec![vec!["mean".into()]]))
        .tempering(Tempering::ConditionalEss(0.7));
    let fixed = (runs::sampler().method(SmcMethod::Tempering))
        .mcmc(McmcMove::Hmc)
        .sweeps(2)
        .tempering(Tempering::Fixed(vec![0.001, 0.01, 0.1, 1.0]));
    let idle = runs::fitter(FitMethod::Gibbs).update(|_, _, _| {});
    for (name, run, steps, text) in [
        ("ibis", sampler(ibis), 2, "list of blocks"),
        ("tempering", sampler(fixed), 2, "number of sweeps"),
        ("own-update", fit(idle), 14, "your own"),
        (
            "smc2-moves",
            fit(runs::fitter(FitMethod::Smc2)),
            9,
            "has_moved",
        ),
    ] {
        assert_resumes(name, &run, &Engine::cpu(), steps, text);
    }
}

#[test]
fn a_sampler_that_chooses_its_size_resumes_from_version_1() {
    // So costly a likelihood gets few particles, which keeps the file small.
    let model = BayesModel::build(|m| {
        let mean = m.unknown(
            "mean",
            Normal::new(0.0, m.unknown("spread", LogNormal::new(0.0, 0.2))),
        );
        m.observe("y", Normal::new(mean, 30.0));
    });
    let sampler = SmcSampler::new(&model.unwrap()).seed(1);
    let run = Run::Sampler(
        sampler,
        Vec::from_iter((0..5000).map(|row| f64::from(row % 7))),
    );
    assert_resumes("attempts", &run, &Engine::cpu(), 4, "sites");
}

#[test]
fn a_filter_in_f32_with_every_summary_resumes_from_version_1() {
    let model = StateSpaceModel::build(|m| {
        let (elapsed, push) = (m.time("t").elapsed(), m.covariate("push"));
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(x.previous() + push, elapsed.sqrt()));
        m.derived("twice", 2.0 * x);
        m.observe("y", Normal::new(x, 1.0));
    });
    let filter = bootstrap(&model.unwrap()).particles(40).seed(1);
    let filter = (filter.resampling(Resampling::Residual))
        .quantiles(&[0.1, 0.9])
        .covariance(true)
        .predictions(true);
    let data = Array2::from_shape_fn((6, 3), |(row, _)| (row + 1) as f64);
    let engine = Engine::cpu().with_precision(Precision::F32);
    let run = Run::Timed(filter, data);
    assert_resumes("summaries", &run, &engine, 2, "list of covariates");
}
