//! Programs that give their own model to `smc_cli::run`: this package's examples.

use serde_json::{Value, json};

use crate::support::{User, assert_has, bounded_error, estimates, numbers};

/// Student's t with 15 degrees of freedom passes this less than once in 6000 times.
const STANDARD_ERRORS: f64 = 5.0;
const REPLICATED: &str =
    "filter nile.csv --particles 2000 --replicates 16 --method bootstrap --seed 1";

fn column(user: &User, file: &str, index: usize) -> Vec<f64> {
    let cell = |line: &str| line.split(',').nth(index).unwrap().parse().unwrap();
    user.read(file).lines().skip(1).map(cell).collect()
}

#[track_caller]
fn assert_likelihood(run: &Value, exact: &smc::KalmanResult) {
    let [found, error] =
        ["log_likelihood", "log_likelihood_se"].map(|key| run[key].as_f64().unwrap());
    assert!((found - exact.log_likelihood()).abs() < STANDARD_ERRORS * bounded_error(error, 0.1));
}

#[test]
fn a_state_space_model_has_the_kalman_filters_likelihood() -> smc::Result<()> {
    let user = User::of_example("trend");
    let run = user.json(&format!("{REPLICATED} --set obs_sd=150 --out steps.csv"));
    let exact = smc::Kalman::new(&[1000.0, 0.0], &[[9e4, 0.0], [0.0, 100.0]])
        .transition(&[[1.0, 1.0], [0.0, 1.0]], &[[1600.0, 0.0], [0.0, 4.0]])
        .observation(&[[1.0, 0.0]], &[[22500.0]]);
    assert_likelihood(&run, &exact.run(&column(&user, "nile.csv", 1))?);
    assert_eq!(run["model"], "trend");
    assert_eq!(
        column(&user, "steps.csv", 3),
        numbers(&run["mean"]["level"])
    );
    Ok(())
}

#[test]
fn covariates_come_from_the_file_or_the_call_is_refused() -> smc::Result<()> {
    let user = User::of_example("dam");
    let [years, volumes] = [0, 1].map(|index| column(&user, "nile.csv", index));
    let restored =
        |(year, volume): (&f64, &f64)| volume + if *year >= 1899.0 { 250.0 } else { 0.0 };
    let exact = smc::Kalman::new(&[1000.0], &[9e4])
        .transition(&[1.0], &[100.0])
        .observation(&[1.0], &[15625.0]);
    let restored = Vec::from_iter(years.iter().zip(&volumes).map(restored));
    assert_likelihood(&user.json(REPLICATED), &exact.run(&restored)?);

    user.fails("filter nile.csv --forecast 2", 2, &["year", "--future"]);
    user.write("later.csv", user.read("nile.csv") + "1971,NA\n");
    let run = user.json("filter later.csv --predictions --particles 100");
    assert_eq!(numbers(&run["predicted"]["mean"]["volume"]).len(), 101);
    Ok(())
}

#[test]
fn a_simulation_takes_its_covariates_from_a_file_and_passes_them_on() {
    let user = User::of_example("dam");
    let call = "simulate --covariates nile.csv --set drop=1e6 --states --seed 1";
    user.write("made.csv", user.text(call));
    assert!(
        user.read("made.csv")
            .starts_with("step,volume,year,level\n")
    );
    let [volumes, years, levels] = [1, 2, 3].map(|index| column(&user, "made.csv", index));
    assert_eq!(years, column(&user, "nile.csv", 0));
    assert_eq!(years, numbers(&user.json(call)["covariates"]["year"]));
    for ((volume, year), level) in volumes.iter().zip(years).zip(levels) {
        let flow = level - if year >= 1899.0 { 1e6 } else { 0.0 };
        assert!((volume - flow).abs() < STANDARD_ERRORS * 125.0);
    }
    assert_eq!(
        user.json("filter made.csv --set drop=1e6 --particles 100")["steps"],
        100
    );

    user.write("dated.csv", "Date;Year\n1900-06-30;1900\n1901-06-30;1901\n");
    let dated = user.text("simulate --covariates dated.csv --seed 1");
    assert_has(&dated, &["Date,volume,year\n1900-06-30,", "\n1901-06-30,"]);

    user.fails("simulate --steps 3", 2, &["needs year", "--covariates"]);
    user.fails(&format!("{call} --out nile.csv"), 2, &["overwrite"]);
    user.write("gap.csv", "rain,Year\n3,1900\n4,NA\n");
    user.fails(
        "simulate --covariates gap.csv",
        1,
        &["gap.csv, line 3", "Year"],
    );
}

