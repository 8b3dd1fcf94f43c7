//! CDFs and the forms made from them, against mpmath, and their draws against their CDFs.

use std::cell::Cell;
use std::collections::HashMap;
use std::f64::consts::{PI, TAU};
use std::num::Wrapping;

use smc_core::Precision::{self, F32, F64};
use smc_core::backend::Float;
use smc_core::graph::{Evaluator, Op, Program};
use smc_core::random::{Key, uniform};
use smc_model::*;

use crate::interpreter::{Particle, programs};

const INF: f64 = f64::INFINITY;
const DRAWS: usize = 3000;

/// Applies `$use` to the distribution of this name in the tables, with the arguments `$a`.
macro_rules! named {
    ($name:expr, $a:expr, |$d:ident| $use:expr) => {{
        let [a, b, c, d] = $a;
        named!(@each $name, $d, $use,
            "normal" Normal::new(a, b),
            "log_normal" LogNormal::new(a, b),
            "half_normal" HalfNormal::new(a),
            "truncated_normal" Normal::new(a, b).truncated(c, d),
            "laplace" Laplace::new(a, b),
            "cauchy" Cauchy::new(a, b),
            "exponential" Exponential::new(a),
            "uniform" Uniform::new(a, b),
            "weibull" Weibull::new(a, b),
            "bernoulli" Bernoulli::new(a),
            "categorical" Categorical::new([a, b, c]),
            "gamma" Gamma::new(a, b),
            "inverse_gamma" InverseGamma::new(a, b),
            "beta" Beta::new(a, b),
            "poisson" Poisson::new(a),
            "binomial" Binomial::new(a, b),
            "negative_binomial" NegativeBinomial::new(a, b),
            "student_t" StudentT::new(a, b, c),
            "beta_binomial" BetaBinomial::new(a, b, c),
            "von_mises" VonMises::new(a, b),
            "wrapped_normal" WrappedNormal::new(a, b),
            "mixture" Mixture::new([(a, Normal::new(0.0, 1.0)), (1.0 - a, Normal::new(b, 1.0))]),
            "zero_inflated" Poisson::new(a).zero_inflated(b),
            "truncated_gamma" Gamma::new(a, 1.0).truncated(b, c),
            "truncated_t" StudentT::new(0.0, a, 4.0).truncated(b, c),
            "truncated_poisson" Poisson::new(a).truncated(b, c),
            "positive_poisson" Poisson::new(a).truncated(1.0, INF),
            "capped_poisson" Poisson::new(a).censored_above(b),
            "twice_censored" Normal::new(a, 1.0).censored_below(b).censored_above(c),
            "rounded_normal" Normal::new(a, b).rounded(),
            "rounded_gamma" Gamma::new(a, b).rounded(),
            "rounded_laplace" Laplace::new(a, b).rounded(),
            "report" Normal::new(a, b).rounded().censored_below(0.0),
            "measles" Normal::new(a, b).rounded().censored_below(0.0).with_tolerance(1e-18),
            "cholera" Normal::new(a, b).with_tolerance(1e-18).ruled_out_if(c.gt(0.0)),
        )
    }};
    (@each $name:expr, $d:ident, $use:expr, $($key:literal $family:expr,)*) => {
        match $name {
            $($key => { let $d = $family; $use })*
            other => panic!("no distribution is called {other}"),
        }
    };
}

/// Some functions of a point x and four arguments.
struct Formula(std::sync::Arc<Program>);

impl Formula {
    fn new(values: impl FnOnce(&ModelBuilder, Real, [Real; 4]) -> Vec<Real>) -> Self {
        let model = StateSpaceModel::build(|m| {
            let [x, arguments @ ..] = ["x", "a", "b", "c", "d"].map(|name| m.parameter(name, 0.0));
            let values = values(m, x, arguments);
            m.transition(
                m.state("values", vec![Real::from(0.0); values.len()]),
                values,
            );
            m.observe("y", Normal::new(0.0, 1.0));
        });
        Self(programs(&model.unwrap()).step)
    }

