//! Maxima, covariances and quantiles.

use std::sync::Arc;

use proptest::prelude::*;
use smc::prelude::*;
use smc_core::backend::{Column, PassInputs, Resample, Stage, Statistics};

use super::{assert_same_everywhere, for_all};
use crate::cloud::{self, SHAPES, awkward_state, ensemble, label, report_on, rough_weight};
use crate::support::{PRECISIONS, assert_refused, both_backends_at, engines};

fn states(count: usize) -> Vec<Column> {
    (0..count).map(Column::State).collect()
}

/// Asserts that the middle of each particle's share of the weight has its value as the quantile, for
/// some 300 of them, and that probabilities 0 and 1 give the extremes.
#[track_caller]
fn assert_quantiles_are_sorted_values(
    engine: &Engine,
    (filters, particles): (usize, usize),
    value: impl Fn(usize, usize) -> f64,
    weight: impl Fn(usize, usize) -> f64,
) {
    let mut sorted = Vec::new();
    for filter in 0..filters {
        let total: f64 = (0..particles).map(|i| weight(filter, i)).sum();
        let living = (0..particles).filter(|&i| weight(filter, i) > 0.0);
        sorted.extend(living.map(|i| {
            (
                engine.precision().round(value(filter, i)),
                weight(filter, i) / total,
            )
        }));
    }
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (total, mut below) = (sorted.iter().map(|pair| pair.1).sum::<f64>(), 0.0);
    let middles = sorted.iter().map(|&(value, weight)| {
        below += weight;
        ((below - weight / 2.0) / total, value)
    });
    let extremes = [(0.0, sorted[0].0), (1.0, sorted[sorted.len() - 1].0)];
    let (probabilities, expected): (Vec<f64>, Vec<f64>) = middles
        .step_by(sorted.len().div_ceil(300))
        .chain(extremes)
        .unzip();

    let mut ensemble = ensemble(
        engine,
        (filters, particles, 1),
        |filter, i, _| value(filter, i),
        &weight,
    );
    let statistics = Statistics {
        quantiles: states(1),
        probabilities,
        ..Statistics::default()
    };
    let found = report_on(&mut ensemble, statistics).quantiles;
    assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{engine:?}");
}

#[test]
fn quantiles_of_awkward_columns_are_their_sorted_values() {
    for engine in engines() {
        for shape in 0..SHAPES {
            for size in [(1, 1), (1, 9001), (3, 700)] {
                let value = |filter, particle| awkward_state(filter, particle, shape);
                assert_quantiles_are_sorted_values(&engine, size, value, rough_weight);
            }
        }
    }
}

#[test]
fn quantiles_of_any_numbers_are_their_sorted_values() {
    let value = prop_oneof![
        prop::num::f64::NORMAL | prop::num::f64::INFINITE | prop::num::f64::ZERO,
        -1.0..1.0,
        (0..40u64).prop_map(|ulps| f64::from_bits(1f64.to_bits() + ulps)),
    ];
    let cloud = prop::collection::vec((value, prop_oneof![Just(0.0), 0.1..1.0]), 0..3000);
    for_all(16, cloud, |mut cloud| {
        cloud.push((0.25, 1.0));
        for engine in engines() {
            assert_quantiles_are_sorted_values(
                &engine,
                (1, cloud.len()),
                |_, i| cloud[i].0,
                |_, i| cloud[i].1,
            );
        }
    });
}

#[test]
fn a_maximum_counts_the_least_weight_and_not_zero() {
    let weights = prop::collection::vec(prop_oneof![Just(0.0), Just(1e-300), 0.1..1.0], 1..3000);
    for_all(16, weights, |weights| {
        let weight = |filter: usize, i: usize| [weights[i], 0.0, 1.0][filter];
        let state = |_, i: usize, k: usize| (i as f64 - 5000.0) * [1.0, -1.0][k];
        let largest = |filter, k| {
            let living = (0..weights.len()).filter(|&i| weight(filter, i) > 0.0);
            living
                .map(|i| state(filter, i, k))
                .fold(f64::NEG_INFINITY, f64::max)
        };
        for engine in engines() {
            let mut ensemble = ensemble(&engine, (3, weights.len(), 2), state, weight);
            let report = report_on(
                &mut ensemble,
                Statistics {
                    maxima: states(2),
                    ..Statistics::default()
                },
            );
            for filter in 0..3 {
                assert_eq!(report.maxima_of(filter), [0, 1].map(|k| largest(filter, k)));
            }
        }
    });
}

#[test]
fn covariances_are_the_direct_sums_though_the_mean_dwarfs_the_spread() {
    for_all(6, (2..2500usize, 2..45usize), |(particles, columns)| {
        let deviation =
            |filter: usize, i: usize, k: usize| ((i + filter) * (i + 3 * k + 1) % 97) as f64;
        for engine in engines() {
            // The values are whole numbers, and some are so large that the format has no fractions.
            let epsilon = engine.precision().epsilon();
            let centre = |k: usize| [0.0, 1.0 / epsilon, -1e3][k % 3];
            let state = |filter, i, k| match rough_weight(filter, i) > 0.0 {
                true => centre(k) + deviation(filter, i, k),
                false => f64::NAN,
            };
            let sets = [Vec::from_iter(0..columns), vec![1], vec![1, 0]];
            let of_set = |set: &Vec<usize>| set.iter().copied().map(Column::State).collect();
            let statistics = Statistics {
                covariances: sets.iter().map(of_set).collect(),
                ..Statistics::default()
            };
            let report = report_on(
                &mut ensemble(&engine, (3, particles, columns), state, rough_weight),
                statistics,
            );
            for filter in [0, 2] {
                // Sums of these whole numbers are exact.
                let sum = |term: &dyn Fn(usize) -> f64| {
                    (0..particles)
                        .map(|i| rough_weight(filter, i) * term(i))
                        .sum::<f64>()
                };
                let mean = |term: &dyn Fn(usize) -> f64| sum(term) / sum(&|_| 1.0);
                let shifts =
                    Vec::from_iter((0..columns).map(|k| mean(&|i| deviation(filter, i, k))));
                for (set, found) in sets.iter().zip(report.covariances_of(filter)) {
                    for ((row, column), &entry) in found.matrix.indexed_iter() {
                        let (j, k) = (set[row], set[column]);
                        let product = mean(&|i| deviation(filter, i, j) * deviation(filter, i, k));
                        // Rounding in f64 alone limits the mean.
                        let slack = 97.0 * 16.0 * epsilon + centre(j).abs() * f64::EPSILON;
                        approx::assert_abs_diff_eq!(
                            found.mean[row],
                            centre(j) + shifts[j],
                            epsilon = slack
                        );
                        approx::assert_abs_diff_eq!(
                            entry,
                            product - shifts[j] * shifts[k],
                            epsilon = 97.0 * 97.0 * 4.0 * epsilon
                        );
                    }
                }
            }
        }
    });
}

