//! `smc sample`

use crate::support::{User, assert_has, bounded_error, numbers};

const PIMA: &str = "sample logistic pima.csv --backend cpu --seed 1";
const QUICK: &str = "--particles 2048 --move independent";

#[test]
fn the_second_pima_model_has_its_evidence_and_means() {
    let run = User::new().json(&format!(
        "{PIMA} --column diabetes --covariates npreg,glu,bmi,ped,age --move mala --particles 16384"
    ));
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    // At worst each chain of 16 states counts as one draw, so 1024 draws give each of about 20 stages
    // a relative variance of 1/1024.
    let error = bounded_error(number(&run["log_evidence_se"]), (20.0 / 1024f64).sqrt());
    assert!((number(&run["log_evidence"]) + 259.8579).abs() < 4.5 * error);
    for (name, mean) in [("intercept", -0.998), ("npreg", 0.417), ("age", 0.259)] {
        let error = number(&run["sd"][name]) / number(&run["effective_size"][name]).sqrt();
        // No posterior sd is above 0.15.
        let error = bounded_error(error, 0.15 / 1024f64.sqrt());
        assert!(
            (number(&run["mean"][name]) - mean).abs() < 4.5 * error + 0.0007,
            "{name}"
        );
    }
    assert_eq!(numbers(&run["exponents"]).last(), Some(&1.0));
    assert_eq!(
        numbers(&run["acceptance"]["mala"]).len(),
        numbers(&run["ess"]).len()
    );
    assert_eq!(
        (&run["particles"], &run["rows"]),
        (&16384.into(), &532.into())
    );
}

#[test]
fn mixture_draws_are_sorted_and_named() {
    let user = User::new();
    let text = user.text("sample mixture galaxy.csv --set scale=0.001 --set components=2 --backend cpu --particles 2048 --draws 50 --out draws.csv");
    assert_has(
        &text,
        &[
            "mu[2]",
            "97.5%",
            "log evidence",
            "standard error",
            "path sampling",
            "82 rows of velocity",
        ],
    );
    let draws = user.read("draws.csv");
    assert_eq!(
        draws.lines().next(),
        Some("mu[1],mu[2],v[1],v[2],w[1],w[2]")
    );
    let rows: Vec<[f64; 6]> = csv::Reader::from_reader(draws.as_bytes())
        .into_deserialize()
        .map(Result::unwrap)
        .collect();
    assert_eq!(rows.len(), 50);
    assert!(
        rows.iter()
            .all(|draw| draw[0] < draw[1] && (draw[4] + draw[5] - 1.0).abs() < 1e-12)
    );
}

#[test]
fn other_methods_get_their_error_from_replicates() {
    for method in ["tempering", "ibis"] {
        let run = User::new().json(&format!(
            "{PIMA} --covariates glu --method {method} --particles 256"
        ));
        assert_eq!(numbers(&run["log_evidences"]).len(), 8);
        assert!(run["log_evidence_se"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn bad_files_and_calls_name_their_cause() {
    let user = User::new();
    user.write("coded.csv", "x,y\n0.5,1\n0.1,3\n0.7,1\n");
    user.fails(
        "sample logistic coded.csv --column y",
        1,
        &["line 3", "`y`", "3"],
    );
    user.write("gap.csv", "x,y\n0.5,1\n,0\n0.7,1\n");
    user.fails("sample logistic gap.csv", 1, &["line 3", "`x`", "missing"]);
    user.write("clash.csv", "intercept,y\n2,1\n3,0\n");
    user.fails(
        "sample logistic clash.csv",
        1,
        &["clash.csv", "`intercept`", "rename"],
    );
    user.fails(
        "sample mixture galaxy.csv --set scale=1e308",
        1,
        &["line 2", "`scale`"],
    );
    user.write("constant.csv", "x,y\n2,1\n2,0\n");
    user.fails("sample logistic constant.csv", 1, &["`x`", "constant"]);
    user.fails(
        &format!("{PIMA} {QUICK} --set prior_sd=0"),
        1,
        &["prior_sd"],
    );
    user.fails(
        &format!("{PIMA} --set prior=1"),
        2,
        &["prior_sd", "intercept_sd"],
    );
    user.fails(&format!("{PIMA} --covariates glu,glu"), 2, &["twice"]);
    user.fails("sample volatility brent.csv", 2, &["logistic", "mixture"]);
    user.fails("filter logistic pima.csv", 2, &["logistic"]);
}

#[test]
fn a_covariates_name_stays_text_in_the_draws() {
    let user = User::new();
    user.write("odd.csv", "\"=a,*/b\",y\n0.5,1\n0.1,0\n0.7,1\n0.6,0\n");
    user.succeeds(&format!(
        "sample logistic odd.csv --backend cpu {QUICK} --out draws.csv"
    ));
    assert!(
        user.read("draws.csv")
            .starts_with("intercept,\"'=a,*/b\"\n")
    );
}

#[test]
fn by_row_adds_log_likelihoods_and_new_observations_to_the_draws() {
    let user = User::new();
    user.write("cases.csv", "y,x\n1,0.5\n0,-1\n1,2\n0,1\n");
    user.succeeds(
        "sample logistic cases.csv --column y --seed 1 --out draws.csv --draws 50 --by-row",
    );
    let text = user.read("draws.csv");
    let (header, rows) = text.split_once('\n').unwrap();
    assert!(
        header.starts_with("intercept,x,log_lik[1],") && header.ends_with("y_rep[4]"),
        "{header}"
    );
    for row in rows.lines() {
        let cells = Vec::from_iter(row.split(',').map(|cell| cell.parse::<f64>().unwrap()));
        // The covariate is standardised.
        let log_odds = cells[0] + cells[1] * (0.5 - 0.625) / 1.25;
        assert!(
            (cells[2] + (-log_odds).exp().ln_1p()).abs() < 1e-9 && [0.0, 1.0].contains(&cells[9])
        );
    }
}

#[test]
fn draws_may_come_from_the_prior() {
    let user = User::new();
    user.write("cases.csv", "y,x\n1,0.5\n0,-1\n1,2\n0,1\n");
    user.succeeds("sample logistic cases.csv --column y --seed 1 --set prior_sd=3 --out draws.csv --from-prior --by-row");
    let text = user.read("draws.csv");
    assert!(text.starts_with("intercept,x,log_lik[1],"));
    let square = |row: &str| {
        row.split(',')
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            .powi(2)
    };
    // The mean of 4000 squares has an sd of 0.2.
    assert!((text.lines().skip(1).map(square).sum::<f64>() / 4000.0 - 9.0).abs() < 0.9);
}
