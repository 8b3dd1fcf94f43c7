//! Hand-written kernels as initialisers, moves, monitors and paths.

use smc_core::{Initialize, Monitor, Move, Path, Result, Scratch};

use super::{KernelCall, KernelChoice, Layout, StateCL};
use crate::WorkSize;

const OUTCOME: Scratch = Scratch::Outcome {
    weighs: true,
    accepts: true,
};

pub struct Initializing;
pub struct Moving;
pub struct Monitoring;
pub struct Integrating<'a>(Box<dyn FnMut(usize) -> f64 + 'a>);

/// A kernel that draws the first states, and may call `smc_add_log_weight`.
pub type InitializeCL<'a, L = usize> = KernelCall<'a, Initializing, L>;
/// A kernel that changes states, and may call `smc_add_log_weight` and `smc_accept`.
pub type MoveCL<'a, L = usize> = KernelCall<'a, Moving, L>;
/// A kernel that calls `smc_record` for each of a monitor's columns.
pub type MonitorEvalCL<'a, L = usize> = KernelCall<'a, Monitoring, L>;
/// A kernel that calls `smc_record(p, 0, integrand)`.
pub type PathEvalCL<'a, L = usize> = KernelCall<'a, Integrating<'a>, L>;

impl<'a, L: Layout> InitializeCL<'a, L> {
    /// The initialiser that runs `kernel`.
    pub fn new(kernel: impl KernelChoice + 'a) -> Self {
        Self::with_role(Initializing, kernel)
    }
}

impl<L: Layout> Initialize<StateCL<L>> for InitializeCL<'_, L> {
    fn initialize(&mut self, state: &mut StateCL<L>) -> Result<()> {
        self.run(0, state, OUTCOME)
    }
}

impl<'a, L: Layout> MoveCL<'a, L> {
    /// The move that runs `kernel`.
    pub fn new(kernel: impl KernelChoice + 'a) -> Self {
        Self::with_role(Moving, kernel)
    }

    /// Times the kernel of `iteration` at each candidate work-group size, and keeps the quickest.
    ///
    /// It works on a copy of the states and calls no hook, but the kernel does get its real extra
    /// arguments.
    pub fn tune(&mut self, iteration: usize, state: &mut StateCL<L>) -> Result<WorkSize> {
        self.tune_for(iteration, state, OUTCOME)
    }
}

impl<L: Layout> Move<StateCL<L>> for MoveCL<'_, L> {
    fn apply(&mut self, iteration: usize, state: &mut StateCL<L>) -> Result<()> {
        self.run(iteration, state, OUTCOME)
    }
}

impl<'a, L: Layout> MonitorEvalCL<'a, L> {
    /// The monitor that runs `kernel`.
    pub fn new(kernel: impl KernelChoice + 'a) -> Self {
        Self::with_role(Monitoring, kernel)
    }
}

impl<L: Layout> Monitor<StateCL<L>> for MonitorEvalCL<'_, L> {
    fn evaluate(&mut self, iteration: usize, columns: usize, state: &mut StateCL<L>) -> Result<()> {
        self.run(iteration, state, Scratch::Summaries(columns))
    }
}

impl<'a, L: Layout> PathEvalCL<'a, L> {
    /// The path whose integrand is `kernel`, and whose position at an iteration is `position`.
    pub fn new(kernel: impl KernelChoice + 'a, position: impl FnMut(usize) -> f64 + 'a) -> Self {
        Self::with_role(Integrating(Box::new(position)), kernel)
    }
}

impl<L: Layout> Path<StateCL<L>> for PathEvalCL<'_, L> {
    fn position(&mut self, iteration: usize) -> f64 {
        self.role.0(iteration)
    }

    fn evaluate(&mut self, iteration: usize, state: &mut StateCL<L>) -> Result<()> {
        self.run(iteration, state, Scratch::Summaries(1))
    }
}
