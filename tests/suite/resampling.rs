//! The six schemes on plain weights, on every backend.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use smc::Error;
use smc::prelude::*;

use crate::support::{self, assert_within_error, both_backends};

fn children(scheme: Resampling, engine: &Engine, weights: &[f64], seed: u64) -> Vec<usize> {
    let mut counts = vec![0; weights.len()];
    let parents = scheme.ancestors(engine, weights, seed).unwrap();
    assert_eq!(parents.len(), weights.len());
    parents.into_iter().for_each(|parent| counts[parent] += 1);
    counts
}

fn expected_children(weights: &[f64]) -> Vec<f64> {
    let scale = weights.len() as f64 / weights.iter().sum::<f64>();
    weights.iter().map(|weight| weight * scale).collect()
}

fn each_scheme_and_engine(mut check: impl FnMut(Resampling, &Engine)) {
    for engine in both_backends() {
        Resampling::ALL
            .iter()
            .for_each(|&scheme| check(scheme, &engine));
    }
}

/// What a scheme guarantees of each parent's children, whatever the draws.
fn assert_guarantees(scheme: Resampling, engine: &Engine, weights: &[f64], seed: u64) {
    let counts = children(scheme, engine, weights, seed);
    let (least, most) = match scheme {
        Resampling::Multinomial => (f64::INFINITY, f64::INFINITY),
        Resampling::Residual => (1.0, f64::INFINITY),
        Resampling::Stratified => (2.0, 2.0),
        Resampling::ResidualStratified => (1.0, 2.0),
        _ => (1.0, 1.0),
    };
    for (parent, (count, expected)) in counts
        .into_iter()
        .zip(expected_children(weights))
        .enumerate()
    {
        let (gap, slack) = (
            count as f64 - expected,
            1e-3 + expected * support::rounding(engine),
        );
        let is_allowed =
            -least - slack < gap && gap < most + slack && (expected > 0.0 || count == 0);
        assert!(
            is_allowed,
            "{scheme}: parent {parent} has {count} children for {expected}"
        );
    }
}

#[test]
fn costly_mean_counts_are_proportional_to_the_weights() {
    const RUNS: u64 = 600;
    let (weights, expected) = ([0.5, 0.3, 0.15, 0.05], [2.0, 1.2, 0.6, 0.2]);
    each_scheme_and_engine(|scheme, engine| {
        let runs: Vec<_> = (0..RUNS)
            .map(|seed| children(scheme, engine, &weights, seed))
            .collect();
        for (parent, (weight, expected)) in weights.into_iter().zip(expected).enumerate() {
            let (mean, sd) = support::mean_and_sd(runs.iter().map(|run| run[parent] as f64));
            assert_within_error(mean, sd.max(1e-9) / (RUNS as f64).sqrt(), expected);
            if scheme == Resampling::Multinomial {
                // The variance of a binomial's sample variance follows from its fourth moment.
                let pq = weight * (1.0 - weight);
                let (variance, fourth) = (4.0 * pq, 4.0 * pq * (1.0 + 6.0 * pq));
                let error = ((fourth - variance * variance) / RUNS as f64).sqrt();
                assert_within_error(sd * sd, error, variance);
            }
        }
        if scheme.to_string().starts_with("residual") {
            assert!(runs.iter().all(|run| run[0] >= 2 && run[1] >= 1));
        }
    });
}

#[test]
fn costly_uneven_weights_are_unbiased_along_the_whole_line() {
    const RUNS: u64 = 150;
    let mut rng = StdRng::seed_from_u64(1);
    for particles in [1000, 3000] {
        let weights: Vec<f64> = (0..particles)
            .map(|_| rng.sample(rand_distr::Exp1))
            .collect();
        let expected = expected_children(&weights);
        each_scheme_and_engine(|scheme, engine| {
            let runs: Vec<_> = (0..RUNS)
                .map(|seed| children(scheme, engine, &weights, seed))
                .collect();
            // Every third parent of a stretch, so that no scheme has the total almost fixed.
            for start in [0, particles / 2, particles - 150] {
                let parents = || (start..start + 150).step_by(3);
                let totals = runs
                    .iter()
                    .map(|run| parents().map(|k| run[k] as f64).sum());
                support::assert_unbiased(totals, parents().map(|k| expected[k]).sum());
            }
        });
    }
}

#[test]
fn equal_weights_give_one_child_each_unless_the_draws_are_independent() {
    each_scheme_and_engine(|scheme, engine| {
        for particles in [1, 10, 1023, 1025, 7919] {
            let counts = children(scheme, engine, &vec![0.1; particles], 1);
            let is_one_each = counts.iter().all(|&count| count == 1);
            assert_eq!(
                is_one_each,
                scheme != Resampling::Multinomial || particles == 1,
                "{scheme}"
            );
        }
    });
}

#[test]
fn costly_a_hundred_million_equal_f32_weights_give_one_child_each() {
    let weights = vec![1.0; 100_000_000];
    for engine in support::engines_at(Precision::F32) {
        let parents = Resampling::Systematic
            .ancestors(&engine, &weights, 1)
            .unwrap();
        assert!(parents.into_iter().eq(0..weights.len()));
    }
}

#[test]
fn costly_degenerate_weights() {
    const PARTICLES: usize = 40_000;
    let shapes: [fn(usize) -> f64; 6] = [
        |k| f64::from(k == 0),
        |k| f64::from(k == PARTICLES - 1),
        |k| f64::from(k % 1024 == 17),
        |k| {
            if k == 20_000 {
                0.9999
            } else {
                0.0001 / PARTICLES as f64
            }
        },
        |k| {
            if k == 20_000 {
                0.98
            } else {
                0.02 / PARTICLES as f64
            }
        },
        |k| f64::from(k % 2 == 0 && (5000..9000).contains(&k)),
    ];
    each_scheme_and_engine(|scheme, engine| {
        for shape in shapes {
            assert_guarantees(
                scheme,
                engine,
                &Vec::from_iter((0..PARTICLES).map(shape)),
                1,
            );
        }
        for seed in 0..20 {
            assert_guarantees(scheme, engine, &[1.0, 0.0, 1.0, 0.0], seed);
            assert_guarantees(scheme, engine, &[0.0, 1.0], seed);
        }
    });
}

#[test]
fn invalid_weights_are_refused() {
    for weights in [
        &[][..],
        &[0.0, 0.0],
        &[1.0, -1.0],
        &[f64::NAN],
        &[1.0, f64::INFINITY],
    ] {
        let refused = Resampling::Systematic.ancestors(&Engine::cpu(), weights, 1);
        assert!(matches!(refused, Err(Error::Setting { .. })), "{weights:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_scheme_keeps_its_guarantees(particles in 1..5000usize, spread in 0.0..8.0, zeros in 0.0..1.0, seed: u64) {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut weight = || f64::from(!rng.random_bool(zeros)) * f64::exp(spread * rng.sample::<f64, _>(rand_distr::StandardNormal));
        let mut weights: Vec<f64> = (0..particles).map(|_| weight()).collect();
        weights[particles / 2] += 1.0;
        each_scheme_and_engine(|scheme, engine| assert_guarantees(scheme, engine, &weights, seed));
    }
}
