//! The operations of a graph. Every value is one floating-point number; truth is 0 or 1.

use crate::backend::Float;
use crate::math::{Binary, Count, Unary};

/// A node of a graph. Operands always come before the nodes that use them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(super) u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A loop of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(pub(super) u32);

impl LoopId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A stretch of a graph's fixed numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub offset: u32,
    pub length: u32,
}

/// Some values of a graph in order, which operations take as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct List(pub(super) u32);

impl List {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a node computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an `f64`, rounded to the run's precision.
    Constant(u64),
    /// The machine epsilon of the run's precision.
    Epsilon,
    /// The step, counted from 0.
    Step,
    /// One of the filter's parameters.
    Parameter(u32),
    /// One entry of this step's row of the series.
    Series(u32),
    /// The entry of that row at a whole index plus an offset. Past the row's end it is NaN, and so may
    /// the other offsets from that index be.
    SeriesAt(Value, u32),
    /// A component of the particle's state, as it was before the program ran.
    Column(u32),
    /// A number left for this particle by a closure or a hand-written kernel.
    Scratch(u32),
    /// The particle's index in its filter. As the position of a `Fetch` it is exact for any N.
    Particle,
    /// The particle's log-weight as stored, after any resampling. Only maps may read it.
    LogWeight,
    /// A field of the store, at a page and a position, or NaN if there is no such entry.
    Fetch(u32, Value, Value),
    /// A draw from (0, 1) at a site outside any loop. Neighbours share one Philox call.
    Uniform(u32),
    /// A standard normal draw, shared likewise.
    Normal(u32),
    /// A draw from (0, 1) inside a loop. Neighbouring sites of one particle share a call.
    LoopUniform(u32),
    /// A standard normal draw inside a counted loop. Neighbouring iterations share a call.
    LoopNormal(u32),
    /// The operand itself, under a node of its own that can be replaced or differentiated by.
    Alias(Value),
    /// A weighted sum of the operand over the units. No backend runs it: a program is cut there, around an
    /// [`Exchange`](crate::backend::Exchange).
    Coupled(Value),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    MulAdd(Value, Value, Value),
    /// The second operand where the first is not zero, else the third.
    Select(Value, Value, Value),
    /// The table's entry at a whole index, or NaN if there is none.
    Lookup(Table, Value),
    /// The list's item at a whole index, or NaN if there is none.
    Element(List, Value),
    /// From 0, a fused multiply-add of each item and its entry of the table in turn.
    Dot(List, Table),
    /// A count's quantile at a uniform draw, given its size and its probability.
    Quantile(Count, Value, Value, Value),
    /// The loop's iteration, counted from 0.
    Index(LoopId),
    /// A carried value at the start of an iteration.
    Carried(LoopId, u32),
    /// Runs the loop. It has no value of its own.
    Repeat(LoopId),
    /// A carried value after the `Repeat` that is the operand.
    Result(Value, u32),
}

impl Op {
    /// The operands, apart from those in a [`List`] or a [`Loop`].
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let operands = match self {
            Self::Alias(a)
            | Self::Coupled(a)
            | Self::Unary(_, a)
            | Self::Lookup(_, a)
            | Self::Result(a, _)
            | Self::SeriesAt(a, _)
            | Self::Element(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) | Self::Fetch(_, a, b) => [Some(a), Some(b), None],
            Self::MulAdd(a, b, c) | Self::Select(a, b, c) | Self::Quantile(_, a, b, c) => {
                [Some(a), Some(b), Some(c)]
            }
            _ => [None; 3],
        };
        operands.into_iter().flatten()
    }

    pub fn list(self) -> Option<List> {
        match self {
            Self::Element(list, _) | Self::Dot(list, _) => Some(list),
            _ => None,
        }
    }

    /// The same operation on another list.
    pub(super) fn with_list(self, list: List) -> Self {
        match self {
            Self::Element(_, index) => Self::Element(list, index),
            Self::Dot(_, table) => Self::Dot(list, table),
            other => other,
        }
    }

    /// The same operation on other operands.
    pub(super) fn map(self, mut to: impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Alias(a) => Self::Alias(to(a)),
            Self::Coupled(a) => Self::Coupled(to(a)),
            Self::Unary(function, a) => Self::Unary(function, to(a)),
            Self::Lookup(table, a) => Self::Lookup(table, to(a)),
            Self::Result(a, k) => Self::Result(to(a), k),
            Self::Binary(function, a, b) => Self::Binary(function, to(a), to(b)),
            Self::Fetch(field, a, b) => Self::Fetch(field, to(a), to(b)),
            Self::MulAdd(a, b, c) => Self::MulAdd(to(a), to(b), to(c)),
            Self::Select(a, b, c) => Self::Select(to(a), to(b), to(c)),
            Self::SeriesAt(a, offset) => Self::SeriesAt(to(a), offset),
            Self::Element(list, a) => Self::Element(list, to(a)),
            Self::Quantile(count, a, b, c) => Self::Quantile(count, to(a), to(b), to(c)),
            leaf => leaf,
        }
    }

    pub fn is_draw(self) -> bool {
        matches!(
            self,
            Self::Uniform(_) | Self::Normal(_) | Self::LoopUniform(_) | Self::LoopNormal(_)
        )
    }
}

/// An operation, with how often it has to be computed.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    /// Whether it differs between the particles of a filter.
    pub varying: bool,
    /// The innermost loop on whose iteration it depends.
    pub scope: Option<LoopId>,
}

impl Node {
    /// Whether one value serves a whole filter for a whole step.
    pub fn is_shared(&self) -> bool {
        !self.varying && self.scope.is_none()
    }
}

/// A bounded loop. For each particle:
///
/// ```text
/// carried = initial; go = enter
/// for index in 0..limit while go:
///     (carried, go) = (next, again)
/// ```
#[derive(Clone, Debug)]
pub struct Loop {
    pub parent: Option<LoopId>,
    pub limit: u32,
    /// Whether its length is known before it starts, unlike that of a rejection sampler.
    pub is_counted: bool,
    pub enter: Value,
    pub initial: Vec<Value>,
    pub next: Vec<Value>,
    pub again: Value,
}

impl Loop {
    pub fn operands(&self) -> impl Iterator<Item = Value> + '_ {
        let values = self.initial.iter().chain(&self.next).copied();
        values.chain([self.enter, self.again])
    }
}

/// `number` as an index, if it is a whole number from 0 and below `length`.
#[inline(always)]
pub fn index_below<F: Float>(number: F, length: u32) -> Option<usize> {
    let number: f64 = number.into();
    let whole = number as u32;
    (f64::from(whole) == number && whole < length).then_some(whole as usize)
}
