//! `--unit`, and the example `towns`.

use serde_json::Value;

use crate::support::{User, assert_has};

const LEVEL: &str =
    "--set obs_sd=120 --set level_sd=40 --set initial_mean=1000 --set initial_sd=300";
/// Each river's first and last year of the Nile's.
const RIVERS: [(&str, usize, usize); 3] = [("Blue", 0, 40), ("White", 25, 100), ("a<b>", 60, 72)];
const TOWNS: &str = "measles_cases.csv --unit town --covariate-table measles_covariates.csv \
    --parameters measles_mle.csv --method bootstrap --precision f32 --monitors none --seed 1";

/// A user with `rivers.csv`: three stretches of the Nile, with the rows shuffled.
fn with_rivers() -> User {
    let user = User::new();
    let nile = user.read("nile.csv");
    let lines = Vec::from_iter(nile.lines());
    let of_river = |(name, first, last): (&'static str, usize, usize)| {
        (lines[1 + first..=last].iter()).map(move |line| format!("{name},{line}\n"))
    };
    let rows = Vec::from_iter(RIVERS.into_iter().flat_map(of_river));
    let shuffled = (0..rows.len()).map(|k| rows[k * 53 % rows.len()].as_str());
    user.write(
        "rivers.csv",
        format!("river,{}\n{}", lines[0], String::from_iter(shuffled)),
    );
    user
}

