//! Observations of a multivariate normal with many components and a constant covariance.

use approx::assert_relative_eq;
use smc::Kalman;
use smc::ndarray::{Array1, Array2};
use smc::prelude::*;

use crate::support::{
    assert_log_likelihood, assert_refused, assert_same_bits, assert_within_error, bootstrap,
};

const RHO: f64 = 0.7;

fn sd(k: usize) -> f64 {
    1.0 + (k % 3) as f64
}

/// That of an autoregression along the components, each with its own scale.
fn covariance(size: usize) -> Array2<f64> {
    Array2::from_shape_fn((size, size), |(i, j)| {
        sd(i) * sd(j) * RHO.powi(i.abs_diff(j) as i32)
    })
}

fn about(mean: Real, size: usize) -> MultivariateNormal {
    MultivariateNormal::new(
        vec![mean; size],
        covariance(size).rows().into_iter().map(|row| row.to_vec()),
    )
}

/// The rows are full, ragged, empty, ragged as before, all but empty, and full.
fn data(size: usize) -> Array2<f64> {
    Array2::from_shape_fn((6, size), |(row, k)| {
        let is_missing = [false, k % 7 < 2, true, k % 7 < 2, k != 5, false][row];
        if is_missing {
            f64::NAN
        } else {
            sd(k) * ((row * size + k) as f64).sin()
        }
    })
}

/// Each component that is present depends on the last one before it alone.
fn exact_log_density(data: &Array2<f64>, mean: f64) -> f64 {
    let mut total = 0.0;
    for row in data.rows() {
        let mut last: Option<(usize, f64)> = None;
        for (k, y) in row.iter().enumerate().filter(|(_, y)| !y.is_nan()) {
            let z = (y - mean) / sd(k);
            let (rho, before) = last.map_or((0.0, 0.0), |(j, z)| (RHO.powi((k - j) as i32), z));
            let variance = 1.0 - rho * rho;
            total -= 0.5
                * ((z - rho * before).powi(2) / variance + (std::f64::consts::TAU * variance).ln())
                + sd(k).ln();
            last = Some((k, z));
        }
    }
    total
}

#[test]
fn costly_hundreds_of_columns_have_their_exact_density_on_every_backend() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", 0.25);
        m.observe("y", about(m.transition(x, x.previous()), 200));
    });
    let (filter, data) = (bootstrap(&model.unwrap()).particles(8).seed(1), data(200));
    assert_same_bits(|engine| {
        let found = filter.run(engine, &data).unwrap().log_likelihood();
        assert_relative_eq!(
            found,
            exact_log_density(&data, 0.25),
            max_relative = 64.0 * engine.precision().epsilon()
        );
        found
    });
}

#[test]
fn eighty_columns_have_the_kalman_filters_likelihood() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", Normal::new(0.0, 1.0));
        m.observe(
            "y",
            about(m.transition(x, Normal::new(0.9 * x.previous(), 0.5)), 80),
        );
    });
    let kalman = Kalman::new(&[0.0], &[1.0])
        .transition(&[0.9], &[0.25])
        .observation(&Array1::ones(80), &covariance(80));
    let (data, filter) = (data(80), bootstrap(&model.unwrap()).particles(1000).seed(1));
    let exact = kalman.run(&data).unwrap().log_likelihood();
    assert_log_likelihood(
        &filter
            .clone()
            .replicates(16)
            .run(&Cpu::new(), &data)
            .unwrap(),
        0.08,
        exact,
    );
    // The twist of a linear Gaussian model leaves no noise.
    let twisted = filter
        .method(FilterMethod::Twisted)
        .particles(16)
        .run(&Cpu::new(), &data);
    assert_relative_eq!(
        twisted.unwrap().log_likelihood(),
        exact,
        max_relative = 1e-8
    );
}

#[test]
fn hundreds_of_columns_are_drawn_with_their_covariance() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", 0.25);
        m.observe("y", about(m.transition(x, x.previous()), 200));
    });
    let drawn = simulate(&model.unwrap(), &Cpu::new(), 100, 1).unwrap();
    // Under the right law, twice the fall from the density's peak is chi-squared.
    let peak = exact_log_density(&Array2::from_elem((100, 200), 0.25), 0.25);
    let chi_squared = 2.0 * (peak - exact_log_density(&drawn.observations().to_owned(), 0.25));
    assert_within_error(chi_squared, 200.0, 20_000.0);
}

#[test]
fn a_bayesian_model_observes_one_too() {
    let model = BayesModel::build(|m| {
        let zero = 0.0 * m.unknown("x", Normal::new(0.0, 1.0));
        m.observe("y", about(zero + 0.25, 80));
    });
    let sampler = SmcSampler::new(&model.unwrap())
        .method(SmcMethod::Tempering)
        .tempering(Tempering::Fixed(vec![1.0]));
    let run = sampler
        .sweeps(1)
        .particles(64)
        .replicates(1)
        .seed(1)
        .run(&Cpu::new(), &data(80));
    assert_relative_eq!(
        run.unwrap().log_evidence(),
        exact_log_density(&data(80), 0.25),
        max_relative = 1e-12
    );
}

#[test]
fn a_large_covariance_must_be_positive_definite() {
    let model = StateSpaceModel::build(|m| {
        let x = m.state("x", 0.0);
        m.observe(
            "y",
            MultivariateNormal::new([m.transition(x, x.previous()); 80], [[1.0; 80]; 80]),
        );
    });
    assert_refused(model, &["`y`", "not positive definite"]);
}
