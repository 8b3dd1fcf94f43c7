//! Runs that exceed a limit on memory.

#![cfg(target_os = "linux")]

use std::fs;

use crate::mocks;
use crate::support::{POCL, User, assert_has};

const MIB: usize = 1 << 20;
const FILTER: &str = "filter local-level two.csv --threads 2 --method bootstrap";

fn with_data(user: User) -> User {
    user.write("two.csv", "flow\n1120\n1160\n");
    user
}

/// A user in a group without a limit of its own, below one with 300 MiB, as under Slurm.
fn in_control_group(version: u32) -> User {
    let (user, limit) = (with_data(mocks::system()), (300 * MIB).to_string());
    let (line, folder, [most, used], no_limit, resident) = match version {
        1 => (
            "4:memory:",
            "/memory",
            ["limit_in_bytes", "usage_in_bytes"],
            "9223372036854771712",
            "total_rss",
        ),
        _ => ("0::", "", ["max", "current"], "max", "anon"),
    };
    user.write("cgroup", format!("{line}/job/task\n"));
    for (group, group_limit) in [("", no_limit), ("/job", &limit), ("/job/task", no_limit)] {
        let group = format!("sys/fs/cgroup{folder}{group}");
        fs::create_dir_all(user.path(&group)).unwrap();
        user.write(&format!("{group}/memory.{most}"), group_limit);
        // Nearly all that is in use is cached files.
        user.write(&format!("{group}/memory.{used}"), &limit);
        user.write(
            &format!("{group}/memory.stat"),
            format!("{resident} {MIB}\n"),
        );
    }
    let root = user.path("");
    user.with("MOCK_ROOT", root)
}

#[test]
fn a_control_groups_limit_is_seen() {
    for version in [1, 2] {
        let user = in_control_group(version).with("SMC_BACKEND", "cpu");
        user.succeeds(&format!("{FILTER} --particles 4000000"));
        user.fails(
            &format!("{FILTER} --particles 10000000"),
            1,
            &["control group"],
        );
    }
}

#[test]
fn memory_that_is_yet_to_be_written_counts() {
    // The particles take 170 MiB, and so do the forecast's.
    let user = in_control_group(2).with("SMC_BACKEND", "cpu");
    let arguments = format!("{FILTER} --particles 4000000 --forecast 1 --checkpoint run.smc");
    user.fails(&arguments, 1, &["control group"]);
    assert!(
        !user.path("run.smc").exists(),
        "it was refused only after the last row"
    );
}

#[test]
fn the_json_of_a_long_forecast_counts() {
    let user = in_control_group(2).with("SMC_BACKEND", "cpu");
    let arguments = format!("{FILTER} --particles 1 --forecast 400000 --json");
    user.fails(&arguments, 1, &["control group"]);
}

#[test]
fn a_cpu_device_is_held_to_the_hosts_limits() {
    if User::with_platform(POCL).is_some() {
        let arguments = format!("{FILTER} --particles 10000000 --backend opencl:portable");
        in_control_group(2).fails(&arguments, 1, &["control group"]);
    }
}

#[test]
fn ulimit_is_seen() {
    let user = with_data(User::new().with("SMC_BACKEND", "cpu"));
    for limit in ["-v", "-d"] {
        for (arguments, code) in [
            (format!("{FILTER} --particles 3000000"), 0),
            (format!("{FILTER} --particles 20000000"), 1),
            (
                "smooth local-level nile.csv --particles 1000000 --method fixed-lag --filter bootstrap --lag 90 --threads 2".into(),
                1,
            ),
            (
                "fit local-level nile.csv --iterations 1000000 --threads 2".into(),
                1,
            ),
        ] {
            let mut shell = user.after_shell(&format!("ulimit {limit} 500000"), &arguments);
            let output = shell.output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert_eq!(output.status.code(), Some(code), "{arguments}: {message}");
            assert_eq!(
                message.contains("GiB of host memory"),
                code == 1,
                "{message}"
            );
        }
    }
}

#[test]
fn drivers_are_not_loaded_where_ulimit_would_crash_them() {
    let user = User::new();
    let large =
        "filter local-level nile.csv --particles 200000 --threads 1 --method bootstrap --backend";
    for (backend, code) in [("auto", 0), ("opencl", 1)] {
        let mut shell = user.after_shell("ulimit -v 400000", &format!("{large} {backend}"));
        let output = shell.output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert_has(
            &String::from_utf8_lossy(&output.stderr),
            &["address space for OpenCL"],
        );
    }
}

#[test]
fn threads_that_cannot_start_are_an_error() {
    let user = User::new().with("RAYON_NUM_THREADS", "1000");
    let mut shell = user.after_shell(
        "ulimit -d 200000",
        "filter local-level nile.csv --method bootstrap --particles 100000",
    );
    let output = shell.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["threads cannot be started"],
    );
}

#[test]
fn results_that_could_never_fit_are_refused_before_any_work() {
    // Any work would fail on this row, with another message.
    let user = in_control_group(2).with("SMC_BACKEND", "cpu");
    user.write("far.csv", "flow\n1120\n1e200\n");
    for (arguments, size) in [
        (
            "filter local-level far.csv --method bootstrap --particles 100000",
            "--forecast 2000000000",
        ),
        (
            "filter local-level far.csv --method twisted --particles 100000",
            "--forecast 5000000",
        ),
        (
            "fit local-level far.csv --method gibbs",
            "--chains 4194304 --iterations 16777216",
        ),
        (
            "fit local-level far.csv",
            "--chains 4194304 --iterations 16777216",
        ),
    ] {
        let model = "--no-fill-check --set initial_mean=0 --set initial_sd=1 --set obs_sd=1";
        user.fails(
            &format!("{arguments} {model} {size}"),
            1,
            &["GiB of host memory"],
        );
    }
}
