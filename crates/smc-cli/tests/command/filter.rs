//! `smc filter` on the CPU, against exact answers.

use std::collections::HashSet;

use crate::support::{
    NILE_MODEL, SCHOOL_MODEL, User, assert_has, bounded_error, estimates, numbers,
};

const NILE: &str = "filter local-level nile.csv --particles 2000 --method bootstrap --seed 1";

#[test]
fn the_data_sets_give_their_exact_likelihoods() {
    let user = User::new();
    let nile = user.read("nile.csv");
    let with_gaps = nile.lines().enumerate().map(|(step, line)| match step {
        21..=40 => format!("{},\n", &line[..4]),
        61..=80 => format!("{},NA\n", &line[..4]),
        _ => format!("{line}\n"),
    });
    user.write("gaps.csv", with_gaps.collect::<String>());
    let volatility = "volatility --set mu=1.2 --set rho=0.97 --set sigma=0.2";
    for (model, call, steps, exact) in [
        (NILE_MODEL, "nile.csv", 100, -640.380541),
        (NILE_MODEL, "gaps.csv", 100, -388.421940),
        (volatility, "brent.csv --log-returns", 766, -1675.819240),
        (SCHOOL_MODEL, "boarding_school.csv", 14, -63.222179),
    ] {
        let run = user.json(&format!(
            "filter {model} {call} --particles 10000 --replicates 30 --method bootstrap --seed 1 --backend cpu"
        ));
        assert_eq!(run["steps"], steps);
        assert_eq!(numbers(&run["log_likelihoods"]).len(), 30);
        let [estimate, error] =
            ["log_likelihood", "log_likelihood_se"].map(|key| run[key].as_f64().unwrap());
        assert!(
            (estimate - exact).abs() < 4.0 * bounded_error(error, 0.2),
            "{call}: {estimate} ± {error}"
        );
    }
}

#[test]
fn a_default_run_has_every_key_and_the_kalman_moments() {
    let run = User::new().json("filter local-level nile.csv --seed 1");
    assert!(run["backend"].as_str().unwrap().starts_with("cpu"));
    assert_eq!(
        (&run["precision"], &run["method"], &run["log_likelihood_se"]),
        (&"f64".into(), &"kalman".into(), &0.0.into())
    );
    assert!(run["bit_identical"] == true && run["seed"] == 1 && run["seconds"].is_f64());
    assert_eq!(run["warnings"], serde_json::json!([]));
    let (ess, mean, sd) = (
        numbers(&run["ess"]),
        numbers(&run["mean"]["x"]),
        numbers(&run["sd"]["x"]),
    );
    assert_eq!([ess.len(), mean.len(), sd.len()], [100; 3]);
    assert_has(
        run["method_reason"].as_str().unwrap(),
        &["linear and Gaussian"],
    );
    // The default start is at the first row and 10 times as wide as the noise.
    assert!((mean[0] - 1120.0).abs() < 1e-9 && (sd[0] - 122.88 / 1.01f64.sqrt()).abs() < 1e-9);
}

#[test]
fn a_fresh_seed_is_reported_and_repeats_the_run_at_any_thread_count() {
    let user = User::new();
    let call = "filter local-level nile.csv --particles 30000 --method bootstrap --backend cpu";
    let first = user.json(&format!("{call} --threads 1"));
    let seed = first["seed"].as_u64().unwrap();
    let again = user.json(&format!("{call} --threads 3 --seed {seed}"));
    assert!(seed < 1 << 53 && again["backend"].as_str().unwrap().contains("3 threads"));
    assert_eq!(estimates(&first), estimates(&again));
    assert_ne!(user.json(call)["seed"], seed);
}

#[test]
fn every_option_reaches_the_run() {
    let user = User::new();
    let options = [
        "",
        "--resample residual",
        "--ess-threshold 1",
        "--precision f32",
        "--set obs_sd=100",
        "--replicates 2",
    ];
    let results =
        options.map(|option| user.json(&format!("{NILE} {option}"))["log_likelihood"].to_string());
    assert_eq!(HashSet::from(results.clone()).len(), options.len());
    let bare = user.json(&format!("{NILE} --monitors none --column VOLUME"));
    assert_eq!(bare["log_likelihood"].to_string(), results[0]);
    assert!(bare.get("mean").is_none() && bare.get("sd").is_none());
}