#[test]
fn a_bayesian_model_has_the_exact_evidence() {
    let user = User::of_example("regression");
    let run = user.json("sample pima.csv --set sd=35 --particles 8192 --seed 1");
    // The data are jointly normal, so the evidence is that of two constant states.
    let (mut mean, mut cov, mut exact) = ([0.0; 2], [[1e4, 0.0], [0.0, 100.0]], 0.0);
    for (y, age) in column(&user, "pima.csv", 1)
        .into_iter()
        .zip(column(&user, "pima.csv", 6))
    {
        let gain = cov.map(|row| row[0] + row[1] * age);
        let (variance, miss) = (
            gain[0] + gain[1] * age + 1225.0,
            y - mean[0] - mean[1] * age,
        );
        exact -= 0.5 * ((std::f64::consts::TAU * variance).ln() + miss * miss / variance);
        mean = [0, 1].map(|i| mean[i] + gain[i] * miss / variance);
        cov = [0, 1].map(|i| [0, 1].map(|j| cov[i][j] - gain[i] * gain[j] / variance));
    }
    let [found, error] = ["log_evidence", "log_evidence_se"].map(|key| run[key].as_f64().unwrap());
    assert!((found - exact).abs() < STANDARD_ERRORS * bounded_error(error, 0.2));
    user.fails(
        "sample pima.csv --covariates bmi",
        2,
        &["its own covariates"],
    );
}

#[test]
fn a_program_offers_what_suits_its_model_under_its_own_name() {
    let (trend, regression) = (User::of_example("trend"), User::of_example("regression"));
    assert_has(
        &trend.text("filter --help"),
        &["trend filter [OPTIONS] <DATA.csv>"],
    );
    trend.fails("sample nile.csv", 2, &["unrecognized", "Usage: trend"]);
    regression.fails("filter nile.csv", 2, &["unrecognized", "Usage: regression"]);
    trend.fails("filter nile.csv --set rho=1", 2, &["`rho`", "slope_sd"]);
    let listed = trend.json("models");
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(listed[0]["states"], json!(["level", "slope"]));
    assert_has(
        &regression.text("models"),
        &["regression (infers intercept, slope"],
    );
}

#[test]
fn a_model_with_dates_forecasts_by_the_calendar() {
    let user = User::of_example("reports");
    // From a Thursday back to the Monday, without Tuesday.
    user.write(
        "cases.csv",
        "date,cases\n2024-03-07,22\n2024-03-06,19\n2024-03-04,20\n",
    );
    let run = user.json("filter cases.csv --forecast 2 --set step_sd=1e-9 --seed 1");
    assert_eq!(run["steps"], 4);
    assert_eq!(
        run["forecast"]["dates"],
        json!(["2024-03-08", "2024-03-09"])
    );
    let [friday, saturday] =
        [0, 1].map(|k| run["forecast"]["mean"]["expected"][k].as_f64().unwrap());
    assert!((saturday / friday - 0.6).abs() < 1e-6);
}

#[test]
fn it_simulates_fits_and_resumes() {
    let user = User::of_example("trend");
    user.write("made.csv", user.text("simulate --steps 20 --seed 1"));
    let fit = user.json(
        "fit made.csv --prior slope_sd=uniform(1,2) --particles 32 --iterations 20 --warmup 20 --seed 1",
    );
    assert_eq!(
        fit["priors"],
        json!({ "obs_sd": "LogNormal(5, 1)", "level_sd": "LogNormal(4, 1)", "slope_sd": "uniform(1,2)" })
    );
    assert!((1.0..2.0).contains(&fit["mean"]["slope_sd"].as_f64().unwrap()));

    let call = "filter made.csv --particles 100 --method bootstrap --checkpoint run.smc";
    let first = user.json(call);
    assert_has(&user.remarks(call), &["resuming run.smc after step 20"]);
    assert_eq!(estimates(&user.json(call)), estimates(&first));
}