    fn tails(name: &str) -> Self {
        Self::new(|_, x, a| named!(name, a, |d| vec![d.log_cdf(x), d.log_survival(x)]))
    }

    fn density(name: &str) -> Self {
        Self::new(|_, x, a| named!(name, a, |d| vec![d.log_density(x)]))
    }

    fn at(&self, x: f64, arguments: &[f64], precision: Precision) -> Vec<f64> {
        let parameters = [&[x], arguments, &[0.0; 4]].concat();
        let particle = Particle {
            precision,
            parameters,
            series: vec![f64::NAN],
            ..Particle::default()
        };
        particle.run(&self.0).columns
    }
}

/// A logarithm is held to `limits` epsilons of 1 plus its size, in f32 and f64.
/// A tail's logarithm near 0 is minus the other tail, and has that one's error.
fn assert_table(table: &str, formula: fn(&str) -> Formula, limits: [f64; 2]) {
    let numbers = |cell: &str| Vec::from_iter(cell.split(' ').map(|x| x.parse::<f64>().unwrap()));
    let (mut formulas, mut worst) = (HashMap::new(), [0.0f64; 2]);
    for row in table.lines().skip(1) {
        let cells = Vec::from_iter(row.split(','));
        let (inputs, exact) = (numbers(cells[1]), numbers(cells[2]));
        let inputs = Vec::from_iter(inputs.iter().map(|&x| F32.round(x)));
        let formula = formulas
            .entry(cells[0])
            .or_insert_with(|| formula(cells[0]));
        let size = 1.0 + exact.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        for (k, precision) in [F32, F64].into_iter().enumerate() {
            let found = formula.at(inputs[0], &inputs[1..], precision);
            for (&found, &expected) in found.iter().zip(&exact) {
                let share = if exact.len() == 2 {
                    expected.abs().clamp(1e-30, 1.0)
                } else {
                    1.0
                };
                let error = (found - expected).abs() / (precision.epsilon() * size * share);
                assert!(error <= limits[k], "{row} in {precision}: {found}");
                worst[k] = worst[k].max(error);
            }
        }
    }
    println!("largest errors in f32 and f64: {worst:.0?} epsilons");
}

#[test]
fn both_tails_of_every_family_match_mpmath() {
    // The continued fraction is longest, and rounds most, at the centre of a shape near 6e7 in f64.
    assert_table(include_str!("tails.csv"), Formula::tails, [64.0, 512.0]);
}

#[test]
fn densities_of_forms_and_circular_families_match_mpmath() {
    assert_table(include_str!("densities.csv"), Formula::density, [16.0; 2]);
}

#[test]
fn a_cdf_is_defined_between_and_beyond_the_values() {
    let cases: [(&str, &[f64], &[f64], &[f64]); 9] = [
        ("normal", &[0.0, 1.0], &[-INF], &[INF]),
        ("gamma", &[2.0, 1.0], &[-1.0, 0.0], &[INF]),
        ("beta", &[2.0, 3.0], &[0.0], &[1.0, 7.0]),
        ("binomial", &[5.0, 0.5], &[-0.5, -INF], &[5.0, 6.0]),
        ("binomial", &[5.0, 1.0], &[0.0, 4.0], &[5.0]),
        ("poisson", &[0.0], &[-1.0], &[0.0, 3.0]),
        ("negative_binomial", &[0.0, 2.0], &[-1.0], &[0.0, 3.0]),
        ("truncated_poisson", &[3.0, 2.0, 6.0], &[1.9], &[6.0, 9.0]),
        ("twice_censored", &[0.0, -1.0, 1.0], &[-1.001], &[1.0]),
    ];
    for (name, arguments, before, after) in cases {
        let tails = Formula::tails(name);
        for (points, expected) in [(before, [-INF, 0.0]), (after, [0.0, -INF])] {
            for &x in points {
                assert_eq!(tails.at(x, arguments, F32), expected, "{name} at {x}");
            }
        }
        assert!(tails.at(f64::NAN, arguments, F64)[0].is_nan());
    }
    let poisson = Formula::tails("poisson");
    assert_eq!(poisson.at(2.9, &[3.0], F64), poisson.at(2.0, &[3.0], F64));
    assert!(poisson.at(2.0, &[-3.0], F64)[0].is_nan());
    let ruled_out = Formula::density("cholera").at(1.0, &[1.0, 1.0, 1.0], F64)[0];
    assert!((ruled_out - 1e-18f64.ln()).abs() < 1e-13);
}

