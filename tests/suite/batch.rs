//! Batched filters: exact likelihoods, and the bits of each filter alone.

use smc::ndarray::{Array2, array};
use smc::prelude::*;
use smc::{Error, Kalman, Warning};

use crate::support::{
    assert_refused, assert_unbiased, engines, engines_at, exact_level, nile, nile_with_gaps,
};

const SDS: [&str; 2] = ["obs_sd", "level_sd"];

fn level_filter(particles: usize) -> ParticleFilter {
    let model = models::local_level().unwrap().ignoring_data();
    ParticleFilter::new(&model)
        .method(FilterMethod::Bootstrap)
        .particles(particles)
        .moments(false)
        .seed(1)
}

/// Enough for a device to sum the reports itself.
fn many_sds() -> Array2<f64> {
    Array2::from_shape_fn((70, 2), |(row, column)| {
        [90.0 + row as f64, 80.0 - row as f64][column]
    })
}

/// The estimate of a lone filter's replicate.
fn alone(
    method: FilterMethod,
    particles: usize,
    sds: [f64; 2],
    data: &[f64],
    replicate: usize,
    engine: &Engine,
) -> f64 {
    let mut model = models::local_level().unwrap().ignoring_data();
    SDS.iter()
        .zip(sds)
        .for_each(|(name, sd)| model.set(name, sd).unwrap());
    let filter = ParticleFilter::new(&model)
        .method(method)
        .particles(particles)
        .moments(false);
    let cpu = Cpu::new().with_precision(engine.precision());
    filter
        .replicates(replicate + 1)
        .seed(1)
        .run(&cpu, data)
        .unwrap()
        .log_likelihoods()[replicate]
}

#[test]
fn each_row_of_parameters_has_its_own_exact_likelihood() {
    let (data, sds) = (
        nile_with_gaps(),
        [[120.0, 40.0], [170.0, 15.0], [90.0, 90.0]],
    );
    let values = sds.repeat(200);
    for &method in crate::support::UNBIASED {
        let batch = Batch::new(&data).parameters(&SDS, &values);
        let run = level_filter(300)
            .method(method)
            .batched(&Cpu::new())
            .run(&batch)
            .unwrap();
        for (row, [obs_sd, level_sd]) in sds.into_iter().enumerate() {
            let kalman =
                Kalman::new(&[1000.0], &[[1e6]]).transition(&[[1.0]], &[[level_sd * level_sd]]);
            let exact = kalman
                .observation(&[[1.0]], &[[obs_sd * obs_sd]])
                .run(&data)
                .unwrap()
                .log_likelihood();
            let estimates = run.log_likelihoods().into_iter().skip(row).step_by(3);
            match method {
                // For this model all these are exact.
                FilterMethod::Auto
                | FilterMethod::Kalman
                | FilterMethod::RaoBlackwell
                | FilterMethod::Twisted => {
                    estimates.for_each(|estimate| assert!((estimate - exact).abs() < 1e-6))
                }
                _ => assert_unbiased(estimates.map(|estimate| (estimate - exact).exp()), 1.0),
            }
        }
    }
}

#[test]
fn a_filter_has_the_same_bits_alone_or_in_any_batch_on_either_path() {
    let (data, values) = (&nile()[..20], many_sds());
    for engine in engines() {
        for particles in [100, 1100] {
            let filter = level_filter(particles);
            let mut batched = filter.batched(&engine);
            let all = batched
                .run(&Batch::new(data).parameters(&SDS, &values))
                .unwrap()
                .log_likelihoods()
                .to_vec();
            for row in [0, 1, 33, 69] {
                let sds = [values[[row, 0]], values[[row, 1]]];
                assert_eq!(
                    all[row],
                    alone(FilterMethod::Bootstrap, particles, sds, data, row, &engine),
                    "{engine:?}"
                );
            }
            let few = values.select(smc::ndarray::Axis(0), &[69, 3]);
            let batch = Batch::new(data).parameters(&SDS, &few).streams(&[69, 3]);
            assert_eq!(
                batched.run(&batch).unwrap().log_likelihoods().to_vec(),
                [all[69], all[3]]
            );
        }
    }
}

#[test]
fn a_device_without_doubles_sums_as_the_host_does() {
    // Increments of both signs and of every size, the subnormal too.
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", 0.0);
        m.transition(x, x.previous());
        m.log_weight(m.covariate("increment"));
    });
    let mut rng = <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1);
    let mut series = |filter: i32| {
        let mut draw = |_| {
            let power = 100 - 4 * filter - rand::RngExt::random_range(&mut rng, 0..1 + filter);
            f64::from((rand::RngExt::random_range(&mut rng, -1.0..1.0) * 2f64.powi(power)) as f32)
        };
        let values = Vec::from_iter((0..40).map(&mut draw));
        [values.clone(), values[30..].iter().map(|x| -x).collect()].concat()
    };
    let all = Vec::from_iter((0..128).map(|filter| series(filter % 64)));
    let sums = Vec::from_iter(
        all.iter()
            .map(|series| series.iter().fold(0.0, |sum, x| sum + x)),
    );
    let filter = ParticleFilter::new(&model.unwrap())
        .particles(1)
        .ess_threshold(0.0);
    for engine in crate::support::both_backends_at(Precision::F32) {
        assert_eq!(
            filter
                .batched(&engine)
                .run(&Batch::of_series(&all))
                .unwrap()
                .log_likelihoods()
                .to_vec(),
            sums
        );
    }
}

