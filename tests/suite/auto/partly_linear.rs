//! Rao-Blackwellisation, against sums over all that is sampled.

use smc::Estimates;
use smc::prelude::*;

use super::dense::{Gaussian, World};
use super::{assert_cell, assert_likelihood, filter};
use crate::support::{self, assert_same_bits};

#[path = "../../../examples/rao_blackwell.rs"]
#[expect(dead_code, reason = "its `main` is not run here")]
mod example;

/// The mean and sd of a mixture, from each part's log-weight and law.
fn mixed(parts: &[(f64, Gaussian)]) -> [f64; 2] {
    let expected = |function: &dyn Fn([f64; 2]) -> f64| {
        let terms = parts
            .iter()
            .map(|(weight, law)| weight.exp() * function(law.moments()));
        terms.sum::<f64>() / parts.iter().map(|part| part.0.exp()).sum::<f64>()
    };
    let mean = expected(&|[mean, _]| mean);
    [
        mean,
        expected(&|[centre, sd]| (centre - mean).powi(2) + sd * sd).sqrt(),
    ]
}

const JUMPY: [f64; 6] = [0.3, 4.0, 4.2, f64::NAN, -1.0, -0.8];

/// For each set of jumps, its log-weight and each row's level, given the first `rows` of the data.
fn given_jumps(rows: usize) -> Vec<(f64, Vec<Gaussian>)> {
    let of_jumps = |jumps: u32| {
        let mut world = World::default();
        let (mut level, mut levels, mut log_prior) = (world.normal(0.0, 1.0), Vec::new(), 0.0);
        for (row, &seen) in JUMPY.iter().enumerate() {
            let regime = (jumps >> row & 1) as usize;
            level = level + world.normal(0.0, example::STEP_SDS[regime]);
            log_prior += example::CHANCES[regime].ln();
            let observed = level.clone() + world.normal(0.0, 1.0);
            world.observe(&observed, if row < rows { seen } else { f64::NAN });
            levels.push(level.clone());
        }
        let levels = levels.iter().map(|level| world.given(level)).collect();
        (log_prior + world.log_likelihood, levels)
    };
    (0..1 << JUMPY.len()).map(of_jumps).collect()
}

#[test]
fn the_example_is_filtered_predicted_and_smoothed_as_the_sum_over_its_jumps() {
    let check = |table: &Estimates, row: usize, rows: usize| {
        let parts = given_jumps(rows)
            .into_iter()
            .map(|(weight, levels)| (weight, levels[row].clone()));
        assert_cell(table, [row, 0], mixed(&Vec::from_iter(parts)));
    };
    let smoother = Smoother::new(&filter(&example::model().unwrap()).predictions(true));
    let found = smoother
        .paths(8000)
        .keep_paths(true)
        .run(&Engine::cpu(), &JUMPY)
        .unwrap();
    let (run, all) = (found.filter(), given_jumps(JUMPY.len()));
    assert_eq!(run.method(), FilterMethod::RaoBlackwell);
    assert_likelihood(run, all.iter().map(|part| part.0.exp()).sum::<f64>().ln());
    for row in 0..JUMPY.len() {
        check(run.predicted().unwrap(), row, row);
        check(run.filtered(), row, row + 1);
        check(found.smoothed(), row, JUMPY.len());
    }

    // Neighbouring rows of one path differ as little as they should.
    let step =
        |(weight, levels): &(f64, Vec<Gaussian>)| (*weight, levels[2].clone() + -1.0 * &levels[1]);
    let [mean, sd] = mixed(&Vec::from_iter(all.iter().map(step)));
    let paths = found.paths().unwrap();
    assert_eq!(paths.dim(), (8000, 6, 1));
    let squares = paths
        .outer_iter()
        .map(|path| (path[[2, 0]] - path[[1, 0]] - mean).powi(2));
    let squares = Vec::from_iter(squares);
    support::assert_unbiased(
        squares
            .chunks(500)
            .map(|one| one.iter().sum::<f64>() / 500.0),
        sd * sd,
    );
}

