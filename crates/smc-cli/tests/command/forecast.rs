//! `smc forecast`, its scenarios and its tables of future covariates.

use serde_json::{Value, json};

use crate::support::{NILE_MODEL, User, assert_has, bounded_error, numbers};

#[test]
fn at_fixed_parameters_it_gives_the_filters_forecast() {
    let user = User::new();
    let exact = &user.json(&format!("filter {NILE_MODEL} nile.csv --forecast 5"))["forecast"];
    let found = &user.json(&format!(
        "forecast {NILE_MODEL} nile.csv --steps 5 --seed 1"
    ))["forecast"];
    let keys = |json: &Value| Vec::from_iter(json.as_object().unwrap().keys().cloned());
    assert_eq!(
        (keys(found), &found["dates"]),
        (keys(exact), &exact["dates"])
    );
    for name in keys(&exact["mean"]) {
        let at = |json: &Value| numbers(&json[&name])[4];
        let sd = at(&exact["sd"]);
        let error = bounded_error(at(&found["mean_se"]), 0.02 * sd);
        assert!((at(&found["mean"]) - at(&exact["mean"])).abs() < 5.0 * error);
        // The 97.5% quantile of 16,000 normal draws has an error of 0.021 sds.
        assert!(
            (at(&found["quantiles"]["0.975"]) - at(&exact["quantiles"]["0.975"])).abs()
                < 4.5 * 0.021 * sd
        );
    }
}

#[test]
fn costly_the_weekly_report_runs_as_the_manual_has_it() {
    let user = User::of_example("weekly_report");
    user.fetch("data/daily_cases.csv");
    let all = user.read("daily_cases.csv");
    user.write(
        "last_week.csv",
        Vec::from_iter(all.lines().take(102)).join("\n"),
    );
    user.succeeds("fit last_week.csv --seed 1 --save cases.fit");
    let update = user.json("fit daily_cases.csv --from cases.fit --save cases.fit");
    assert_eq!(
        (&update["revision"]["new_rows"], &update["warnings"]),
        (&json!(7), &json!([]))
    );

    let report = user.json(
        "forecast daily_cases.csv --from cases.fit --steps 14 --scenario contacts*=0.7@2026-04-30 \
         --show R,cases --total cases --peak cases --above cases=500 --seed 1 --plot report.svg",
    );
    assert_eq!(
        (&report["warnings"], &report["from"]["updated"]),
        (&json!([]), &json!(false))
    );
    // The data were simulated with this R.
    let [low, high] = ["0.025", "0.975"].map(|share| numbers(&report["quantiles"][share]["R"]));
    let truth =
        |day: usize| 1.06 + 0.33 * (std::f64::consts::TAU * (day as f64 - 10.0) / 92.0).cos();
    assert!(
        (0..112)
            .filter(|&day| low[day] < truth(day) && truth(day) < high[day])
            .count()
            >= 100
    );
    assert!(high[56] < 1.0 && low[10] > 1.0);

    assert_eq!(report["forecast"]["dates"][13], "2026-05-10");
    let [usual, changed] = ["forecast", "scenario"].map(|key| numbers(&report[key]["mean"]["R"]));
    assert_eq!(usual[..3], changed[..3]);
    assert!((changed[3] / usual[3] - 0.7).abs() < 1e-12);
    let summary = |key: &str, index: usize| &report[key]["summaries"][index];
    let [before, after, gap] =
        ["forecast", "scenario", "difference"].map(|key| summary(key, 2)["mean"].as_f64().unwrap());
    let by_step: f64 = numbers(&report["forecast"]["mean"]["cases"]).iter().sum();
    assert!((before - by_step).abs() < 1e-6 && (after - before - gap).abs() < 1e-6);
    assert!(numbers(&summary("difference", 2)["quantiles"])[2] < 0.0);
    let median = numbers(&summary("forecast", 1)["quantiles"])[1] as usize;
    assert_eq!(
        summary("forecast", 1)["dates"][1],
        report["forecast"]["dates"][median - 113]
    );

    let picture = user.read("report.svg");
    assert_has(&picture, &["estimate of R", "scenario median", "2.5–97.5%"]);
    assert!(!picture.contains("log_cases"));
}

