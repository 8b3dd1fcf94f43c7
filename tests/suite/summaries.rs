//! Expectations, covariances, quantiles, predictions and forecasts.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use smc::ndarray::Array2;
use smc::prelude::*;
use smc::{Warning, WeightedParticles, Weights};

use crate::known_answers::SHORT_SERIES;
use crate::support::{
    self, RUNS, assert_estimates, assert_refused, assert_unbiased, bootstrap, engines,
};

#[test]
fn four_dimensions_are_predicted_filtered_and_forecast_as_by_kalman() {
    let (model, mut data, _) = support::four_dimensions();
    let filter = bootstrap(&model)
        .particles(8000)
        .covariance(true)
        .predictions(true);
    let exact = support::four_dimensions().2;
    // Rows 7 and 8 are the next two after this cut, and the first is wholly missing.
    data.slice_collapse(smc::ndarray::s![..7, ..]);
    for engine in engines() {
        let run = |seed| {
            filter
                .clone()
                .seed(seed)
                .forecast(2)
                .run(&engine, &data)
                .unwrap()
        };
        let runs = Vec::from_iter((0..RUNS).map(run));
        assert_estimates(
            &Vec::from_iter(runs.iter().map(|run| run.filtered().clone())),
            exact.filtered(),
            &[0, 3, 6],
        );
        assert_estimates(
            &Vec::from_iter(runs.iter().map(|run| run.predicted().unwrap().clone())),
            exact.predicted(),
            &[0, 6],
        );
        for (ahead, k) in [(0, 0), (1, 3)] {
            let (mean, sd) = (
                exact.predicted().mean()[[7 + ahead, k]],
                exact.predicted().sd()[[7 + ahead, k]],
            );
            for (end, z) in [(0, -1.959964), (1, 1.959964)] {
                assert_unbiased(
                    runs.iter()
                        .map(|run| run.forecast().unwrap().quantiles()[[ahead, k, end]]),
                    mean + z * sd,
                );
            }
        }
    }
}

#[test]
fn observations_are_predicted_and_forecast_with_their_own_noise() {
    let exact = support::exact_autoregression(&[&SHORT_SERIES[..], &[f64::NAN; 3]].concat());
    let filter = bootstrap(&support::autoregressions(1))
        .particles(8000)
        .predictions(true)
        .forecast(3);
    let runs = Vec::from_iter((0..RUNS).map(|seed| {
        filter
            .clone()
            .seed(seed)
            .run(&Engine::cpu(), &SHORT_SERIES)
            .unwrap()
    }));
    assert_eq!(runs[0].forecast().unwrap().names(), ["x0", "y0"]);
    let sd = |step| exact.predicted().sd()[[step, 0]].hypot(1.0);
    assert_unbiased(
        runs.iter().map(|run| run.predicted().unwrap().sd()[[3, 1]]),
        sd(3),
    );
    assert_unbiased(
        runs.iter().map(|run| run.forecast().unwrap().sd()[[2, 1]]),
        sd(7),
    );
    assert_unbiased(
        runs.iter()
            .map(|run| run.forecast().unwrap().mean()[[2, 1]]),
        exact.predicted().mean()[[7, 0]],
    );
}