#[test]
fn series_may_differ_in_length_and_in_their_gaps() {
    let (full, gappy) = (nile(), nile_with_gaps());
    let series: [&[f64]; 6] = [
        &full[..30],
        &gappy[..45],
        &[],
        &full[..1],
        &gappy[15..25],
        &full[50..80],
    ];
    let sds = [15099f64.sqrt(), 1469.1f64.sqrt()];
    for (index, &method) in crate::support::UNBIASED.iter().enumerate() {
        for engine in engines_at(Precision::F64)
            .iter()
            .take(if index % 2 == 0 { 1 } else { 2 })
        {
            let run = level_filter(100)
                .method(method)
                .batched(engine)
                .run(&Batch::of_series(series))
                .unwrap();
            let expected = (0..)
                .zip(series)
                .map(|(row, data)| alone(method, 100, sds, data, row, engine));
            assert_eq!(
                run.log_likelihoods().to_vec(),
                Vec::from_iter(expected),
                "{method}"
            );
        }
    }
    let run = level_filter(100)
        .method(FilterMethod::Twisted)
        .batched(&Cpu::new())
        .run(&Batch::of_series(series));
    assert!(
        (run.unwrap().log_likelihoods().to_vec()[1] - exact_level(series[1]).log_likelihood())
            .abs()
            < 1e-6
    );
}

#[test]
fn a_collapse_leaves_the_others_alone_and_a_fault_names_its_filter() {
    let model = StateSpaceModel::build(|m| {
        let (width, shift) = (m.parameter("width", 5.0), m.parameter("shift", 0.0));
        let x = m.state("x", Normal::new(0.0, 0.1));
        let x = m.transition(x, Normal::new(x.previous(), 0.1 - shift));
        m.observe("y", Uniform::new(x - width, x + width));
    });
    let (filter, data) = (
        ParticleFilter::new(&model.unwrap()).particles(64).seed(1),
        [0.0, 3.0, 0.0],
    );
    for engine in engines() {
        for count in [3, 70] {
            let mut values = vec![[5.0, 0.0]; count];
            values[1][0] = 1.0;
            let run = |values: &Vec<[f64; 2]>| {
                filter
                    .batched(&engine)
                    .run(&Batch::new(&data).parameters(&["width", "shift"], values))
            };
            let mut found = run(&values).unwrap().log_likelihoods().to_vec();
            assert_eq!(found.remove(1), f64::NEG_INFINITY);
            assert!(
                found
                    .iter()
                    .all(|value| (value - 3.0 * 0.1f64.ln()).abs() < 1e-5)
            );
            values[2][1] = 1.0;
            assert_refused(
                run(&values),
                &["filter 2 of the batch", "step 2", "`shift`"],
            );
        }
    }
}

#[test]
fn a_batch_of_many_pieces_has_the_bits_of_one() {
    let (data, count) = (&nile()[..3], (1 << 14) + 5);
    let streams = Vec::from_iter((0..count).map(|filter| filter % 7));
    for engine in engines_at(Precision::F64) {
        let all = level_filter(16)
            .batched(&engine)
            .run(&Batch::new(data).streams(&streams))
            .unwrap()
            .log_likelihoods()
            .to_vec();
        let few = level_filter(16)
            .replicates(7)
            .run(&Cpu::new(), data)
            .unwrap();
        assert_eq!(
            all,
            Vec::from_iter(
                streams
                    .iter()
                    .map(|&stream| few.log_likelihoods()[stream as usize])
            )
        );
    }
}

#[test]
fn doubtful_and_invalid_batches_say_which_filter() {
    let (data, cpu, filter) = (nile(), Cpu::new(), level_filter(1000));
    let run = |batch: Batch| filter.batched(&cpu).run(&batch);
    let warnings = run(Batch::new(&data).parameters(&["obs_sd"], &[120.0, 2.0]))
        .unwrap()
        .warnings();
    assert!(matches!(
        warnings[..],
        [Warning::DegenerateFilters {
            filter: 1,
            filters: 1,
            ..
        }]
    ));
    let negative = run(Batch::new(&data).parameters(&["obs_sd"], &[120.0, -2.0]));
    assert!(matches!(negative, Err(Error::Batch { filter: 1, .. })));
    assert_refused(negative, &["`obs_sd` is -2"]);
    assert_refused(
        run(Batch::new(&data).parameters(&["sd"], &[1.0])),
        &["`sd`", "obs_sd"],
    );
    assert_refused(
        run(Batch::new(&data).parameters(&SDS, &[1.0])),
        &["2 parameters", "1 columns"],
    );
    assert_refused(
        run(Batch::new(&data).parameters(&["obs_sd"; 2], &array![[1.0, 2.0]])),
        &["twice"],
    );
    assert_refused(
        run(Batch::of_series([&data; 2]).streams(&[0; 3])),
        &["2 series", "3 streams"],
    );
    assert_refused(
        run(Batch::of_series(&[[1.0], [f64::INFINITY]])),
        &["filter 1", "row 1"],
    );
    assert!(
        run(Batch::new(&data).streams(&[]))
            .unwrap()
            .log_likelihoods()
            .to_vec()
            .is_empty()
    );
}
