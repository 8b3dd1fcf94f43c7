//! A resumed run takes what the command leaves out from its checkpoint.

use serde_json::Value;

use crate::support::{User, assert_has};

const FIXTURES: &str = "fixtures/command-0.1.0";

fn sd_over_seeds(user: &User, command: &str, key: &str) -> f64 {
    let (unseeded, _) = command.split_once("--seed").unwrap();
    // The upgrade steps that give a new run 0.1.0's model.
    let unseeded = unseeded.replace(
        "fit sir ",
        "fit sir --set population=763 --set gamma=0.5 --set rho=0.8 ",
    );
    let unseeded = unseeded.replace("--method if2", "--method if2 --filter bootstrap");
    let value = |seed| {
        user.json(&format!("{unseeded} --seed {seed}"))
            .pointer(key)?
            .as_f64()
    };
    ndarray::Array1::from_iter((1..=12).map(|seed| value(seed).unwrap())).std(1.0)
}

/// Each was stopped by SIGTERM, and `value` is where 0.1.0 itself then took it.
#[test]
fn what_release_0_1_0_saved_resumes_under_the_command_that_began_it() {
    let user = User::new().with("SMC_BACKEND", "cpu");
    for file in ["runs.json", "track.csv", "nile_with_gap.csv"] {
        user.fetch(&format!("{FIXTURES}/{file}"));
    }
    let runs: Vec<Value> = serde_json::from_str(&user.read("runs.json")).unwrap();
    assert_eq!(runs.len(), 12);
    for run in runs {
        let [file, command, key] = ["file", "command", "key"].map(|k| run[k].as_str().unwrap());
        user.fetch(&format!("{FIXTURES}/{file}"));
        let call = format!("{command} --checkpoint {file}");
        assert_has(
            &user.remarks(&call),
            &[&format!("after step {}\n", run["step"]), "0.1.0"],
        );
        // This release has saved it by now.
        let found = user.json(&call).pointer(key).unwrap().as_f64().unwrap();
        let expected = run["value"].as_f64().unwrap();
        // These methods, counts and gammas now take another course from a seed, so the two ends differ
        // as runs do.
        let others = [
            "logistic.smc",
            "gibbs.smc",
            "smc2.smc",
            "mixture.smc",
            "pmmh.smc",
            "if2.smc",
        ];
        let tolerance = match others.contains(&file) {
            true => 6.0 * 2f64.sqrt() * sd_over_seeds(&user, command, key),
            false => 1e-6 * expected.abs(),
        };
        assert!((found - expected).abs() < tolerance, "{call}: {found}");
    }
    user.fetch(&format!("{FIXTURES}/tracking.smc"));
    let moved = "fit tracking track.csv --set initial_px=3 --checkpoint tracking.smc";
    user.fails(moved, 1, &["initial_px"]);
}

#[test]
fn options_left_out_are_the_saved_ones_and_others_are_refused() {
    let user = User::new().with("SMC_BACKEND", "cpu");
    user.write(
        "towns.csv",
        "t,town,a,b\n1,York,1,5\n1,Hull,2,6\n2,York,3,-9\n4,York,4,8\n5,York,4,7\n",
    );
    for (k, (command, options)) in [
        (
            "filter local-level towns.csv",
            "--where town=York --column b --missing -9 --step row --set obs_sd=2 --particles 50 \
             --replicates 2 --method auxiliary --quantiles 0.1,0.9 --predictions --precision f32",
        ),
        (
            "filter volatility brent.csv",
            "--log-returns --particles 20 --monitors none --method bootstrap",
        ),
        (
            "smooth local-level nile.csv",
            "--method fixed-lag --lag 7 --filter guided --particles 50 --quantiles 0.5",
        ),
        (
            "smooth local-level nile.csv",
            "--particles 50 --paths 20 --replicates 2 --filter bootstrap --method backward",
        ),
        (
            "fit sir boarding_school.csv",
            "--set population=763 --set rho=0.9 --prior beta=uniform(1,4) --particles 64 \
             --chains 2 --warmup 5 --iterations 9 --resample stratified",
        ),
        (
            "fit local-level nile.csv",
            "--method gibbs --particles 4 --warmup 2 --iterations 4",
        ),
        (
            "sample mixture galaxy.csv",
            "--set components=2 --method tempering --particles 128",
        ),
        (
            "sample logistic pima.csv",
            "--covariates glu,bmi --particles 256 --move mala",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let bare = format!("{command} --checkpoint {k}.smc");
        let [mut first, mut again] =
            [&format!("{bare} {options}"), &bare].map(|call| user.json(call));
        (first["seconds"], again["seconds"]) = (Value::Null, Value::Null);
        assert_eq!(first, again, "{command}");
        assert_has(
            &user.remarks(&bare),
            &["from the checkpoint", "--particles="],
        );
        user.fails(
            &format!("{bare} --particles 512"),
            1,
            &["number of particles"],
        );
    }
}
