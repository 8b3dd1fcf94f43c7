//! Files as they are downloaded give the answers of the Kalman filter on the clean series.

use serde_json::{Value, json};

use crate::support::{NILE_MODEL, User, assert_has, bounded_error, estimates, numbers};

fn level([mean, sd, step, noise]: [f64; 4]) -> String {
    format!(
        "filter local-level --set initial_mean={mean} --set initial_sd={sd} --set level_sd={step} \
         --set obs_sd={noise} --backend cpu --seed 1"
    )
}

/// The twisted filter's likelihood has no Monte Carlo error for this model.
fn exactly(user: &User, call: &str, log_likelihood: f64) -> Value {
    let run = user.json(&format!("{call} --method twisted --particles 100000"));
    let found = run["log_likelihood"].as_f64().unwrap();
    assert!((found - log_likelihood).abs() < 1e-5, "{call}: {found}");
    run
}

#[test]
fn each_case_has_its_exact_likelihood() {
    let user = User::new();
    for (file, parameters, log_likelihood) in [
        ("newest_first.csv", [115.0, 20.0, 8.0, 3.0], -18.278446),
        ("null.csv", [100.0, 5.0, 2.0, 1.0], -7.017896),
        ("dollars.csv", [100.0, 5.0, 2.0, 1.0], -6.524672),
        ("second_table.csv", [0.0, 2.0, 1.0, 1.0], -5.729842),
        (
            "sentinel.csv --missing -999.99",
            [333.0, 2.0, 0.5, 0.4],
            -4.272083,
        ),
    ] {
        user.fetch(&format!("data/cases/{}", file.split(' ').next().unwrap()));
        let run = exactly(
            &user,
            &format!("{} {file}", level(parameters)),
            log_likelihood,
        );
        assert_eq!(run["warnings"], json!([]), "{file}");
    }
    let call = level([0.0, 2.0, 1.0, 1.0]);
    assert_has(
        &user.remarks(&format!("{call} second_table.csv")),
        &["note", "line 8"],
    );
    let refusal = ["line 5", "-999.99", "--missing -999.99"];
    user.fails(&format!("{call} sentinel.csv"), 1, &refusal);
}

#[test]
fn a_newest_first_file_is_filtered_forwards_and_its_forecast_is_dated() {
    let user = User::new();
    user.fetch("data/cases/newest_first.csv");
    let call = level([115.0, 20.0, 8.0, 3.0]) + " newest_first.csv --forecast 2 --out out.csv";
    let run = user.json(&call);
    assert!((numbers(&run["mean"]["x"])[4] - 129.014).abs() < 1e-3);
    assert_eq!(run["dates"][0], "2024-03-04");
    assert_eq!(
        run["forecast"]["dates"],
        json!(["2024-03-11", "2024-03-12"])
    );
    assert_has(
        &user.read("out.csv"),
        &["\n1,2024-03-04,", "\n7,2024-03-12,,"],
    );
}

#[test]
fn years_left_out_are_missing_rows() {
    let user = User::new();
    user.fetch("fixtures/command-0.1.0/nile_with_gap.csv");
    let call = format!("filter {NILE_MODEL} nile_with_gap.csv --backend cpu --seed 1");
    let run = exactly(&user, &call, -443.632062);
    assert_has(
        run["notes"][0].as_str().unwrap(),
        &["30 missing rows", "year"],
    );
    assert_eq!(
        (&run["dates"][40], &run["dates"][58]),
        (&json!("1911"), &json!("1929"))
    );
    let bootstrap = user.json(&format!("{call} --method bootstrap --particles 100000"));
    let error = 107.582 / numbers(&bootstrap["ess"])[58].sqrt();
    // The first row after the gap should leave over a tenth of the particles.
    let error = bounded_error(error, 107.582 / 10_000f64.sqrt());
    assert!((numbers(&run["mean"]["x"])[58] - 1061.742).abs() < 5.0 * error);
    assert!((numbers(&run["sd"]["x"])[58] - 107.582).abs() < 5.0 * error);
    assert_eq!(user.json(&format!("{call} --step row"))["steps"], 70);
}