#[test]
fn covariates_come_from_a_table_of_the_future() {
    let user = User::of_example("dam");
    user.write("future.csv", "year\n1971\n1972\n1973\n");
    user.write("backwards.csv", "year\n1974\n1973\n1972\n1971\n1970\n");
    let run =
        |options: &str| user.json(&format!("forecast nile.csv --seed 1 --paths 50 {options}"));
    let clean = run("--future future.csv");
    assert_eq!(clean["forecast"]["dates"], json!(["1971", "1972", "1973"]));
    assert_eq!(
        run("--future backwards.csv --steps 3")["forecast"],
        clean["forecast"]
    );
    // Before the dam was built, the flow was 250 higher.
    let changed = run("--future future.csv --scenario year-=100@1972 --scenario drop=0@1973");
    let gaps = numbers(&changed["difference"]["mean"]["volume"]);
    assert!(
        gaps.iter()
            .zip([0.0, 250.0, 250.0])
            .all(|(gap, exact)| (gap - exact).abs() < 1e-9),
        "{gaps:?}"
    );

    let exact = &user.json("filter nile.csv --forecast 3 --future future.csv")["forecast"]["mean"];
    assert!((numbers(&exact["level"])[2] - numbers(&exact["volume"])[2] - 250.0).abs() < 1e-9);
}

#[test]
fn a_future_that_does_not_follow_the_data_is_refused() {
    let user = User::of_example("dam");
    user.write("late.csv", "year\n1972\n1973\n");
    user.write("short.csv", "year\n1969\n1970\n1971\n");
    user.fails(
        "forecast nile.csv --steps 2",
        2,
        &["future values of year", "--future"],
    );
    user.fails(
        "forecast nile.csv --future late.csv",
        1,
        &["late.csv", "ahead is 1971, but its row there is for 1972"],
    );
    user.fails(
        "forecast nile.csv --future short.csv --steps 2",
        1,
        &["needs 2 rows after the data, but it has 1"],
    );
    user.fails(
        "forecast nile.csv --future short.csv --out short.csv",
        2,
        &["--out would overwrite"],
    );
}

#[test]
fn wrong_calls_are_refused_before_the_run() {
    let user = User::new();
    for (options, parts) in [
        ("", &["--steps"][..]),
        ("--steps 3 --future nile.csv", &["no covariates"]),
        ("--steps 3 --show depth", &["depth", "x, y"]),
        ("--steps 3 --peak depth", &["depth", "x, y"]),
        ("--steps 3 --above x", &["cases=100"]),
        ("--steps 3 --scenario sd=1", &["`sd`", "obs_sd"]),
        ("--steps 3 --scenario obs_sd*=x", &["`x` is not a number"]),
        (
            "--steps 3 --scenario obs_sd=1@1950",
            &["within the data", "simulate"],
        ),
        (
            "--steps 3 --scenario obs_sd=1@1974",
            &["1974", "1971 to 1973"],
        ),
        ("--steps 3 --scenario obs_sd=1@soon", &["soon", "1971"]),
        ("--steps 3 --since 1950", &["--since needs"]),
        (
            "--steps 3 --paths-out nile.csv",
            &["would overwrite the data"],
        ),
        (
            "--steps 3 --paths-out a.csv --out a.csv",
            &["would overwrite"],
        ),
    ] {
        user.fails(
            &format!("forecast local-level nile.csv {options}"),
            2,
            parts,
        );
    }
    user.fails(
        "forecast local-level nile.csv --steps 100000000",
        1,
        &["memory"],
    );
}

#[test]
fn a_simulation_can_change_the_past() {
    let user = User::new();
    let run =
        user.json("simulate sir --steps 14 --paths 400 --scenario beta*=0.5@4 --peak i --seed 1");
    let gaps = numbers(&run["difference"]["mean"]["i"]);
    assert!(gaps[..3] == [0.0; 3] && gaps[3] < 0.0);
    assert!(run["difference"]["summaries"][0]["mean"].as_f64().unwrap() < 0.0);
    assert_has(
        &user.text("simulate sir --steps 14 --paths 40 --peak i --show i --seed 1"),
        &["time of peak i", "median step"],
    );
}