/// Whole shapes end a continued fraction early, and centres are where formulas change sides.
#[test]
fn derivatives_match_differences_at_whole_shapes_and_centres() {
    let cases: [(&str, bool, [f64; 4]); 18] = [
        ("normal", true, [1.0, 1.0, 2.0, 0.0]),
        ("normal", true, [-80.0, 1.0, 2.0, 0.0]),
        ("laplace", true, [3.0, 1.0, 2.0, 0.0]),
        ("cauchy", true, [1.0, 1.0, 2.0, 0.0]),
        ("gamma", true, [4.0, 2.0, 1.0, 0.0]),
        ("gamma", true, [3.0, 1.0, 1.0, 0.0]),
        ("gamma", true, [0.5, 2.0, 1.0, 0.0]),
        ("beta", true, [0.25, 2.0, 1.0, 0.0]),
        ("beta", true, [0.75, 2.0, 3.0, 0.0]),
        ("student_t", true, [1.0, 1.0, 2.0, 4.0]),
        ("student_t", true, [2.0, 1.0, 2.0, 4.0]),
        ("negative_binomial", true, [7.0, 3.0, 2.0, 0.0]),
        ("measles", false, [0.0, 1.0, 2.0, 0.0]),
        ("measles", false, [40.0, 40.0, 9.0, 0.0]),
        ("rounded_gamma", false, [3.0, 2.0, 0.5, 0.0]),
        ("truncated_gamma", false, [4.0, 2.0, 3.0, 9.0]),
        ("beta_binomial", false, [3.0, 10.0, 2.0, 3.0]),
        ("von_mises", false, [1.0, 0.5, 25.0, 0.0]),
    ];
    for (name, is_cdf, [x, arguments @ ..]) in cases {
        let formula = Formula::new(|_, x, a| {
            let value = |a: &[Real]| {
                named!(name, [a[0], a[1], a[2], a[3]], |d| if is_cdf {
                    d.log_cdf(x)
                } else {
                    d.log_density(x)
                })
            };
            [gradient(&a, value), vec![value(&a)]].concat()
        });
        let slopes = formula.at(x, &arguments, F64);
        for k in usize::from(name == "beta_binomial")..3 {
            let moved = |step: f64| {
                let mut arguments = arguments;
                arguments[k] += step;
                formula.at(x, &arguments, F64)[4]
            };
            let difference = (moved(1e-5) - moved(-1e-5)) / 2e-5;
            let error = (slopes[k] - difference).abs() / (1.0 + difference.abs());
            assert!(
                error < 1e-7,
                "{name} at {x}, by {k}: {slopes:?}, {difference}"
            );
        }
    }
}

#[test]
fn slopes_stay_finite_with_a_tiny_sd_and_curvature_is_right_in_a_far_tail() {
    let report = Formula::new(|_, x, a| {
        gradient(&a, |a| {
            named!("measles", [a[0], a[1], a[2], a[3]], |d| d.log_density(x))
        })
    });
    for x in [0.0, 3000.0] {
        assert_eq!(report.at(x, &[0.0, 1e-18], F32), [0.0; 4]);
    }
    let curvature = Formula::new(|_, x, _| {
        gradient(&[x], |x| {
            gradient(x, |x| Normal::new(0.0, 1.0).log_cdf(x[0]))[0]
        })
    });
    // The series -1 + 1 / z^2 - 6 / z^4 + ...
    assert!((curvature.at(-300.0, &[], F32)[0] + 1.0 - 1.0 / 9e4).abs() < 1e-6);
    let slopes = Formula::new(|_, x, _| gradient(&[x, x], |x| x[0].erf() + x[1].erfc()));
    let [up, down] = slopes.at(0.5, &[], F64)[..] else {
        panic!()
    };
    assert!((up - 0.8787825789354448).abs() < 1e-15 && down == -up);
}

