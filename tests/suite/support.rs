//! The engines and data that the tests share.

use std::io::Write;
use std::sync::LazyLock;

use smc::cl::{Device, Manager, OpenCl};
use smc::prelude::*;

pub const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// The best device with f64, or the one that `SMC_TEST_DEVICE` selects.
pub fn opencl() -> Option<OpenCl> {
    static OPENED: LazyLock<Option<OpenCl>> = LazyLock::new(|| {
        let device = match std::env::var("SMC_TEST_DEVICE") {
            Ok(selector) => Device::select(&selector),
            Err(_) => Device::best(Precision::F64),
        };
        let opened = // PoCL compiles everything twice to fill the disk cache.
device.and_then(|device| Manager::with_cache(&device, None).map(OpenCl::from));
        match &opened {
            Ok(opencl) => announce(&format!(
                "OpenCL tests run on {}",
                opencl.manager().device().name()
            )),
            Err(error) => skip(&error.to_string()),
        }
        opened.ok()
    });
    OPENED.clone()
}

/// Says that tests needing some runtime are skipped, or fails if `SMC_REQUIRE_OPENCL` is set.
pub fn skip(reason: &str) {
    assert!(
        std::env::var_os("SMC_REQUIRE_OPENCL").is_none(),
        "OpenCL is required: {reason}"
    );
    announce(&format!("SKIPPED the OpenCL side of the tests: {reason}"));
}

/// Goes past the test harness, which hides the output of tests that pass.
fn announce(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// The CPU and the OpenCL device.
pub fn engines_at(precision: Precision) -> Vec<Engine> {
    let engines = [Some(Engine::cpu()), opencl().map(Engine::from)];
    engines
        .into_iter()
        .flatten()
        .map(|engine| engine.with_precision(precision))
        .collect()
}

/// Both backends in both precisions.
pub fn engines() -> Vec<Engine> {
    PRECISIONS.into_iter().flat_map(engines_at).collect()
}

/// The relative error that a few operations may leave.
pub fn rounding(engine: &impl Backend) -> f64 {
    16.0 * engine.precision().epsilon()
}

fn last_column(text: &str) -> Vec<f64> {
    let rows = csv::Reader::from_reader(text.as_bytes())
        .into_records()
        .map(Result::unwrap);
    rows.map(|row| row[row.len() - 1].parse().unwrap())
        .collect()
}

pub fn nile() -> Vec<f64> {
    last_column(include_str!("../data/nile.csv"))
}

pub fn brent_prices() -> Vec<f64> {
    last_column(include_str!("../data/brent.csv"))
}

pub fn log_returns(prices: &[f64]) -> Vec<f64> {
    prices
        .windows(2)
        .map(|pair| 100.0 * (pair[1].ln() - pair[0].ln()))
        .collect()
}

pub fn boarding_school() -> Vec<f64> {
    last_column(include_str!("../data/boarding_school.csv"))
}

/// The mean and standard deviation of independent estimates.
pub fn mean_and_sd(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let values: Vec<f64> = values.into_iter().collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count - 1.0)).sqrt())
}

/// A normal estimate strays this many standard errors once in 150,000 tries.
pub const STANDARD_ERRORS: f64 = 4.5;

#[track_caller]
pub fn assert_within_error(estimate: f64, standard_error: f64, exact: f64) {
    let errors = (estimate - exact).abs() / standard_error;
    assert!(
        errors <= STANDARD_ERRORS,
        "{estimate} is {errors:.1} standard errors from {exact}"
    );
}

/// Asserts that independent estimates average to `exact`.
#[track_caller]
pub fn assert_unbiased(estimates: impl IntoIterator<Item = f64>, exact: f64) {
    let estimates: Vec<f64> = estimates.into_iter().collect();
    let (mean, sd) = mean_and_sd(estimates.iter().copied());
    assert_within_error(mean, sd / (estimates.len() as f64).sqrt(), exact);
}

#[track_caller]
pub fn assert_refused<T>(result: smc::Result<T>, parts: &[&str]) {
    let message = result.err().expect("it was not refused").to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// Independent components, each x ~ N(0, 1) at first and N(0.9 x, 1) later, with y ~ N(x, 1).
pub fn autoregressions(components: usize) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        for k in 0..components {
            let x = m.state(&format!("x{k}"), Normal::new(0.0, 1.0));
            let x = m.transition(x, Normal::new(0.9 * x.previous(), 1.0));
            m.observe(&format!("y{k}"), Normal::new(x, 1.0));
        }
    });
    model.unwrap()
}