/// A velocity that only the position tells of. The position is seen through a rounding, which is not smooth.
fn hidden_velocity() -> StateSpaceModel {
    let model = StateSpaceModel::build(|m| {
        let position = m.state("position", Normal::new(0.0, 1.0));
        let velocity = m.state("velocity", Normal::new(0.5, 2.0));
        let mean = position.previous() + velocity.previous();
        let position = m.transition(position, Normal::new(mean, 0.5));
        m.transition(velocity, Normal::new(0.9 * velocity.previous(), 0.2));
        m.observe("y", Normal::new((1e6 * position).floor() / 1e6, 0.8));
    });
    model.unwrap()
}

#[test]
fn a_sampled_state_tells_of_the_linear_ones() {
    let (model, data) = (hidden_velocity(), [0.2, 1.9, 3.1, f64::NAN, 6.0, 6.4]);
    assert_eq!(model.structure().linear_states, [1]);
    let kalman = smc::Kalman::new(&[0.0, 0.5], &[[1.0, 0.0], [0.0, 4.0]])
        .transition(&[[1.0, 1.0], [0.0, 0.9]], &[[0.25, 0.0], [0.0, 0.04]]);
    let exact = kalman
        .observation(&[[1.0, 0.0]], &[[0.64]])
        .run(&data)
        .unwrap();
    for engine in support::engines() {
        let found = Smoother::new(&filter(&model)).run(&engine, &data).unwrap();
        assert_eq!(found.filter().method(), FilterMethod::RaoBlackwell);
        assert_likelihood(found.filter(), exact.log_likelihood());
        for (table, exact) in [
            (found.filter().filtered(), exact.filtered()),
            (found.smoothed(), exact.smoothed()),
        ] {
            for (cell, &mean) in exact.mean().indexed_iter() {
                assert_cell(table, cell.into(), [mean, exact.sd()[cell]]);
            }
        }
    }
}

#[test]
fn a_wide_constant_coefficient_under_an_unknown_noise_level_is_integrated_out() {
    const SDS: [f64; 2] = [0.5, 1.0];
    let model = StateSpaceModel::build(|m| {
        let kind = m.state("kind", Bernoulli::new(0.5));
        let slope = m.state("slope", Normal::new(0.0, 1e4));
        let (kind, slope) = (
            m.transition(kind, kind.previous()),
            m.transition(slope, slope.previous()),
        );
        m.observe("y", Normal::new(slope * m.covariate("x"), kind.choose(SDS)));
    });
    let data = [[2.9, 1.0], [-6.8, -2.0], [0.6, 0.5], [9.9, 3.0]];
    let parts = SDS.map(|sd| {
        let mut world = World::default();
        let slope = world.normal(0.0, 1e4);
        for [y, x] in data {
            let observed = x * &slope + world.normal(0.0, sd);
            world.observe(&observed, y);
        }
        (0.5f64.ln() + world.log_likelihood, world.given(&slope))
    });
    let found = Smoother::new(&filter(&model.unwrap()))
        .run(&Engine::cpu(), &data)
        .unwrap();
    assert_likelihood(
        found.filter(),
        parts.iter().map(|part| part.0.exp()).sum::<f64>().ln(),
    );
    assert_cell(found.filter().filtered(), [3, 1], mixed(&parts));
    assert_cell(found.smoothed(), [0, 1], mixed(&parts));
}

#[test]
fn a_stream_goes_on_from_given_particles() {
    let (filter, engine) = (filter(&support::autoregressions(1)), Engine::cpu());
    let known = smc::ndarray::arr2(&[[2.0], [2.0]]);
    let weights = smc::Weights::from_log_weights(vec![0.0; 2]).unwrap();
    let mut online = filter
        .online_from(&engine, &smc::WeightedParticles::new(known, weights))
        .unwrap();
    online.observe(&[1.8]).unwrap();
    approx::assert_abs_diff_eq!(
        online.result().log_likelihood(),
        -0.5 * (2.0 * std::f64::consts::TAU).ln(),
        epsilon = 1e-12
    );
}

#[test]
fn costly_its_filter_and_smoother_have_the_same_bits_on_every_backend() {
    assert_same_bits(|engine| {
        let smoother = Smoother::new(&filter(&hidden_velocity()))
            .paths(20)
            .keep_paths(true);
        let found = smoother.run(engine, &[0.2, f64::NAN, 3.1, 4.0]).unwrap();
        let run = found.filter();
        (
            run.log_likelihood(),
            run.filtered().clone(),
            found.smoothed().clone(),
            found.paths().unwrap().to_owned(),
        )
    });
}
