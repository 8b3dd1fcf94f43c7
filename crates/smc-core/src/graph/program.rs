//! A finished graph with its outputs: what a backend runs for each particle.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Graph, List, Loop, LoopId, Node, Op, Value};
use crate::{Error, Result};

/// What a program gives for each particle.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    /// New values of state columns. The other columns keep theirs.
    pub columns: Vec<(u32, Value)>,
    /// Added to the log-weight. NaN or +inf fails the filter.
    pub log_weight: Option<Value>,
    /// Particles for which this is not zero are counted.
    pub accepted: Option<Value>,
    /// New values of scratch columns.
    pub scratch: Vec<(u32, Value)>,
    pub keep: Option<Keep>,
    /// The quantities whose weighted means and variances a reduction takes.
    pub summaries: Vec<Value>,
    /// Conditions that should hold, each with what it means when it does not. They are computed
    /// only to explain a failed log-weight: the first that is false names the cause.
    pub checks: Vec<(Value, String)>,
}

impl Outputs {
    /// Every value that it names, those of the checks included.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let columns = self.columns.iter_mut().chain(&mut self.scratch);
        let kept =
            (self.keep.iter_mut()).flat_map(|keep| keep.fields.iter_mut().chain([&mut keep.page]));
        (columns.map(|(_, value)| value))
            .chain(&mut self.log_weight)
            .chain(&mut self.accepted)
            .chain(kept)
            .chain(&mut self.summaries)
            .chain(self.checks.iter_mut().map(|(holds, _)| holds))
    }
}

/// What a map writes to the store, at each particle's own position.
#[derive(Clone, Debug)]
pub struct Keep {
    /// The page, which must be the same for the whole filter. Nothing is written if the store has no such page.
    pub page: Value,
    pub fields: Vec<Value>,
}

/// An immutable per-particle program.
#[derive(Debug)]
pub struct Program {
    id: u64,
    graph: Graph,
    outputs: Outputs,
    diagnosis: Value,
    accesses: Vec<Op>,
    digest: OnceLock<String>,
}

/// A program of one output, as a function whose k-th parameter is column k.
#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<&'static str>,
    pub program: Program,
}

impl Program {
    pub fn new(mut graph: Graph, outputs: Outputs) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut diagnosis = graph.constant(outputs.checks.len() as f64);
        for (cause, &(holds, _)) in outputs.checks.iter().enumerate().rev() {
            let cause = graph.constant(cause as f64);
            diagnosis = graph.push(Op::Select(holds, diagnosis, cause));
        }
        let mut program = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            graph,
            outputs,
            diagnosis,
            accesses: Vec::new(),
            digest: OnceLock::new(),
        };
        if program
            .roots()
            .any(|root| program.node(root).scope.is_some())
        {
            program
                .graph
                .reject("a value computed inside a loop is used after it");
        }
        if let Some(keep) = &program.outputs.keep
            && !program.node(keep.page).is_shared()
        {
            program.graph.reject("its page differs between particles");
        }
        if let Some(mistake) = program.graph.mistake.take() {
            return Err(Error::Model(mistake));
        }
        let needed = program.needed(program.roots().chain([diagnosis]));
        let read = needed
            .iter()
            .map(|&value| program.node(value).op)
            .filter(|op| {
                matches!(
                    op,
                    Op::Column(_)
                        | Op::Scratch(_)
                        | Op::Parameter(_)
                        | Op::Series(_)
                        | Op::SeriesAt(..)
                        | Op::Fetch(..)
                        | Op::Coupled(_)
                )
            });
        let written = program.outputs.columns.iter().map(|&(k, _)| Op::Column(k));
        let left = program.outputs.scratch.iter().map(|&(k, _)| Op::Scratch(k));
        program.accesses = read.chain(written).chain(left).collect();
        Ok(program)
    }

    /// Unique in the process, so that backends can keep what they compiled.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The same in every process that has recorded the same operations, tables and outputs.
    pub fn digest(&self) -> &str {
        (self.digest).get_or_init(|| self.graph.digest(&format!("{:?}", self.outputs)))
    }

    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    /// The columns and inputs that it reads or writes.
    pub fn accesses(&self) -> &[Op] {
        &self.accesses
    }

    pub fn is_coupled(&self) -> bool {
        (self.accesses.iter()).any(|op| matches!(op, Op::Coupled(_)))
    }

    /// How many scratch columns it needs.
    pub fn scratch(&self) -> usize {
        let end = |op: &Op| match *op {
            Op::Scratch(k) => k as usize + 1,
            _ => 0,
        };
        self.accesses.iter().map(end).max().unwrap_or(0)
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn uses_store(&self) -> bool {
        let is_fetch = |op: &Op| matches!(op, Op::Fetch(..));
        self.outputs.keep.is_some() || self.accesses.iter().any(is_fetch)
    }

    /// Whether it reads the series at an index that is found as it runs.
    pub fn indexes_series(&self) -> bool {
        (self.accesses.iter()).any(|op| matches!(op, Op::SeriesAt(..)))
    }

    /// The index of the first check that fails, or the number of checks.
    pub fn diagnosis(&self) -> Value {
        self.diagnosis
    }

    /// The meaning of a value of [`Self::diagnosis`].
    pub fn cause(&self, diagnosis: usize) -> &str {
        let check = self.outputs.checks.get(diagnosis);
        check.map_or("its log-weight is NaN or +inf", |(_, cause)| cause)
    }

    pub fn node(&self, value: Value) -> &Node {
        self.graph.node(value)
    }

    pub fn body(&self, id: LoopId) -> &Loop {
        self.graph.body(id)
    }

    pub fn items(&self, list: List) -> &[Value] {
        self.graph.items(list)
    }

    pub fn name(&self, value: Value) -> Option<&str> {
        self.graph.name_of(value)
    }

    /// The entries of all tables, end to end.
    pub fn tables(&self) -> &[f64] {
        &self.graph.tables
    }

    /// Every output but the diagnosis.
    pub fn roots(&self) -> impl Iterator<Item = Value> + '_ {
        let outputs = &self.outputs;
        let columns = outputs.columns.iter().map(|&(_, value)| value);
        columns
            .chain(outputs.log_weight)
            .chain(outputs.accepted)
            .chain(outputs.scratch.iter().map(|&(_, value)| value))
            .chain(outputs.keep.iter().map(|keep| keep.page))
            .chain(outputs.keep.iter().flat_map(|keep| keep.fields.clone()))
            .chain(outputs.summaries.iter().copied())
    }

    /// The nodes that `roots` need, in an order in which they can be computed.
    pub fn needed(&self, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        self.graph.needed(roots)
    }

    /// As [`Self::operands`], but those of a loop are the values from outside that it uses.
    pub fn inputs(&self, value: Value) -> Vec<Value> {
        self.graph.inputs(value)
    }

    /// The operands of a node, those of a loop included.
    pub fn operands(&self, value: Value) -> Vec<Value> {
        self.graph.operands(value)
    }
}
