//! A program as a list of vector instructions, each a tight loop over a block that fits in L1.

mod chains;
mod compile;
mod counts;
mod draws;
mod fetch;
mod fused;
mod lanes;
mod live;
mod machine;
mod registers;
mod selection;
mod strips;

use ndarray::{ArrayView1, ArrayView2};
use smc_core::graph::{Op, Table};
use smc_core::math::{Binary, Count, Unary};
use smc_core::random::Key;

use crate::simd::Simd;
use crate::store::HostStore;
pub(crate) use machine::Machine;

/// The most particles that go through the instructions together.
const BLOCK: usize = 1024;
/// A tape whose registers would take more of the L1 cache than this runs on half a block.
const L1_BYTES: usize = 24 << 10;
/// A wider tape has fewer lanes still, until its registers take no more of the L2 cache than this.
const L2_BYTES: usize = 256 << 10;
/// No strip is wider.
const FEWEST_LANES: usize = 128;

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
    SeriesAt(T, u32),
    Element(Vec<T>, T),
    Dot(Vec<T>, Table),
    Quantile(Count, [T; 3]),
}

#[derive(Debug)]
enum Instruction {
    /// A column, index or log-weight of the particle, or a draw outside loops.
    Load(Register, Op),
    /// Uniforms from one Philox call for each particle: the call's site, and where each goes.
    LoopDraws(u32, Vec<(usize, Register)>),
    /// A normal at a site, and where those of the iterations that share its call wait.
    LoopNormal(Register, u32, Vec<Register>),
    Fetch(Register, StoreEntry),
    Vector(Register, Compute<Operand>),
    Fused(Vec<fused::FusedStep>),
    /// Copies over a register if a cell has this truth value: a choice that mostly costs nothing.
    Replace(Register, Operand, Cell, bool),
    /// A start, then a fused multiply-add for each term in turn, with no store between them.
    Dot(Register, Operand, Vec<(Register, Cell)>),
    /// Adds a product to a register in place.
    Accumulate(Register, Operand, Operand),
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
    captures: Vec<[Register; 2]>,
    variables: Vec<Variable>,
    /// The registers of normals that are drawn for later iterations.
    waiting: Vec<Register>,
    /// The cells that each iteration sets before its body.
    scalars: Vec<(Cell, Compute<Cell>)>,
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
    /// The lanes of a fused run's strip.
    strip: usize,
}

impl Tape {
    /// The particles in one of its blocks.
    pub fn lanes(&self) -> usize {
        self.lanes
    }
}

/// What is the same for a whole filter during one stage of one step.
#[derive(Clone, Copy)]
pub(crate) struct StepInputs<'a, F> {
    pub simd: Simd,
    pub key: Key,
    pub step: u32,
    pub slot: u32,
    pub tables: &'a [F],
    pub parameters: ArrayView1<'a, f64>,
    pub series: ArrayView1<'a, f64>,
    pub store: &'a HostStore,
}

/// Up to [`Tape::lanes`] neighbouring particles of a tile.
pub(crate) struct Block<'a, F> {
    pub state: ArrayView2<'a, F>,
    pub scratch: ArrayView2<'a, F>,
    pub log_weights: &'a [F],
    /// Where the block starts in those views, and in its filter.
    pub offset: usize,
    pub first_particle: u32,
    pub count: usize,
}
