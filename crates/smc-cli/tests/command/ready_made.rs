//! The ready-made models take their parameters and priors from the data, and print them.

use serde_json::{Value, json};

use crate::support::{User, assert_has, numbers};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value}"))
}

#[test]
fn a_price_is_forecast_on_its_own_scale() {
    let user = User::new();
    let run = user.json("filter local-level brent.csv --forecast 1 --particles 10000 --seed 1");
    assert_eq!(
        (&run["method"], &run["warnings"]),
        (&json!("kalman"), &json!([]))
    );
    // The likelihood is highest for a pure random walk, whose step is the root mean square change.
    let brent = user.read("brent.csv");
    let prices = Vec::from_iter(
        brent
            .lines()
            .flat_map(|line| line[5..].rsplit(',').next()?.parse::<f64>().ok()),
    );
    let squares = prices.windows(2).map(|two| (two[1] - two[0]).powi(2));
    let step = (squares.sum::<f64>() / 766.0).sqrt();
    assert!((number(&run["parameters"]["level_sd"]) / step - 1.0).abs() < 1e-3);
    let error = step / 100.0;
    assert!((number(&run["forecast"]["mean"]["y"][0]) - prices[766]).abs() < 4.0 * error);
    assert!((number(&run["forecast"]["sd"]["y"][0]) - step).abs() < 4.0 * error);
    assert_eq!(run["forecast"]["dates"], json!(["1992-01-01"]));
}

#[test]
fn the_printed_parameters_give_the_same_run() {
    let user = User::new();
    user.write(
        "track.csv",
        user.text("simulate tracking --steps 40 --seed 1"),
    );
    for call in [
        "local-level nile.csv",
        "volatility brent.csv --log-returns",
        "sir boarding_school.csv --set population=763",
        "tracking track.csv",
    ] {
        let call = format!("filter {call} --method bootstrap --particles 2000 --seed 1");
        let text = user.text(&call);
        let line = text
            .lines()
            .find_map(|line| line.strip_prefix("parameters"))
            .unwrap();
        let set = String::from_iter(line.split_whitespace().map(|pair| format!(" --set {pair}")));
        let [derived, given] = [&call, &format!("{call}{set}")].map(|call| user.json(call));
        assert_eq!(derived["parameters"], given["parameters"]);
        assert_eq!(derived["log_likelihood"], given["log_likelihood"]);
    }
}

#[test]
fn large_values_are_fitted_on_their_own_scale() {
    let user = User::new();
    user.fetch("data/cases/large_values.csv");
    let filtered = user.json("filter local-level large_values.csv --particles 100");
    assert!((number(&filtered["parameters"]["level_sd"]) / 3.25e6 - 1.0).abs() < 0.01);
    let call =
        "fit local-level large_values.csv --iterations 500 --warmup 300 --seed 1 --backend cpu";
    let fit = user.json(call);
    let [low, _, high] = numbers(&fit["quantiles"]["level_sd"])[..] else {
        panic!("{fit}");
    };
    assert!(
        1e5 < low && low < 3.25e6 && 3.25e6 < high && high < 2e7,
        "{fit}"
    );
    assert!(!fit["warnings"].to_string().contains("prior"));

    let misfit = user.remarks(&format!(
        "{call} --prior obs_sd=lognormal(5,1) --prior level_sd=lognormal(4,1)"
    ));
    assert_has(&misfit, &["far out in the prior's tail"]);
}

#[test]
fn costly_a_mixtures_priors_follow_its_values() {
    let user = User::new();
    user.fetch("data/four_components.csv");
    let run =
        user.json("sample mixture four_components.csv --set components=4 --seed 1 --backend cpu");
    for (k, truth) in [(1, -3.0), (2, 0.0), (3, 3.0), (4, 6.0)] {
        // Each has about 25 values of sd 0.71.
        let error = number(&run["mean"][format!("mu[{k}]")]) - truth;
        assert!(error.abs() < 4.0 * 0.71 / 5.0, "{run}");
    }
    assert!(
        run["priors"]["mu"]
            .as_str()
            .unwrap()
            .starts_with("normal(1.")
    );
}

#[test]
fn volatility_takes_returns_on_any_scale_and_no_prices() {
    let user = User::new();
    user.fails("filter volatility brent.csv", 1, &["--log-returns"]);
    let percent = user.text("simulate volatility --steps 300 --seed 1");
    let scaled = |line: &str| {
        Some(format!(
            "{}\n",
            line.split_once(',')?.1.parse::<f64>().ok()? / 100.0
        ))
    };
    user.write(
        "fractions.csv",
        String::from_iter(percent.lines().filter_map(scaled)),
    );
    user.write("percent.csv", percent);
    let [percent, fractions] = ["percent.csv", "fractions.csv"].map(|file| {
        user.json(&format!(
            "filter volatility {file} --method bootstrap --particles 100 --seed 1"
        ))
    });
    let gap =
        |name: &str| number(&percent["parameters"][name]) - number(&fractions["parameters"][name]);
    assert!((gap("mu") - 1e4f64.ln()).abs() < 2e-4);
    assert!(gap("rho").abs() < 2e-5 && gap("sigma").abs() < 2e-5);
}

#[test]
fn a_prior_replaces_only_its_own_and_a_set_value_is_held() {
    let user = User::new();
    user.fails("filter sir boarding_school.csv", 2, &["--set population="]);
    let call = "fit sir boarding_school.csv --set population=763 --particles 64 --iterations 5 \
                --warmup 5 --seed 1 --prior beta=lognormal(0.7,1)";
    let priors =
        json!({ "beta": "lognormal(0.7,1)", "gamma": "lognormal(-1,1)", "rho": "beta(2,2)" });
    assert_eq!(user.json(call)["priors"], priors);
    let held = user.json(&format!("{call} --set rho=0.9"));
    assert_eq!(
        held["parameters"],
        json!({ "rho": 0.9, "population": 763.0, "initial_infected": 1.0 })
    );
    assert_eq!(held["mean"].as_object().unwrap().len(), 2);
}
