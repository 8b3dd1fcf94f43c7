//! Log-densities against statrs, and against mpmath where counts are too large for it.

use smc::prelude::*;
use statrs::distribution::{self as oracle, Continuous, Discrete};

use super::Subject;
use crate::support::engines;

fn assert_close(engine: &Engine, subject: &Subject, arguments: &[f64], y: f64, exact: f64) {
    let found = subject.log_density(engine, arguments, y).unwrap();
    // In f64 the limit is the oracle's, whose log-gamma terms cancel.
    let tolerance = match engine.precision() {
        Precision::F32 => 32.0 * f64::from(f32::EPSILON),
        _ => 1e-11,
    };
    assert!(
        found == exact
            || (found - exact).abs() <= tolerance * exact.abs().max(1.0) && exact.is_finite(),
        "{engine:?}, {arguments:?} at {y}: {found}, not {exact}"
    );
}

/// Every pairing of arguments and points, after rounding both to f32.
fn assert_matches<const N: usize>(
    subject: Subject,
    cases: &[[f64; N]],
    points: &[f64],
    exact: fn([f64; N], f64) -> f64,
) {
    let round = |x: f64| f64::from(x as f32);
    for engine in engines() {
        for arguments in cases.iter().map(|case| case.map(round)) {
            for y in points.iter().copied().map(round) {
                assert_close(&engine, &subject, &arguments, y, exact(arguments, y));
            }
        }
    }
}

const REALS: &[f64] = &[-300.0, -2.0, 0.0, 0.3, 1.0, 7.5, 1e4];
const POSITIVES: &[f64] = &[1e-20, 0.01, 0.9, 1.0, 2.5, 31.0, 1e4];
const COUNTS: &[f64] = &[0.0, 1.0, 2.0, 5.0, 6.0, 7.0, 40.0, 229.0, 762.0, 763.0];

#[test]
fn normal() {
    assert_matches(
        Subject::normal(),
        &[[0.0, 1.0], [7.0, 0.01], [-3.0, 1e20]],
        REALS,
        |[mean, sd], y| oracle::Normal::new(mean, sd).unwrap().ln_pdf(y),
    );
}

#[test]
fn log_normal() {
    assert_matches(
        Subject::log_normal(),
        &[[0.0, 1.0], [3.0, 0.2], [-5.0, 30.0]],
        POSITIVES,
        |[mean, sd], y| oracle::LogNormal::new(mean, sd).unwrap().ln_pdf(y),
    );
}

#[test]
fn uniform() {
    assert_matches(
        Subject::uniform(),
        &[[0.0, 1.0], [-2.0, 7.5], [0.2, 0.4]],
        REALS,
        |[low, high], y| oracle::Uniform::new(low, high).unwrap().ln_pdf(y),
    );
}

#[test]
fn exponential() {
    assert_matches(
        Subject::exponential(),
        &[[1.0], [1e-9], [250.0]],
        &[0.0, 0.01, 2.5, 1e4],
        |[rate], y| oracle::Exp::new(rate).unwrap().ln_pdf(y),
    );
}

#[test]
fn gamma() {
    let cases = [
        [0.001, 0.001],
        [0.5, 2.0],
        [1.0, 3.0],
        [2.5, 1.0],
        [300.0, 10.0],
    ];
    assert_matches(Subject::gamma(), &cases, POSITIVES, |[shape, rate], y| {
        oracle::Gamma::new(shape, rate).unwrap().ln_pdf(y)
    });
}

#[test]
fn student_t() {
    let cases = [
        [0.0, 1.0, 0.7],
        [0.0, 1.0, 1.0],
        [1.0, 0.1, 2.0],
        [-2.0, 3.0, 10.0],
        [0.0, 1.0, 500.0],
    ];
    assert_matches(
        Subject::student_t(),
        &cases,
        REALS,
        |[location, scale, df], y| {
            oracle::StudentsT::new(location, scale, df)
                .unwrap()
                .ln_pdf(y)
        },
    );
}

#[test]
fn bernoulli() {
    assert_matches(
        Subject::bernoulli(),
        &[[0.0], [1e-9], [0.3], [1.0]],
        &[0.0, 1.0],
        |[p], y| oracle::Bernoulli::new(p).unwrap().ln_pmf(y as u64),
    );
}

#[test]
fn binomial() {
    let cases = [
        [0.0, 0.3],
        [1.0, 0.5],
        [6.0, 0.45],
        [6.0, 0.0],
        [6.0, 1.0],
        [763.0, 0.3],
        [763.0, 0.999],
        [763.0, 1e-9],
    ];
    assert_matches(Subject::binomial(), &cases, COUNTS, |[n, p], y| {
        oracle::Binomial::new(p, n as u64).unwrap().ln_pmf(y as u64)
    });
}

#[test]
fn poisson() {
    assert_matches(
        Subject::poisson(),
        &[[1e-20], [0.8], [6.0], [240.5], [1e6]],
        COUNTS,
        |[mean], y| oracle::Poisson::new(mean).unwrap().ln_pmf(y as u64),
    );
    assert_matches(Subject::poisson(), &[[0.0]], &[0.0, 1.0], |_, y| {
        (1.0 - y).ln()
    });
}

