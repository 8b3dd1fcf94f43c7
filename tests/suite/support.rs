//! The engines and data that the tests share.

use std::fmt::Debug;
use std::io::Write;
use std::sync::LazyLock;

use smc::cl::{Device, Manager, OpenCl};
use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{Estimates, FilterResult, Kalman, KalmanResult};

pub const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

/// The best device with f64, or the one that `SMC_TEST_DEVICE` selects.
pub fn opencl() -> Option<OpenCl> {
    static OPENED: LazyLock<Option<OpenCl>> = LazyLock::new(|| {
        let device = match std::env::var("SMC_TEST_DEVICE") {
            Ok(selector) => Device::select(&selector),
            Err(_) => Device::best(Precision::F64),
        };
        // PoCL compiles everything twice to fill the disk cache.
        let opened = device.and_then(|device| Manager::with_cache(&device, None).map(OpenCl::from));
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

fn is_opencl_required() -> bool {
    std::env::var_os("SMC_REQUIRE_OPENCL").is_some()
}

/// Says that tests needing some runtime are skipped, or fails if `SMC_REQUIRE_OPENCL` is set.
pub fn skip(reason: &str) {
    assert!(!is_opencl_required(), "OpenCL is required: {reason}");
    announce(&format!("SKIPPED the OpenCL side of the tests: {reason}"));
}

/// Goes past the test harness, which hides the output of tests that pass.
fn announce(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// Whether every test is to use the device. PoCL takes a second to compile each program, so by default
/// it gets the tests of the backends themselves, and those that hold each algorithm to the CPU's bits.
pub fn is_thorough() -> bool {
    ["SMC_TEST_THOROUGH", "SMC_TEST_DEVICE"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// Some costly cases in a thorough run, and otherwise only the `first` of them.
pub fn some_of<T>(cases: impl IntoIterator<Item = T>, first: usize) -> impl Iterator<Item = T> {
    (cases.into_iter()).take(if is_thorough() { usize::MAX } else { first })
}

/// The CPU and the OpenCL device.
pub fn both_backends_at(precision: Precision) -> Vec<Engine> {
    let engines = [Some(Engine::cpu()), opencl().map(Engine::from)];
    engines
        .into_iter()
        .flatten()
        .map(|engine| engine.with_precision(precision))
        .collect()
}

/// The CPU and the device in f32, and the [engines](engines_at) in f64.
pub fn both_backends() -> Vec<Engine> {
    [engines_at(Precision::F64), both_backends_at(Precision::F32)].concat()
}

/// The CPU, and in a thorough run the device.
pub fn engines_at(precision: Precision) -> Vec<Engine> {
    match is_thorough() {
        true => both_backends_at(precision),
        false => vec![Engine::cpu().with_precision(precision)],
    }
}

/// The [engines](engines_at) in both precisions.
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

pub fn galaxy() -> Vec<f64> {
    last_column(include_str!("../data/galaxy.csv"))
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

/// For a standard error that the test itself works out. One that the run reports needs
/// [`assert_within_reported_error`].
#[track_caller]
pub fn assert_within_error(estimate: f64, standard_error: f64, exact: f64) {
    let errors = (estimate - exact).abs() / standard_error;
    assert!(
        errors <= STANDARD_ERRORS,
        "{estimate} is {errors:.1} standard errors from {exact}"
    );
}

/// As [`assert_within_error`], and that the `reported` error is at most `largest`. Without that
/// bound, a run could pass by reporting a huge error.
#[track_caller]
pub fn assert_within_reported_error(estimate: f64, reported: f64, largest: f64, exact: f64) {
    assert_error_at_most(reported, largest);
    assert_within_error(estimate, reported, exact);
}

#[track_caller]
pub fn assert_error_at_most(reported: f64, largest: f64) {
    assert!(
        reported <= largest,
        "the reported standard error is {reported}, but should be at most {largest}"
    );
}

/// The most that a run should report as the standard error of its log-likelihood, if each
/// replicate's has this `sd`. It is twice the error of log-normal estimates, and more as their
/// tail grows.
pub fn largest_log_likelihood_error(run: &FilterResult, sd: f64) -> f64 {
    let replicates = run.log_likelihoods().len() as f64;
    (2.0 + sd) * ((sd * sd).exp_m1() / replicates).sqrt()
}

/// Asserts that the run's log-likelihood is within its reported error of `exact`, and that the
/// error suits replicates of this `sd`.
#[track_caller]
pub fn assert_log_likelihood(run: &FilterResult, sd: f64, exact: f64) {
    let (reported, largest) = (
        run.log_likelihood_se().unwrap(),
        largest_log_likelihood_error(run, sd),
    );
    assert_within_reported_error(run.log_likelihood(), reported, largest, exact);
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

/// One bootstrap filter, whatever the model: its method and its particles are both named.
pub fn bootstrap(model: &StateSpaceModel) -> ParticleFilter {
    ParticleFilter::new(model)
        .method(FilterMethod::Bootstrap)
        .particles(100_000)
}

/// A fit by bootstrap filters, whatever the model.
pub fn fitter(model: &StateSpaceModel, method: FitMethod) -> Fitter {
    Fitter::new(model)
        .method(method)
        .filter(FilterMethod::Bootstrap)
}

pub fn backward(filter: &ParticleFilter) -> Smoother {
    Smoother::new(filter).method(SmootherMethod::Backward)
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

/// The exact answers for one component of [`autoregressions`].
pub fn exact_autoregression(data: &[f64]) -> KalmanResult {
    let kalman = Kalman::new(&[0.0], &[[1.0]]).transition(&[[0.9]], &[[1.0]]);
    kalman.observation(&[[1.0]], &[[1.0]]).run(data).unwrap()
}

/// The exact answers for the `local-level` model.
pub fn exact_level(data: &[f64]) -> KalmanResult {
    let kalman = Kalman::new(&[1000.0], &[[1e6]]).transition(&[[1.0]], &[[1469.1]]);
    kalman
        .observation(&[[1.0]], &[[15099.0]])
        .run(data)
        .unwrap()
}

pub fn nile_with_gaps() -> Vec<f64> {
    let mut data = nile();
    data[20..40].fill(f64::NAN);
    data[60..80].fill(f64::NAN);
    data
}

/// A 4-D linear-Gaussian model with correlated noise, data with gaps, and the exact answers.
pub fn four_dimensions() -> (StateSpaceModel, Array2<f64>, KalmanResult) {
    let start = (
        [1.0, -1.0, 0.0, 0.5],
        [
            [1.0, 0.3, 0.0, 0.0],
            [0.3, 1.0, 0.0, 0.0],
            [0.0, 0.0, 0.5, 0.1],
            [0.0, 0.0, 0.1, 0.5],
        ],
    );
    let (drift, map) = (
        [0.1, 0.0, -0.1, 0.0],
        [
            [0.8, 0.0, 0.5, 0.0],
            [0.1, 0.7, 0.0, 0.5],
            [0.0, 0.0, 0.6, -0.2],
            [0.0, 0.0, 0.2, 0.6],
        ],
    );
    let noise = [
        [0.5, 0.1, 0.2, 0.0],
        [0.1, 0.5, 0.0, 0.2],
        [0.2, 0.0, 0.4, 0.0],
        [0.0, 0.2, 0.0, 0.4],
    ];
    let (seen, error) = (
        [[1.0, 0.0, 0.0, 0.5], [0.0, 1.0, -0.5, 0.0]],
        [[1.0, 0.4], [0.4, 2.0]],
    );
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", MultivariateNormal::new(start.0, start.1));
        let mean = map
            .iter()
            .zip(drift)
            .map(|(row, drift)| dot(row, x.previous()) + drift);
        let x = m.transition(x, MultivariateNormal::new(mean, noise));
        m.observe(
            "y",
            MultivariateNormal::new(seen.map(|row| dot(row, &x)), error),
        );
    });
    let model = model.unwrap();
    let mut data = simulate(&model, &Engine::cpu(), 12, 1)
        .unwrap()
        .observations()
        .to_owned();
    for gap in [[3, 0], [7, 0], [7, 1], [8, 1]] {
        data[gap] = f64::NAN;
    }
    let kalman = Kalman::new(&start.0, &start.1)
        .transition(&map, &noise)
        .drift(&drift);
    let exact = kalman.observation(&seen, &error).run(&data).unwrap();
    (model, data, exact)
}

/// Enough independent runs for their standard error to be near the truth.
pub const RUNS: u64 = 32;

/// Asserts that independent estimates average to the exact means, standard deviations and any
/// covariances at some steps. Their bias, of order 1 / N, must be well below their error.
#[track_caller]
pub fn assert_estimates(runs: &[Estimates], exact: &Estimates, steps: &[usize]) {
    for &step in steps {
        for k in 0..exact.names().len() {
            assert_unbiased(
                runs.iter().map(|run| run.mean()[[step, k]]),
                exact.mean()[[step, k]],
            );
            assert_unbiased(
                runs.iter().map(|run| run.sd()[[step, k]]),
                exact.sd()[[step, k]],
            );
            if runs[0].covariance().is_some() {
                let entry = |estimates: &Estimates| estimates.covariance().unwrap()[[step, k, 0]];
                assert_unbiased(runs.iter().map(entry), entry(exact));
            }
        }
    }
}

/// Asserts that in each precision one thread, all threads and the device give the same bits.
#[track_caller]
pub fn assert_same_bits<T: PartialEq + Debug>(run: impl Fn(&Engine) -> T) {
    for precision in PRECISIONS {
        if let Err(fault) = compare_bits(precision, opencl(), is_opencl_required(), &run) {
            panic!("{fault}");
        }
    }
}

/// Says which engine differs from one thread, or that a device is required and there is none.
pub fn compare_bits<T: PartialEq + Debug>(
    precision: Precision,
    device: Option<OpenCl>,
    is_device_required: bool,
    run: impl Fn(&Engine) -> T,
) -> Result<(), String> {
    if is_device_required && device.is_none() {
        return Err(format!("nothing was compared on OpenCL in {precision}"));
    }
    let one_thread = Cpu::new().with_precision(precision).with_threads(1);
    let expected = run(&one_thread.unwrap().into());
    for engine in [Engine::cpu()].into_iter().chain(device.map(Engine::from)) {
        let engine = engine.with_precision(precision);
        let found = run(&engine);
        // `==` takes -0 for 0. `{:#?}` tells them apart, and shortens no array.
        if found != expected || format!("{found:#?}") != format!("{expected:#?}") {
            return Err(format!(
                "{engine:?} gives\n{found:?}\nand not\n{expected:?}"
            ));
        }
    }
    Ok(())
}

/// Independent normal observations, whose mean and sd are made from the parameters.
pub fn independent(law: impl FnOnce(&ModelBuilder) -> Normal) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        m.transition(x, Normal::new(0.0, 1.0));
        m.observe("y", law(m));
    });
    model.unwrap()
}

/// Every filter but the last, which is the ensemble Kalman filter.
pub const UNBIASED: &[FilterMethod] = FilterMethod::ALL.split_at(FilterMethod::ALL.len() - 1).0;