#[test]
fn costly_an_epidemics_days_left_out_are_as_rows_of_na() {
    let user = User::new();
    user.fetch("data/cases/school_without_weekend.csv");
    let whole = user.read("school_without_weekend.csv");
    let whole = whole.replace(
        "9,1978-01-30",
        "7,1978-01-28,NA\n8,1978-01-29,NA\n9,1978-01-30",
    );
    user.write("whole.csv", whole);
    let call =
        "fit sir --set population=763 --particles 256 --iterations 600 --warmup 300 --seed 1";
    let [gapped, whole] = ["school_without_weekend.csv", "whole.csv"]
        .map(|file| user.json(&format!("{call} {file} --backend cpu")));
    assert_eq!(gapped["mean"], whole["mean"]);
    let of_beta = |key: &str| gapped[key]["beta"].as_f64().unwrap();
    // The reference, 2.33 ± 0.17, is rounded.
    // The 2400 draws should be worth about 100, and this allows for 20.
    let error = bounded_error(0.17 / of_beta("ess_bulk").sqrt(), 0.17 / 20f64.sqrt());
    let tolerance = 0.005 + 4.0 * error;
    assert!((of_beta("mean") - 2.33).abs() < tolerance, "{gapped}");
}

#[test]
fn rows_for_weekends_cost_no_return() {
    let user = User::new();
    let (brent, mut text) = (user.read("brent.csv"), String::from("date,price\n"));
    let mut day = jiff::civil::date(1989, 1, 3);
    for line in brent.lines().skip(1) {
        while !line.starts_with(&day.to_string()) {
            if day.weekday().to_monday_one_offset() > 5 {
                text += &format!("{day},NA\n");
            }
            day = day.tomorrow().unwrap();
        }
        (text, day) = (text + line + "\n", day.tomorrow().unwrap());
    }
    assert!(text.matches("NA").count() > 300);
    user.write("padded.csv", text);
    let call = "filter volatility --log-returns --particles 500 --method bootstrap --seed 1";
    let [clean, padded] =
        ["brent.csv", "padded.csv"].map(|file| user.json(&format!("{call} {file}")));
    assert_eq!(padded["steps"], 766);
    assert_eq!(estimates(&padded), estimates(&clean));
}

#[test]
fn a_refusal_names_the_option_that_settles_it() {
    let user = User::new();
    user.fetch("data/cases/two_towns.csv");
    let call = "filter local-level --particles 100";
    user.fails(
        &format!("{call} two_towns.csv"),
        1,
        &["`town`", "`York`", "--where town="],
    );
    assert_eq!(
        user.json(&format!("{call} two_towns.csv --where town=York"))["steps"],
        3
    );
    user.write(
        "uneven.csv",
        "date,y\n2024-03-02,1\n2024-03-04,3\n2024-03-07,2\n",
    );
    user.fails(&format!("{call} uneven.csv"), 1, &["--step row|"]);
    assert_eq!(
        user.json(&format!("{call} uneven.csv --step day"))["steps"],
        6
    );
    user.fails(&format!("{call} uneven.csv --step fortnight"), 2, &["week"]);
    user.write("filled.csv", "y\n1\n1e20\n2\n");
    user.fails(&format!("{call} filled.csv"), 1, &["--missing 1e20"]);
}

#[test]
fn a_patients_number_is_no_covariate() {
    let user = User::new();
    let pima = user.read("pima.csv");
    let numbered = pima.lines().enumerate().map(|(k, line)| match k {
        0 => format!("patient_id,{line}\n"),
        _ => format!("{},{line}\n", 998 + 3 * k),
    });
    user.write("numbered.csv", String::from_iter(numbered));
    let call = "sample logistic --particles 1024 --seed 1";
    let [clean, numbered] =
        ["pima.csv", "numbered.csv"].map(|file| user.json(&format!("{call} {file}")));
    assert_eq!(numbered["log_evidence"], clean["log_evidence"]);
    assert_has(numbered["warnings"][0].as_str().unwrap(), &["`patient_id`"]);
}

#[test]
fn a_dash_is_standard_output_and_labels_stay_text() {
    let user = User::new();
    user.write("named.csv", "id,y\nx;=1+1,1\n\"a,\t@b\",3\n-c,2\n");
    let call = "filter local-level named.csv --particles 100 --out -";
    let table = user.text(call);
    assert!(table.starts_with("step,id,ess,") && table.lines().count() == 4);
    assert_has(
        &table,
        &["\n1,\"x;'=1+1\",", "\n2,\"a,\t'@b\",", "\n3,'-c,"],
    );
    assert_has(&user.remarks(call), &["log-likelihood"]);
    assert_eq!(
        user.text("simulate sir --steps 2 --out -").lines().count(),
        3
    );
    assert!(!user.path("-").exists());
    user.fails(&format!("{call} --json"), 2, &["standard output"]);
}
