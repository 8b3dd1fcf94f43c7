//! Everyday models on which a bootstrap filter fails quietly.

use approx::assert_abs_diff_eq;
use smc::prelude::*;
use smc::{Kalman, SmootherResult};

use super::{assert_likelihood, filter, run};
use crate::seasonal::seasonal;
use crate::support::{self, assert_refused};

fn level(initial_mean: f64, level_sd: f64) -> StateSpaceModel {
    let mut model = models::local_level().unwrap().ignoring_data();
    model.set("initial_mean", initial_mean).unwrap();
    model.set("level_sd", level_sd).unwrap();
    model
}

fn smooth(model: &StateSpaceModel, data: &[f64]) -> SmootherResult {
    Smoother::new(&filter(model))
        .run(&Engine::cpu(), data)
        .unwrap()
}

#[track_caller]
fn assert_last(run: &smc::FilterResult, log_likelihood: f64, moments: [f64; 2], digit: f64) {
    let (filtered, last) = (run.filtered(), [run.filtered().steps() - 1, 0]);
    assert_abs_diff_eq!(run.log_likelihood(), log_likelihood, epsilon = 1e-6);
    assert_abs_diff_eq!(
        [filtered.mean()[last], filtered.sd()[last]][..],
        moments[..],
        epsilon = digit
    );
}

#[test]
fn a_slow_level() {
    assert_last(
        &run(&level(1000.0, 0.1), &support::nile()),
        -671.285943,
        [919.301, 12.300],
        1e-3,
    );
}

#[test]
fn slow_levels_and_a_mistyped_flow_are_smoothed_exactly() {
    let mut mistyped = support::nile();
    mistyped[49] = 8210.0;
    for (level_sd, data) in [
        (7.0, support::nile()),
        (20.0, support::nile()),
        (1469.1f64.sqrt(), mistyped),
    ] {
        let kalman =
            Kalman::new(&[1000.0], &[[1e6]]).transition(&[[1.0]], &[[level_sd * level_sd]]);
        let exact = kalman
            .observation(&[[1.0]], &[[15099.0]])
            .run(&data)
            .unwrap();
        let found = smooth(&level(1000.0, level_sd), &data);
        for (table, exact) in [
            (found.smoothed(), exact.smoothed()),
            (found.filter().filtered(), exact.filtered()),
        ] {
            let gaps = [&table.mean() - &exact.mean(), &table.sd() - &exact.sd()];
            assert!(gaps.iter().flatten().all(|gap| gap.abs() < 1e-8));
        }
    }
}

#[test]
fn constant_coefficients_are_those_of_the_regression() {
    let model = StateSpaceModel::build(|m| {
        let terms = (0..3).map(|k| {
            let slope = m.state(&format!("b{k}"), Normal::new(0.0, 10.0));
            m.transition(slope, slope.previous()) * m.covariate(&format!("x{k}"))
        });
        m.observe("y", Normal::new(terms.sum::<Real>(), 1.0));
    });
    // The covariates are orthogonal, so each coefficient has a regression of its own.
    let row = |t: usize| {
        let x = [1.0, [1.0, -1.0][t % 2], [1.0, -1.0][t / 2 % 2]];
        [2.0 - x[1] + 0.5 * x[2] + (t as f64).sin(), x[0], x[1], x[2]]
    };
    let data = Vec::from_iter((0..200).map(row));
    let run = run(&model.unwrap(), &data);
    for k in 0..3 {
        let mean = data.iter().map(|row| row[0] * row[k + 1]).sum::<f64>() / 200.01;
        assert_abs_diff_eq!(run.filtered().mean()[[199, k]], mean, epsilon = 1e-12);
        assert_abs_diff_eq!(
            run.filtered().sd()[[199, k]],
            200.01f64.powf(-0.5),
            epsilon = 1e-12
        );
    }
}

fn diffuse(width: f64) -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let [level, drift, s1, s2, s3] =
            ["level", "drift", "s1", "s2", "s3"].map(|name| m.state(name, Normal::new(0.0, width)));
        let level = m.transition(level, Normal::new(level.previous() + drift.previous(), 0.2));
        m.transition(drift, drift.previous());
        let season = m.transition(s1, -(s1.previous() + s2.previous() + s3.previous()));
        m.transition(s2, s1.previous());
        m.transition(s3, s2.previous());
        m.observe("y", Normal::new(level + season, 0.3));
    });
    model.unwrap()
}

