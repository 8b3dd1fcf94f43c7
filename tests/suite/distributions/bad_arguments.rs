//! Whatever its arguments, a sampler ends, with finite draws or an error that names the cause.

use smc::Error;
use smc::prelude::*;

use super::{ARGUMENTS, Subject, starts};
use crate::support::engines;

/// Replaces each of the `good` arguments in turn by values that are extreme or out of range.
fn assert_safe(subject: Subject, name: &str, good: &[f64], is_valid: fn(&[f64]) -> bool) {
    let values = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -1.0,
        0.0,
        1e-30,
        2.5,
        1e30,
    ];
    for engine in engines() {
        for (position, argument) in ARGUMENTS.iter().enumerate().take(good.len()) {
            for value in values {
                let mut arguments = good.to_vec();
                arguments[position] = value;
                let case = format!("{engine:?}, {name}{arguments:?}");
                let is_valid = value.is_finite() && is_valid(&arguments);
                match starts(&engine, &subject.with(&arguments), 100, 1) {
                    Ok(draws) => assert!(is_valid && draws.iter().all(|x| x.is_finite()), "{case}"),
                    // A valid distribution may still reach beyond the largest number.
                    Err(Error::Particle { cause, .. }) if is_valid => {
                        assert!(
                            cause.contains("`x` is not finite") && value != 2.5,
                            "{case}: {cause}"
                        );
                    }
                    Err(Error::Particle { cause, .. }) => {
                        let is_named =
                            cause.contains(name) && cause.contains(&format!("`{argument}`"));
                        assert!(is_named, "{case}: {cause}");
                    }
                    Err(other) => panic!("{case}: {other}"),
                }
            }
        }
    }
}

#[test]
fn continuous_samplers_are_safe() {
    assert_safe(Subject::normal(), "Normal", &[0.0, 1.0], |a| a[1] > 0.0);
    assert_safe(Subject::log_normal(), "LogNormal", &[0.0, 1.0], |a| {
        a[1] > 0.0
    });
    assert_safe(Subject::uniform(), "Uniform", &[0.0, 1.0], |a| a[0] < a[1]);
    assert_safe(Subject::exponential(), "Exponential", &[1.0], |a| {
        a[0] > 0.0
    });
    assert_safe(Subject::gamma(), "Gamma", &[2.0, 1.0], |a| {
        a[0] > 0.0 && a[1] > 0.0
    });
    assert_safe(Subject::student_t(), "StudentT", &[0.0, 1.0, 5.0], |a| {
        a[1] > 0.0 && a[2] > 0.0
    });
}

#[test]
fn discrete_samplers_are_safe() {
    assert_safe(Subject::bernoulli(), "Bernoulli", &[0.5], |a| {
        (0.0..=1.0).contains(&a[0])
    });
    assert_safe(Subject::poisson(), "Poisson", &[1.0], |a| {
        (0.0..1e7).contains(&a[0])
    });
    assert_safe(Subject::binomial(), "Binomial", &[100.0, 0.5], |a| {
        (0.0..1e7).contains(&a[0]) && a[0].fract() == 0.0 && (0.0..=1.0).contains(&a[1])
    });
}

#[test]
fn a_count_beyond_f32_says_to_use_f64() {
    for engine in engines() {
        for model in [
            Subject::poisson().with(&[2e7]),
            Subject::binomial().with(&[2e7, 0.1]),
        ] {
            let message = starts(&engine, &model, 10, 1)
                .err()
                .map(|error| error.to_string());
            assert_eq!(message.is_some(), engine.precision() == Precision::F32);
            assert!(message.is_none_or(|message| message.contains("use f64")));
        }
    }
}

#[test]
fn composed_samplers_are_safe() {
    let are_positive = |a: &[f64]| a.iter().all(|&x| x > 0.0);
    assert_safe(Subject::beta(), "Beta", &[2.0, 1.0], are_positive);
    assert_safe(
        Subject::inverse_gamma(),
        "InverseGamma",
        &[2.0, 1.0],
        are_positive,
    );
    assert_safe(Subject::half_normal(), "HalfNormal", &[1.0], are_positive);
    assert_safe(Subject::cauchy(), "Cauchy", &[0.0, 1.0], |a| a[1] > 0.0);
    assert_safe(Subject::laplace(), "Laplace", &[0.0, 1.0], |a| a[1] > 0.0);
    assert_safe(Subject::categorical(), "Categorical", &[1.0, 1.0], |a| {
        a.iter().all(|&x| x >= 0.0)
    });
    assert_safe(Subject::mixture(), "Mixture", &[1.0; 4], |a| {
        a[0] >= 0.0 && a[1] >= 0.0 && a[3] > 0.0
    });
    let truncated = Subject::new(|[a, b, ..]| TruncatedNormal::new(a, b, -1.0, 3.0));
    assert_safe(truncated, "TruncatedNormal", &[0.0, 1.0], |a| a[1] > 0.0);
    let counts = Subject::new(|[a, ..]| NegativeBinomial::new(3.0, a));
    assert_safe(counts, "NegativeBinomial", &[1.0], are_positive);
}
