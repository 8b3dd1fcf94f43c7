//! Rough counts of a program's operations.

use std::iter::Sum;
use std::ops::Add;

use super::{LoopId, MAX_RUN_TIME_COUNT, Op, Program, Value};

/// A guess at a loop that has no useful limit.
const TYPICAL_ITERATIONS: u32 = 8;
/// A map that costs more than this outweighs a second trip through memory, and is worth spreading
/// more finely than by tiles.
const COSTLY_MAP: usize = 500;

impl Program {
    /// The operations for one particle.
    pub fn cost(&self) -> Cost {
        self.cost_of(self.needed(self.roots()), false)
    }

    /// The operations that a filter does once a step, those of the diagnosis included.
    pub fn shared_cost(&self) -> Cost {
        self.cost_of(self.needed(self.roots().chain([self.diagnosis()])), true)
    }

    /// The operations of those among the `values` that are shared, or of those that are not.
    pub fn cost_of(&self, values: Vec<Value>, is_shared: bool) -> Cost {
        (values.into_iter())
            .filter(|&value| self.node(value).is_shared() == is_shared)
            .map(|value| Cost::of(self, value))
            .sum()
    }
}

/// The two counts are equal unless a loop's length is found only as it runs.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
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

    pub fn is_costly(self) -> bool {
        self.typical > COSTLY_MAP
    }

    /// Of computing one node, as often as its loops run.
    fn of(program: &Program, value: Value) -> Self {
        let node = program.node(value);
        let operations = match node.op {
            Op::Quantile(..) => 100,
            Op::LoopNormal(_) => 8,
            Op::Dot(_, table) => table.length as usize,
            _ => 1,
        };
        let Self { least, typical } = Self::iterations(program, node.scope);
        Self {
            least: least.saturating_mul(operations),
            typical: typical.saturating_mul(operations),
        }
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
            _ => (1, TYPICAL_ITERATIONS.min(body.limit)),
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
