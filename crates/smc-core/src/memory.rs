//! The host's memory budget.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

/// How the place starts in every [`Error::Memory`] of the host's.
pub const HOST: &str = "host memory";

/// What a check leaves for allocations no larger than this, which go unchecked because asking the
/// system would cost more than using them.
const SPARE: u128 = 1 << 24;

/// The bytes of all this process's [`Reservation`]s.
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// Memory that has been checked, and that later checks count as taken. The system counts it only
/// once it has been written to.
#[derive(Debug, Default)]
pub struct Reservation(u64);

impl Reservation {
    pub fn new(bytes: u128) -> Result<Self> {
        let mut reservation = Self::default();
        reservation.grow(bytes)?;
        Ok(reservation)
    }

    pub fn grow(&mut self, bytes: u128) -> Result<()> {
        check_host(bytes)?;
        RESERVED.fetch_add(bytes as u64, Relaxed);
        self.0 += bytes as u64;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, Relaxed);
    }
}

/// Refuses an allocation that the machine, the process's control group or its own limits have no
/// room for.
pub fn check_host(bytes: u128) -> Result<()> {
    check_machine(bytes)?;
    check_address_space(HOST, bytes)
}

/// The part of [`check_host`] that applies to memory which may never be written to.
pub fn check_address_space(place: &str, bytes: u128) -> Result<()> {
    if bytes <= SPARE || can_allocate(bytes + SPARE) {
        return Ok(());
    }
    let (mut fits, mut fails) = (0, bytes);
    while fails - fits > 1 << 20 {
        let middle = fits.midpoint(fails);
        match can_allocate(middle + SPARE) {
            true => fits = middle,
            false => fails = middle,
        }
    }
    let place = format!("{place} under this process's limit (`ulimit`)");
    Error::check_memory(&place, bytes, fits)
}

/// The part of [`check_host`] that applies to several processes' memory together.
pub fn check_machine(bytes: u128) -> Result<()> {
    if bytes <= SPARE || !sysinfo::IS_SUPPORTED_SYSTEM {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory();
    let pid = Pid::from_u32(std::process::id());
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    let process = system.process(pid);
    // A container may see its own group as the root. Cached files make way, so they do not count.
    let groups = [
        process.and_then(Process::cgroup_limits),
        system.cgroup_limits(),
    ];
    let in_group = (groups.into_iter().flatten())
        .filter(|limits| limits.total_memory < system.total_memory())
        .map(|limits| limits.total_memory.saturating_sub(limits.rss))
        .min();
    let (place, free) = match in_group.filter(|&free| free < system.available_memory()) {
        Some(free) => (format!("{HOST} in this job's control group"), free),
        None => (HOST.to_owned(), system.available_memory()),
    };
    let unwritten = (RESERVED.load(Relaxed)).saturating_sub(process.map_or(0, Process::memory));
    let available = u128::from(free.saturating_sub(unwritten)).saturating_sub(SPARE);
    Error::check_memory(&place, bytes, available)
}

/// Asks for address space and gives it back unused. This meets `ulimit -v` and `-d`, a Windows
/// job's limit and a system that does not overcommit.
fn can_allocate(bytes: u128) -> bool {
    // Linux refuses any one piece that is larger than the machine's memory.
    let pieces = bytes.div_ceil(1 << 29);
    let reserve = |_| {
        let mut piece = Vec::<u8>::new();
        piece
            .try_reserve_exact((bytes / pieces) as usize)
            .map(|()| piece)
    };
    // The compiler may otherwise remove the allocations, and take them to have succeeded.
    black_box(
        (0..pieces)
            .map(reserve)
            .collect::<std::result::Result<Vec<_>, _>>(),
    )
    .is_ok()
}
