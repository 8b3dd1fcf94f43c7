//! The command under `mpirun`.

#![cfg(feature = "mpi")]

use std::process::{Command, Output, Stdio};
use std::{thread, time::Duration};

use serde_json::Value;

use crate::support::{POCL, User, assert_has};

const FILTER: &str =
    "filter volatility brent.csv --log-returns --particles 5001 --method bootstrap";
const RUNS: [&str; 4] = [
    FILTER,
    "sample mixture galaxy.csv --set components=2 --set scale=0.001 --particles 2100 --move mala",
    "fit local-level nile.csv --particles 32 --filter bootstrap --chains 5 --warmup 100 --iterations 200",
    "fit local-level nile.csv --method smc2 --filter bootstrap --parameter-particles 101",
];

/// Each group of ranks has its own arguments.
fn launcher(user: &User, groups: &[(usize, &str)]) -> Command {
    let (mut launcher, command) = (Command::new("mpirun"), user.command(""));
    launcher
        .args("--allow-run-as-root --oversubscribe --timeout 300 --mca btl self,vader".split(' '));
    // Other tests want the cores too.
    launcher.args("--bind-to none --mca mpi_yield_when_idle 1".split(' '));
    for (index, (count, arguments)) in groups.iter().enumerate() {
        launcher
            .args((index > 0).then_some(":"))
            .args(["-n", &count.to_string()]);
        launcher
            .arg(command.get_program())
            .args(arguments.split_whitespace());
    }
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    launcher
        .envs(variables)
        .current_dir(user.path(""))
        .stdin(Stdio::null());
    launcher
}

fn remarks(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
fn json_on(user: &User, ranks: usize, arguments: &str) -> (Value, String) {
    let output = launcher(user, &[(ranks, &format!("{arguments} --json"))])
        .output()
        .unwrap();
    assert!(output.status.success(), "{arguments}: {}", remarks(&output));
    (
        serde_json::from_slice(&output.stdout).unwrap(),
        remarks(&output),
    )
}

fn results(mut run: Value) -> Value {
    assert!(run["seconds"].take().is_f64() && run["backend"].take().is_string());
    run
}

#[test]
fn ranks_run_an_own_model_and_draw_one_picture() {
    let (user, call) = (
        User::of_example("dam"),
        "filter nile.csv --particles 3000 --method bootstrap --seed 1",
    );
    let (run, remarks) = json_on(&user, 2, &format!("{call} --plot /dev/stderr"));
    assert_has(run["backend"].as_str().unwrap(), &["on 2 ranks"]);
    assert_eq!(results(run), results(user.json(call)));
    assert_eq!(remarks.matches("</svg>").count(), 1);
}

#[test]
fn costly_ranks_agree_on_a_seed_and_only_the_first_prints_and_writes() {
    let user = User::new();
    for arguments in [
        FILTER,
        "smooth local-level nile.csv --particles 3000 --filter bootstrap --method backward",
    ] {
        let (run, _) = json_on(&user, 3, &format!("{arguments} --out /dev/stderr"));
        assert_has(run["backend"].as_str().unwrap(), &["cpu", "× 3 on 3 ranks"]);
        let alone = user.json(&format!("{arguments} --seed {}", run["seed"]));
        assert_eq!(results(run), results(alone));
    }
    let (_, tables) = json_on(&user, 3, &format!("{FILTER} --out /dev/stderr"));
    assert_eq!(tables.matches("step,").count(), 1);
    assert!(json_on(&user, 2, "simulate sir --steps 3").0["seed"].is_u64());
}

#[test]
fn costly_the_ranks_on_a_machine_take_a_device_each() {
    let Some(user) = User::with_platform(POCL) else {
        return;
    };
    // These two devices have different names.
    let user = user.with("POCL_DEVICES", "basic pthread");
    let call =
        "filter local-level nile.csv --particles 100 --replicates 2 --method bootstrap --seed 1";
    let alone = results(user.json(&format!("{call} --backend cpu")));
    user.succeeds("devices use 0 1");
    for backend in ["--backend opencl:portable", ""] {
        let (run, _) = json_on(&user, 2, &format!("{call} {backend}"));
        assert_has(run["backend"].as_str().unwrap(), &[") + opencl ("]);
        assert_eq!(results(run), alone);
    }
}

#[test]
fn the_manuals_launch_uses_every_core() {
    let manual = include_str!("../../../../docs/reference/clusters.md");
    let mut launches = manual.lines().filter(|line| line.starts_with("mpirun "));
    assert!(launches.clone().count() > 0 && launches.all(|line| line.contains("--bind-to none")));
    let cores = thread::available_parallelism().unwrap().get();
    for ranks in [1, 2] {
        let (run, _) = json_on(&User::new(), ranks, FILTER);
        let threads = format!(" {} thread", (cores / ranks).max(1));
        assert_has(run["backend"].as_str().unwrap(), &[&threads]);
    }
}

#[test]
fn costly_a_run_killed_on_two_ranks_resumes_on_three() {
    for arguments in RUNS {
        let (user, arguments) = (User::new(), format!("{arguments} --seed 1 --backend cpu"));
        let saving = format!("{arguments} --checkpoint run.smc");
        let mut job = launcher(&user, &[(2, &format!("{saving} --checkpoint-every 0"))]);
        let mut job = job
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !user.path("run.smc").exists() {
            assert!(job.try_wait().unwrap().is_none(), "{arguments}");
            thread::sleep(Duration::from_millis(5));
        }
        let ranks = ["-KILL", "-P", &job.id().to_string()];
        assert!(
            Command::new("pkill")
                .args(ranks)
                .status()
                .unwrap()
                .success()
        );
        assert!(!job.wait().unwrap().success(), "{arguments}");

        let (resumed, remarks) = json_on(&user, 3, &saving);
        assert_eq!(remarks.matches("resuming run.smc").count(), 1, "{remarks}");
        assert_eq!(results(resumed), results(user.json(&arguments)));
    }
}

#[test]
fn an_error_on_any_rank_is_printed_once_and_ends_them_all() {
    let user = User::new();
    let absent = FILTER.replace("brent", "absent");
    for (groups, code, message) in [
        ([(2, FILTER), (1, &absent)], 1, "error: rank 2: absent.csv"),
        ([(1, &absent), (2, FILTER)], 1, "error: absent.csv"),
        (
            [(1, "filter --what"), (2, "filter --what")],
            2,
            "error: unexpected argument",
        ),
    ] {
        let output = launcher(&user, &groups).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{}", remarks(&output));
        assert_eq!(
            remarks(&output).matches(message).count(),
            1,
            "{}",
            remarks(&output)
        );
        assert!(output.stdout.is_empty());
    }
}
