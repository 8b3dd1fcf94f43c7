//! How closures and hand-written kernels join a stage list: they leave numbers in scratch columns,
//! and a small program takes them up on the backend.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::backend::{MAX_COLUMNS, check_count};
use crate::graph::{Graph, Op, Outputs, Program};

/// What the scratch columns hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scratch {
    /// Log-weight increments in column 0, and acceptances in column 1.
    Outcome { weighs: bool, accepts: bool },
    /// This many quantities to average.
    Summaries(usize),
}

impl Scratch {
    pub const LOG_WEIGHTS: Self = Self::Outcome {
        weighs: true,
        accepts: false,
    };

    pub fn columns(self) -> Result<usize> {
        match self {
            Self::Outcome { accepts, .. } => Ok(1 + usize::from(accepts)),
            Self::Summaries(count) => {
                check_count("number of monitored columns", count, 1, MAX_COLUMNS).map(|()| count)
            }
        }
    }

    fn program(self) -> Result<Program> {
        let mut graph = Graph::default();
        let mut column = |k| graph.push(Op::Scratch(k));
        let outputs = match self {
            Self::Outcome { weighs, accepts } => Outputs {
                log_weight: weighs.then(|| column(0)),
                accepted: accepts.then(|| column(1)),
                ..Outputs::default()
            },
            Self::Summaries(count) => Outputs {
                summaries: (0..count as u32).map(column).collect(),
                ..Outputs::default()
            },
        };
        Program::new(graph, outputs)
    }
}

/// Keeps each program, so that a backend compiles it once.
#[derive(Default)]
pub(crate) struct ScratchPrograms(HashMap<Scratch, Arc<Program>>);

impl ScratchPrograms {
    pub fn get(&mut self, scratch: Scratch) -> Result<Arc<Program>> {
        if let Some(program) = self.0.get(&scratch) {
            return Ok(Arc::clone(program));
        }
        let program = Arc::new(scratch.program()?);
        self.0.insert(scratch, Arc::clone(&program));
        Ok(program)
    }
}
