//! `smc fit`

use serde_json::{Value, json};

use crate::support::{User, assert_has, bounded_error, numbers};

const NILE: &str = "fit local-level nile.csv --set initial_mean=1000 --set initial_sd=1000 \
                    --backend cpu --seed 1";
const PRIORS: &str = "--prior obs_sd=lognormal(5,1) --prior level_sd=lognormal(4,1)";
const BRIEF: &str = "--chains 2 --warmup 20 --iterations 10";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn pmmh_by_default_mixes_and_writes_its_draws_by_chain() {
    let user = User::new();
    let run = user.json(&format!("{NILE} {PRIORS} --out draws.csv"));
    assert_eq!(
        (&run["warnings"], &run["complete"]),
        (&json!([]), &json!(true))
    );
    let draws = user.read("draws.csv");
    assert_eq!(
        draws.lines().next(),
        Some(".chain,.iteration,obs_sd,level_sd")
    );
    let rows: Vec<[f64; 4]> = csv::Reader::from_reader(draws.as_bytes())
        .into_deserialize()
        .map(Result::unwrap)
        .collect();
    assert_eq!((rows.len(), &rows[2500][..2]), (10_000, &[2.0, 1.0][..]));
    for (column, name, mean, sd) in [
        (2, "obs_sd", 4.80527, 0.10181),
        (3, "level_sd", 3.66040, 0.36748),
    ] {
        let average =
            |of: fn(f64) -> f64| rows.iter().map(|row| of(row[column])).sum::<f64>() / 10_000.0;
        // Stan's rule asks for an ESS of 100 from each of the four chains.
        let error = bounded_error(
            sd / number(&run["ess_bulk"][name]).sqrt(),
            sd / 400f64.sqrt(),
        );
        assert!((average(f64::ln) - mean).abs() < 4.5 * error);
        assert!((average(|x| x) - number(&run["mean"][name])).abs() < 1e-9);
    }
}

#[test]
fn costly_smc2_by_default_gives_the_evidence_and_if2_the_maximum() {
    let user = User::new();
    let run = user.json(&format!("{NILE} {PRIORS} --method smc2 --filter bootstrap"));
    assert!((number(&run["log_evidence"]) + 643.917).abs() < 0.2);
    assert!((0.02..0.1).contains(&number(&run["log_evidence_se"])));
    assert_eq!(numbers(&run["log_evidence_by_step"]).len(), 100);
    let run = user.json(&format!(
        "{NILE} --method if2 --out ends.csv --filter bootstrap"
    ));
    assert!(
        (number(&run["log_likelihood"]) + 640.3805).abs()
            < 0.1 + 4.5 * bounded_error(number(&run["log_likelihood_se"]), 0.1)
    );
    assert!((100.0..150.0).contains(&number(&run["estimate"]["obs_sd"])));
    assert_has(
        &user.read("ends.csv"),
        &["search,log_likelihood,obs_sd,level_sd,", "\n1,-640."],
    );
}

#[test]
fn if2_says_which_estimate_lies_on_its_bound() {
    let user = User::new();
    let call = "fit sir boarding_school.csv --set population=763 --set rho=0.8 --method if2 \
                --prior beta=uniform(0,1.8) --particles 500 --chains 2 --iterations 40 --seed 1";
    assert_eq!(user.json(call)["on_bound"], json!({ "beta": 1.8 }));
    assert_has(&user.text(call), &["  on its bound, 1.8\ngamma"]);
}

