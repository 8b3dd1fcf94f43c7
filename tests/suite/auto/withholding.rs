//! Estimates that the replicates put in doubt.

use smc::prelude::*;
use smc::{Error, Warning};

use super::{assert_cell, filter};
use crate::support::{self, assert_refused};

#[test]
fn an_outlier_spoils_the_likelihood_and_the_rows_after_it_but_no_others() {
    let mut data = vec![0.3; 40];
    data[10] = 25.0;
    let (model, exact) = (
        support::autoregressions(1),
        support::exact_autoregression(&data),
    );
    let bootstrap = filter(&model)
        .method(FilterMethod::Bootstrap)
        .most_particles(2048);
    let refused = bootstrap.run(&Engine::cpu(), &data);
    assert!(matches!(refused, Err(Error::Withheld { .. })));
    assert_refused(
        refused,
        &[
            "log-likelihood",
            "some filtered values of",
            "step 11",
            "partial(true)",
        ],
    );

    let run = bootstrap
        .partial(true)
        .predictions(true)
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert!(run.log_likelihood().is_nan() && run.log_likelihood_interval().is_none());
    assert!(
        run.warnings()
            .iter()
            .any(|warning| matches!(warning, Warning::Withheld { step: 10, .. }))
    );
    for (table, exact) in [
        (run.filtered(), exact.filtered()),
        (run.predicted().unwrap(), exact.predicted()),
    ] {
        let reported = Vec::from_iter((0..40).filter(|&row| !table.mean()[[row, 0]].is_nan()));
        assert!(
            reported.len() >= 20 && reported.contains(&9) && !reported.contains(&11),
            "{reported:?}"
        );
        for row in reported {
            assert_cell(
                table,
                [row, 0],
                [exact.mean()[[row, 0]], exact.sd()[[row, 0]]],
            );
        }
    }
}

#[test]
fn a_smoother_withholds_the_rows_before_an_outlier_too() {
    let mut data = vec![0.3; 60];
    data[30] = 25.0;
    let bootstrap = filter(&support::autoregressions(1)).method(FilterMethod::Bootstrap);
    let smoother = Smoother::new(&bootstrap.most_particles(2048).moments(false).partial(true));
    let (found, exact) = (
        smoother.run(&Engine::cpu(), &data).unwrap(),
        support::exact_autoregression(&data),
    );
    let (table, exact) = (found.smoothed(), exact.smoothed());
    let reported = Vec::from_iter((0..60).filter(|&row| !table.mean()[[row, 0]].is_nan()));
    assert!(
        reported.len() >= 20 && !reported.contains(&29),
        "{reported:?}"
    );
    for row in reported {
        assert_cell(
            table,
            [row, 0],
            [exact.mean()[[row, 0]], exact.sd()[[row, 0]]],
        );
    }
}

#[test]
fn a_named_filter_keeps_its_estimate_but_gives_no_interval_that_cannot_cover() {
    let filter = support::bootstrap(&support::autoregressions(1))
        .particles(100)
        .replicates(10);
    let run = filter.seed(1).run(&Engine::cpu(), &[0.3, 25.0]).unwrap();
    assert!(run.log_likelihood().is_finite());
    assert_eq!(
        (run.log_likelihood_se(), run.log_likelihood_interval()),
        (None, None)
    );
}

#[test]
fn more_particles_get_past_a_collapse() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Uniform::new(0.0, 1.0));
        let x = m.transition(x, Uniform::new(0.0, 1.0));
        m.observe("y", Uniform::new(x - 1e-4, x + 1e-4));
    });
    let (filter, data) = (filter(&model.unwrap()).moments(false), [0.5; 4]);
    let few = filter
        .clone()
        .most_particles(128)
        .run(&Engine::cpu(), &data);
    assert!(matches!(few, Err(Error::Collapse { .. })));
    let run = filter.run(&Engine::cpu(), &data).unwrap();
    support::assert_within_reported_error(
        run.log_likelihood(),
        run.log_likelihood_se().unwrap(),
        0.12,
        0.0,
    );
}

/// The filtered means and sds of a random walk under Student t noise, on a grid.
fn exact_under_heavy_tails(data: &[f64], step_sd: f64, scale: f64) -> Vec<[f64; 2]> {
    let grid = Vec::from_iter((0..700).map(|k| f64::from(k) * 0.025 - 6.0));
    let normal = |gap: f64, sd: f64| (-0.5 * (gap / sd).powi(2)).exp();
    let (mut weights, mut moments) = (
        Vec::from_iter(grid.iter().map(|&x| normal(x, 1.0))),
        Vec::new(),
    );
    for y in data {
        (weights.iter_mut().zip(&grid))
            .for_each(|(weight, x)| *weight *= (1.0 + ((y - x) / scale).powi(2) / 3.0).powi(-2));
        let total: f64 = weights.iter().sum();
        let mean_of = |of: &dyn Fn(f64) -> f64| {
            grid.iter()
                .zip(&weights)
                .map(|(&x, weight)| of(x) * weight / total)
                .sum::<f64>()
        };
        let mean = mean_of(&|x| x);
        moments.push([mean, mean_of(&|x| (x - mean).powi(2)).sqrt()]);
        weights = grid
            .iter()
            .map(|to| mean_of(&|x| normal(to - x, step_sd)))
            .collect();
    }
    moments
}

#[test]
fn costly_a_level_shift_under_heavy_tails_is_followed_or_withheld() {
    let model = StateSpaceModel::build(|m| {
        let level = m.state("level", Normal::new(0.0, 1.0));
        let level = m.transition(level, Normal::new(level.previous(), 0.3));
        m.observe("y", StudentT::new(level, 0.4, 3.0));
    })
    .unwrap();
    for (shift, seed) in [(5.0, 1), (5.0, 2), (7.0, 3)] {
        let level = |row: i32| if row < 20 { 0.0 } else { shift };
        let data = Vec::from_iter((0..40).map(|row| level(row) + 0.4 * f64::from(row * row).sin()));
        let filter = ParticleFilter::new(&model).partial(true).seed(seed);
        let run = filter.run(&Engine::cpu(), &data).unwrap();
        let (means, exact) = (
            run.filtered().mean(),
            exact_under_heavy_tails(&data, 0.3, 0.4),
        );
        assert!(means.iter().filter(|mean| mean.is_finite()).count() >= 20);
        for (row, (found, [mean, sd])) in means.iter().zip(&exact).enumerate() {
            assert!(
                found.is_nan() || (found - mean).abs() < 0.25 * sd,
                "row {row}: {found}, not {mean} ± {sd}"
            );
        }
    }
}
