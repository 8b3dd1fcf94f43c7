//! `smc smooth`, and the options of `filter` that look ahead.

use crate::support::{NILE_MODEL, User, assert_has, numbers};

const NILE: &str = "local-level nile.csv --seed 1 --backend cpu";

#[test]
fn every_smoother_finds_the_exact_mean_within_its_own_standard_error() {
    let user = User::new();
    for method in [
        "backward --paths 500 --filter bootstrap",
        "fixed-lag --lag 25 --filter bootstrap",
        "genealogy --filter auxiliary",
    ] {
        let run = user.json(&format!(
            "smooth {NILE} --particles 2000 --replicates 30 --method {method}"
        ));
        let [mean, error] = ["mean", "mean_se"].map(|key| numbers(&run[key]["x"])[49]);
        assert!(
            (mean - 834.7633).abs() < 4.5 * error && error < 2.0,
            "{method}: {mean} ± {error}"
        );
        assert_eq!(numbers(&run["sd"]["x"]).len(), 100);
    }
    assert_has(
        &user.text(&format!("smooth {NILE} --quantiles 0.1,0.9 --filter bootstrap --method backward --particles 10000 --out x.csv")),
        &["first x", "90%", "backward", "10000"],
    );
    assert!(
        user.read("x.csv")
            .starts_with("step,year,ess,x_mean,x_sd,x_q0.1,x_q0.9\n1,1871,")
    );
}

#[test]
fn wrong_calls_and_unsuitable_models_are_told_apart() {
    let user = User::new();
    user.fails(&format!("smooth {NILE} --lag 3"), 2, &["--lag needs"]);
    user.fails(
        &format!("smooth {NILE} --method fixed-lag --paths 3"),
        2,
        &["--paths"],
    );
    user.fails(&format!("filter {NILE} --method twist"), 2, &["twisted"]);
    user.fails(
        &format!("filter {NILE} --quantiles 95"),
        2,
        &["from 0 to 1"],
    );
    user.fails(
        "smooth sir boarding_school.csv --set population=763 --method backward",
        1,
        &["`s`", "default smoother"],
    );
    for (method, lack) in [
        ("guided", "proposal"),
        ("auxiliary", "look-ahead"),
        ("twisted", "Gaussian"),
    ] {
        user.fails(
            &format!("filter sir boarding_school.csv --set population=763 --method {method}"),
            1,
            &[lack],
        );
    }
}

#[test]
fn the_twisted_filter_is_exact_on_the_nile_and_says_where_its_moments_come_from() {
    let (user, call) = (
        User::new(),
        format!("filter {NILE_MODEL} nile.csv --seed 1 --method twisted --particles 1000"),
    );
    let run = user.json(&call);
    assert!((run["log_likelihood"].as_f64().unwrap() + 640.380541).abs() < 1e-6);
    assert_eq!(
        [&run["method"], &run["summaries_from"]],
        ["twisted", "twisted"]
    );
}

#[test]
fn forecasts_and_predictions_are_named_apart_from_filtered_values() {
    let user = User::new();
    let run = user.json(&format!(
        "filter {NILE} --forecast 3 --predictions --method bootstrap --particles 100000 --out x.csv"
    ));
    let [low, high] =
        ["0.025", "0.975"].map(|end| numbers(&run["forecast"]["quantiles"][end]["y"])[2]);
    // Kalman's interval. An end's standard error is 2.7 sd / sqrt(ESS), which is under 2.
    let reach = 1.96 * (63.4993f64.powi(2) + 3.0 * 1469.1 + 15099.0).sqrt();
    assert!(
        (low - 798.37 + reach).abs() < 9.0 && (high - 798.37 - reach).abs() < 9.0,
        "{low} to {high}"
    );
    assert_eq!(numbers(&run["predicted"]["mean"]["y"]).len(), 100);
    let table = user.read("x.csv");
    assert_has(
        &table,
        &[
            ",x_sd,predicted_x_mean,",
            ",forecast_y_q0.975\n",
            ",,,,,,,\n101,1971,,,,,,,,7",
        ],
    );
    assert_eq!(table.lines().count(), 104);
}
