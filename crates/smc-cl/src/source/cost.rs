//! Rough counts of a program's operations.

use std::iter::Sum;
use std::ops::Add;

use smc_core::graph::{LoopId, MAX_RUN_TIME_COUNT, Op, Program, Value};

/// A guess at a loop that has no useful limit.
const TYPICAL_ITERATIONS: u32 = 8;

/// The two counts are equal unless a loop's length is found only as it runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub least: usize,
    pub typical: usize,
}

impl Cost {
    pub const fn fixed(operations: usize) -> Self {
        Self {
            least: operations,
            typical: operations,
        }
    }

    /// Of computing one node, as often as its loops run.
    pub(super) fn of(program: &Program, value: Value) -> Self {
        Self::iterations(program, program.node(value).scope)
    }

    /// How often a scope runs: known for a loop that never ends early, and at most its limit for
    /// one that all particles leave together, if that limit says anything.
    fn iterations(program: &Program, scope: Option<LoopId>) -> Self {
        let Some(body) = scope.map(|id| program.body(id)) else {
            return Self::fixed(1);
        };
        let again = program.node(body.again);
        let (least, typical) = match again.op {
            Op::Constant(_) => (body.limit, body.limit),
            _ if !again.varying && body.limit < MAX_RUN_TIME_COUNT => (1, body.limit),
            _ => (1, TYPICAL_ITERATIONS),
        };
        let outer = Self::iterations(program, body.parent);
        Self {
            least: outer.least.saturating_mul(least as usize),
            typical: outer.typical.saturating_mul(typical as usize),
        }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            least: self.least.saturating_add(other.least),
            typical: self.typical.saturating_add(other.typical),
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::fixed(0), Self::add)
    }
}
