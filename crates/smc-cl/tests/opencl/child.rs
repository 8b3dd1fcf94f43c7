//! Runs a test in a process of its own. The root package's tests use this file too.

use std::ffi::OsStr;
use std::process::{Child, Command, Stdio};

pub fn is_child() -> bool {
    std::env::var_os("SMC_TEST_CHILD").is_some()
}

/// Starts the calling test again, alone in a new process with these variables.
pub fn spawn(variables: &[(&str, impl AsRef<OsStr>)]) -> Child {
    let thread = std::thread::current();
    Command::new(std::env::current_exe().unwrap())
        .args(["--include-ignored", "--exact", thread.name().unwrap()])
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