fn sample<F: Float>(program: &Program, arguments: &[f64]) -> Vec<f64> {
    let (key, count) = (Key::new(7, 0), Cell::new(0));
    let next = || -> f64 {
        let [a, b, ..] = key.philox([count.replace(count.get() + 1), 0, 0, 0]);
        let u = uniform::<f64>(Wrapping(u64::from(a) << 32 | u64::from(b)));
        u.min(1.0 - F::PRECISION.epsilon())
    };
    let drawn = program.outputs().columns[0].1;
    let mut evaluator = Evaluator::<F>::new(program, [drawn]);
    let mut draws = Vec::from_iter((0..DRAWS).map(|_| {
        evaluator.run(|op| match op {
            Op::Parameter(k) => arguments[k as usize - 1],
            Op::Normal(_) => (-2.0 * next().ln()).sqrt() * (TAU * next()).cos(),
            _ => next(),
        });
        evaluator.get(drawn)
    }));
    draws.sort_by(f64::total_cmp);
    draws
}

/// By Massart's bound, a right sampler fails this with probability below 1e-5.
fn assert_draws_follow(name: &str, arguments: &[f64], cdf: impl Fn(f64) -> f64) {
    let Formula(program) = Formula::new(|m, _, a| named!(name, a, |d| vec![m.draw(d)]));
    for draws in [
        sample::<f32>(&program, arguments),
        sample::<f64>(&program, arguments),
    ] {
        assert!(draws.iter().all(|x| x.is_finite()), "{name}{arguments:?}");
        for &x in draws.iter().step_by(DRAWS / 60) {
            let share = draws.partition_point(|&other| other <= x) as f64 / DRAWS as f64;
            let limit = 2.5 / (DRAWS as f64).sqrt();
            assert!(
                (share - cdf(x)).abs() < limit,
                "{name}{arguments:?} at {x}: {share}, {}",
                cdf(x)
            );
        }
    }
}

#[test]
fn draws_follow_their_cdfs_in_far_tails_too() {
    let cases: [(&str, &[f64]); 16] = [
        ("weibull", &[0.7, 3.0]),
        ("beta_binomial", &[60.0, 5.0, 0.8]),
        ("zero_inflated", &[4.0, 0.3]),
        ("report", &[1.0, 2.0]),
        ("rounded_normal", &[-0.3, 2.0]),
        ("capped_poisson", &[4.0, 5.0]),
        ("twice_censored", &[0.0, -0.5, 1.0]),
        ("positive_poisson", &[0.02]),
        ("truncated_poisson", &[30.0, 200.0, INF]),
        ("truncated_poisson", &[300.0, 2.0, 100.0]),
        ("truncated_gamma", &[2.5, 1.0, 4.0]),
        ("truncated_gamma", &[2.5, 5.0, INF]),
        ("truncated_gamma", &[2.5, 300.0, INF]),
        ("truncated_gamma", &[2.5, 0.0, 1e-12]),
        ("truncated_t", &[1.0, -INF, -1e4]),
        ("truncated_t", &[1e7, -1.0, 2.0]),
    ];
    for (name, arguments) in cases {
        let tails = Formula::tails(name);
        assert_draws_follow(name, arguments, |x| tails.at(x, arguments, F64)[0].exp());
    }
}

