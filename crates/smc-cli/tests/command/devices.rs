//! `smc devices`, and runs on OpenCL.
#![cfg(target_os = "linux")]

use std::{fs, path::PathBuf};

use crate::support::{POCL, User, assert_has, estimates};

const NILE: &str = "filter local-level nile.csv --particles 2000 --method bootstrap --seed 1";
const LIST: &str = "config/smc/devices.json";

#[test]
fn without_opencl_the_list_is_empty_and_auto_takes_the_cpu() {
    let user = User::new();
    user.write("libOpenCL.so.1", "");
    let folder = user.path("");
    let user = user.with("LD_LIBRARY_PATH", folder);
    assert_eq!(user.json("devices"), serde_json::json!([]));
    assert_has(&user.remarks("devices"), &["could not be loaded"]);
    user.fails(
        &format!("{NILE} --backend opencl"),
        1,
        &["could not be loaded"],
    );
    user.fails("devices use gpu", 1, &["could not be loaded"]);
    let large = "filter local-level nile.csv --particles 400000 --method bootstrap --threads 1";
    assert_has(&user.text(large), &["cpu", "chosen by auto"]);
}

#[test]
fn the_cpu_backend_never_loads_opencl() {
    let Some(user) = User::with_platform(POCL) else {
        return;
    };
    user.succeeds("devices use pocl");
    let user = user.with("LD_DEBUG", "libs");
    assert!(user.remarks("devices").contains("libOpenCL"));
    assert!(
        !user
            .remarks(&format!("{NILE} --backend cpu"))
            .contains("libOpenCL")
    );
}

#[test]
fn the_list_describes_each_device() {
    let Some(user) = User::with_platform("rusticl") else {
        return;
    };
    let list = user.json("devices --all");
    let mut devices = list.as_array().unwrap().iter().enumerate();
    let (index, device) = devices
        .find(|(_, device)| device["platform"] == "rusticl")
        .unwrap();
    assert!(device["index"] == index && device["type"] == "cpu" && device["fp64"] == false);
    assert_eq!(device["name"], device["info"]["name"]);
    assert_has(&user.text("devices"), &["llvmpipe", "no f64, f32 inexact"]);
    assert_has(&user.text("devices --all"), &["max_work_group_size"]);
    user.fails(
        &format!("{NILE} --backend opencl:llvmpipe"),
        1,
        &["no double precision", "f32"],
    );
    user.fails(
        &format!("{NILE} --backend opencl:abacus"),
        1,
        &["`abacus`", "llvmpipe"],
    );
}

#[test]
fn a_saved_device_that_has_gone_gets_a_warning() {
    let Some(user) = User::with_platform("rusticl") else {
        return;
    };
    assert_has(&user.text("devices use llvmpipe"), &["llvmpipe"]);
    assert_has(&user.text("devices"), &["saved, choice 1"]);
    user.fails(NILE, 1, &["no double precision"]);
    user.fails("devices use cpu abacus", 1, &["`abacus`"]);

    let user = user.with("RUSTICL_ENABLE", "");
    let run = user.json(NILE);
    assert!(run["backend"].as_str().unwrap().starts_with("cpu"));
    assert_has(&run["warnings"].to_string(), &["llvmpipe", "has gone"]);
    assert_has(&user.remarks("devices"), &["llvmpipe", "has gone"]);

    user.write(LIST, "{");
    user.fails(NILE, 1, &["devices.json", "smc devices forget"]);
    user.succeeds("devices forget");
    assert_eq!(user.remarks(NILE), "");
}

#[test]
fn a_saved_device_gives_the_bits_of_the_cpu_and_fills_the_cache() {
    let Some(user) = User::with_platform(POCL) else {
        return;
    };
    let drivers_cache = user.path("pocl");
    let user = user.with("POCL_CACHE_DIR", &drivers_cache);
    user.succeeds("devices use pocl");
    let on_device = user.json(NILE);
    let folders = |path: PathBuf| path.read_dir().into_iter().flatten();
    let compilations = folders(drivers_cache)
        .flat_map(|prefix| folders(prefix.unwrap().path()))
        .count();
    assert!(on_device["backend"].as_str().unwrap().starts_with("opencl"));
    let user = user.with("SMC_BACKEND", "cpu");
    let on_cpu = user.json(NILE);
    assert!(on_cpu["backend"].as_str().unwrap().starts_with("cpu"));
    assert_eq!(estimates(&on_device), estimates(&on_cpu));
    let from_cache = user.json(&format!("{NILE} --backend opencl:POCL"));
    assert_eq!(from_cache["backend"], on_device["backend"]);
    assert_eq!(estimates(&from_cache), estimates(&on_cpu));

    let programs = || {
        fs::read_dir(user.path("cache/smc/programs"))
            .unwrap()
            .count()
    };
    let count = programs();
    assert!(count > 0);
    assert_eq!(compilations, count, "each program is compiled once");
    assert_has(
        &user.text("devices clear-cache"),
        &[&format!("removed {count} ")],
    );
    assert_eq!(programs(), 0);
}

#[test]
fn costly_fastest_times_the_devices() {
    let Some(user) = User::with_platform(POCL) else {
        return;
    };
    let times = user.json("devices fastest");
    let pocl = times
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["platform"] == POCL);
    assert!(pocl.unwrap()["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn costly_several_selectors_share_a_run_with_the_same_bits() {
    let Some(user) = User::with_platform("Portable") else {
        return;
    };
    let user = user.with("POCL_DEVICES", "pthread basic");
    let filter = "filter local-level nile.csv --particles 5001 --method bootstrap --seed 1";
    let shared = user.json(&format!("{filter} --backend opencl:portable,portable"));
    assert_has(
        shared["backend"].as_str().unwrap(),
        &["opencl (pthread", " + ", "opencl (basic"],
    );
    assert_eq!(
        estimates(&shared),
        estimates(&user.json(&format!("{filter} --backend cpu")))
    );
    user.fails(
        "check local-level nile.csv --backend opencl:0,1",
        2,
        &["one device"],
    );
}
