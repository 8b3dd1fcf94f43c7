//! Finding a device, or saying that there is none.

use std::fmt::{Debug, Display};
use std::io::Write;

use smc_cl::{Device, Manager};
use smc_core::{Precision, Result};

/// Fails the test where OpenCL is required, and otherwise says that it was skipped.
pub fn skip(reason: impl Display) {
    let required = std::env::var_os("SMC_REQUIRE_OPENCL").is_some();
    assert!(!required, "SMC_REQUIRE_OPENCL is set, but {reason}");
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // The harness captures `eprintln!`, but not this.
    writeln!(std::io::stderr(), "SKIPPED {test}: {reason}").unwrap();
}

pub fn device() -> Option<Device> {
    Device::best(Precision::F32).map_err(skip).ok()
}

pub fn manager() -> Option<Manager> {
    Some(Manager::new(&device()?).unwrap())
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}
