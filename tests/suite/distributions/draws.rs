//! Draws against exact distribution functions, by Pearson's test.

use smc::prelude::*;
use statrs::distribution::{self as oracle, ContinuousCDF, DiscreteCDF};
use statrs::function::gamma::ln_gamma;

use super::{Subject, starts};
use crate::support::{assert_refused, engines, rounding};

const DRAWS: usize = 200_000;
/// With about 150 distinct samples here, one would fail by chance for 1 seed in 700.
const SIGNIFICANCE: f64 = 1e-5;

/// The bins end at quantiles of a separate sample, and are finest in the tails.
fn assert_fits(engine: &Engine, model: &StateSpaceModel, cdf: impl Fn(f64) -> f64) {
    let [pilot, draws] = [(20_000, 1), (DRAWS, 2)].map(|(count, seed)| {
        let mut draws = starts(engine, model, count, seed).unwrap();
        draws.sort_by(f64::total_cmp);
        draws
    });
    let tail = [5, 20, 100, 300];
    let ranks = tail.into_iter().chain((1..25).map(|k| 800 * k));
    let ranks = ranks.chain(tail.into_iter().rev().map(|rank| pilot.len() - rank));
    let mut edges: Vec<f64> = ranks.map(|rank| pilot[rank]).collect();
    edges.dedup();
    let inner = edges
        .iter()
        .map(|&edge| (draws.partition_point(|&x| x <= edge), cdf(edge)));
    let cumulative = Vec::from_iter([(0, 0.0)].into_iter().chain(inner).chain([(DRAWS, 1.0)]));
    let (mut statistic, mut bins) = (0.0, 0.0);
    for pair in cumulative.windows(2) {
        let observed = (pair[1].0 - pair[0].0) as f64;
        let expected = (pair[1].1 - pair[0].1) * DRAWS as f64;
        if observed > 0.0 || expected > 0.0 {
            statistic += (observed - expected).powi(2) / expected;
            bins += 1.0;
        }
    }
    let p_value = oracle::ChiSquared::new(bins - 1.0).unwrap().sf(statistic);
    assert!(
        p_value > SIGNIFICANCE,
        "{engine:?}, {model:?}: chi-squared {statistic} in {bins} bins"
    );
}

fn assert_all_fit<const N: usize>(
    subject: Subject,
    cases: &[[f64; N]],
    cdf: fn([f64; N], f64) -> f64,
) {
    for engine in engines() {
        for &arguments in cases {
            assert_fits(&engine, &subject.with(&arguments), |x| cdf(arguments, x));
        }
    }
}

fn normal_cdf(mean: f64, variance: f64, x: f64) -> f64 {
    oracle::Normal::new(mean, variance.sqrt()).unwrap().cdf(x)
}

fn poisson_cdf(mean: f64, x: f64) -> f64 {
    oracle::Poisson::new(mean).unwrap().cdf(x as u64)
}

#[test]
fn normal() {
    assert_all_fit(
        Subject::normal(),
        &[[0.0, 1.0], [-30.0, 0.5]],
        |[mean, sd], x| normal_cdf(mean, sd * sd, x),
    );
}

#[test]
fn log_normal() {
    assert_all_fit(
        Subject::log_normal(),
        &[[0.0, 1.0], [5.0, 0.1]],
        |[mean, sd], x| oracle::LogNormal::new(mean, sd).unwrap().cdf(x),
    );
}

#[test]
fn uniform() {
    assert_all_fit(
        Subject::uniform(),
        &[[0.0, 1.0], [-7.0, 3.0]],
        |[low, high], x| oracle::Uniform::new(low, high).unwrap().cdf(x),
    );
}

#[test]
fn exponential() {
    assert_all_fit(Subject::exponential(), &[[1.0], [1e-4]], |[rate], x| {
        oracle::Exp::new(rate).unwrap().cdf(x)
    });
}

#[test]
fn gamma() {
    let cases = [
        [0.001, 1.0],
        [0.3, 2.0],
        [0.999, 1.0],
        [1.0, 1.0],
        [1.7, 0.01],
        [40.0, 5.0],
        [1e4, 1.0],
    ];
    assert_all_fit(Subject::gamma(), &cases, |[shape, rate], x| {
        match x * rate {
            // statrs gives 0 here, where the series' first term is exact.
            tiny @ ..1e-12 => (shape * tiny.ln() - ln_gamma(shape + 1.0)).exp(),
            _ => oracle::Gamma::new(shape, rate).unwrap().cdf(x),
        }
    });
}

