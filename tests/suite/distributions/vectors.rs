//! The vector distributions: densities against closed forms, and draws against exact moments.

use smc::ndarray::{Array2, Axis};
use smc::prelude::*;
use statrs::distribution::{self as oracle, Continuous, Discrete};

use crate::support::{assert_unbiased, bootstrap, engines};

const GAP: f64 = f64::NAN;

/// Checks log-densities at some rows, the means, and the covariances of the first component.
fn assert_agrees<D: Distribution + Clone>(
    make: impl Fn(Real) -> D,
    densities: &[([f64; 3], f64)],
    moments: [[f64; 3]; 2],
) -> Vec<Array2<f64>>
where
    D::Value: Law<Value = D::Value>,
{
    let model = StateSpaceModel::build(|m| {
        let distribution = make(m.parameter("one", 1.0));
        let x = m.state("x", distribution.clone());
        m.transition(x, x.previous());
        m.observe("y", distribution);
    });
    let filter = bootstrap(&model.unwrap()).seed(1).moments(false);
    let check = |engine: Engine| {
        for &(row, exact) in densities {
            let found = match filter.clone().particles(1).run(&engine, &[row]) {
                Err(smc::Error::Collapse { .. }) => f64::NEG_INFINITY,
                run => run.unwrap().log_likelihood(),
            };
            let tolerance = 1e-12 + 64.0 * engine.precision().epsilon();
            approx::assert_relative_eq!(
                found,
                exact,
                epsilon = tolerance,
                max_relative = tolerance
            );
        }
        let run = filter
            .clone()
            .particles(50_000)
            .final_particles(true)
            .run(&engine, &[[GAP; 3]])
            .unwrap();
        let (draws, [mean, covariance]) = (run.final_particles()[0].states.clone(), moments);
        for k in 0..3 {
            assert_unbiased(draws.column(k).to_vec(), mean[k]);
            assert_unbiased(
                draws
                    .rows()
                    .into_iter()
                    .map(|x| (x[0] - mean[0]) * (x[k] - mean[k])),
                covariance[k],
            );
        }
        draws
    };
    engines().into_iter().map(check).collect()
}

#[test]
fn multivariate_normal() {
    // x1 ~ N(1, 4), x2 | x1 ~ N(x1 / 2, 1), and x3 | x1, x2 ~ N(-x2, 9).
    let normal = |mean, sd, x| oracle::Normal::new(mean, sd).unwrap().ln_pdf(x);
    let densities = [
        (
            [2.0, 0.0, 5.0],
            normal(1.0, 2.0, 2.0) + normal(1.0, 1.0, 0.0) + normal(0.0, 3.0, 5.0),
        ),
        (
            [2.0, GAP, 5.0],
            normal(1.0, 2.0, 2.0) + normal(-1.0, 10f64.sqrt(), 5.0),
        ),
        ([GAP, GAP, 5.0], normal(-0.5, 11f64.sqrt(), 5.0)),
        ([GAP; 3], 0.0),
    ];
    let covariance = [[4.0, 2.0, -2.0], [2.0, 2.0, -2.0], [-2.0, -2.0, 11.0]];
    let make = |one: Real| {
        MultivariateNormal::new([1.0, 0.5, -0.5], covariance.map(|row| row.map(|x| x * one)))
    };
    assert_agrees(make, &densities, [[1.0, 0.5, -0.5], covariance[0]]);
}

#[test]
fn multinomial() {
    let binomial = |p, n, x| oracle::Binomial::new(p, n).unwrap().ln_pmf(x);
    let densities = [
        (
            [20.0, 12.0, 18.0],
            binomial(0.5, 50, 20) + binomial(0.25, 30, 12),
        ),
        ([50.0, 0.0, 0.0], binomial(0.5, 50, 50)),
        ([GAP, 12.0, GAP], binomial(0.125, 50, 12)),
        ([20.0, 12.0, 17.0], f64::NEG_INFINITY),
        ([40.0, 12.0, GAP], f64::NEG_INFINITY),
    ];
    let make = |one: Real| Multinomial::new(50.0 * one, [4.0, 1.0, 3.0]);
    for draws in assert_agrees(
        make,
        &densities,
        [[25.0, 6.25, 18.75], [12.5, -3.125, -9.375]],
    ) {
        assert!(draws.sum_axis(Axis(1)).iter().all(|&total| total == 50.0));
    }
}

#[test]
fn dirichlet_even_with_tiny_concentrations() {
    let beta = |a, b, x| oracle::Beta::new(a, b).unwrap().ln_pdf(x);
    for scale in [1.0, 0.001] {
        let [a, b, c] = [2.0, 1.0, 5.0].map(|x| x * scale);
        let densities = [
            (
                [0.5, 0.125, 0.375],
                beta(a, b + c, 0.5) + beta(b, c, 0.25) + 2f64.ln(),
            ),
            ([GAP, 0.125, GAP], beta(b, a + c, 0.125)),
        ];
        let (mean, spread) = ([0.25, 0.125, 0.625], 0.25 / (a + b + c + 1.0));
        let moments = [
            mean,
            [1.0 - mean[0], -mean[1], -mean[2]].map(|x| x * spread),
        ];
        let make = |one: Real| Dirichlet::new([a, b, c].map(|x| x * one));
        for draws in assert_agrees(make, &densities, moments) {
            assert!(draws.iter().all(|&x| x > 0.0));
            assert!(
                draws
                    .sum_axis(Axis(1))
                    .iter()
                    .all(|total| (total - 1.0).abs() < 1e-6)
            );
        }
    }
}