#[test]
fn exactly_the_parameters_with_priors_are_inferred() {
    let user = User::new();
    let priors = |options: &str| user.json(&format!("{NILE} {BRIEF} {options}"))["priors"].clone();
    assert_eq!(
        priors("--prior initial_mean=normal(0,500) --set obs_sd=120 --set level_sd=40"),
        json!({ "initial_mean": "normal(0,500)" })
    );
    assert_eq!(
        priors("--set obs_sd=120"),
        json!({ "level_sd": "lognormal(4.4268,1.5)" })
    );
    assert_has(&user.text("models"), &["level_sd ~ lognormal(4,1)"]);
    assert_has(
        &user.text(&format!("{NILE} {BRIEF} --method gibbs")),
        &["R-hat", "2 chains × 10 draws"],
    );
    let remarks = user.remarks(&format!(
        "{NILE} {BRIEF} --set obs_sd=9 --prior obs_sd=normal(100,50)"
    ));
    assert_has(
        &remarks,
        &["not held", "cut to the range", "have not mixed"],
    );
}

#[test]
fn a_function_of_the_parameters_is_in_the_table_the_json_and_the_file() {
    let user = User::of_example("reports");
    let call = "fit boarding_school.csv --seed 1 --particles 32 --filter bootstrap --out fit.csv";
    let priors = "--prior weekend_share=uniform(0,1) --prior step_sd=halfnormal(weekend_share)";
    for (options, key) in [
        (format!("{priors} {BRIEF}"), "mean"),
        ("--method if2 --iterations 2".to_owned(), "estimate"),
    ] {
        let run = user.json(&format!("{call} {options}"));
        assert_eq!(run["derived"], json!(["weekend_dip"]));
        assert!(
            (number(&run[key]["weekend_dip"]) + number(&run[key]["weekend_share"]) - 1.0).abs()
                < 1e-12
        );
        assert_has(
            &user.text(&format!("{call} {options}")),
            &["\nweekend_dip "],
        );
        let table = user.read("fit.csv");
        assert_has(&table, &[",step_sd,weekend_share,weekend_dip\n"]);
        for row in csv::Reader::from_reader(table.as_bytes()).into_deserialize::<[f64; 5]>() {
            let [.., share, dip] = row.unwrap();
            assert_eq!(dip, 1.0 - share);
        }
    }
    let filter = "filter boarding_school.csv --method bootstrap --particles 32 --parameters fit.csv --where search=1";
    assert_has(&user.remarks(filter), &["`weekend_dip` is no parameter"]);
}

#[test]
fn wrong_calls_and_unsuitable_models_are_named() {
    let user = User::new();
    user.fails(
        &format!("{NILE} --prior sd=normal(0,1)"),
        2,
        &["`sd`", "obs_sd"],
    );
    user.fails(
        &format!("{NILE} --prior obs_sd=lognormal(5)"),
        2,
        &["lognormal(log_mean,log_sd)"],
    );
    user.fails(
        &format!("{NILE} --prior obs_sd=lognormal(5,-1)"),
        1,
        &["`obs_sd`", "positive"],
    );
    user.fails(
        &format!("{NILE} --set obs_sd=1 --set level_sd=1"),
        2,
        &["--prior"],
    );
    user.fails(
        &format!("{NILE} --method if2 --warmup 5"),
        2,
        &["if2 takes no warm-up"],
    );
    user.fails(
        "fit sir boarding_school.csv --set population=763 --column in_bed --method gibbs",
        1,
        &["transition density", "`s`"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_keeps_the_draws_so_far() {
    let user = User::new();
    let mut command = user.command(&format!(
        "{NILE} --warmup 0 --iterations 1000000 --json --out draws.csv"
    ));
    let child = command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let catches_sigint = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        assert!(!status.contains("zombie"));
        let caught = status
            .lines()
            .find_map(|line| line.strip_prefix("SigCgt:"))
            .unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() & 2 != 0
    };
    while !catches_sigint() {
        std::thread::yield_now();
    }
    let kill = format!("sleep 0.5; kill -INT {}", child.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &run["complete"]),
        (Some(130), &json!(false))
    );
    assert_has(&String::from_utf8_lossy(&output.stderr), &["stopped after"]);
    assert_eq!(
        user.read("draws.csv").lines().count() as f64,
        1.0 + 4.0 * number(&run["iterations"])
    );
}