#[test]
fn statistics_give_the_same_bits_everywhere() {
    assert_same_everywhere(|engine| {
        cloud::statistics(engine, &[(1, 1), (4, 50), (1, 9000), (3, 2100)])
    });
}

#[test]
#[ignore = "slow: `scripts/test.sh --thorough` runs it"]
fn statistics_of_millions_give_the_same_bits_everywhere() {
    assert_same_everywhere(|engine| cloud::statistics(engine, &[(1, (5 << 20) - 5), (300, 1000)]));
}

#[test]
fn each_queued_pass_reports_its_own_statistics() {
    let statistics = Arc::new(Statistics {
        maxima: states(1),
        covariances: vec![states(2)],
        quantiles: states(2),
        probabilities: vec![0.3, 1.0],
    });
    let resample = Resample {
        children: Default::default(),
        ..Resample::PINNED
    };
    let stages = [Stage::Resample(resample), Stage::Statistics(statistics)];
    let split = |engine: &Engine| Engine::split([engine.clone(), engine.clone()]).unwrap();
    let engines = [both_backends_at(PRECISIONS[1]), vec![split(&Engine::cpu())]].concat();
    for (engine, size) in engines
        .iter()
        .flat_map(|engine| [(engine, (1, 3000, 2)), (engine, (2, 9, 2))])
    {
        let [mut queued, mut stepped] = [(); 2].map(|()| ensemble(engine, size, label, |_, _| 1.0));
        queued.run(&stages, 0..40, &PassInputs::default()).unwrap();
        for (step, report) in (0..).zip(&queued.reports().unwrap()[1..]) {
            stepped
                .run(&stages[..1], step..step + 1, &PassInputs::default())
                .unwrap();
            let columns = Vec::from_iter(
                (0..size.0).map(|filter| stepped.read(Column::State(0), filter).unwrap()),
            );
            let maxima = Vec::from_iter(
                columns
                    .iter()
                    .map(|column| column.iter().copied().fold(0.0, f64::max)),
            );
            assert_eq!(report.maxima, maxima);
            assert_eq!(
                report.quantiles[3],
                maxima.into_iter().fold(0.0, f64::max) + 1.0
            );
            let mean = columns[0].iter().sum::<f64>() / size.1 as f64;
            approx::assert_relative_eq!(report.covariances[0].mean[0], mean, max_relative = 1e-6);
        }
    }
}

#[test]
fn quantiles_keep_their_order_however_their_columns_are_batched() {
    let asked = [
        (1, 0.5),
        (3, 0.5),
        (40, 0.5),
        (2, 0.5),
        (2, 1.0),
        (16, 1.0),
        (16, 1.0),
    ];
    let stages = asked.map(|(columns, probability)| {
        Stage::Statistics(Arc::new(Statistics {
            quantiles: states(columns),
            probabilities: vec![0.0, probability],
            ..Statistics::default()
        }))
    });
    for engine in both_backends_at(Precision::F32) {
        let mut ensemble = ensemble(&engine, (2, 1501, 40), label, |filter, _| {
            f64::from(filter == 0)
        });
        ensemble.run(&stages, 0..2, &PassInputs::default()).unwrap();
        let reports = ensemble.reports().unwrap();
        assert_eq!(reports.len(), 1 + 2 * asked.len());
        for (report, &(columns, probability)) in reports[1..].iter().zip(asked.iter().cycle()) {
            let of_column =
                |k| [0, (1500.0 * probability) as usize].map(|particle| label(0, particle, k));
            assert_eq!(
                report.quantiles,
                Vec::from_iter((0..columns).flat_map(of_column))
            );
        }
    }
}

#[test]
fn statistics_that_make_no_sense_are_refused() {
    let mut ensemble = ensemble(&Engine::cpu(), (1, 4, 2), label, rough_weight);
    let mut run = |statistics| {
        ensemble.run_now(
            Stage::Statistics(Arc::new(statistics)),
            &PassInputs::default(),
        )
    };
    let maxima = |maxima| Statistics {
        maxima,
        ..Statistics::default()
    };
    assert_refused(run(maxima(states(3))), &["State(2)"]);
    assert_refused(run(maxima(vec![Column::Ancestor])), &["Ancestor"]);
    assert_refused(
        run(Statistics {
            probabilities: vec![1.5],
            ..Statistics::default()
        }),
        &["1.5"],
    );
    let covariances = vec![vec![Column::State(0); 20_000]];
    assert_refused(
        run(Statistics {
            covariances,
            ..Statistics::default()
        }),
        &["number of statistics"],
    );
}
