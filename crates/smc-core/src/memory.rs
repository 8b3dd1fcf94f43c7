//! The host's memory budget.

use sysinfo::System;

use crate::{Error, Result};

/// Asking the system costs more than a small run does.
const ALWAYS_FITS: u128 = 1 << 26;

/// Refuses an allocation that the host, or the process's control group, has no room for.
pub fn check_host(bytes: u128) -> Result<()> {
    if bytes <= ALWAYS_FITS || !sysinfo::IS_SUPPORTED_SYSTEM {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    let group = system.cgroup_limits().map_or(u64::MAX, |limits| {
        limits.total_memory.saturating_sub(limits.rss)
    });
    Error::check_memory(
        "host memory",
        bytes,
        system.available_memory().min(group).into(),
    )
}
