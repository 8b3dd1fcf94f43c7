//! Signals to a run that has something to save or deliver.

#![cfg(unix)]

use std::process::{Child, Command, Stdio};
use std::{fs, thread::sleep, time::Duration};

use signal_hook::consts::*;

use crate::support::{POCL, User, assert_has};

/// It would take minutes.
const FIT: &str = "fit local-level nile.csv --particles 32 --filter bootstrap --chains 1 --warmup 0 --iterations 100000";
const SAVING: &str = "--checkpoint run.smc --checkpoint-every 0";

/// Returns once the run has saved.
fn start(user: &User, mut command: Command) -> Child {
    let _ = fs::remove_file(user.path("run.smc"));
    let mut child = (command.stdout(Stdio::null()).stderr(Stdio::piped()))
        .spawn()
        .unwrap();
    wait_for_a_save(user, &mut child);
    child
}

fn wait_for_a_save(user: &User, child: &mut Child) {
    let last = fs::read(user.path("run.smc")).ok();
    while fs::read(user.path("run.smc")).ok() == last {
        assert_eq!(child.try_wait().unwrap(), None);
        sleep(Duration::from_millis(2));
    }
}

fn send(child: &Child, signals: &[i32]) {
    let kills = signals
        .iter()
        .map(|signal| format!("kill -{signal} {};", child.id()));
    let sent = Command::new("sh")
        .args(["-c", &String::from_iter(kills)])
        .status();
    assert!(sent.unwrap().success());
}

#[track_caller]
fn assert_saved(child: Child, signal: i32) {
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        output.status.code(),
        Some(128 + signal),
        "{}: {message}",
        output.status
    );
    assert_has(&message, &["saved in run.smc"]);
}

/// Each signal comes many times at once, as it comes twice from `timeout`.
fn assert_every_signal_saves(user: &User, arguments: &str) {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU] {
        let child = start(user, user.command(&format!("{arguments} {SAVING}")));
        send(&child, &[signal; 20]);
        assert_saved(child, signal);
    }
}

#[test]
fn every_signal_saves_on_the_cpu() {
    assert_every_signal_saves(&User::new(), &format!("{FIT} --backend cpu"));
}

#[test]
fn every_signal_saves_under_opencl() {
    if let Some(user) = User::with_platform(POCL) {
        assert_every_signal_saves(&user, &format!("{FIT} --backend opencl:portable"));
    }
}

/// `auto` lists the devices only after the handlers are in place.
#[test]
fn every_signal_saves_after_auto_has_looked_for_a_gpu() {
    if let Some(user) = User::with_platform(POCL) {
        let large = FIT.replace("--particles 32", "--particles 4096 --threads 1");
        assert_every_signal_saves(&user, &large);
    }
}

#[test]
fn costly_a_run_under_nohup_outlives_its_terminal() {
    let user = User::with_platform(POCL).map_or_else(
        || User::new().with("SMC_BACKEND", "cpu"),
        |user| user.with("SMC_BACKEND", "opencl:portable"),
    );
    let mut child = start(
        &user,
        user.after_shell("trap '' HUP", &format!("{FIT} {SAVING}")),
    );
    send(&child, &[SIGHUP]);
    (0..3).for_each(|_| wait_for_a_save(&user, &mut child));
    send(&child, &[SIGTERM]);
    assert_saved(child, SIGTERM);
}

#[test]
fn a_later_ctrl_c_ends_a_run_that_cannot_finish() {
    // The results wait for a reader of this pipe, and none comes.
    let user = User::new();
    let arguments = format!("{FIT} {SAVING} --backend cpu --out pipe");
    let mut child = start(&user, user.after_shell("mkfifo pipe", &arguments));
    while child.try_wait().unwrap().is_none() {
        send(&child, &[SIGINT]);
        sleep(Duration::from_millis(100));
    }
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(!String::from_utf8_lossy(&output.stderr).contains("saved in"));
}
