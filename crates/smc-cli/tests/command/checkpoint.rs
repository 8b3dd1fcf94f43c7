//! `--checkpoint`, with runs that are killed, signalled or short of room.

#![cfg(unix)]

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::support::{User, assert_has};

const FILTER: &str = "filter local-level nile.csv --particles 3000 --method bootstrap";
const SAMPLE: &str =
    "sample mixture galaxy.csv --set components=2 --set scale=0.001 --particles 256";
const FIT: &str = "fit local-level nile.csv --particles 32 --filter bootstrap";
const CHAINS: &str = "--chains 2 --warmup 20 --iterations 20";
const SAVING: &str = "--backend cpu --checkpoint run.smc";

fn without_time(mut run: Value) -> Value {
    assert!(run["seconds"].take().is_f64());
    run
}

fn spawn(user: &User, arguments: &str) -> Child {
    let mut command = user.command(&format!("{arguments} {SAVING} --checkpoint-every 0"));
    command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn drafts(user: &User) -> usize {
    let names = fs::read_dir(user.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    names
        .filter(|name| name.to_string_lossy().ends_with(".smc-partial"))
        .count()
}

/// Gives up if the child ends.
fn wait_until(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(100));
    }
}

/// Says whether the kill came while the run was alive, and left a draft if it was `in_a_save`.
fn kill(user: &User, arguments: &str, delay: Duration, in_a_save: bool) -> bool {
    fs::remove_file(user.path("run.smc")).unwrap();
    let mut child = spawn(user, arguments);
    wait_until(&mut child, || user.path("run.smc").exists());
    sleep(delay);
    wait_until(&mut child, || !in_a_save || drafts(user) > 0);
    child.kill().unwrap();
    child.wait().unwrap().code().is_none() && (!in_a_save || drafts(user) > 0)
}

fn assert_survives_kills(arguments: &str) {
    let (user, arguments) = (User::new(), &format!("{arguments} --seed 1"));
    for name in ["nile.csv", "galaxy.csv"] {
        user.write(
            name,
            Vec::from_iter(user.read(name).lines().take(25)).join("\n"),
        );
    }
    let expected = without_time(user.json(&format!("{arguments} --backend cpu")));
    let started = Instant::now();
    assert!(spawn(&user, arguments).wait().unwrap().success());
    let (length, mut rng) = (started.elapsed(), Xoshiro256PlusPlus::seed_from_u64(1));
    for moment in 0..20 {
        let mut delay = length.mul_f64(rng.random());
        let has_hit = (0..100).any(|_| {
            let has_hit = kill(&user, arguments, delay, moment % 2 == 0);
            delay = delay.mul_f64(0.7);
            has_hit
        });
        assert!(has_hit, "moment {moment}");
        let resumed = user.json(&format!("{arguments} {SAVING}"));
        assert_eq!(without_time(resumed), expected, "moment {moment}");
        assert_eq!(drafts(&user), 0);
    }
}

#[test]
fn a_filter_survives_kills() {
    assert_survives_kills(FILTER);
}

#[test]
fn costly_smoothers_survive_kills() {
    let smooth = "smooth local-level nile.csv --particles 2000 --filter bootstrap";
    assert_survives_kills(&format!("{smooth} --method backward"));
    assert_survives_kills(&format!("{smooth} --method fixed-lag --lag 4"));
}

#[test]
fn a_sampler_survives_kills() {
    assert_survives_kills(SAMPLE);
}

#[test]
fn pmmh_survives_kills() {
    assert_survives_kills(&format!("{FIT} {CHAINS}"));
}

#[test]
fn particle_gibbs_survives_kills() {
    assert_survives_kills(&format!("{FIT} {CHAINS} --method gibbs"));
}

#[test]
fn costly_smc2_survives_kills() {
    assert_survives_kills(&format!("{FIT} --method smc2 --parameter-particles 16"));
}

#[test]
fn if2_survives_kills() {
    assert_survives_kills(&format!("{FIT} --method if2 --chains 2 --iterations 20"));
}