/// A user of the example with the towns' files, cut down to the weeks before `year`.
fn with_towns(example: &str, year: &str) -> User {
    let user = User::of_example(example);
    for file in ["cases", "covariates", "mle", "coupling", "published"] {
        user.fetch(&format!("data/measles_{file}.csv"));
    }
    let cases = user.read("measles_cases.csv");
    let is_kept = |line: &&str| line.starts_with("town,") || line.split(',').nth(1) < Some(year);
    let kept = Vec::from_iter(cases.lines().filter(is_kept));
    user.write("measles_cases.csv", kept.join("\n"));
    user
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn each_unit_of_a_shuffled_file_has_its_own_series_result() {
    let user = with_rivers();
    for (command, key) in [
        ("filter", "mean"),
        ("smooth", "mean"),
        ("forecast --steps 3", "forecast"),
    ] {
        let call = format!("{command} local-level rivers.csv {LEVEL} --seed 1");
        let panel = user.json(&format!("{call} --unit river --out out.csv --plot out.svg"));
        let mut total = 0.0;
        for (river, ..) in RIVERS {
            let alone = user.json(&format!("{call} --where river={river}"));
            let own = &panel["by_unit"][river];
            assert!(own[key].is_object(), "{command}: {own}");
            if key != "forecast" {
                assert_eq!(own[key], alone[key]);
                assert_eq!(
                    panel["log_likelihood_by_unit"][river],
                    alone["log_likelihood"]
                );
            }
            total += number(&panel["log_likelihood_by_unit"][river]);
        }
        assert!((number(&panel["log_likelihood"]) - total).abs() < 1e-9);
        assert!(user.read("out.csv").starts_with("river,"));
        assert_has(&user.read("out.svg"), &["White", "a&lt;b&gt;"]);
    }
}

#[test]
fn a_finished_panel_is_read_from_its_checkpoint() {
    let user = with_rivers();
    for command in ["filter", "smooth"] {
        let call =
            format!("{command} local-level rivers.csv --unit river --checkpoint {command}.smc");
        let [first, again] = [(); 2].map(|()| user.json(&call));
        for key in ["seed", "by_unit"] {
            assert_eq!(first[key], again[key]);
        }
    }
}

#[test]
fn a_maximum_is_read_back_by_unit() {
    let user = with_rivers();
    let data = "local-level rivers.csv --unit river --set initial_mean=1000 --set initial_sd=300";
    let fit = user.json(&format!(
        "fit {data} --specific obs_sd --method if2 --seed 1 --out fits.csv --plot fits.svg"
    ));
    let again = user.json(&format!(
        "filter {data} --parameters fits.csv --where search=1"
    ));
    assert!((number(&fit["log_likelihood"]) - number(&again["log_likelihood"])).abs() < 1e-6);
    assert_eq!(
        again["by_unit"]["Blue"]["parameters"]["obs_sd"],
        fit["estimate"]["obs_sd[Blue]"]
    );
    let profile = user.json(&format!(
        "profile {data} --specific obs_sd --parameter obs_sd[Blue] --seed 1"
    ));
    let estimate = number(&fit["estimate"]["obs_sd[Blue]"]);
    assert!((number(&profile["interval"][0])..number(&profile["interval"][1])).contains(&estimate));
}

#[test]
fn priors_may_introduce_shared_parameters() {
    let fit = with_rivers().json(
        "fit local-level rivers.csv --unit river --specific obs_sd --seed 1 --prior mu=normal(5,1) \
         --prior tau=halfnormal(0.5) --prior obs_sd=lognormal(mu,tau)",
    );
    // All three are the Nile, whose ln obs_sd is 4.8.
    assert!((number(&fit["mean"]["mu"]) - 4.8).abs() < 2.0 * number(&fit["sd"]["mu"]));
    assert!(number(&fit["sd"]["mu"]) < 0.5 && fit["mean"]["obs_sd[White]"].is_f64());
}

#[test]
fn a_simulated_panel_can_be_filtered() {
    let user = User::new();
    user.write("values.csv", "lake,initial_mean\nlow,0\nhigh,5000\n");
    let model =
        "--unit lake --parameters values.csv --set obs_sd=1 --set level_sd=1 --set initial_sd=1";
    user.succeeds(&format!(
        "simulate local-level {model} --steps 20 --seed 1 --out lakes.csv"
    ));
    let run = user.json(&format!("filter local-level lakes.csv {model}"));
    // A row's innovation has a variance of about 2.6, so its term has a mean of -1.9 and an sd of 0.71.
    assert!((number(&run["log_likelihood"]) + 76.0).abs() < 4.5 * 0.71 * 40f64.sqrt());
}

#[test]
fn an_error_names_its_unit() {
    let user = with_rivers();
    let call = "filter local-level rivers.csv --unit river";
    user.write("values.csv", "river,obs_sd\nBlue,100\nWhite,100\n");
    user.fails(&format!("{call} --parameters values.csv"), 1, &["a<b>"]);
    user.write("values.csv", "river,obs_sd\nBlue,100\nWhite,-1\na<b>,1\n");
    let parts = ["White", "obs_sd"];
    user.fails(&format!("{call} --parameters values.csv"), 1, &parts);
    user.write("rivers.csv", user.read("rivers.csv") + "Blue,1880,900\n");
    user.fails(call, 1, &["Blue", "1880"]);
}

/// The paper's estimates are rounded to three digits, which moves a town's likelihood by up to about 1.
#[test]
fn costly_the_twenty_towns_have_the_published_likelihoods() {
    let user = with_towns("measles", "2000");
    let run = user.json(&format!("filter {TOWNS} --particles 2000"));
    let (mut expected, mut variance) = (0.0, 0.0);
    for line in user.read("measles_published.csv").lines().skip(1) {
        let cells = Vec::from_iter(line.split(','));
        let [published, sd] = [1, 2].map(|k| cells[k].parse::<f64>().unwrap());
        // Its sds are of 10,000 particles.
        let own = 5.0 * sd * sd;
        assert!(run["log_likelihood_by_unit"][cells[0]].is_f64());
        expected += published - own / 2.0;
        variance += own + sd * sd + 1.0;
    }
    let found = number(&run["log_likelihood"]);
    assert!(
        (found - expected).abs() < 4.5 * variance.sqrt(),
        "{found} against {expected} with a variance of {variance}"
    );
}

#[test]
fn a_coupling_is_a_table_or_a_list() {
    let user = with_towns("towns", "1950-04");
    let table = user.read("measles_coupling.csv");
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(','))));
    let mut list = "from,to,weight\n".to_owned();
    for row in rows[1..].iter().rev() {
        for (from, weight) in rows[0].iter().zip(row).skip(1) {
            list += &format!("{from},{},{weight}\n", row[0]);
        }
    }
    user.write("list.csv", &list);
    let call =
        |file: &str, g| format!("filter {TOWNS} --particles 200 --set g={g} --coupling {file}");
    let run = user.json(&call("measles_coupling.csv", 400));
    let total = |file, g| user.json(&call(file, g))["log_likelihood"].clone();
    assert_eq!(run["approximate"], true);
    assert_eq!(total("list.csv", 400), run["log_likelihood"]);
    assert_ne!(total("list.csv", 0), run["log_likelihood"]);
    user.write("list.csv", list + "Atlantis,London,1\n");
    user.fails(&call("list.csv", 400), 1, &["Atlantis"]);
    user.fails(&format!("filter {TOWNS}"), 2, &["--coupling"]);
}
