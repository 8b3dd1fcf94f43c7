//! Libraries that stand between the command and its system, built with the linker's C compiler.

#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{POCL, User};

fn build(user: &User, name: &str, options: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/mocks");
    let library = user.path(&format!("{name}.so"));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library);
    compiler.arg(folder.join(format!("{name}.c"))).args(options);
    assert!(compiler.status().unwrap().success());
    library
}

/// A user whose system is as `system.c` makes it.
pub fn system() -> User {
    let user = User::new();
    let library = build(&user, "system", &["-ldl"]);
    user.with("LD_PRELOAD", library)
}

/// A user whose PoCL is as `driver.c` makes it, unless this machine lacks PoCL.
pub fn driver() -> Option<User> {
    let user = User::with_platform(POCL)?;
    // The loader's library supplies the functions that the mock leaves alone.
    let library = build(
        &user,
        "driver",
        &["-ldl", "-Wl,--no-as-needed", "-l:libOpenCL.so.1"],
    );
    Some(user.with("OPENCL_DYLIB_PATH", library))
}
