//! The examples `measles`, `cholera` and `age_groups`, and the files that complete a model.

use serde_json::Value;

use crate::support::{User, assert_has, estimates};

const MEASLES: &str =
    "measles_cases.csv --covariate-table measles_covariates.csv --parameters measles_mle.csv";
const CHOLERA: &str =
    "dacca_deaths.csv --covariate-table dacca_covariates.csv --parameters dacca_mle.csv";
const FILES: [&str; 7] = [
    "measles_cases",
    "measles_covariates",
    "measles_mle",
    "dacca_deaths",
    "dacca_covariates",
    "dacca_mle",
    "age_cases",
];
/// A normal estimate strays this many standard errors once in 150,000 tries.
const STANDARD_ERRORS: f64 = 4.5;

fn user_of(example: &str) -> User {
    let user = User::of_example(example);
    FILES
        .iter()
        .for_each(|file| user.fetch(&format!("data/{file}.csv")));
    user
}

/// Keeps a file's header and these of its rows.
fn keep_rows(user: &User, file: &str, is_kept: impl Fn(usize) -> bool) {
    let text = user.read(file);
    let lines = text
        .lines()
        .enumerate()
        .filter(|&(line, _)| line == 0 || is_kept(line - 1));
    user.write(file, Vec::from_iter(lines.map(|line| line.1)).join("\n"));
}

/// `known` is a log-likelihood and its standard error, and one filter of 5000 particles has this `sd`.
#[track_caller]
fn assert_likelihood(user: &User, files: &str, precision: &str, known: [f64; 2], sd: f64) {
    let variance = sd * sd * 5000.0 / 2048.0;
    let options = format!(
        "--particles 2048 --method bootstrap --precision {precision} --monitors none --seed 1"
    );
    let run = user.json(&format!("filter {files} {options}"));
    let found = run["log_likelihood"].as_f64().unwrap();
    // The logarithm of an unbiased estimate falls short by half its variance.
    let errors = (found + variance / 2.0 - known[0]) / variance.sqrt().hypot(known[1]);
    assert!(
        errors.abs() < STANDARD_ERRORS,
        "{files}, {precision}: {found} is {errors:.1} errors from {known:?}"
    );
}

/// The answers and sds are in tests/data/README.md.
#[test]
fn costly_measles_has_pomps_likelihoods() {
    let user = user_of("measles");
    for (town, precision, known, sd) in [
        ("London", "f64", -3801.1, 1.2),
        ("London", "f32", -3801.1, 1.2),
        ("Hastings", "f64", -1583.5, 1.1),
        ("Halesworth", "f32", -318.2, 0.8),
        ("Mold", "f32", -296.9, 0.2),
    ] {
        let files = format!("{MEASLES} --where town={town}");
        assert_likelihood(&user, &files, precision, [known, sd / 8_f64.sqrt()], sd);
    }
}

#[test]
fn cholera_has_pomps_likelihood() {
    for precision in ["f64", "f32"] {
        assert_likelihood(&user_of("cholera"), CHOLERA, precision, [-3748.0, 0.7], 0.6);
    }
}

#[test]
fn age_groups_have_their_likelihood() {
    for precision in ["f64", "f32"] {
        assert_likelihood(
            &user_of("age_groups"),
            "age_cases.csv",
            precision,
            [-6519.0, 1.0],
            1.2,
        );
    }
}

#[test]
fn costly_the_examples_have_the_same_bits_on_opencl() {
    let (Some(_), london) = (
        User::with_platform("Portable Computing Language"),
        format!("{MEASLES} --where town=London"),
    ) else {
        return;
    };
    for (example, files, precision) in [
        ("measles", &*london, "f32"),
        ("cholera", CHOLERA, "f64"),
        ("age_groups", "age_cases.csv", "f32"),
    ] {
        let user = user_of(example);
        keep_rows(&user, files.split(' ').next().unwrap(), |row| row < 6);
        let run = |backend| {
            user.json(&format!("filter {files} --particles 100 --method bootstrap --seed 1 --precision {precision} --backend {backend}"))
        };
        assert_eq!(
            estimates(&run("cpu")),
            estimates(&run("opencl")),
            "{example}"
        );
    }
}

/// One whose data are London's first weeks.
fn londoner() -> (User, String) {
    let user = user_of("measles");
    keep_rows(&user, "measles_cases.csv", |row| row < 12);
    (
        user,
        format!("{MEASLES} --where town=London --particles 50 --seed 1"),
    )
}

#[test]
fn a_week_left_out_is_a_missing_report() {
    let (user, run) = londoner();
    let text = user.read("measles_cases.csv");
    user.write(
        "measles_cases.csv",
        text.replace("1950.052019165,36", "1950.052019165,NA"),
    );
    let blank = user.json(&format!("filter {run} --method bootstrap"));
    keep_rows(&user, "measles_cases.csv", |row| row != 2);
    let left_out = user.json(&format!("filter {run} --method bootstrap"));
    let [a, b] = [&blank, &left_out].map(|run| run["log_likelihood"].as_f64().unwrap());
    assert!((a - b).abs() < 1e-6 && left_out["steps"] == 12, "{a} {b}");
}

