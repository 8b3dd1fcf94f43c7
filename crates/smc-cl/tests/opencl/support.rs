//! Finding a device or saying that there is none, and running a test in a process of its own.

use std::fmt::{Debug, Display};
use std::process::{Child, Command, Stdio};
use std::{ffi::OsStr, io::Write};

use smc_cl::{Device, Manager};
use smc_core::{Precision, Result};

/// Fails the test where OpenCL is required, and otherwise says that it was skipped.
pub fn skip(reason: impl Display) {
    let required = std::env::var_os("SMC_REQUIRE_OPENCL").is_some();
    assert!(!required, "SMC_REQUIRE_OPENCL is set, but {reason}");
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The harness captures `eprintln!`, but not this.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {reason}");
}

pub fn device() -> Option<Device> {
    Device::best(Precision::F32).map_err(skip).ok()
}

pub fn manager() -> Option<Manager> {
    Some(Manager::with_cache(&device()?, None).unwrap())
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// The environment in which rusticl offers its device without doubles.
pub const RUSTICL: (&str, &str) = ("RUSTICL_ENABLE", "llvmpipe");
/// The environment in which PoCL offers two devices with one name.
pub const TWO_POCL_DEVICES: (&str, &str) = ("POCL_DEVICES", "pthread pthread");

pub fn device_of(platform: &str) -> Option<Device> {
    Device::select(platform).map_err(skip).ok()
}

pub fn is_child() -> bool {
    std::env::var_os("SMC_TEST_CHILD").is_some()
}

/// Starts the calling test again, alone in a new process with these variables.
pub fn spawn(variables: &[(&str, impl AsRef<OsStr>)]) -> Child {
    let thread = std::thread::current();
    Command::new(std::env::current_exe().unwrap())
        .args(["--exact", thread.name().unwrap()])
        .env("SMC_TEST_CHILD", "1")
        .envs(variables.iter().map(|(name, value)| (name, value)))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

pub fn assert_passes(child: Child) {
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let passed = output.status.success() && text.contains("1 passed");
    assert!(passed, "{}: {text}", output.status);
}

/// Runs `body` in a new process, since OpenCL reads its environment once.
pub fn in_child(variables: &[(&str, impl AsRef<OsStr>)], body: impl FnOnce()) {
    if is_child() {
        body()
    } else {
        assert_passes(spawn(variables))
    }
}