/// An error in the acceptance test changes the spread a little, which bins are slow to show.
#[test]
fn gamma_has_the_right_variance() {
    let (shape, count) = (40.0, 10 * DRAWS);
    let model = Subject::gamma().with(&[shape, 1.0]);
    let standard_error = ((2.0 + 6.0 / shape) / count as f64).sqrt();
    for engine in engines() {
        let draws = starts(&engine, &model, count, 3).unwrap();
        let squares: f64 = draws.iter().map(|x| (x - shape).powi(2)).sum();
        let ratio = squares / count as f64 / shape;
        assert!(
            (ratio - 1.0).abs() < 4.5 * standard_error,
            "{engine:?}: {ratio}"
        );
    }
}

#[test]
fn student_t() {
    let cases = [
        [0.0, 1.0, 0.5],
        [0.0, 1.0, 1.0],
        [2.0, 0.1, 2.5],
        [-1.0, 3.0, 10.0],
        [0.0, 1.0, 300.0],
    ];
    assert_all_fit(Subject::student_t(), &cases, |[location, scale, df], x| {
        oracle::StudentsT::new(location, scale, df).unwrap().cdf(x)
    });
}

#[test]
fn bernoulli() {
    assert_all_fit(Subject::bernoulli(), &[[0.001], [0.3], [0.99]], |[p], x| {
        oracle::Bernoulli::new(p).unwrap().cdf(x as u64)
    });
}

#[test]
fn binomial() {
    let by_inversion = [
        [1.0, 0.5],
        [6.0, 0.45],
        [19.0, 0.5],
        [40.0, 0.9],
        [1000.0, 0.00999],
    ];
    let by_rejection = [
        [20.0, 0.5],
        [21.0, 0.52],
        [1000.0, 0.0101],
        [763.0, 0.39],
        [763.0, 0.97],
        [1e5, 0.2],
    ];
    assert_all_fit(
        Subject::binomial(),
        &[&by_inversion[..], &by_rejection].concat(),
        |[n, p], x| oracle::Binomial::new(p, n as u64).unwrap().cdf(x as u64),
    );
    // These binomials are within p of the Poisson in total variation.
    let rare = [[16e6, 3e-10], [16e6, 5e-7], [16e6, 2e-6]];
    assert_all_fit(Subject::binomial(), &rare, |[n, p], x| {
        poisson_cdf(n * p, x)
    });
}

#[test]
fn poisson() {
    let cases = [[0.002], [0.8], [9.99], [10.0], [14.04], [77.7], [1e4]];
    assert_all_fit(Subject::poisson(), &cases, |[mean], x| poisson_cdf(mean, x));
}

/// Each skewness is below 0.0003, which these draws cannot tell from the normal's.
#[test]
fn huge_arguments_give_the_normal_limit() {
    let (poisson, binomial, gamma, student_t) = (
        Subject::poisson(),
        Subject::binomial(),
        Subject::gamma(),
        Subject::student_t(),
    );
    for engine in engines() {
        let (n, shape) = if engine.precision() == Precision::F32 {
            (16e6, 1e8)
        } else {
            (1e15, 1e20)
        };
        assert_fits(&engine, &poisson.with(&[n]), |x| normal_cdf(n, n, x + 0.5));
        assert_fits(&engine, &binomial.with(&[n, 0.625]), |x| {
            normal_cdf(n * 0.625, n * 0.625 * 0.375, x + 0.5)
        });
        assert_fits(&engine, &gamma.with(&[shape, 1.0]), |x| {
            normal_cdf(shape, shape, x)
        });
        assert_fits(&engine, &student_t.with(&[0.0, 1.0, 1e20]), |x| {
            normal_cdf(0.0, 1.0, x)
        });
    }
}

#[test]
fn certain_outcomes_are_drawn_every_time() {
    let (bernoulli, binomial, poisson) = (
        Subject::bernoulli(),
        Subject::binomial(),
        Subject::poisson(),
    );
    for engine in engines() {
        for (model, outcome) in [
            (bernoulli.with(&[0.0]), 0.0),
            (bernoulli.with(&[1.0]), 1.0),
            (binomial.with(&[0.0, 0.4]), 0.0),
            (binomial.with(&[50.0, 0.0]), 0.0),
            (binomial.with(&[50.0, 1.0]), 50.0),
            (poisson.with(&[0.0]), 0.0),
        ] {
            let draws = starts(&engine, &model, 5000, 1).unwrap();
            assert!(draws.iter().all(|&x| x == outcome), "{engine:?}, {model:?}");
        }
    }
}

/// Neighbouring particles take different branches here. Thinning a Poisson count leaves one, and a
/// Poisson count with a gamma mean is negative binomial.
#[test]
fn arguments_may_differ_between_particles() {
    let model = StateSpaceModel::build(|m| {
        let count = m.draw(Poisson::new(m.draw(Gamma::new(2.0, 0.05))));
        let x = m.state("x", Binomial::new(count, 0.3));
        m.observe("y", Normal::new(m.transition(x, x.previous()), 1.0));
    });
    let (model, exact) = (
        model.unwrap(),
        oracle::NegativeBinomial::new(2.0, 1.0 / 7.0).unwrap(),
    );
    for engine in engines() {
        assert_fits(&engine, &model, |x| exact.cdf(x as u64));
    }
}