#[test]
fn costly_a_signal_saves_first_and_the_seed_is_kept() {
    for (arguments, signal, code) in [
        (
            "filter volatility brent.csv --log-returns --particles 2000 --method bootstrap",
            "-INT",
            130,
        ),
        (
            "filter volatility brent.csv --log-returns --particles 2000 --method bootstrap",
            "-TERM",
            143,
        ),
        (
            "sample logistic pima.csv --column diabetes --particles 1000",
            "-TERM",
            143,
        ),
        (&format!("{FIT} --chains 2 --iterations 500"), "-INT", 130),
        (&format!("{FIT} --chains 2 --iterations 500"), "-TERM", 143),
    ] {
        let user = User::new();
        let mut child = spawn(&user, arguments);
        wait_until(&mut child, || user.path("run.smc").exists());
        let sent = Command::new("kill")
            .args([signal, &child.id().to_string()])
            .status();
        assert!(sent.unwrap().success());
        let output = child.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{arguments}: {message}");
        assert_has(
            &message,
            &["saved in run.smc", "the same command resumes it"],
        );

        let output = user.succeeds(&format!("{arguments} {SAVING} --json"));
        assert_has(
            &String::from_utf8_lossy(&output.stderr),
            &["resuming run.smc after step"],
        );
        let resumed: Value = serde_json::from_slice(&output.stdout).unwrap();
        let undisturbed = user.json(&format!(
            "{arguments} --backend cpu --seed {}",
            resumed["seed"]
        ));
        assert_eq!(without_time(resumed), without_time(undisturbed));
    }
}

#[test]
fn a_signal_ends_a_command_that_waits_for_its_data() {
    let user = User::new();
    let mut command = user.command(&format!("filter local-level - {SAVING}"));
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the command has begun to read when it is written.
    let rows = "1120\n".repeat(100_000);
    let mut input = child.stdin.take().unwrap();
    input.write_all(rows.as_bytes()).unwrap();
    let sent = Command::new("kill").arg(child.id().to_string()).status();
    assert!(sent.unwrap().success());
    drop(input);
    assert_eq!(child.wait().unwrap().code(), None);
}

/// A limit on the size of files fails a write as a full disk does, once the results have grown.
#[test]
fn a_save_without_room_leaves_the_last_good_file() {
    let (user, arguments) = (
        User::new(),
        "filter volatility brent.csv --log-returns --particles 50 --method bootstrap --seed 1",
    );
    let script =
        format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {arguments} {SAVING} --checkpoint-every 0");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_smc")]);
    let output = shell.current_dir(user.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["run.smc", "cannot be saved", "too large"],
    );
    assert!(user.path("run.smc").exists() && drafts(&user) == 0);
    assert_eq!(
        without_time(user.json(&format!("{arguments} {SAVING}"))),
        without_time(user.json(&format!("{arguments} --backend cpu")))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_system_without_fsync_is_no_error_but_a_lost_write_is() {
    let (einval, eio, arguments) = ("22", "5", format!("{FILTER} {SAVING}"));
    for variable in ["MOCK_FOLDER_FSYNC", "MOCK_FILE_FSYNC"] {
        let user = crate::mocks::system().with(variable, einval);
        user.succeeds(&format!("{arguments} --checkpoint-every 0"));
        assert_has(
            &user.remarks(&arguments),
            &["resuming run.smc after step 100"],
        );
    }
    let user = crate::mocks::system().with("MOCK_FILE_FSYNC", eio);
    user.fails(&arguments, 1, &["cannot be saved"]);
}

#[test]
fn wrong_calls_are_refused() {
    let user = User::new();
    user.succeeds(&format!("{FILTER} {SAVING}"));
    for (options, code, message) in [
        ("--checkpoint ./nile.csv", 2, "would overwrite the data"),
        (
            "--checkpoint new.csv --out ./new.csv",
            2,
            "would overwrite the checkpoint",
        ),
        ("--checkpoint-every 5", 2, "--checkpoint"),
        ("--checkpoint run.smc --checkpoint-every -1", 2, "0 or more"),
        ("--checkpoint brent.csv", 1, "not a checkpoint"),
        ("--checkpoint missing/run.smc", 1, "cannot be written"),
        ("--checkpoint run.smc --set obs_sd=100", 1, "but 100 here"),
    ] {
        user.fails(&format!("{FILTER} {options}"), code, &[message]);
    }
    user.fails(
        "smooth local-level nile.csv --checkpoint run.smc",
        1,
        &["filter there", "smoother here"],
    );
}