#[test]
fn a_diffuse_start_however_wide() {
    let data = [1.3, 0.2, 2.1, 1.4, 3.0, 1.9, 3.9, 3.1, 4.6, 3.2, 5.5, 4.9];
    assert_last(
        &run(&diffuse(1e3), &data),
        -44.828671,
        [5.2338, 0.2366],
        1e-4,
    );
    let [wide, wider] = [1e6, 1e10].map(|width| smooth(&diffuse(width), &data));
    let gap = wide.filter().log_likelihood() - wider.filter().log_likelihood();
    assert_abs_diff_eq!(gap, 5.0 * 1e4f64.ln(), epsilon = 1e-4);
    let [wide, wider] = [wide.smoothed(), wider.smoothed()];
    let gaps = [&wide.mean() - &wider.mean(), &wide.sd() - &wider.sd()];
    assert!(
        gaps.iter().flatten().all(|gap| gap.abs() < 1e-4),
        "{gaps:?}"
    );
}

#[test]
fn large_flows_in_f32_are_exact_or_refused() {
    let flows = Vec::from_iter(support::nile().iter().map(|flow| flow + 1e10));
    let (filter, engine) = (
        filter(&level(1e10 + 1000.0, 1469.1f64.sqrt())),
        Engine::cpu().with_precision(Precision::F32),
    );
    assert_abs_diff_eq!(
        filter.run(&engine, &flows).unwrap().log_likelihood(),
        -640.380541,
        epsilon = 1e-5
    );
    assert_refused(
        filter.method(FilterMethod::Bootstrap).run(&engine, &flows),
        &["use f64"],
    );
}

/// The reference is importance sampling from a Laplace approximation, with an ESS of 7268.
#[test]
fn costly_seasonal_counts_are_filtered_forecast_and_smoothed() {
    let ((model, counts), reference) = (seasonal(1.0), 7268f64.powf(-0.5));
    let found = Smoother::new(&filter(&model).forecast(12))
        .run(&Engine::cpu(), &counts)
        .unwrap();
    let run = found.filter();
    assert_eq!(
        (run.method(), found.warnings()),
        (FilterMethod::Twisted, Vec::new())
    );
    let error = run.log_likelihood_se().unwrap().hypot(0.01);
    support::assert_within_reported_error(run.log_likelihood(), error, 0.02, -603.853);
    let near = |table: &smc::Estimates, cell: [usize; 2], mean: f64, sd: f64| {
        let error = table.mean_se().unwrap()[cell].hypot(reference * sd);
        support::assert_within_reported_error(table.mean()[cell], error, 0.05 * sd, mean);
    };
    near(run.filtered(), [191, 0], 4.083, 0.069);
    near(
        run.forecast().unwrap(),
        [3, 13],
        55.8,
        run.forecast().unwrap().sd()[[3, 13]],
    );
    let levels = include_str!("../../data/cases/seasonal_counts_smoothed_level.csv");
    for (row, line) in levels.lines().skip(1).enumerate() {
        let [mean, sd] = <[_; 2]>::from(line.split_once(',').unwrap()).map(|x| x.parse().unwrap());
        near(found.smoothed(), [row, 0], mean, sd);
        assert_abs_diff_eq!(found.smoothed().sd()[[row, 0]], sd, epsilon = 0.07 * sd);
    }
}

#[test]
fn a_covariate_of_zero_under_a_square_root() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        let x = m.transition(x, Normal::new(0.9 * x.previous(), 0.5));
        m.observe("y", Normal::new((x.exp() * m.covariate("c")).sqrt(), 0.1));
    });
    let (filter, data) = (
        filter(&model.unwrap()),
        [[2.0, 4.0], [0.05, 0.0], [2.3, 4.0]],
    );
    for filter in [filter.clone().method(FilterMethod::Twisted), filter] {
        assert_likelihood(&filter.run(&Engine::cpu(), &data).unwrap(), -0.422526);
    }
}

#[test]
fn costly_an_epidemic_far_from_its_data_has_no_likelihood() {
    let mut model = models::sir().unwrap().ignoring_data();
    model.set("beta", 1.0).unwrap();
    let filter = filter(&model).replicates(10).most_particles(1 << 15);
    assert_refused(
        filter.run(&Engine::cpu(), &support::boarding_school()),
        &["cannot be trusted"],
    );
}