#[test]
fn huge_and_tiny_arguments_lose_no_accuracy() {
    let power = |exponent| 2f64.powi(exponent);
    let (poisson, binomial, gamma, student_t) = (
        Subject::poisson(),
        Subject::binomial(),
        Subject::gamma(),
        Subject::student_t(),
    );
    for engine in engines() {
        let check = |subject, arguments: &[f64], y, exact| {
            assert_close(&engine, subject, arguments, y, exact)
        };
        check(&poisson, &[16e6], 16_008_000.0, -11.212904866008264);
        check(&binomial, &[16e6, 0.375], 6_004_000.0, -10.620848755214952);
        check(
            &gamma,
            &[power(40), 4.0],
            power(38) + power(19),
            -15.395587147502706,
        );
        check(
            &gamma,
            &[power(-10), power(-40)],
            power(-120),
            76.13844851781148,
        );
        check(&student_t, &[0.0, 1.0, power(60)], 3.0, -5.418938533204673);
        if engine.precision() == Precision::F64 {
            check(&poisson, &[1e15], 1e15 + 6e7, -19.988326724660016);
            check(&binomial, &[1e15, 0.375], 375e12 + 3e7, -19.382910285051285);
        }
    }
}

#[test]
fn beta() {
    let (cases, points) = (
        [[1.0, 1.0], [2.0, 5.0], [0.01, 0.3], [40.0, 0.5]],
        [1e-9, 0.01, 0.3, 0.5, 0.999],
    );
    assert_matches(Subject::beta(), &cases, &points, |[a, b], y| {
        oracle::Beta::new(a, b).unwrap().ln_pdf(y)
    });
    for engine in engines() {
        assert_close(
            &engine,
            &Subject::beta(),
            &[3e6, 1e6],
            0.75,
            7.518952052845467,
        );
    }
}

#[test]
fn inverse_gamma() {
    // The logarithm that statrs takes of its density underflows.
    assert_matches(
        Subject::inverse_gamma(),
        &[[3.0, 20.0], [0.1, 0.5]],
        &POSITIVES[1..],
        |[shape, scale], y| {
            oracle::Gamma::new(shape, scale).unwrap().ln_pdf(1.0 / y) - 2.0 * y.ln()
        },
    );
}

#[test]
fn cauchy_laplace_and_half_normal() {
    let cases = [[0.0, 1.0], [7.0, 30.0]];
    assert_matches(Subject::cauchy(), &cases, REALS, |[location, scale], y| {
        oracle::Cauchy::new(location, scale).unwrap().ln_pdf(y)
    });
    assert_matches(
        Subject::laplace(),
        &cases,
        &REALS[..6],
        |[location, scale], y| oracle::Laplace::new(location, scale).unwrap().ln_pdf(y),
    );
    assert_matches(
        Subject::half_normal(),
        &[[1.0], [0.03]],
        POSITIVES,
        |[scale], y| oracle::Normal::new(0.0, scale).unwrap().ln_pdf(y) + 2f64.ln(),
    );
}

#[test]
fn negative_binomial() {
    assert_matches(
        Subject::negative_binomial(),
        &[[3.0, 20.0], [300.0, 20.0], [5.0, 0.1]],
        COUNTS,
        |[mean, size], y| {
            oracle::NegativeBinomial::new(size, size / (size + mean))
                .unwrap()
                .ln_pmf(y as u64)
        },
    );
    for engine in engines() {
        let check = |arguments: [f64; 2], y, exact| {
            assert_close(&engine, &Subject::negative_binomial(), &arguments, y, exact)
        };
        check([5.0, 1e9], 7.0, -2.2590959755267117);
        check([1e6, 20.0], 1.1e6, -13.429863130483044);
        check([0.0, 20.0], 0.0, 0.0);
        check([0.0, 20.0], 1.0, f64::NEG_INFINITY);
    }
}

#[test]
fn truncated_normal() {
    const FAR: f64 = f64::INFINITY;
    for engine in engines() {
        for (arguments, y, exact) in [
            ([0.0, 1.0, 40.0, FAR], 40.25, -6.341746519450885),
            ([3.0, 2.0, -FAR, -197.0], -197.125, -2.3398301445595293),
            ([0.0, 1.0, 1.0, 1.0009765625], 1.0, 6.931960206019929),
            ([0.0, 1.0, -0.0625, 0.03125], 0.0, 2.367611752360404),
            ([0.0, 1.0, 8.0, 8.5], 8.25, 0.07860397537507507),
            ([0.0, 1.0, -FAR, FAR], 1.0, -1.4189385332046727),
            ([1.0, 2.0, -1.0, 6.0], 0.5, -1.463173919894071),
            ([0.0, 1.0, 0.0, FAR], 2.0, -2.2257913526447273),
            ([0.0, 1.0, 0.0, FAR], -2.0, -FAR),
        ] {
            assert_close(&engine, &Subject::truncated_normal(), &arguments, y, exact);
        }
    }
}

#[test]
fn categorical_and_mixture() {
    assert_matches(
        Subject::categorical(),
        &[[1.0, 0.0, 2.5, 0.5]],
        &[0.0, 1.0, 2.0, 3.0],
        |weights, y| oracle::Categorical::new(&weights).unwrap().ln_pmf(y as u64),
    );
    assert_matches(
        Subject::mixture(),
        &[[1.0, 3.0, -1.0, 2.0], [0.0, 1.0, 0.0, 1.0]],
        &REALS[1..6],
        |[a, b, mean, rate], y| {
            let (normal, exponential) = (
                oracle::Normal::new(mean, 0.5).unwrap(),
                oracle::Exp::new(rate).unwrap(),
            );
            ((a * normal.pdf(y) + b * exponential.pdf(y)) / (a + b)).ln()
        },
    );
}
