//! Copies a population within its backend.

use std::sync::Arc;

use ndarray::Array2;

use super::Ensemble;
use crate::Result;
use crate::backend::{Inputs, Request, Stage, StoreShape, Task};
use crate::graph::{Graph, Keep, Op, Outputs, Program};

impl Ensemble {
    /// A population with the same particles, weights and totals, on the streams of `seed`. It has
    /// `columns` components, of which any beyond this one's start at 0.
    pub fn fork(&mut self, columns: usize, seed: u64) -> Result<Self> {
        self.settle()?;
        let request = self.request;
        let mut fork = Self::new(&*self.backend(), Request { columns, ..request }, seed)?;
        let copied = columns.min(request.columns) as u32;
        let store = self.new_store(StoreShape {
            pages: request.filters as u32,
            fields: copied + 1,
            positions: request.particles as u32,
        })?;
        let pages = Array2::from_shape_fn((request.filters, 1), |(filter, _)| filter as f64);
        let inputs = Inputs {
            parameters: pages.view(),
            store: Some(&store),
            ..Inputs::default()
        };
        let earlier = self.take_entries();
        for (ensemble, program) in [(&mut *self, save(copied)?), (&mut fork, load(copied)?)] {
            let program = Arc::new(program);
            ensemble.run_now(Stage::Map(Task { program, slot: 0 }), &inputs)?;
            ensemble.settle()?;
            ensemble.entries.clear();
        }
        self.entries = earlier;
        fork.statuses.clone_from(&self.statuses);
        Ok(fork)
    }
}

fn save(columns: u32) -> Result<Program> {
    let mut graph = Graph::default();
    let fields = (0..columns).map(Op::Column).chain([Op::LogWeight]);
    let keep = Keep {
        fields: fields.map(|op| graph.push(op)).collect(),
        page: graph.push(Op::Parameter(0)),
    };
    let outputs = Outputs {
        keep: Some(keep),
        ..Outputs::default()
    };
    Program::new(graph, outputs)
}

/// New log-weights are 0, so adding the saved ones restores them exactly.
fn load(columns: u32) -> Result<Program> {
    let mut graph = Graph::default();
    let [page, position] = [Op::Parameter(0), Op::Particle].map(|op| graph.push(op));
    let mut fetch = |field| graph.push(Op::Fetch(field, page, position));
    let outputs = Outputs {
        columns: (0..columns).map(|k| (k, fetch(k))).collect(),
        log_weight: Some(fetch(columns)),
        ..Outputs::default()
    };
    Program::new(graph, outputs)
}