#[test]
fn drawn_angles_follow_their_densities() {
    let cases = [
        ("von_mises", [3.0, 0.0]),
        ("von_mises", [3.0, 4.0]),
        ("wrapped_normal", [-9.0, 1.0]),
    ];
    for (name, arguments) in cases {
        let density = Formula::density(name);
        assert_draws_follow(name, &arguments, |x| {
            let step = (x + PI) / 100.0;
            let at = |k: u8| density.at((f64::from(k) + 0.5) * step - PI, &arguments, F64)[0].exp();
            step * (0..100).map(at).sum::<f64>()
        });
    }
    let normal = Formula::tails("normal");
    assert_draws_follow("von_mises", &[0.0, 1e12], |x| {
        normal.at(x, &[0.0, 1e-6], F64)[0].exp()
    });
}

#[test]
fn forms_that_make_no_sense_fail_the_build() {
    fn refusal(distribution: impl Distribution) -> String {
        let model = StateSpaceModel::build(|m| {
            m.transition(m.state("x", 0.0), 0.0);
            m.observe("y", distribution);
        });
        model.map(drop).unwrap_err().to_string()
    }
    let (normal, counts) = (Normal::new(0.0, 1.0), Poisson::new(1.0));
    for (message, expected) in [
        (
            refusal(VonMises::new(0.0, 1.0).censored_below(0.0)),
            "CDF of a VonMises",
        ),
        (
            refusal(normal.with_tolerance(1e-9).rounded()),
            "CDF of a Normal with a tolerance",
        ),
        (refusal(counts.rounded()), "cannot be rounded"),
        (refusal(counts.censored_above(2.5)), "not a whole number"),
        (refusal(counts.truncated(2.2, 2.8)), "not below the upper"),
        (refusal(normal.zero_inflated(0.1)), "not counts"),
        (
            refusal(normal.censored_below(0.0).truncated(0.0, 1.0)),
            "truncate first",
        ),
        (
            refusal(normal.censored_below(1.0).censored_above(0.0)),
            "censors every value",
        ),
        (
            refusal(Mixture::new([(1.0, normal.censored_below(0.0))])),
            "censor the mixture",
        ),
    ] {
        assert!(message.contains(expected), "{message}");
    }
    let unknown = BayesModel::build(|m| {
        m.observe(
            "y",
            Normal::new(m.unknown("x", normal.censored_below(0.0)), 1.0),
        );
    });
    assert!(
        unknown
            .map(drop)
            .unwrap_err()
            .to_string()
            .contains("is censored")
    );
}

#[test]
fn what_cannot_be_computed_is_a_fault_that_names_the_cause() {
    fn cause<D: Distribution>(y: f64, argument: f64, distribution: impl Fn(Real) -> D) -> String {
        let model = StateSpaceModel::build(|m| {
            m.transition(m.state("x", 0.0), 0.0);
            m.observe("y", distribution(m.parameter("a", argument)));
        });
        let model = model.unwrap();
        let particle = Particle {
            precision: F32,
            series: vec![y],
            ..Particle::of(&model)
        };
        let found = particle.run(&programs(&model).step);
        assert!(found.log_weight.unwrap().is_nan());
        found.cause
    }
    let normal = Normal::new(0.0, 1.0);
    for (message, expected) in [
        (
            cause(0.4, 0.5, |a| normal.censored_below(a)),
            "`y` is beyond its censoring limit",
        ),
        (
            cause(1.0, 0.0, |a| Poisson::new(a).truncated(1.0, INF)),
            "has no probability",
        ),
        (
            cause(9e6, 9e6, |a| Normal::new(a, 1e3).rounded()),
            "too large to have halves",
        ),
        (
            cause(5.0, 1e5, |a| {
                BetaBinomial::new(a, 1.0, 1.0).censored_above(5.0)
            }),
            "2^16 trials",
        ),
        (
            cause(0.0, -1.0, |a| Normal::new(a.ln(), 1.0).with_tolerance(1e-9)),
            "the mean of",
        ),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}
