//! Populations with given states and weights. The tests on MPI ranks use this file too.

use std::sync::Arc;

use smc::ndarray::Array2;
use smc::prelude::*;
use smc_core::Ensemble;
use smc_core::backend::{Column, PassInputs, Report, Request, Resample, Stage, Statistics};

/// `state` takes the filter, the particle and the column, and `weight` the first two.
pub fn ensemble(
    engine: &Engine,
    (filters, particles, columns): (usize, usize, usize),
    state: impl Fn(usize, usize, usize) -> f64,
    weight: impl Fn(usize, usize) -> f64,
) -> Ensemble {
    let request = Request {
        ancestors: true,
        ..Request::new(filters, particles, columns)
    };
    let mut ensemble = Ensemble::new(engine, request, 11).unwrap();
    for filter in (0..filters).filter(|_| columns > 0) {
        let states = Array2::from_shape_fn((particles, columns), |(i, k)| state(filter, i, k));
        ensemble.write_states(filter, states.view()).unwrap();
    }
    let log_weight = |at| weight(at / particles, at % particles).ln();
    let log_weights = Vec::from_iter((0..filters * particles).map(log_weight));
    ensemble.add_log_weights(&log_weights).unwrap();
    ensemble
}

/// Uneven, with zeros here and there and over the whole second tile. Filter 1 has collapsed.
pub fn rough_weight(filter: usize, particle: usize) -> f64 {
    let is_living = filter != 1 && particle / 1024 != 1;
    f64::from(is_living) * ((particle + filter + 1) * 37 % 11) as f64
}

/// A state that names its particle and column.
pub fn label(_: usize, particle: usize, column: usize) -> f64 {
    (particle * 2 + column) as f64
}

/// Resamples, and gives each filter's parents, whose labels the children must have.
pub fn parents_after(ensemble: &mut Ensemble, resample: Resample) -> Vec<Vec<usize>> {
    ensemble
        .run(&[Stage::Resample(resample)], 1..2, &PassInputs::default())
        .unwrap();
    let Request {
        filters, columns, ..
    } = *ensemble.request();
    let parents_in = |filter| {
        let parents = ensemble.read(Column::Ancestor, filter).unwrap();
        let parents = Vec::from_iter(parents.into_iter().map(|parent| parent as usize));
        assert_labels(ensemble, filter, &parents, columns);
        parents
    };
    (0..filters).map(parents_in).collect()
}

pub fn assert_labels(ensemble: &mut Ensemble, filter: usize, parents: &[usize], columns: usize) {
    for k in 0..columns {
        let expected = parents.iter().map(|&parent| label(filter, parent, k));
        assert!(expected.eq(ensemble.read(Column::State(k), filter).unwrap()));
    }
}

/// The parents under each way of drawing them, for some numbers of filters and particles.
pub fn draws(engine: &Engine, sizes: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut all = Vec::new();
    for &(filters, particles) in sizes {
        let source = || ensemble(engine, (filters, particles, 2), label, rough_weight);
        for resample in [Resample::PINNED, Resample::ONE_PARENT] {
            all.extend(parents_after(&mut source(), resample));
        }
        let mut source = source();
        for count in [1, 3000] {
            let mut target = Ensemble::new(engine, Request::new(filters, count, 2), 5).unwrap();
            source.resample_into(&mut target, 4).unwrap();
            for (filter, parents) in source
                .draw_indices(count, 4)
                .unwrap()
                .into_iter()
                .enumerate()
            {
                assert_eq!(parents.is_none(), filter == 1);
                assert_eq!(
                    target.settle().unwrap()[filter].collapsed_at.is_some(),
                    filter == 1
                );
                if let Some(parents) = parents {
                    assert_labels(&mut target, filter, &parents, 2);
                    all.push(parents);
                }
            }
        }
    }
    all
}

pub fn report_on(ensemble: &mut Ensemble, statistics: Statistics) -> Report {
    let stage = Stage::Statistics(Arc::new(statistics));
    ensemble.run_now(stage, &PassInputs::default()).unwrap();
    ensemble.reports().unwrap().pop().unwrap()
}

pub const SHAPES: usize = 8;

/// Columns that are hard to put in bins. A particle of weight zero holds NaN or an infinity.
pub fn awkward_state(filter: usize, particle: usize, shape: usize) -> f64 {
    if rough_weight(filter, particle) == 0.0 {
        return [f64::NAN, f64::INFINITY][particle % 2];
    }
    let uniform = ((particle + 77 * filter + 1) as f64 * 0.618_033_988_749_895).fract();
    let is_rare = particle % 301 == 7;
    match shape {
        0 => uniform - 0.5,
        1 => 1e4 + uniform,
        2 => (uniform * 5.0).floor(),
        3 => 0.1,
        4 => (uniform * 60.0 - 30.0).exp(),
        5 => (uniform * 3.1 - 1.55).tan(),
        6 => [-0.0, 0.0, 1e-30 * uniform][particle % 3],
        _ => f64::from(is_rare) * -1e15 + 1.0 + uniform * 1e-5,
    }
}

/// All kinds of statistics of awkward columns, for some numbers of filters and particles.
pub fn statistics(engine: &Engine, sizes: &[(usize, usize)]) -> Vec<String> {
    let columns = Vec::from_iter((0..SHAPES).map(Column::State));
    let statistics = Statistics {
        maxima: columns.clone(),
        covariances: vec![
            columns.clone(),
            vec![columns[1]],
            vec![columns[5], columns[0]],
        ],
        quantiles: columns,
        probabilities: (0..=100)
            .map(|k| f64::from(k) / 100.0)
            .chain([1e-300, 1e-9])
            .collect(),
    };
    let describe = |&(filters, particles): &(usize, usize)| {
        // Under equal weights, probabilities fall on the very edges between particles.
        [rough_weight, |_, _| 1.0].map(|weight| {
            let state = |filter, particle, shape| match weight(filter, particle)
                > rough_weight(filter, particle)
            {
                true => particle as f64,
                false => awkward_state(filter, particle, shape),
            };
            let mut ensemble = ensemble(engine, (filters, particles, SHAPES), state, weight);
            let report = report_on(&mut ensemble, statistics.clone());
            let covariances = report.covariances.iter();
            let entries = covariances.flat_map(|set| set.mean.iter().chain(&set.matrix));
            format!(
                "{:?} {:?} {:?} {:?}",
                report.maxima,
                Vec::from_iter(entries),
                report.quantiles,
                report.quantile_se
            )
        })
    };
    sizes.iter().flat_map(describe).collect()
}
