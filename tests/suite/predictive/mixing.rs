//! Smoothed states, forecasts, simulations and filters that are mixed over a posterior.

use smc::prelude::*;
use smc::{Estimates, Paths};

use super::grid::{Exact, Grid, Law, NAMES, model, over_posterior, short_nile};
use crate::support::{STANDARD_ERRORS, assert_refused, assert_same_bits, assert_within_error};

const PROBABILITIES: [f64; 3] = [0.025, 0.5, 0.975];

/// No estimate can be rougher than that of one path for each of these `draws`.
#[track_caller]
fn assert_mixture(
    table: &Estimates,
    (row, name): (usize, &str),
    grid: &Grid,
    law: impl Fn(&Exact) -> Law,
    draws: usize,
) {
    let k = table
        .names()
        .iter()
        .position(|other| other == name)
        .unwrap();
    let ([mean, sd], root) = (grid.moments(&law), (draws as f64).sqrt());
    assert_within_error(table.mean()[[row, k]], sd / root, mean);
    // These mixtures have a kurtosis below 5.
    assert_within_error(table.sd()[[row, k]], sd / root, sd);
    assert!(table.mean_se().unwrap()[[row, k]] < 2.0 * sd / root);
    for (index, &p) in table.probabilities().iter().enumerate() {
        let reached = grid.cdf(&law, table.quantiles()[[row, k, index]]);
        assert_within_error(reached, (p * (1.0 - p)).sqrt() / root, p);
    }
}

fn assert_paths(method: FilterMethod) {
    let (data, engine) = (short_nile(), Engine::cpu());
    let grid = Grid::new(&data);
    let smoothed = over_posterior(&grid, &data)
        .method(method)
        .smooth(&engine)
        .unwrap();
    let (draws, table) = (
        smoothed.parameters().nrows(),
        smoothed.estimates(&PROBABILITIES).unwrap(),
    );
    assert_eq!(smoothed.warnings(), []);
    for row in [0, 5, 13, 23] {
        assert_mixture(
            &table,
            (row, "level"),
            &grid,
            |exact| exact.smoothed[row],
            draws,
        );
    }
    // Each path must meet its own parameters.
    let ceiling = |exact: &Exact| {
        [
            exact.smoothed[13][0] + 2.0 * exact.sds[0],
            exact.smoothed[13][1],
        ]
    };
    assert_mixture(&table, (13, "ceiling"), &grid, ceiling, draws);

    let forecast = smoothed.forecast(&engine, 12).unwrap();
    let table = forecast.estimates(&PROBABILITIES).unwrap();
    for ahead in [1, 12] {
        assert_mixture(
            &table,
            (ahead - 1, "flow"),
            &grid,
            |exact| exact.forecast(ahead),
            draws,
        );
    }
    let total = forecast.total("flow").unwrap();
    let ([mean, sd], root) = (grid.moments(|exact| exact.total(12)), (draws as f64).sqrt());
    assert_within_error(total.marginal().mean, sd / root, mean);
    assert_within_error(total.marginal().sd, sd / root, sd);
    let chance = forecast
        .window(11..)
        .unwrap()
        .exceeds("flow", 1100.0)
        .unwrap()
        .marginal()
        .mean;
    let exact = 1.0 - grid.cdf(|exact| exact.forecast(12), 1100.0);
    assert_within_error(chance, (exact * (1.0 - exact)).sqrt() / root, exact);
}

#[test]
fn kalman_paths_over_a_posterior_match_the_grid() {
    assert_paths(FilterMethod::Auto);
}

#[test]
fn bootstrap_paths_over_a_posterior_match_the_grid() {
    assert_paths(FilterMethod::Bootstrap);
}

#[test]
fn twisted_paths_over_a_posterior_match_the_grid() {
    assert_paths(FilterMethod::Twisted);
}

#[test]
fn rao_blackwellised_paths_over_a_posterior_match_the_grid() {
    assert_paths(FilterMethod::RaoBlackwell);
}

#[test]
fn a_forecast_at_the_posterior_mean_is_narrower() {
    let (data, mut fixed) = (short_nile(), model());
    let grid = Grid::new(&data);
    let means = [0, 1].map(|k| grid.mean(|exact| exact.sds[k]));
    NAMES
        .iter()
        .zip(means)
        .for_each(|(name, mean)| fixed.set(name, mean).unwrap());
    let sd_of = |predictive: Predictive| {
        predictive
            .forecast(&Engine::cpu(), 60)
            .unwrap()
            .estimates(&[])
            .unwrap()
            .sd()[[59, 2]]
    };
    let (narrow, exact) = (
        sd_of(Predictive::new(&fixed, &data).seed(1)),
        Exact::new(means, &data).forecast(60)[1].sqrt(),
    );
    assert_within_error(narrow, exact / (2.0 * 16_000.0_f64).sqrt(), exact);
    assert!(sd_of(over_posterior(&grid, &data)) > exact * (1.0 + STANDARD_ERRORS / 100.0));
}

