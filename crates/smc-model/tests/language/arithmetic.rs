//! `Real` and `Condition` compute what `f64` and `bool` do. `--nocapture` prints the errors.

use smc_core::Precision::{self, F32, F64};
use smc_model::{Condition, Real};

use crate::interpreter::{Particle, model_of, programs};

const SPECIAL: [f64; 10] = [
    0.0,
    1e-30,
    0.49999997,
    0.5,
    1.0,
    2.5,
    89.0,
    710.0,
    3e38,
    f64::INFINITY,
];

fn compile(function: impl FnOnce(Real, Real) -> Real) -> impl Fn(f64, f64, Precision) -> f64 {
    let model = model_of(|m| function(m.parameter("a", 0.0), m.parameter("b", 0.0)));
    let step = programs(&model).step;
    move |a, b, precision| {
        let mut particle = Particle::of(&model);
        (particle.parameters, particle.precision) = (vec![a, b], precision);
        particle.run(&step).columns[0]
    }
}

/// Every pair of special values, then pairs spread evenly in value and in size.
fn pairs() -> impl Iterator<Item = (f64, f64)> {
    let special = || SPECIAL.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN]);
    let spread = (1..1000).flat_map(|k| {
        let [a, b] = [2f64, 3.0].map(|root| (f64::from(k) * root.sqrt()).fract() * 2.0 - 1.0);
        [
            (a, b),
            (9.0 * a, 3.0 * b),
            ((80.0 * a).exp(), (80.0 * b).exp()),
        ]
    });
    special()
        .flat_map(move |a| special().map(move |b| (a, b)))
        .chain(spread)
}

/// Compares with `oracle` wherever `applies`. The error is relative, in units of epsilon.
fn assert_agrees(
    name: &str,
    limit: f64,
    function: fn(Real, Real) -> Real,
    oracle: fn(f64, f64) -> f64,
    applies: fn(f64, f64) -> bool,
) {
    let function = compile(function);
    for (precision, smallest) in [(F32, f32::MIN_POSITIVE.into()), (F64, f64::MIN_POSITIVE)] {
        let mut worst = 0f64;
        let rounded = pairs().map(|(a, b)| (precision.round(a), precision.round(b)));
        for (a, b) in rounded.filter(|&(a, b)| applies(a, b)) {
            let (found, exact) = (function(a, b, precision), oracle(a, b));
            if found == precision.round(exact) || found.is_nan() && exact.is_nan() {
                continue;
            }
            let error = (found - exact).abs() / exact.abs().max(smallest) / precision.epsilon();
            assert!(
                error <= limit,
                "{name}({a}, {b}) in {precision}: {found}, not {exact}"
            );
            worst = worst.max(error);
        }
        println!("{name} in {precision}: {worst:.1} epsilon");
    }
}

macro_rules! agree {
    ($limit:expr, $($method:ident),*) => {
        $(agree!($limit, |a, _b| a.$method());)*
    };
    ($limit:expr, |$a:ident, $b:ident| $value:expr) => {
        agree!($limit, |$a, $b| $value, true)
    };
    ($limit:expr, |$a:ident, $b:ident| $value:expr, $applies:expr) => {
        #[allow(unused_variables)]
        assert_agrees(stringify!($value), $limit, |$a, $b| $value, |$a, $b| $value, |$a, $b| $applies);
    };
}

#[test]
fn exact_methods_match_f64() {
    agree!(
        0.0, abs, floor, ceil, trunc, round, fract, signum, recip, sqrt
    );
    agree!(0.0, |a, _b| a.clamp(-1.0, 2.0));
    agree!(0.0, |a, b| a.copysign(b), !b.is_nan());
    agree!(0.0, |a, b| a % b, (a / b).abs() < 1e7 || b == 0.0);
    agree!(0.0, |a, b| a.rem_euclid(b), (a / b).abs() < 1e7);
    assert!(compile(|a, b| a % b)(1e9, 7.0, F32).is_nan());
    assert_eq!(compile(|a, b| a % b)(1e9, 7.0, F64), 6.0);
}

