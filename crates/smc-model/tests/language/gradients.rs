//! Derivatives against finite differences, at seeded random points.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use smc_model::*;

use crate::interpreter::{Particle, programs};

type Function = fn(&ModelBuilder, [Real; 3]) -> Real;

/// Gives the value and the gradient at a point.
fn evaluator(function: impl Fn(&ModelBuilder, [Real; 3]) -> Real) -> impl Fn([f64; 3]) -> Vec<f64> {
    let model = StateSpaceModel::build(|m| {
        let at = ["a", "b", "c"].map(|name| m.parameter(name, 0.0));
        let slopes = gradient(&at, |x| function(m, [x[0], x[1], x[2]]));
        m.transition(
            m.state("x", [Real::from(0.0); 4].to_vec()),
            [vec![function(m, at)], slopes].concat(),
        );
        m.observe("y", Normal::new(0.0, 1.0));
    });
    let model = model.unwrap();
    let (step, particle) = (programs(&model).step, Particle::of(&model));
    move |point| {
        let parameters = point.to_vec();
        Particle {
            parameters,
            uniform: 0.3,
            ..particle.clone()
        }
        .run(&step)
        .columns
    }
}

/// `a` and `b` range over (0.2, 3), and `c` over (0.05, 0.95).
fn assert_differentiates(name: &str, function: impl Fn(&ModelBuilder, [Real; 3]) -> Real) {
    let evaluate = evaluator(function);
    let config = Config {
        cases: 48,
        failure_persistence: None,
        max_global_rejects: 12,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&(0.2..3.0, 0.2..3.0, 0.05..0.95), |point| {
        let point: [f64; 3] = point.into();
        let found = evaluate(point);
        prop_assert!(found[0].is_finite());
        for k in 0..3 {
            let difference = |step: f64| {
                let at = |shift| {
                    evaluate(std::array::from_fn(|j| {
                        point[j] + if j == k { shift } else { 0.0 }
                    }))[0]
                };
                (at(step) - at(-step)) / (2.0 * step)
            };
            let (coarse, fine) = (difference(2e-5), difference(1e-5));
            let scale = 1.0 + fine.abs() + found[0].abs();
            // Two differences disagree only across a jump or a kink.
            prop_assume!((coarse - fine).abs() < 1e-6 * scale);
            let extrapolated = (4.0 * fine - coarse) / 3.0;
            prop_assert!(
                (found[k + 1] - extrapolated).abs() < 1e-8 * scale,
                "by {k}: {found:?}, not {extrapolated}"
            );
        }
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
}

/// Checks the first derivatives, and those of a mixture of them.
fn assert_all_differentiate(functions: &[(&str, Function)]) {
    for &(name, function) in functions {
        assert_differentiates(name, function);
        assert_differentiates(&format!("the gradient of {name}"), |m, at| {
            dot(
                gradient(&at, |x| function(m, [x[0], x[1], x[2]])),
                [1.0, 0.5, 0.25],
            )
        });
    }
}

macro_rules! functions {
    (|$m:ident, $a:ident, $b:ident, $c:ident| $($body:expr),* $(,)?) => {
        &[$((stringify!($body), |$m, [$a, $b, $c]| {
            let _ = ($m, $a, $b, $c);
            $body
        })),*]
    };
}

#[test]
fn every_operation() {
    assert_all_differentiate(functions!(
        |m, a, b, c| a + b,
        a - b,
        a * b * a,
        a / b,
        -a,
        a % b,
        a.mul_add(b, c),
        a.rem_euclid(-b),
        a.recip(),
        (a - b).abs(),
        a.sqrt(),
        a.cbrt(),
        a.hypot(b),
        a.powf(b),
        (-a).powi(3),
        a.powi(-11),
        a.floor() * b,
        a.ceil() * b,
        a.round() * b,
        a.trunc() * b,
        a.fract(),
        (a - b).signum() * c,
        a.exp(),
        a.exp2(),
        a.exp_m1(),
        a.ln(),
        a.ln_1p(),
        a.log(b + 1.0),
        a.log2(),
        a.log10(),
        a.ln_gamma(),
        (a * 30.0).ln_gamma(),
        a.sin(),
        a.cos(),
        c.tan(),
        c.asin(),
        c.acos(),
        a.atan(),
        (a - 1.0).atan2(b - 1.0),
        a.sinh(),
        a.cosh(),
        a.tanh(),
        a.asinh(),
        (a + 1.0).acosh(),
        c.atanh(),
        (a - 1.0).copysign(b - 1.0),
        a.min(b),
        a.max(b * c),
        a.clamp(c, c + b),
        a.lt(b).select(a * c, b.exp()),
        dot([a, b], [c, a]),
        a.floor().choose([b, c, b * c]),
        m.table(&[2.0, 3.0, 5.0]).get(a.floor()) * b,
    ));
}

#[test]
fn every_distribution() {
    assert_all_differentiate(functions!(
        |m, a, b, c| Normal::new(a, b).log_density(c),
        LogNormal::new(a, b).log_density(c),
        HalfNormal::new(a).log_density(c),
        Uniform::new(-a, b + 1.0).log_density(c),
        Exponential::new(a).log_density(c),
        Gamma::new(a, b).log_density(c),
        InverseGamma::new(a, b).log_density(c),
        Beta::new(a, b).log_density(c),
        StudentT::new(a, b, c * 10.0).log_density(a * b),
        Cauchy::new(a, b).log_density(c),
        Laplace::new(a, b).log_density(c),
        TruncatedNormal::new(a, b, -c, c + 1.0).log_density(c),
        TruncatedNormal::new(-a, b, c, f64::INFINITY).log_density(1.0),
        TruncatedNormal::new(a, b, f64::NEG_INFINITY, c).log_density(0.0),
        TruncatedNormal::new(a, b, 0.0, c / 10.0).log_density(0.001),
        Bernoulli::new(c).log_density(0.0) + Bernoulli::new(c * c).log_density(1.0),
        Binomial::new(9.0, c).log_density(4.0) + Binomial::new(9.0, c).log_density(0.0),
        Binomial::new(9.0, c).log_density(9.0),
        Poisson::new(a).log_density(3.0) + Poisson::new(b).log_density(0.0),
        NegativeBinomial::new(a, b).log_density(3.0) + NegativeBinomial::new(b, c).log_density(0.0),
        Categorical::new([a, b, c]).log_density(1.0),
        Multinomial::new(5.0, [a, b, c]).log_density([2.0, 0.0, 3.0].map(Real::from)),
        Dirichlet::new([a, b, a + b]).log_density([c / 2.0, c / 2.0, 1.0 - c]),
        MultivariateNormal::new([a, c], [[a + 1.0, c], [c, b + 1.0]]).log_density([b, a * b]),
        Mixture::new([(c, Normal::new(a, b))])
            .and(a, Gamma::new(b, a))
            .log_density(c),
        Mixture::new([(c, Normal::new(a, b))])
            .and(a, Gamma::new(b, a))
            .log_density(-c),
    ));
}

#[test]
fn loops() {
    assert_all_differentiate(functions!(
        |m, a, b, c| m.repeat(7.0, Real::from(0.0), |k, sum| sum + (a * k + b).sin() * c),
        m.repeat(4.0, [a, b], |_, [x, y]| [y * c, (x + y).tanh()])[0],
        m.repeat((a * 2.0).floor(), b, |_, x| x * c + a),
        m.repeat(3.0, a, |_, x| m
            .repeat(2.0, x, |k, y| (y * b + k).cos() + x * c)),
        m.repeat(2.0, m.repeat(2.0, a, |_, x| x * b), |_, x| (x * c).sin()) * a,
        m.repeat(3.0, a, |_, x| m.draw(Normal::new(x * c, b))),
        m.repeat(2.0, a, |_, x| gradient(&[x], |x| (x[0] * b).sin())[0] * c),
    ));
}

#[test]
fn a_branch_that_is_not_taken_leaks_no_nan() {
    let root = |_: &ModelBuilder, [a, b, _]: [Real; 3]| a.gt(0.0).select(a.sqrt() * b, b * b);
    assert_eq!(evaluator(root)([-4.0, 3.0, 0.0]), [9.0, 0.0, 6.0, 0.0]);
    let second =
        |m: &ModelBuilder, at: [Real; 3]| gradient(&at, |x| root(m, [x[0], x[1], x[2]]))[1];
    assert_eq!(evaluator(second)([-4.0, 3.0, 0.0]), [6.0, 0.0, 2.0, 0.0]);
    // An adjoint that merely happens to be 0 still has a derivative.
    assert_eq!(evaluator(second)([-4.0, 0.0, 0.0]), [0.0, 0.0, 2.0, 0.0]);
}

#[test]
fn a_constant_factor_of_zero_cancels_an_infinite_slope() {
    // By `a` alone, so that `c` is a constant, as a covariate is.
    let slopes = |function: Function, point| {
        let slope = move |m: &ModelBuilder, [a, b, c]: [Real; 3]| {
            gradient(&[a], |x| function(m, [x[0], b, c]))[0]
        };
        let second =
            |m: &ModelBuilder, [a, b, c]: [Real; 3]| gradient(&[a], |x| slope(m, [x[0], b, c]))[0];
        [evaluator(slope)(point)[0], evaluator(second)(point)[0]]
    };
    let flat: &[(&str, Function)] = functions!(
        |m, a, b, c| (a.exp() * c).sqrt(),
        (c * a * a.exp()).powf(0.3),
        (c / a).sqrt() * b,
        (c * a + c * a.exp()).sqrt().sqrt(),
        (1.0 - (-c * a).exp()).sqrt(),
        ((c * a).ln() * b).exp(),
        1.0 / (1.0 + 1.0 / (c * a)),
        c * (a - 1.0).sqrt(),
        m.repeat(3.0, Real::from(0.0), |_, sum| sum + (a.exp() * c).sqrt()),
        m.repeat(2.0, a * c, |_, x| x.sqrt()),
        Normal::new((a.exp() * c).sqrt(), 0.1).log_density(b),
    );
    for &(name, function) in flat {
        assert_eq!(slopes(function, [1.0, 2.0, 0.0]), [0.0; 2], "{name}");
    }
    // These have no finite slope, and get none.
    let steep: &[(&str, Function)] = functions!(
        |m, a, b, c| (c * a - b).sqrt(),
        c * (a - b).sqrt(),
        ((a - 1.0) * b).sqrt(),
        (a - 1.0).powi(3).powf(1.0 / 3.0),
    );
    for &(name, function) in steep {
        assert!(!slopes(function, [1.0, 2.0, 0.0])[0].is_finite(), "{name}");
    }
}