#[test]
fn where_applies_to_each_file_that_has_the_column() {
    let (user, run) = londoner();
    let r0 = |run: Value| run["parameters"]["R0"].as_f64().unwrap();
    assert_eq!(
        r0(user.json(&format!("filter {run} --method bootstrap --set R0=50"))),
        50.0
    );
    user.write("mine.csv", "time,cases\n1950.0137,4\n1950.0329,2\n");
    let mine = "filter mine.csv --particles 50 --method bootstrap --covariate-table measles_covariates.csv --parameters measles_mle.csv";
    assert_eq!(
        r0(user.json(&format!("{mine} --where town=Bedwellty"))),
        24.7
    );
    user.fails(
        mine,
        1,
        &["measles_mle.csv", "`Mold`", "--where town=VALUE"],
    );
    user.fails(
        &format!("{mine} --where town=Mold --where county=Kent"),
        2,
        &["`county`", "no input file"],
    );
    user.fails(
        &format!("{mine} --where twon=Mold"),
        2,
        &["`twon`", "no input file"],
    );
    user.write("all.csv", "name,value\nR0,30\n");
    assert_has(
        &user.remarks(&format!(
            "filter {} --method bootstrap",
            run.replace("measles_mle", "all")
        )),
        &["all.csv: it has no column `town`"],
    );
    user.fails(&format!("{mine} --where town=Paris"), 1, &["`Paris`"]);
    user.fails(
        "filter mine.csv",
        2,
        &["pop, birthrate", "--covariate-table"],
    );
    user.fails(
        &format!("filter {run} --method bootstrap --out measles_mle.csv"),
        2,
        &["overwrite the parameters"],
    );
    user.write("mine.csv", "time,cases\n1940.0137,4\n");
    user.fails(
        &format!("{mine} --where town=Mold"),
        1,
        &["mine.csv", "line 2", "`pop`", "from 1949.83333333 to 1964"],
    );
}

#[test]
fn every_command_takes_the_files() {
    let (user, run) = londoner();
    let forecast = user.json(&format!("filter {run} --method bootstrap --forecast 2"));
    assert_eq!(forecast["forecast"]["steps"], 2);
    assert_eq!(
        user.json(&format!(
            "smooth {run} --filter bootstrap --method genealogy"
        ))["steps"],
        12
    );
    let fit = user.json(&format!(
        "fit {run} --method if2 --iterations 2 --chains 2 --out fits.csv"
    ));
    assert!(fit["estimate"]["R0"].is_f64() && fit["parameters"]["mu"] == 0.02);
    let table = "--covariate-table measles_covariates.csv --where town=London";
    let simulated = user.json(&format!(
        "simulate --covariates measles_cases.csv {table} --parameters fits.csv --where search=1"
    ));
    assert_eq!(simulated["steps"], 12);
    assert_has(&user.text("models"), &["interpolates pop, birthrate"]);

    let user = User::new();
    user.write("values.csv", "market,rho\noil,0.5\ngas,0.25\n");
    let simulate = "simulate volatility --steps 3 --parameters values.csv --where market=gas";
    assert_eq!(user.json(simulate)["parameters"]["rho"], 0.25);
    user.fails(
        &format!("{simulate} --where town=Mold"),
        2,
        &["`town`", "no input file"],
    );
    user.fails(
        &format!("{simulate} --covariate-table nile.csv"),
        2,
        &["takes no --covariate-table"],
    );
    user.write("values.csv", "name,value\nprior_sd,2\n");
    let sample = "sample logistic pima.csv --covariates glu --method tempering --particles 64 --replicates 1 --parameters values.csv";
    assert_eq!(user.json(sample)["parameters"]["prior_sd"], 2.0);
}

#[test]
fn a_resumed_run_takes_its_files_from_the_checkpoint() {
    let (user, run) = londoner();
    let first = user.json(&format!(
        "filter {run} --method bootstrap --checkpoint run.smc"
    ));
    let resume = "filter measles_cases.csv --checkpoint run.smc";
    assert_eq!(estimates(&user.json(resume)), estimates(&first));
    assert_has(
        &user.remarks(resume),
        &[
            "--parameters=measles_mle.csv",
            "--covariate-table=",
            "--where=town=London",
        ],
    );
    keep_rows(&user, "measles_covariates.csv", |row| row != 3);
    user.fails(resume, 1, &["covariate table"]);
}

#[test]
fn simulated_dates_are_read_back() {
    let user = User::of_example("reports");
    user.write("days.csv", "date\n30/01/2021\n31/01/2021\n02/02/2021\n");
    user.succeeds("simulate --covariates days.csv --seed 1 --out simulated.csv");
    let run = user.json("filter simulated.csv --particles 50 --method bootstrap --seed 1");
    let dates = ["30/01/2021", "31/01/2021", "01/02/2021", "02/02/2021"];
    assert_eq!(run["dates"], serde_json::json!(dates));
}

#[test]
fn a_search_keeps_the_values_that_it_held() {
    let user = User::new();
    let fit = "fit local-level nile.csv --set initial_mean=900 --particles 50 --iterations 4 --chains 2 --seed 1 --out fit.csv";
    let filter = "filter local-level nile.csv --particles 50 --parameters fit.csv";
    user.succeeds(&format!("{fit} --method if2"));
    assert_eq!(
        user.json(&format!("{filter} --where search=2"))["parameters"]["initial_mean"],
        900.0
    );
    user.write("fit.csv", ".chain,.iteration,obs_sd,level_sd\n1,1,120,40\n");
    assert_has(
        &user.remarks(filter),
        &["warning", "`initial_mean`", "--set again"],
    );
}
