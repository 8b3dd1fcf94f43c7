//! Devices that fall short, and drivers with habits of their own.

#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::mocks;
use crate::support::{POCL, User, assert_has, estimates};

/// Just large enough that `auto` takes a GPU.
const LARGE: &str = "local-level nile.csv --particles 200000 --threads 1 --seed 1";
const SMALL: &str = "filter local-level nile.csv --particles 100 --method bootstrap --seed 1";
/// `CL_DEVICE_TYPE_GPU`.
const GPU: &str = "4";

fn gpu_with(variable: &'static str, value: &str) -> Option<User> {
    Some(
        mocks::driver()?
            .with("MOCK_TYPE", GPU)
            .with(variable, value),
    )
}

/// Also checks that the result is the CPU's own.
#[track_caller]
fn assert_falls_back(user: &User, arguments: &str, cause: &str) {
    let [mut auto, mut cpu] =
        ["auto", "cpu"].map(|name| user.json(&format!("{arguments} --backend {name}")));
    let warning = auto["warnings"].as_array_mut().unwrap().pop().unwrap();
    assert_has(warning.as_str().unwrap(), &["auto took the CPU", cause]);
    cpu["seconds"] = auto["seconds"].clone();
    assert_eq!(auto, cpu);
}

#[test]
fn auto_takes_the_cpu_and_says_why_where_a_named_device_is_an_error() {
    for (variable, value, cause) in [
        ("MOCK_MEMORY", "1000000", "GiB of memory on"),
        (
            "MOCK_LANGUAGE",
            "OpenCL C 1.1 Mesa",
            "OpenCL C 1.1, but smc needs 1.2",
        ),
        (
            "MOCK_GROUP_SIZE",
            "64",
            "work-groups hold 64 items, but smc needs 128",
        ),
        ("MOCK_DOUBLE_CONFIG", "0", "no double precision"),
        ("MOCK_BUILD_ERROR", "-11", "CL_BUILD_PROGRAM_FAILURE"),
    ] {
        let Some(user) = gpu_with(variable, value) else {
            return;
        };
        assert_falls_back(&user, &format!("filter {LARGE} --method bootstrap"), cause);
        user.fails(
            &format!("filter {LARGE} --method bootstrap --backend opencl"),
            1,
            &[cause],
        );
    }
}

/// These runs allocate on the device, and fail only as they compile.
#[test]
fn costly_every_algorithm_begins_again_on_the_cpu() {
    let Some(user) = gpu_with("MOCK_BUILD_ERROR", "-11") else {
        return;
    };
    user.write("few.csv", "y\n1\n2\n9\n");
    let filters = "local-level nile.csv --particles 1024 --threads 1 --seed 1";
    for arguments in [
        format!("filter {filters} --method bootstrap --replicates 200"),
        format!("filter {filters} --method bootstrap --replicates 200 --checkpoint run.smc"),
        format!("smooth {filters} --filter bootstrap --replicates 200 --method fixed-lag --lag 2"),
        format!("fit {filters} --filter bootstrap --method if2 --chains 4 --iterations 50"),
        "sample mixture few.csv --set components=2 --particles 600000 --threads 1 --seed 1".into(),
    ] {
        assert_falls_back(&user, &arguments, "CL_BUILD_PROGRAM_FAILURE");
    }
}

#[test]
fn costly_auto_takes_the_cpu_when_memory_runs_out_after_the_particles_have_fitted() {
    let Some(user) = gpu_with("MOCK_MEMORY", "20000000") else {
        return;
    };
    assert_falls_back(
        &user,
        &format!("smooth {LARGE} --filter bootstrap --method fixed-lag --lag 10"),
        "history",
    );
    // Drivers allocate at the first launch, when another program may hold the memory.
    let user = user.with("MOCK_LAUNCH_ERROR", "-4");
    assert_falls_back(
        &user,
        &format!("filter {LARGE} --method bootstrap"),
        "memory ran out",
    );
}

fn assert_runs_as_the_cpu(user: &User, arguments: &str) -> Value {
    let run = user.json(&format!("{arguments} --backend opencl:portable"));
    assert_eq!(
        estimates(&run),
        estimates(&user.json(&format!("{arguments} --backend cpu")))
    );
    run
}

#[test]
fn costly_work_groups_of_128_are_enough_and_a_kernels_own_limit_is_named() {
    let Some(user) = mocks::driver() else { return };
    let user = user.with("POCL_MAX_WORK_GROUP_SIZE", "128");
    assert_runs_as_the_cpu(&user, SMALL);
    let user = user.with("MOCK_LAUNCH_ERROR", "-54");
    user.fails(
        &format!("{SMALL} --backend opencl"),
        1,
        &["needs work-groups of 128 items"],
    );
}

#[test]
fn only_nvidias_own_platform_gets_its_instructions_and_options() {
    let Some(user) = mocks::driver() else { return };
    assert_runs_as_the_cpu(&user.with("MOCK_COMPUTE_CAPABILITY", "9"), SMALL);
}

#[test]
fn costly_build_options_from_the_environment_are_owned_up_to_and_poison_no_cache() {
    let Some(user) = User::with_platform(POCL) else {
        return;
    };
    let user = user.with("POCL_EXTRA_BUILD_FLAGS", "-cl-fast-relaxed-math");
    let relaxed = user.json(&format!("{SMALL} --backend opencl:portable"));
    assert_eq!(relaxed["bit_identical"], false);
    let user = user.with("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable");
    let exact = assert_runs_as_the_cpu(&user, SMALL);
    assert_eq!(exact["bit_identical"], true);
    assert_ne!(estimates(&relaxed), estimates(&exact));
}

#[test]
fn costly_every_schedule_is_cut_into_short_launches_with_the_same_bits() {
    let sir = "filter sir days.csv --set population=763 --set beta=2 --set gamma=0.5 --set rho=0.8 --seed 1 --method bootstrap";
    let many = "filter local-level two.csv --seed 1 --method bootstrap --particles 1400000 --ess-threshold 1";
    for (arguments, kernels, all_groups) in [
        (
            format!("{sir} --particles 614400"),
            &["pass_tiles"][..],
            600,
        ),
        (
            format!("{sir} --particles 100 --replicates 600"),
            &["pass_whole"],
            600,
        ),
        (
            format!("{many} --resample multinomial --quantiles 0.5"),
            &[
                "pass_tiles",
                "scan_within_tiles",
                "find_parents",
                "collect_candidates",
            ],
            1368,
        ),
    ] {
        let Some(user) = mocks::driver() else { return };
        user.write("days.csv", "in_bed\n3\n8\n");
        user.write("two.csv", "flow\n1120\n1160\n");
        let user = user
            .with("MOCK_COMPUTE_UNITS", "1")
            .with("MOCK_LOG", "launches");
        let run = assert_runs_as_the_cpu(&user, &arguments);
        let on_cpu = user.json(&format!("{arguments} --backend cpu"));
        assert_eq!(run["quantiles"], on_cpu["quantiles"]);
        let log = user.read("launches");
        for kernel in kernels {
            let launches = log.lines().filter_map(|line| line.strip_prefix(kernel));
            let groups = Vec::from_iter(launches.map(|count| count.trim().parse().unwrap()));
            let is_cut = |&count: &usize| count < all_groups;
            assert!(groups.iter().any(is_cut), "{kernel}: {groups:?}");
        }
    }
}
