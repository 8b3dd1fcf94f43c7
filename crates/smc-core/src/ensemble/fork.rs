//! Copies filters within their backend.

use std::sync::Arc;

use ndarray::{Axis, aview1};

use super::Ensemble;
use crate::Result;
use crate::backend::{PassInputs, Request, Stage, Store, StoreShape, Task};
use crate::graph::{Graph, Keep, Op, Outputs, Program};

/// Room for whole filters, each on a page: the first columns of its particles, and their weights.
pub struct Copies {
    store: Store,
    save: Stage,
    load: Stage,
}

impl Copies {
    pub fn new(ensemble: &Ensemble, pages: usize, columns: usize) -> Result<Self> {
        let stage = |program| {
            let program = Arc::new(program);
            Stage::Map(Task { program, slot: 0 })
        };
        let store = ensemble.new_store(StoreShape {
            pages: pages as u32,
            fields: columns as u32 + 1,
            positions: ensemble.request.particles as u32,
            is_positional: true,
        })?;
        Ok(Self {
            store,
            save: stage(save(columns as u32)?),
            load: stage(load(columns as u32)?),
        })
    }

    /// Does the compiling for an ensemble that saves and one that loads, before they have run.
    pub fn compile(&self, saving: &mut Ensemble, loading: &mut Ensemble) -> Result<()> {
        saving.compile(&[std::slice::from_ref(&self.save)])?;
        loading.compile(&[std::slice::from_ref(&self.load)])
    }

    /// Queues the saving of each filter to its page, if it has one.
    pub fn save(
        &self,
        ensemble: &mut Ensemble,
        pages: impl Iterator<Item = Option<usize>>,
    ) -> Result<()> {
        let pages = pages.map(|page| page.map_or(-1.0, |page| page as f64));
        self.run(&self.save, ensemble, pages.collect())
    }

    /// Queues the loading of each filter from a page. The ensemble must just have restarted.
    pub fn load(&self, ensemble: &mut Ensemble, pages: impl Iterator<Item = usize>) -> Result<()> {
        let pages = Vec::from_iter(pages);
        ensemble.population.bring_pages(&self.store, &pages)?;
        let pages = pages.into_iter().map(|page| page as f64);
        self.run(&self.load, ensemble, pages.collect())
    }

    fn run(&self, stage: &Stage, ensemble: &mut Ensemble, pages: Vec<f64>) -> Result<()> {
        let inputs = PassInputs {
            parameters: aview1(&pages).insert_axis(Axis(1)),
            store: Some(&self.store),
            ..PassInputs::default()
        };
        ensemble.run_now(stage.clone(), &inputs)
    }
}

impl Ensemble {
    /// A population with the same particles, weights and totals, on the streams of `seed`. It has
    /// `columns` components, of which any beyond this one's start at 0.
    pub fn fork(&mut self, columns: usize, seed: u64) -> Result<Self> {
        self.settle()?;
        let request = self.request;
        let mut fork = Self::new(&*self.backend(), Request { columns, ..request }, seed)?;
        let copies = Copies::new(self, request.filters, columns.min(request.columns))?;
        let earlier = self.take_entries();
        copies.save(self, (0..request.filters).map(Some))?;
        self.settle()?;
        copies.load(&mut fork, 0..request.filters)?;
        fork.settle()?;
        (self.entries, fork.entries) = (earlier, Vec::new());
        fork.statuses.clone_from(&self.statuses);
        Ok(fork)
    }

    /// Restarts `target` with this batch's streams, particles and weights. Its further columns stay as they are.
    pub fn copy_batch_to(&mut self, target: &mut Self) -> Result<()> {
        let filters = self.request.filters;
        let copies = Copies::new(
            self,
            filters,
            self.request.columns.min(target.request.columns),
        )?;
        copies.save(self, (0..filters).map(Some))?;
        self.totals()?;
        target.restart_on_keys(self.keys.iter().copied())?;
        copies.load(target, 0..filters)?;
        target.totals().map(drop)
    }

    /// Refuses now a [`fork`](Self::fork) that would not fit. It writes to none of the memory.
    pub fn check_fork(&self, columns: usize) -> Result<()> {
        let request = self.request;
        let _fork = Self::new(&*self.backend(), Request { columns, ..request }, 0)?;
        Copies::new(self, request.filters, columns.min(request.columns)).map(drop)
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