#[test]
fn quantiles_are_those_of_the_sorted_particles() {
    const PROBABILITIES: [f64; 5] = [0.0, 0.025, 0.3, 0.5, 1.0];
    let value = prop_oneof![-1e30..1e30f32, -1.0..1.0f32, (-3..3).prop_map(|k| k as f32)];
    let cloud = prop::collection::vec((value, prop_oneof![Just(0.0), 0.01..1.0]), 1..3000);
    let filter = bootstrap(&support::autoregressions(1))
        .quantiles(&PROBABILITIES)
        .replicates(2);
    let config = Config {
        cases: 12,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let check = |mut cloud: Vec<(f32, f64)>| {
        cloud.push((0.25, 1.0));
        // A particle of weight zero may hold anything.
        let states = Array2::from_shape_fn((cloud.len(), 1), |(k, _)| {
            if cloud[k].1 > 0.0 {
                f64::from(cloud[k].0 * 1e-15)
            } else {
                f64::NAN
            }
        });
        let weights =
            Weights::from_log_weights(Vec::from_iter(cloud.iter().map(|particle| particle.1.ln())))
                .unwrap();
        let particles = WeightedParticles::new(states, weights);
        let (values, weights) = (particles.states.column(0), particles.weights.normalized());
        let share = |is_in: &dyn Fn(f64) -> bool| {
            values
                .iter()
                .zip(&weights)
                .filter(|pair| is_in(*pair.0))
                .map(|pair| pair.1)
                .sum::<f64>()
        };
        for engine in engines() {
            let found = filter
                .online_from(&engine, &particles)
                .unwrap()
                .summarise(<[Real]>::to_vec)
                .unwrap();
            for (&quantile, p) in found.quantiles().iter().zip(PROBABILITIES) {
                prop_assert!(
                    share(&|x| x == quantile) > 0.0,
                    "{quantile} is no particle's"
                );
                prop_assert!(
                    share(&|x| x < quantile) <= p + 1e-5 && share(&|x| x <= quantile) >= p - 1e-5
                );
            }
        }
        Ok(())
    };
    runner.run(&cloud, check).unwrap();
}

#[test]
fn covariances_keep_their_digits_across_scales() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, x.previous());
        m.derived("huge", 1e7 * x);
        m.derived("shifted", 1e3 - x);
        m.observe("y", Normal::new(x, 1.0));
    });
    let filter = bootstrap(&model.unwrap())
        .particles(5000)
        .covariance(true)
        .seed(1);
    for engine in engines() {
        let run = filter.run(&engine, &[1.0]).unwrap();
        let (variance, matrix) = (
            run.filtered().sd()[[0, 0]].powi(2),
            run.filtered().covariance().unwrap(),
        );
        for ((_, i, j), &entry) in matrix.indexed_iter() {
            let scales = [1.0, 1e7, -1.0];
            approx::assert_relative_eq!(
                entry,
                variance * scales[i] * scales[j],
                max_relative = 8.0 * support::rounding(&engine)
            );
        }
    }
}

#[test]
fn costly_summaries_give_the_same_bits_everywhere_and_change_no_other() {
    let (model, data) = (
        models::volatility().unwrap().ignoring_data(),
        [0.4, -1.9, f64::NAN, 6.0],
    );
    let cases = [
        (2500, FilterMethod::Auxiliary),
        (700, FilterMethod::Bootstrap),
    ];
    for (particles, method) in support::some_of(cases, 1) {
        let plain = bootstrap(&model)
            .method(method)
            .particles(particles)
            .replicates(2)
            .seed(1);
        let full = plain
            .clone()
            .quantiles(&[0.1, 0.5])
            .covariance(true)
            .predictions(true)
            .forecast(2);
        support::assert_same_bits(|engine| {
            let [plain, full] = [&plain, &full].map(|filter| filter.run(engine, &data).unwrap());
            assert_eq!(
                (plain.log_likelihoods(), plain.filtered().mean()),
                (full.log_likelihoods(), full.filtered().mean())
            );
            [Some(full.filtered()), full.predicted(), full.forecast()].map(Option::<&_>::cloned)
        });
    }
}

#[test]
fn bad_requests_are_refused_and_scattered_replicates_get_a_warning() {
    let filter = bootstrap(&support::autoregressions(1)).seed(1);
    assert_refused(
        filter
            .clone()
            .quantiles(&[f64::NAN])
            .run(&Engine::cpu(), &[1.0]),
        &["quantile", "NaN"],
    );
    assert_refused(
        filter
            .clone()
            .forecast(usize::MAX)
            .run(&Engine::cpu(), &[1.0]),
        &["number of steps"],
    );
    let run = filter
        .particles(100)
        .replicates(20)
        .run(&Engine::cpu(), &[1.0; 3000])
        .unwrap();
    assert!(
        matches!(run.warnings()[..], [Warning::Scattered { .. }]),
        "{:?}",
        run.warnings()
    );
}
