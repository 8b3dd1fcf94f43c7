//! `smc simulate` and `smc models`.

use std::process::Stdio;

use crate::support::{User, assert_has, estimates, numbers};

#[test]
fn filter_reads_every_models_simulation_with_or_without_states() {
    let user = User::new();
    let mut models = user.json("models").as_array().unwrap().clone();
    models.retain(|model| !model["states"].as_array().unwrap().is_empty());
    assert!(models.len() >= 4);
    for model in models {
        let name = model["name"].as_str().unwrap();
        let simulate = format!("simulate {name} --steps 12 --seed 3");
        user.write("plain.csv", user.text(&simulate));
        assert_eq!(
            user.text(&format!("{simulate} --states --out full.csv")),
            ""
        );
        let set = if name == "sir" {
            "--set population=763"
        } else {
            ""
        };
        let [plain, full] = ["plain", "full"].map(|file| {
            user.json(&format!(
                "filter {name} {file}.csv --method bootstrap --particles 1000 --seed 1 {set}"
            ))
        });
        assert_eq!(
            (&plain["steps"], &plain["columns"]),
            (&12.into(), &model["observations"])
        );
        assert_eq!(estimates(&plain), estimates(&full));
    }
}

#[test]
fn a_simulation_has_the_noise_that_was_set() {
    let user = User::new();
    let call = "simulate local-level --steps 5000 --seed 1 --states --set obs_sd=3";
    let run = user.json(call);
    let (observed, states) = (
        numbers(&run["observations"]["y"]),
        numbers(&run["states"]["x"]),
    );
    let squares = observed.iter().zip(&states).map(|(y, x)| (y - x).powi(2));
    let variance = squares.sum::<f64>() / 5000.0;
    assert!(
        (variance / 9.0 - 1.0).abs() < 4.0 * (2.0f64 / 5000.0).sqrt(),
        "{variance}"
    );
    assert!(
        user.text(call)
            .starts_with(&format!("step,y,x\n1,{},{}\n", observed[0], states[0]))
    );
}

#[test]
fn a_fresh_seed_is_reported() {
    let user = User::new();
    let first = user.succeeds("simulate volatility --steps 5");
    let remark = String::from_utf8(first.stderr).unwrap();
    let seed = remark.strip_prefix("seed: ").unwrap();
    assert_eq!(
        user.succeeds(&format!("simulate volatility --steps 5 --seed {seed}"))
            .stdout,
        first.stdout
    );
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let user = User::new();
    for call in [
        "simulate sir --steps 9000 --seed 1",
        "simulate sir --steps 9000 --json",
        "models",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = user
            .command(call)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{call}: {output:?}"
        );
    }
}

#[test]
fn models_lists_defaults_and_ranges() {
    let user = User::new();
    assert_has(
        &user.text("models"),
        &[
            "local-level",
            "tracking",
            "initial_infected",
            "0.97",
            "in (-1, 1)",
        ],
    );
    assert_eq!(user.json("models")[1]["parameters"][1]["default"], 0.97);
}
