//! `smc profile`, and the box from which it and `fit` start.

use serde_json::{Value, json};

use crate::support::{User, assert_has, numbers};

const NILE: &str =
    "local-level nile.csv --set initial_mean=1000 --set initial_sd=1000 --backend cpu --seed 1";

#[test]
fn each_end_of_the_interval_is_where_a_fit_falls_to_the_cut_off() {
    let user = User::new();
    let run = user.json(&format!(
        "profile {NILE} --parameter level_sd --out points.csv"
    ));
    assert_eq!(
        (&run["interval_ends"], &run["warnings"]),
        (&json!(["crossing", "crossing"]), &json!([]))
    );
    assert!((run["aic"].as_f64().unwrap() - (4.0 + 2.0 * 640.380540)).abs() < 1e-5);
    for end in numbers(&run["interval"]) {
        let held = user.json(&format!("fit {NILE} --method if2 --set level_sd={end}"));
        assert!((held["log_likelihood"].as_f64().unwrap() + 640.380540 + 1.920729).abs() < 1e-5);
        assert_eq!(held["optimiser"], "bfgs");
    }
    let table = user.read("points.csv");
    assert_has(
        &table,
        &["search,log_likelihood,log_likelihood_se,obs_sd,level_sd,initial_mean"],
    );
    assert_eq!(
        table.lines().count(),
        1 + numbers(&run["points"]["value"]).len()
    );
}

#[test]
fn it_needs_no_option_but_the_parameter_and_says_which_end_is_a_bound() {
    let user = User::new();
    user.write("swings.csv", format!("y\n{}", "880\n1120\n".repeat(30)));
    let call = "profile local-level swings.csv --parameter level_sd";
    let run = user.json(call);
    assert_eq!(
        (&run["interval"][0], &run["interval_ends"][0]),
        (&json!(0.0), &json!("bound"))
    );
    assert_has(
        &user.text(call),
        &["95% interval", "the lower end is its bound"],
    );
    user.fails(
        "profile local-level nile.csv --parameter sd",
        2,
        &["`sd`", "obs_sd"],
    );
    user.fails(&format!("{call} --method pmmh"), 2, &["--method"]);
}

#[test]
fn a_model_without_priors_is_searched_and_profiled() {
    let user = User::of_example("dam");
    let fit = user.json("fit nile.csv --set since=1899 --method if2 --seed 1");
    assert_eq!(fit["parameters"], json!({ "since": 1899.0 }));
    let profile = user.json("profile nile.csv --set since=1899 --parameter drop --seed 2");
    // The likelihood is Gaussian in `drop`, so the interval is centred on the estimate.
    let centre = numbers(&profile["interval"]).iter().sum::<f64>() / 2.0;
    assert!((centre - fit["estimate"]["drop"].as_f64().unwrap()).abs() < 1e-3);
}

#[test]
fn every_form_of_a_box_gives_the_same_starts() {
    let user = User::new();
    let call = format!(
        "fit {NILE} --method if2 --filter bootstrap --particles 32 --iterations 2 --box box.csv"
    );
    let traces = |file: &str| {
        user.write("box.csv", file);
        user.json(&call)["traces"].take()
    };
    let plain = traces("name,low,high\nobs_sd,10,20.5\nlevel_sd,300,400\n");
    for trace in plain.as_array().unwrap() {
        let starts = numbers(&trace["values"]["obs_sd"]);
        assert!(starts.len() == 2 && (10.0..20.5).contains(&starts[0]));
    }
    for file in [
        "\u{feff}Parameter;Max;Min\r\nLevel_SD;400;300\r\nobs_sd;20,5;10\r\n",
        "\"\",\"V1\",\"V2\"\n\"obs_sd\",10,20.5\n\"level_sd\",300,400\n",
        ",obs_sd,level_sd\nlower,10,300\nupper,20.5,400\n",
        "search,log_likelihood,obs_sd,level_sd,initial_sd\n1,-1,10,400,5\n2,-2,20.5,300,5\n3,-50,99,9,5\n4,-inf,1,1,5\n",
    ] {
        assert_eq!(traces(file), plain, "{file}");
    }
    for (file, part) in [
        ("name,low,high\nobs_sd,20,10\n", "low end first"),
        ("name,low,high\nobs_sd,-1,10\n", "(0, inf)"),
        ("name,low,high\nobs_sd,1,\nlevel_sd,1,2\n", "line 2"),
        ("name,low,high\nobs_sd,1,2\nobs_sd,1,3\n", "twice"),
        ("name,low,high\nsd,1,2\n", "`sd`"),
        ("name,value\nobs_sd,1\n", "`low` and `high`"),
        ("obs_sd,level_sd\n1,2\n", "two rows"),
    ] {
        user.write("box.csv", file);
        user.fails(&call, 1, &["box.csv", part]);
    }
    user.fails(&format!("{call} --out box.csv"), 2, &["overwrite the box"]);
    user.fails(&format!("fit {NILE} --box box.csv"), 2, &["--method if2"]);
}

#[test]
fn a_resumed_profile_takes_its_box_and_options_from_the_checkpoint() {
    let user = User::new().with("SMC_BACKEND", "cpu");
    user.write("box.csv", "name,low,high\ninitial_mean,900,1200\n");
    let bare = "profile local-level nile.csv --parameter obs_sd --checkpoint run.smc";
    let options =
        "--box box.csv --filter bootstrap --particles 32 --chains 2 --iterations 2 --rounds 2";
    let [mut first, mut again] = [&format!("{bare} {options}"), bare].map(|call| user.json(call));
    (first["seconds"], again["seconds"]) = (Value::Null, Value::Null);
    assert_eq!(first, again);
    user.write("box.csv", "name,low,high\ninitial_mean,900,1300\n");
    user.fails(bare, 1, &["start of `initial_mean`"]);
}
