//! The error of each maths function, in units in the last place. `--nocapture` prints it.
//!
//! The oracle is the standard library in f64, so the f64 figures include its rounding.

use std::num::Wrapping;

use smc_core::Precision::{self, F32, F64};
use smc_core::math::{self, Binary, Unary};
use smc_core::random::{Key, uniform};

const SAMPLES: u32 = 100_000;
const SPECIAL: [f64; 14] = [
    0.0,
    5e-324,
    1e-310,
    1e-45,
    1e-40,
    0.5,
    1.0,
    2.0,
    3.0,
    88.7,
    709.7,
    3.4e38,
    1.7e308,
    f64::INFINITY,
];

fn special_values() -> impl Iterator<Item = f64> + Clone {
    SPECIAL.into_iter().flat_map(|x| [x, -x]).chain([f64::NAN])
}

fn evenly(low: f64, high: f64, stream: u64) -> impl Iterator<Item = f64> {
    let key = Key::new(1, stream);
    (0..SAMPLES).map(move |index| {
        let [a, b, ..] = key.philox([index, 0, 0, 0]);
        low + (high - low) * uniform::<f64>(Wrapping(u64::from(a) << 32 | u64::from(b)))
    })
}

/// Numbers of both signs: near 1, across the range of `exp`, and of every size.
fn arguments(precision: Precision) -> impl Iterator<Item = f64> {
    let largest = if precision == F32 { 105.0 } else { 746.0 };
    let sizes = evenly(-largest, largest, 0).chain(evenly(-40.0, 40.0, 1));
    (sizes.flat_map(|x| [x, x.exp(), -x.exp()]))
        .chain(evenly(-3.0, 3.0, 2))
        .chain(special_values())
        .map(move |x| precision.round(x))
}

fn apply(function: Unary, x: f64, precision: Precision) -> f64 {
    match precision {
        F32 => function.apply(x as f32).into(),
        F64 => function.apply(x),
    }
}

fn apply_binary(function: Binary, x: f64, y: f64, precision: Precision) -> f64 {
    match precision {
        F32 => function.apply(x as f32, y as f32).into(),
        F64 => function.apply(x, y),
    }
}

/// Infinite if NaN, an infinity or the sign of an exact zero is wrong.
fn ulps(found: f64, exact: f64, precision: Precision) -> f64 {
    let rounded = precision.round(exact);
    if !found.is_finite() || !rounded.is_finite() || exact == 0.0 && found == 0.0 {
        let same = found.to_bits() == rounded.to_bits() || found.is_nan() && exact.is_nan();
        return if same { 0.0 } else { f64::INFINITY };
    }
    let smallest = if precision == F32 {
        f32::MIN_POSITIVE.into()
    } else {
        f64::MIN_POSITIVE
    };
    let binade = f64::from_bits(exact.abs().max(smallest).to_bits() >> 52 << 52);
    (found - exact).abs() / (binade * precision.epsilon())
}

/// `cases` are an argument, the result and the exact result.
fn assert_within(
    limit: f64,
    name: &str,
    precision: Precision,
    cases: impl Iterator<Item = (f64, f64, f64)>,
) {
    let errors = cases.map(|(x, found, exact)| (ulps(found, exact, precision), x));
    let (worst, x) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("{name} in {precision}: {worst:.2} ulp, at {x:e}");
    assert!(worst <= limit, "{name}({x:e}) in {precision}: {worst} ulp");
}

#[test]
fn functions_of_any_number_are_accurate() {
    let check = |function: Unary, oracle: fn(f64) -> f64, limit| {
        for precision in [F32, F64] {
            let cases = arguments(precision).map(|x| (x, apply(function, x, precision), oracle(x)));
            assert_within(limit, function.name(), precision, cases);
        }
    };
    check(Unary::Exp, f64::exp, 2.0);
    check(Unary::Ln, f64::ln, 2.0);
    check(Unary::ExpM1, f64::exp_m1, 3.0);
    check(Unary::Ln1p, f64::ln_1p, 3.0);
    check(Unary::Atan, f64::atan, 3.0);
    // C libraries differ in tanh, and are themselves off by about 2.
    check(Unary::Tanh, f64::tanh, 5.0);
}

#[test]
fn sine_and_cosine_are_accurate_in_range_and_nan_beyond() {
    for (precision, range) in [(F32, 2f64.powi(22)), (F64, 2f64.powi(50))] {
        for (function, oracle) in [
            (Unary::Sin, f64::sin as fn(f64) -> f64),
            (Unary::Cos, f64::cos),
        ] {
            let quarter = std::f64::consts::FRAC_PI_2;
            let near_zeros = evenly(0.0, range.ln(), 3).map(|x| x.exp().floor() * quarter);
            let all = arguments(precision).chain(near_zeros).chain([range]);
            let cases = all.map(|x| precision.round(x)).map(|x| {
                let exact = if x.abs() <= range {
                    oracle(x)
                } else {
                    f64::NAN
                };
                (x, apply(function, x, precision), exact)
            });
            assert_within(4.0, function.name(), precision, cases);
        }
    }
}

#[test]
fn ln_gamma_is_accurate_at_its_zeros_too() {
    let rows = include_str!("math_ln_gamma.csv")
        .lines()
        .skip(1)
        .map(|row| {
            let (x, exact) = row.split_once(',').unwrap();
            (x.parse::<f64>().unwrap(), exact.parse().unwrap())
        });
    let (infinity, nan) = (f64::INFINITY, f64::NAN);
    let special = [
        (0.0, infinity),
        (2.0, 0.0),
        (infinity, infinity),
        (-0.5, nan),
        (nan, nan),
    ];
    for precision in [F32, F64] {
        let ln_gamma = |x| apply(Unary::LnGamma, x, precision);
        let cases = rows
            .clone()
            .chain(special)
            .map(|(x, exact)| (x, ln_gamma(x), exact));
        assert_within(8.0, "ln_gamma", precision, cases);
        assert_eq!(ln_gamma(1.0), 0.0);
    }
}