#[test]
fn other_methods_are_close_to_f64() {
    agree!(4.0, exp, exp_m1, exp2, ln, ln_1p, log2, log10, cbrt);
    agree!(4.0, asin, acos, atan, sinh, cosh, tanh);
    // The standard library's own formulas lose digits at these edges.
    agree!(4.0, |a, b| a.asinh(), a.abs() < 1e38);
    agree!(4.0, |a, b| a.acosh(), !(1.0..1.2).contains(&a));
    agree!(4.0, |a, b| a.atanh(), !(-0.999_999..-0.8).contains(&a));
    agree!(4.0, |a, b| a.sin(), a.abs() < 4e6);
    agree!(4.0, |a, b| a.cos(), a.abs() < 4e6);
    agree!(4.0, |a, b| a.tan(), a.abs() < 4e6);
    agree!(4.0, |a, b| a.atan2(b));
    agree!(4.0, |a, b| a.log(b));
    agree!(4.0, |a, b| a.hypot(b), !(a + b).is_nan());
    agree!(4.0, |a, b| a.powf(b), b.abs() < 4.0);
    agree!(4.0, |a, b| a.powi(7));
    agree!(4.0, |a, b| a.powi(-3), a.abs() < 1e30);
    agree!(0.0, |a, b| a.powi(0));
    assert!((compile(|a, _| a.ln_gamma())(5.0, 0.0, F64) - 24f64.ln()).abs() < 1e-14);
}

#[test]
fn operators_mix_with_f64_and_constants_need_no_model() {
    let three = Real::from(1.0).exp().ceil();
    let function = compile(|a, b| {
        let mut total: Real = [a, b].iter().sum();
        total += 1.0 - a / 4.0;
        total *= 2.0 * -b;
        total -= [a, three].into_iter().product::<Real>();
        total /= 8.0 / b;
        total.mul_add(2.0, a)
    });
    assert_eq!(function(2.0, 4.0, F64), -56.0);
}

#[test]
fn comparisons_with_nan_are_undecided() {
    type Case = (fn(Real, Real) -> Condition, fn(&f64, &f64) -> bool);
    let cases: [Case; 6] = [
        (Real::lt, f64::lt),
        (Real::le, f64::le),
        (Real::gt, f64::gt),
        (Real::ge, f64::ge),
        (Real::eq, f64::eq),
        (Real::ne, f64::ne),
    ];
    for (comparison, oracle) in cases {
        let function = compile(|a, b| comparison(a, b).into());
        for (a, b) in [(1.0, 2.0), (2.0, 2.0), (2.0, 1.0)] {
            assert_eq!(function(a, b, F64), f64::from(oracle(&a, &b)));
        }
        assert!(function(f64::NAN, 1.0, F64).is_nan());
    }
    let both = compile(|a, b| (a.gt(0.0) & b.gt(0.0)).select(5.0, 6.0));
    let either = compile(|a, b| (a.gt(0.0) | !b.le(0.0)).select(5.0, 6.0));
    assert_eq!([both(1.0, 1.0, F64), both(-1.0, f64::NAN, F64)], [5.0, 6.0]);
    assert_eq!(
        [either(1.0, f64::NAN, F64), either(-1.0, -1.0, F64)],
        [5.0, 6.0]
    );
    assert!(both(1.0, f64::NAN, F64).is_nan() && either(-1.0, f64::NAN, F64).is_nan());
}

#[test]
fn an_untaken_branch_has_no_effect() {
    let function = compile(|a, _| a.gt(0.0).select(a.ln(), 7.0));
    assert_eq!(
        [function(-1.0, 0.0, F64), function(1.0, 0.0, F64)],
        [7.0, 0.0]
    );
}