#[test]
fn reported_errors_are_those_of_repeated_runs() {
    let data = short_nile();
    let (grid, runs) = (Grid::new(&data), 60);
    let (all, mut squares) = (grid.draws(200 * runs), [0.0; 2]);
    let [mean, _] = grid.moments(|exact| exact.forecast(3));
    for run in 0..runs {
        let draws = all.slice(ndarray::s![200 * run..200 * (run + 1), ..]);
        let predictive = Predictive::new(&model(), &data)
            .posterior(&NAMES, &draws)
            .seed(run as u64);
        let forecast = predictive
            .draws(200)
            .paths(1600)
            .forecast(&Engine::cpu(), 3)
            .unwrap();
        let table = forecast.estimates(&[0.9]).unwrap();
        squares[0] += ((table.mean()[[2, 2]] - mean) / table.mean_se().unwrap()[[2, 2]]).powi(2);
        let (quantile, error) = (
            table.quantiles()[[2, 2, 0]],
            table.quantile_se().unwrap()[[2, 2, 0]],
        );
        let [low, high] =
            [-2.13, 2.13].map(|t| grid.cdf(|exact| exact.forecast(3), quantile + t * error));
        squares[1] += f64::from(low <= 0.9 && 0.9 <= high);
    }
    // The square of Student's t with 15 degrees of freedom has a mean of 1.15 and an sd of 1.84.
    assert_within_error(squares[0] / runs as f64, 1.84 / (runs as f64).sqrt(), 1.15);
    assert!(
        squares[1] / runs as f64 >= 0.95 - STANDARD_ERRORS * (0.95 * 0.05 / runs as f64).sqrt()
    );
}

#[test]
fn simulations_start_from_the_model_and_not_from_the_data() {
    let data = short_nile();
    let grid = Grid::new(&data);
    let paths = over_posterior(&grid, &data)
        .simulate(&Engine::cpu())
        .unwrap();
    let table = paths.estimates(&PROBABILITIES).unwrap();
    assert_eq!((paths.steps(), paths.first_step()), (data.len(), 0));
    for row in [0, 23] {
        let law = |exact: &Exact| {
            [
                1000.0,
                200.0_f64.powi(2) + row as f64 * exact.sds[1].powi(2) + exact.sds[0].powi(2),
            ]
        };
        assert_mixture(&table, (row, "flow"), &grid, law, 1000);
    }
}

#[test]
fn a_filter_over_a_posterior_mixes_states_predictions_and_likelihoods() {
    let data = short_nile();
    let grid = Grid::new(&data);
    for method in [FilterMethod::Auto, FilterMethod::Bootstrap] {
        let run = over_posterior(&grid, &data)
            .method(method)
            .draws(400)
            .checks(true)
            .filter(&Engine::cpu())
            .unwrap();
        assert_eq!(run.warnings(), []);
        for row in [0, 5, 23] {
            assert_mixture(
                run.filtered(),
                (row, "level"),
                &grid,
                |exact| exact.filtered[row],
                400,
            );
            assert_mixture(
                run.predicted().unwrap(),
                (row, "flow"),
                &grid,
                |exact| exact.predicted[row],
                400,
            );
        }
        let score = |row: usize| grid.mean(|exact| exact.by_step[row].exp()).ln();
        let error = run.log_likelihood_se().unwrap();
        assert!(error < 0.1);
        assert_within_error(
            run.log_likelihood(),
            error,
            (0..data.len()).map(score).sum(),
        );
        let pit = grid.cdf(|exact| exact.predicted[13], data[13]);
        assert_within_error(
            run.checks().unwrap().pit()[[13, 0]],
            (pit * (1.0 - pit) / 400.0).sqrt(),
            pit,
        );
    }
}

fn small_run(engine: &Engine, method: FilterMethod) -> [Paths; 2] {
    let (data, draws) = (
        &short_nile()[..8],
        [[100.0, 30.0], [120.0, 50.0], [90.0, 70.0]],
    );
    let predictive = Predictive::new(&model(), data)
        .posterior(&NAMES, &draws)
        .method(method);
    let smoothed = predictive
        .particles(70)
        .draws(5)
        .paths(15)
        .seed(3)
        .smooth(engine)
        .unwrap();
    let scenario = Scenario::from_step(1).scale("level_sd", 2.0);
    let forecast = smoothed
        .forecast(engine, 3)
        .unwrap()
        .scenario(engine, &scenario)
        .unwrap();
    [smoothed, forecast]
}

#[test]
fn costly_paths_have_the_same_bits_on_every_backend() {
    assert_same_bits(|engine| {
        [
            FilterMethod::Kalman,
            FilterMethod::Bootstrap,
            FilterMethod::Twisted,
        ]
        .map(|method| small_run(engine, method).map(|paths| paths.values().to_owned()))
    });
}

#[test]
fn bad_posteriors_are_refused() {
    let (data, engine) = (short_nile(), Engine::cpu());
    let over = |names: &[&str], draws: &[[f64; 2]]| {
        Predictive::new(&model(), &data)
            .posterior(names, draws)
            .seed(1)
    };
    assert_refused(
        over(&["obs_sd", "sd"], &[[1.0, 1.0]]).smooth(&engine),
        &["`sd`"],
    );
    assert_refused(
        over(&["obs_sd", "obs_sd"], &[[1.0, 1.0]]).smooth(&engine),
        &["twice"],
    );
    assert_refused(
        over(&["obs_sd"], &[[1.0, 1.0]]).smooth(&engine),
        &["columns of draws"],
    );
    assert_refused(over(&NAMES, &[]).smooth(&engine), &["number of draws"]);
    assert_refused(
        over(&NAMES, &[[1.0, f64::NAN]]).simulate(&engine),
        &["level_sd", "NaN"],
    );
    assert_refused(
        over(&NAMES, &[[1.0, 1.0]]).forecast(&engine, 0),
        &["number of steps"],
    );
    assert_refused(
        over(&NAMES, &[[1.0, 1.0]]).forecast(&engine, 1 << 30),
        &["memory"],
    );
    // These sds are far too small for the data, so no number of particles would do.
    let mut settings = smc::FilterSettings::default();
    (settings.method, settings.most_particles) = (Some(FilterMethod::Bootstrap), Some(512));
    let hopeless = over(&NAMES, &[[3.0, 3.0]]).settings(settings).seed(1);
    assert_refused(hopeless.smooth(&engine), &["biased", "512 particles"]);
}