#[test]
fn the_summary_and_the_table_agree_with_the_json() {
    let user = User::new();
    let run = user.json(NILE);
    let likelihood = format!("{:.4}", run["log_likelihood"].as_f64().unwrap());
    let summary = user.text(&format!("{NILE} --out steps.csv"));
    assert_has(
        &summary,
        &[&likelihood, "100 steps of volume", "cpu", "chosen by auto"],
    );
    let table = user.read("steps.csv");
    let lines: Vec<_> = table.lines().collect();
    assert_eq!((lines[0], lines.len()), ("step,year,ess,x_mean,x_sd", 101));
    let last: Vec<f64> = lines[100]
        .split(',')
        .map(|cell| cell.parse().unwrap())
        .collect();
    let [ess, mean, sd] =
        [&run["ess"], &run["mean"]["x"], &run["sd"]["x"]].map(|list| numbers(list)[99]);
    assert_eq!(last, [100.0, 1970.0, ess, mean, sd]);
}

#[test]
fn the_table_keeps_text_as_text_and_loses_nothing() {
    let user = User::new();
    user.write("odd.csv", "date,v\n=1+1,1000\n\"a,b\",1100\n");
    user.succeeds("filter local-level odd.csv --out steps.csv");
    assert_has(&user.read("steps.csv"), &["\n1,'=1+1,", "\n2,\"a,b\","]);

    user.fails(&format!("{NILE} --out ./nile.csv"), 2, &["overwrite"]);
    assert!(user.read("nile.csv").starts_with("year,volume"));
    user.fails(&format!("{NILE} --out absent/steps.csv"), 1, &["absent"]);
    if !cfg!(target_os = "linux") {
        return;
    }
    let output = user
        .command(&format!("{NILE} --out /dev/full"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&output.stdout),
        &["log-likelihood"],
    );
}

#[test]
fn wrong_calls_exit_with_2() {
    let user = User::new();
    for (call, parts) in [
        ("", &["Usage"][..]),
        ("filter nile nile.csv", &["`nile`", "local-level"]),
        ("filter sir", &["DATA.csv"]),
        ("filter sir nile.csv --set bta=1", &["`bta`", "beta, gamma"]),
        ("filter sir nile.csv --set beta", &["rho=0.9"]),
        ("filter sir nile.csv --set beta=high", &["not a number"]),
        ("filter sir nile.csv --particles 0", &["--particles"]),
        ("filter sir nile.csv --ess-threshold NaN", &["0 to 1"]),
        (
            "filter sir nile.csv --resample best",
            &["residual-stratified"],
        ),
        ("filter sir nile.csv --precision f16", &["f32"]),
        ("filter sir nile.csv --backend gpu", &["opencl:SELECTOR"]),
        (
            "filter sir nile.csv --backend opencl:",
            &["opencl:SELECTOR"],
        ),
        (
            "filter sir nile.csv --backend opencl:0,",
            &["opencl:SELECTOR"],
        ),
        ("filter tracking nile.csv --column volume", &["2 --column"]),
    ] {
        user.fails(call, 2, parts);
    }
    let user = user.with("SMC_BACKEND", "cuda");
    user.fails(NILE, 2, &["SMC_BACKEND", "`cuda`"]);
    user.succeeds(&format!("{NILE} --backend cpu"));
}

#[test]
fn bad_input_exits_with_1_and_names_its_place() {
    let user = User::new();
    user.write("counts.csv", "\r\nday,cases\r\n1,3\r\n2,2.5\r\n");
    user.write("binary.csv", b"v,place\n1,a\n2,Z\0\n");
    user.write("burst.csv", "cases\n3\n5\n");
    for (call, parts) in [
        ("sir absent.csv", &["absent.csv"][..]),
        (
            "sir counts.csv",
            &["counts.csv, line 4, column `cases`", "2.5 is not a count"],
        ),
        ("sir binary.csv", &["not text"]),
        (
            "sir burst.csv --set population=763 --set rho=0",
            &["burst.csv, line 2", "weight zero"],
        ),
        ("volatility brent.csv --set rho=1", &["`rho`", "(-1, 1)"]),
        (
            "local-level nile.csv --particles 1000000000 --replicates 1000 --method bootstrap --backend cpu",
            &["GiB"],
        ),
    ] {
        user.fails(&format!("filter {call} --json"), 1, parts);
    }
}

#[test]
fn an_outlier_gets_a_warning_with_its_line() {
    let user = User::new();
    user.write(
        "typo.csv",
        user.read("nile.csv").replace("1873,963", "1873,9630"),
    );
    let call = &format!(
        "filter {NILE_MODEL} typo.csv --seed 1 --method bootstrap --particles 100000 --backend cpu"
    );
    let parts = ["typo.csv, line 4", "step 3", "too low"];
    assert_has(&user.remarks(call), &parts);
    assert_has(&user.json(call)["warnings"].to_string(), &parts);
}
