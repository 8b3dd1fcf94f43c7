//! `--save` and `--from`.

use serde_json::json;

use crate::support::{User, assert_has, bounded_error, numbers};

const PRIORS: &str = "--prior obs_sd=lognormal(5,1) --prior level_sd=lognormal(3.5,1)";

/// With a fit of the Nile's first 90 years.
fn user_with_fit() -> User {
    let user = User::new();
    user.write(
        "early.csv",
        Vec::from_iter(user.read("nile.csv").lines().take(91)).join("\n"),
    );
    user.succeeds(&format!("fit local-level early.csv {PRIORS} --set initial_mean=1000 --set initial_sd=500 --seed 1 --save nile.fit"));
    user
}

#[test]
fn a_posterior_goes_to_every_command() {
    let user = user_with_fit();
    let run = |command: &str| user.json(&format!("{command} --from nile.fit --seed 1"));
    let (filtered, smoothed, forecast) = (
        run("filter local-level early.csv --replicates 200 --forecast 2"),
        run("smooth local-level early.csv --paths 4000 --paths-out paths.csv"),
        run("forecast local-level early.csv --steps 2 --paths 4000"),
    );
    for json in [&filtered, &smoothed, &forecast] {
        assert_eq!(
            json["parameters"],
            json!({ "initial_mean": 1000.0, "initial_sd": 500.0 })
        );
        assert_eq!(
            (&json["from"]["kind"], &json["warnings"]),
            (&json!("posterior"), &json!([]))
        );
    }
    assert_eq!(smoothed["mean"], forecast["mean"]);
    assert_eq!(user.read("paths.csv").lines().count(), 1 + 4000 * 90);
    let [ours, theirs] = [&filtered, &forecast]
        .map(|json| ["mean", "mean_se"].map(|key| numbers(&json["forecast"][key]["x"])[1]));
    assert!((ours[0] - theirs[0]).abs() < 4.5 * bounded_error(ours[1].hypot(theirs[1]), 4.0));

    let draw = |seed: u64| {
        user.json(&format!(
            "simulate local-level --from nile.fit --seed {seed}"
        ))
    };
    assert_eq!(draw(1)["steps"], 90);
    assert_ne!(
        draw(1)["parameters"]["obs_sd"],
        draw(2)["parameters"]["obs_sd"]
    );
    assert_eq!(
        user.text("simulate local-level --from nile.fit --steps 3 --seed 1")
            .lines()
            .count(),
        4
    );
}

#[test]
fn new_and_revised_rows_are_noticed() {
    let user = user_with_fit();
    user.write(
        "revised.csv",
        user.read("nile.csv").replacen("1873,963", "1873,1963", 1),
    );
    let before = user.read("nile.fit");
    let forecast =
        "forecast local-level revised.csv --from nile.fit --steps 1 --paths 100 --seed 1";
    assert_has(
        &user.remarks(forecast),
        &[
            "10 rows are new, and 1 row is revised, from step 3",
            "updated",
        ],
    );
    assert_eq!(
        user.json(&format!("{forecast} --no-update"))["from"]["updated"],
        false
    );
    assert_eq!(user.read("nile.fit"), before);

    let update = user.json("fit local-level revised.csv --from nile.fit --save nile.fit --seed 1");
    assert_eq!(
        update["revision"],
        json!({ "new_rows": 10, "removed_rows": 0, "revised_steps": [3] })
    );
    let fresh = user.json(&format!(
        "fit local-level revised.csv {PRIORS} --set initial_mean=1000 --set initial_sd=500 --seed 2"
    ));
    let [ours, theirs] = [&update, &fresh].map(|fit| {
        ["mean", "sd", "effective_size"].map(|key| fit[key]["obs_sd"].as_f64().unwrap())
    });
    assert!(
        (ours[0] - theirs[0]).abs()
            < 4.5 * bounded_error(ours[1] * (1.0 / ours[2] + 1.0 / theirs[2]).sqrt(), 1.0)
    );
    let [ours, theirs] = [&update, &fresh]
        .map(|fit| ["log_evidence", "log_evidence_se"].map(|key| fit[key].as_f64().unwrap()));
    assert!((ours[0] - theirs[0]).abs() < 4.5 * bounded_error(ours[1].hypot(theirs[1]), 0.05));
    assert_eq!(user.json(forecast)["from"]["revision"], json!(null));
}

