//! A program as a list of vector instructions, each a tight loop over a block that fits in L1.

mod chains;
mod compile;
mod draws;
mod fetch;
mod lanes;
mod machine;
mod registers;

use smc_core::graph::{Op, Table};
use smc_core::math::{Binary, Unary};

pub(crate) use machine::{Block, Machine, StepInputs};

/// The most particles that go through the instructions together.
const BLOCK: usize = 1024;
/// A tape whose registers would take more of the L1 cache than this runs on half a block.
const CACHED_BYTES: usize = 24 << 10;

/// An index into the machine's vectors.
type Register = usize;
/// An index into the machine's single numbers.
type Cell = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Lanes(Register),
    Scalar(Cell),
}

/// An operation on operands of either kind.
#[derive(Debug)]
enum Compute<T> {
    Copy(T),
    Unary(Unary, T),
    Binary(Binary, T, T),
    MulAdd(T, T, T),
    Select(T, T, T),
    Lookup(Table, T),
}

#[derive(Debug)]
enum Instruction {
    /// A column, index or log-weight of the particle, or a draw outside loops.
    Load(Register, Op),
    /// Uniforms from one Philox call for each particle: the call's site, and where each goes.
    LoopDraws(u32, Vec<(usize, Register)>),
    Fetch(Register, StoreEntry),
    Vector(Register, Compute<Operand>),
    /// Copies over a register if a cell has this truth value: a choice that mostly costs nothing.
    Replace(Register, Operand, Cell, bool),
    /// A start, then a fused multiply-add for each term in turn, with no store between them.
    Dot(Register, Operand, Vec<(Register, Cell)>),
    /// Adds a product to a register in place.
    Accumulate(Register, Operand, Operand),
    Scalar(Cell, Compute<Cell>),
    Repeat(Box<LoopTape>),
}

/// Where in the store each lane reads.
#[derive(Debug)]
struct StoreEntry {
    field: u32,
    page: Operand,
    /// None stands for the particle's position.
    position: Option<Operand>,
}

/// A loop's body works on copies, packed to leave out the particles that are done.
#[derive(Debug)]
struct LoopTape {
    limit: u32,
    index: Cell,
    enter: Operand,
    /// Outer registers, and their copies.
    captures: Vec<(Register, Register)>,
    variables: Vec<Variable>,
    body: Vec<Instruction>,
    ending: Ending,
}

#[derive(Debug)]
enum Ending {
    /// All particles go on while this cell is true.
    Together(Cell),
    /// 1 in the lanes that are still going, and where the body leaves its next value.
    Apart {
        going: Register,
        still_going: Register,
    },
}

#[derive(Debug)]
struct Variable {
    /// In the outer lanes; it starts as the initial value.
    result: Register,
    carried: Register,
    /// The body writes it afresh, so it can trade places with `carried`; or it is `carried`.
    next: Register,
}

/// The instructions for some of a program's outputs, at one precision.
#[derive(Debug)]
pub(crate) struct Tape {
    /// Cells that are set once a step, from the inputs and then from each other.
    inputs: Vec<(Cell, Op)>,
    shared: Vec<(Cell, Compute<Cell>)>,
    body: Vec<Instruction>,
    outputs: Vec<Register>,
    registers: usize,
    cells: usize,
    lanes: usize,
}

impl Tape {
    /// The particles in one of its blocks.
    pub fn lanes(&self) -> usize {
        self.lanes
    }
}