#[test]
fn beta_and_inverse_gamma() {
    assert_all_fit(
        Subject::beta(),
        &[[2.0, 5.0], [0.1, 0.7], [300.0, 1.0]],
        |[a, b], x| oracle::Beta::new(a, b).unwrap().cdf(x),
    );
    assert_all_fit(
        Subject::inverse_gamma(),
        &[[3.0, 20.0], [0.5, 0.1]],
        |[shape, scale], x| oracle::InverseGamma::new(shape, scale).unwrap().cdf(x),
    );
}

#[test]
fn cauchy_laplace_and_half_normal() {
    assert_all_fit(Subject::cauchy(), &[[3.0, 2.0]], |[location, scale], x| {
        oracle::Cauchy::new(location, scale).unwrap().cdf(x)
    });
    assert_all_fit(Subject::laplace(), &[[3.0, 2.0]], |[location, scale], x| {
        oracle::Laplace::new(location, scale).unwrap().cdf(x)
    });
    assert_all_fit(Subject::half_normal(), &[[2.0]], |[scale], x| {
        2.0 * normal_cdf(0.0, scale * scale, x) - 1.0
    });
}

#[test]
fn negative_binomial() {
    assert_all_fit(
        Subject::negative_binomial(),
        &[[3.0, 20.0], [300.0, 20.0], [5.0, 0.1]],
        |[mean, size], x| {
            oracle::NegativeBinomial::new(size, size / (size + mean))
                .unwrap()
                .cdf(x as u64)
        },
    );
}

#[test]
fn truncated_normal() {
    const FAR: f64 = f64::INFINITY;
    let cases = [
        [1.0, 2.0, -1.0, 6.0],
        [0.0, 1.0, -1.0, 0.5],
        [0.0, 1.0, 0.0, FAR],
        [0.0, 1.0, 0.2, 0.5],
        [0.0, 1.0, 12.0, 12.5],
        [3.0, 2.0, -FAR, -5.0],
    ];
    assert_all_fit(
        Subject::truncated_normal(),
        &cases,
        |[mean, sd, low, high], x| {
            // The nearer tail keeps its digits.
            let tail =
                |x: f64| normal_cdf(0.0, sd * sd, if low > mean { mean - x } else { x - mean });
            (tail(x) - tail(low)) / (tail(high) - tail(low))
        },
    );
}

#[test]
fn categorical_and_mixture() {
    assert_all_fit(
        Subject::categorical(),
        &[[1.0, 0.0, 2.5, 0.5], [0.0, 1.0, 3.0, 0.0]],
        |weights, x| oracle::Categorical::new(&weights).unwrap().cdf(x as u64),
    );
    assert_all_fit(
        Subject::mixture(),
        &[[1.0, 3.0, -1.0, 2.0]],
        |[a, b, mean, rate], x| {
            (a * normal_cdf(mean, 0.25, x) + b * oracle::Exp::new(rate).unwrap().cdf(x)) / (a + b)
        },
    );
}

/// Defined outside the crate, and drawn by rejection.
#[derive(Clone, Debug)]
struct Rayleigh(Real);

impl Distribution for Rayleigh {
    type Value = Real;

    fn name(&self) -> &str {
        "Rayleigh"
    }

    fn support(&self) -> Support {
        Support::Positive
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![Requirement::positive("scale", self.0)]
    }

    fn raw_draw(&self, draws: &Draws) -> Real {
        self.0
            * draws.until_accepted(|| {
                let x = draws.draw(&Gamma::new(2.0, 1.0));
                (x, draws.uniform().ln().lt(-0.5 * (x - 1.0).powi(2)))
            })
    }

    fn raw_log_density(&self, &x: &Real) -> Real {
        (x / self.0.powi(2)).ln() - 0.5 * (x / self.0).powi(2)
    }
}

#[test]
fn a_users_own_distribution() {
    let subject = || Subject::new(|[a, ..]| Rayleigh(a));
    let weibull = |scale: f64| oracle::Weibull::new(2.0, scale * 2f64.sqrt()).unwrap();
    for engine in engines() {
        assert_fits(&engine, &subject().with(&[3.0]), |x| weibull(3.0).cdf(x));
        let exact = oracle::Continuous::ln_pdf(&weibull(3.0), 2.0);
        approx::assert_relative_eq!(
            subject().log_density(&engine, &[3.0], 2.0).unwrap(),
            exact,
            max_relative = rounding(&engine)
        );
        assert_refused(
            starts(&engine, &subject().with(&[-1.0]), 9, 1),
            &["the scale of the Rayleigh", "`a`"],
        );
    }
}