#[test]
fn a_maximum_sets_the_parameters() {
    let user = User::new();
    let fit = user.json("fit local-level nile.csv --method if2 --seed 1 --save nile.fit");
    let filtered = user.json("filter local-level nile.csv --from nile.fit");
    assert_eq!(filtered["parameters"]["obs_sd"], fit["estimate"]["obs_sd"]);
    let [found, best] = [&filtered, &fit].map(|json| json["log_likelihood"].as_f64().unwrap());
    assert!((found - best).abs() < 1e-9);
    assert_eq!(
        user.json("smooth local-level nile.csv --from nile.fit")["method"],
        "kalman"
    );
}

#[test]
fn the_options_for_reading_the_data_come_with_the_fit() {
    let user = User::new();
    user.succeeds("fit local-level brent.csv --log-returns --method if2 --set level_sd=0.01 --chains 2 --seed 1 --save brent.fit");
    let command = "filter local-level brent.csv --from brent.fit";
    assert_has(
        &user.remarks(command),
        &["from the saved fit: --log-returns"],
    );
    assert_eq!(user.json(command)["from"]["revision"], json!(null));
}

#[test]
fn another_model_or_a_file_that_would_be_lost_is_refused() {
    let user = user_with_fit();
    let before = user.read("nile.fit");
    for (command, code, parts) in [
        (
            "forecast volatility nile.csv --steps 1",
            1,
            &["nile.fit", "another model", "[mu, rho, sigma] here"][..],
        ),
        (
            "filter local-level nile.csv --set initial_sd=9",
            1,
            &["`initial_sd` is 500 there, but 9 here"],
        ),
        (
            "fit local-level nile.csv --prior obs_sd=lognormal(4,1)",
            1,
            &["prior of `obs_sd`", "lognormal(4,1) here"],
        ),
        (
            "smooth local-level nile.csv --set obs_sd=100",
            2,
            &["`obs_sd`", "--set"],
        ),
        (
            "fit local-level nile.csv --iterations 10",
            2,
            &["keeps the saved fit's method"],
        ),
        (
            "smooth local-level early.csv --checkpoint run.smc",
            2,
            &["--checkpoint"],
        ),
        (
            "smooth local-level early.csv --method backward",
            2,
            &["--method"],
        ),
        (
            "filter local-level nile.csv --out nile.fit",
            2,
            &["would overwrite the saved fit"],
        ),
        (
            "fit local-level nile.csv --out nile.fit",
            2,
            &["would overwrite the saved fit"],
        ),
        (
            "simulate local-level --out nile.fit",
            2,
            &["would overwrite the saved fit"],
        ),
        (
            "fit local-level nile.csv --save nile.csv",
            2,
            &["--save would overwrite the data"],
        ),
        (
            "fit local-level nile.csv --save none/nile.fit",
            1,
            &["none/nile.fit"],
        ),
    ] {
        user.fails(&format!("{command} --from nile.fit"), code, parts);
    }
    user.fails(
        "filter local-level nile.csv --from nile.csv",
        1,
        &["not a saved fit"],
    );
    assert_eq!(user.read("nile.fit"), before);
}

#[test]
fn a_simulation_has_the_dates_of_the_fit() {
    let user = User::of_example("reports");
    user.write(
        "days.csv",
        "date,cases\n01/03/2024,20\n02/03/2024,11\n03/03/2024,14\n05/03/2024,31\n",
    );
    user.succeeds("fit days.csv --prior step_sd=lognormal(-1,0.3) --iterations 50 --warmup 50 --seed 1 --save days.fit");
    user.succeeds("simulate --from days.fit --seed 1 --out again.csv");
    assert_eq!(
        user.json("filter again.csv --particles 10")["dates"][3],
        "04/03/2024"
    );
    let run = user.json(
        "simulate --from days.fit --paths 20 --scenario weekend_share*=2@2024-03-03 --seed 1",
    );
    let gaps = numbers(&run["difference"]["mean"]["expected"]);
    assert_eq!(
        Vec::from_iter(gaps.iter().map(|&gap| gap > 0.0)),
        [false, false, true, false, false]
    );
}