#[test]
fn error_functions_are_accurate_in_the_tails_too() {
    let rows = include_str!("math_erf.csv").lines().skip(1).map(|row| {
        let mut row = Vec::from_iter(row.split(',').map(|cell| cell.parse::<f64>().unwrap()));
        row[0] = F32.round(row[0]);
        row
    });
    let special = [
        vec![f64::INFINITY, 1.0, 0.0, 0.0],
        vec![f64::NEG_INFINITY, -1.0, 2.0, 0.0],
        vec![-0.0, -0.0, 1.0, 1.0],
        vec![f64::NAN; 4],
    ];
    for precision in [F32, F64] {
        for (column, function) in [(1, Unary::Erf), (2, Unary::Erfc), (3, Unary::ScaledErfc)] {
            let cases = rows.clone().chain(special.clone()).map(|row| {
                let x = if column == 3 { row[0].abs() } else { row[0] };
                (x, apply(function, x, precision), row[column])
            });
            assert_within(5.0, function.name(), precision, cases);
        }
    }
}

#[test]
fn powers_are_accurate() {
    for (precision, largest) in [(F32, 88.0), (F64, 709.0)] {
        for (name, reach, limit) in [("pow within exp(±20)", 20.0, 3.0), ("pow", largest, 24.0)] {
            let bases = evenly(-largest, largest, 0).chain(evenly(-1.0, 1.0, 1));
            let exponents = evenly(-reach, reach, 2).chain(evenly(-reach, reach, 3));
            let pairs = bases.zip(exponents).map(|(ln_x, ln_power)| {
                let x = precision.round(ln_x.exp());
                (x, ln_power / x.ln())
            });
            let special = special_values().flat_map(|x| special_values().map(move |y| (x, y)));
            let cases = pairs
                .chain(special.filter(|_| reach == largest))
                .map(|(x, y)| {
                    let (x, y) = (precision.round(x), precision.round(y));
                    (x, apply_binary(Binary::Pow, x, y, precision), x.powf(y))
                });
            assert_within(limit, name, precision, cases);
        }
    }
}

#[test]
fn deviance_keeps_its_digits_near_one() {
    let series = |t: f64| {
        t * t
            * (2..100)
                .rev()
                .fold(0.0, |sum, k| 1.0 / f64::from(k) - t * sum)
    };
    for precision in [F32, F64] {
        let tiny = evenly(-30.0, -1.0, 0).map(f64::exp);
        let cases = evenly(-0.6, 0.6, 1).chain(tiny).map(|t| {
            let t = precision.round(t);
            (
                t,
                apply_binary(Binary::Deviance, 1.0 + t, t, precision),
                series(t),
            )
        });
        // Just outside the series' range, the rounding of 1 + t alone is 8 units of the result.
        assert_within(24.0, "deviance", precision, cases);
    }
}

#[test]
fn stirling_error_is_accurate() {
    // Each step down adds (x + 1/2) ln(1 + 1/x) - 1, which is a series of positive terms.
    let step = |x: f64| {
        (1..20)
            .rev()
            .map(|k| (2.0 * x + 1.0).powi(-2 * k) / f64::from(2 * k + 1))
            .sum::<f64>()
    };
    let asymptotic = |x: f64| (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / 1260.0 / (x * x)) / (x * x)) / x;
    for precision in [F32, F64] {
        let cases = evenly(0.0, 9.0, 0).take(1000).chain([0.0, 80.0]).map(|x| {
            let x = precision.round(x.exp());
            let steps = (0..200).rev().map(|k| step(x + f64::from(k)));
            let exact = asymptotic(x + 200.0) + steps.sum::<f64>();
            (x, apply(Unary::StirlingError, x, precision), exact)
        });
        assert_within(16.0, "stirling_error", precision, cases);
    }
}

#[test]
fn the_random_stream_and_the_weights_get_accurate_values() {
    for turns in evenly(0.0, 1.0, 0).map(|x| F32.round(x)) {
        let (sine, cosine) = (std::f64::consts::TAU * turns).sin_cos();
        let (single, double) = (
            math::sin_cos_turns(turns as f32),
            math::sin_cos_turns(turns),
        );
        assert!((f64::from(single.0) - sine).hypot(f64::from(single.1) - cosine) < 2e-7);
        assert!((double.0 - sine).hypot(double.1 - cosine) < 2e-15);
        assert_eq!(math::ln_normal(turns), math::ln(turns));
        let x = -40.0 * turns;
        assert_eq!(math::relative_weight(x), math::exp(x));
        assert_eq!(math::relative_weight(x as f32), math::exp(x as f32));
    }
    for x in [f64::NAN, f64::NEG_INFINITY, -5e13, -301.0] {
        assert_eq!(
            (math::relative_weight(x), math::relative_weight(x as f32)),
            (0.0, 0.0)
        );
    }
}

#[test]
fn an_added_exponential_is_right_to_the_last_place_of_the_sum() {
    for precision in [F32, F64] {
        let add = |x| apply_binary(Binary::AddExp, 1.0, x, precision);
        for x in evenly(-8.0, 0.0, 0).map(|x| precision.round(x * x.abs())) {
            let error = (add(x) - 1.0 - x.exp()).abs();
            assert!(error <= 2.0 * precision.epsilon(), "{x} in {precision}");
        }
        assert_eq!([0.0, -1e30, f64::NEG_INFINITY].map(add), [2.0, 1.0, 1.0]);
        assert!(add(f64::NAN).is_nan());
    }
}
