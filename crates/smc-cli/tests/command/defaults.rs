//! The methods that `filter`, `smooth` and `fit` choose, and what they withhold.

use serde_json::Value;

use crate::support::{NILE_MODEL, SCHOOL_MODEL, User, assert_has, numbers};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value}"))
}

#[test]
fn a_slow_level_is_exact_in_either_precision() {
    let user = User::new();
    let model = NILE_MODEL.replace("38.328840316398825", "0.1");
    for call in ["filter", "smooth"].map(|verb| format!("{verb} {model} nile.csv --precision f32"))
    {
        let run = user.json(&call);
        assert_eq!(run["method"], "kalman");
        assert!((number(&run["log_likelihood"]) + 671.285943).abs() < 1e-6);
        let last = [&run["mean"]["x"][99], &run["sd"]["x"][99]].map(number);
        assert!((last[0] - 919.301).abs() < 1e-3 && (last[1] - 12.3).abs() < 1e-3);
        assert_has(
            &user.text(&call),
            &["(exact)", "kalman, since the model is linear"],
        );
    }
}

#[test]
fn lost_noise_asks_for_f64() {
    let user = User::new();
    user.write("large.csv", "y\n10000001120\n10000001160\n10000000963\n");
    let model = NILE_MODEL.replace("initial_mean=1000", "initial_mean=10000001000");
    user.fails(
        &format!("filter {model} large.csv --precision f32 --method bootstrap"),
        1,
        &["use f64"],
    );
}

#[test]
fn an_epidemic_is_smoothed_with_an_error_for_every_estimate() {
    let run = User::new().json(&format!(
        "smooth {SCHOOL_MODEL} boarding_school.csv --quantiles 0.5 --seed 1"
    ));
    assert_eq!([&run["method"], &run["filter"]], ["genealogy", "bootstrap"]);
    assert_eq!(run["replicates"], 16);
    let error = number(&run["log_likelihood_se"]);
    assert!(error <= 0.05 && (number(&run["log_likelihood"]) + 63.222179).abs() < 5.0 * error);
    let [errors, sds] = ["mean_se", "sd"].map(|key| numbers(&run[key]["i"]));
    assert!(
        errors
            .iter()
            .zip(sds)
            .all(|(&error, sd)| 0.0 < error && error <= 0.04 * sd)
    );
    assert_eq!(numbers(&run["quantile_se"]["0.5"]["i"]).len(), 14);
}

#[test]
fn an_epidemic_far_from_its_data_is_withheld_where_it_must_be() {
    let user = User::new();
    let model = SCHOOL_MODEL.replace("beta=2.4", "beta=1");
    let call = format!(
        "filter {model} boarding_school.csv --replicates 10 --most-particles 8192 --seed 1"
    );
    let run = user.json(&format!("{call} --out out.csv --plot out.svg"));
    for key in [
        "log_likelihood",
        "log_likelihood_se",
        "log_likelihood_interval",
    ] {
        assert_eq!(run[key], Value::Null, "{key}");
    }
    assert!(run["mean"]["i"][0].is_f64() && run["mean"]["i"][5].is_null());
    assert_has(
        &user.remarks(&call),
        &["cannot be trusted", "some filtered values of"],
    );
    assert_has(&user.text(&call), &["log-likelihood  withheld"]);
    assert!(!(user.read("out.csv") + &user.read("out.svg")).contains("NaN"));
}

#[test]
fn a_run_that_chooses_its_own_settings_resumes_under_them() {
    let user = User::new();
    let call = format!("filter {SCHOOL_MODEL} boarding_school.csv --seed 1 --checkpoint run.smc");
    let (first, again) = (
        user.json(&format!("{call} --most-particles 2048")),
        user.json(&call),
    );
    assert_eq!(
        (&again["particles"], &again["mean"]),
        (&2048.into(), &first["mean"])
    );
    assert_eq!(again["method_reason"], first["method_reason"]);
}
