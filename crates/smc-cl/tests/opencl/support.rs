//! Finding a device or saying that there is none.

use std::fmt::{Debug, Display};
use std::io::Write;

use smc_cl::{Device, Manager};
use smc_core::{Precision, Result};

pub use crate::child::*;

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
