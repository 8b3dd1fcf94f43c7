//! Carries a store's pages to and from a checkpoint. They pass through the scratch columns, since a
//! store may be spread over devices and ranks as the particles are.

use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;
use smc_core::backend::{Column, PassInputs, Stage, Store, Task};
use smc_core::graph::{Graph, Keep, Op, Outputs, Program};
use smc_core::{Ensemble, Particle, Result};

use super::items::{CheckpointReader, CheckpointWriter};

/// For some of a store's fields. With B filters, filter b's page at place p is p B + b.
pub struct Pages {
    fields: Range<usize>,
    to_scratch: Stage,
    /// It zeroes the fields before the chosen ones.
    from_scratch: Stage,
}

impl Pages {
    pub fn new(fields: Range<usize>) -> Result<Self> {
        let mut graph = Graph::default();
        let [page, position] = [Op::Parameter(0), Op::Particle].map(|op| graph.push(op));
        let fetch = |field: usize| graph.push(Op::Fetch(field as u32, page, position));
        let fetched = Outputs {
            scratch: (0..).zip(fields.clone().map(fetch)).collect(),
            ..Outputs::default()
        };
        let field = |field: usize| match field.checked_sub(fields.start) {
            Some(column) => graph.push(Op::Scratch(column as u32)),
            None => graph.constant(0.0),
        };
        let keep = Some(Keep {
            page,
            fields: (0..fields.end).map(field).collect(),
        });
        let map = |outputs| {
            let program = Arc::new(Program::new(graph.clone(), outputs)?);
            Result::Ok(Stage::Map(Task { program, slot: 0 }))
        };
        Ok(Self {
            to_scratch: map(fetched)?,
            from_scratch: map(Outputs {
                keep,
                ..Outputs::default()
            })?,
            fields,
        })
    }

    /// Writes a column for each field of each place. The ensemble must have no unread reports.
    pub fn save(
        &self,
        file: &mut CheckpointWriter,
        ensemble: &mut Ensemble,
        store: &Store,
        places: usize,
    ) -> Result<()> {
        ensemble.reserve_scratch(self.fields.len())?;
        for place in 0..places {
            copy(&self.to_scratch, ensemble, store, place)?;
            (0..self.fields.len()).try_for_each(|k| file.column(ensemble, Column::Scratch(k)))?;
        }
        Ok(())
    }

    pub fn restore(
        &self,
        file: &mut CheckpointReader,
        ensemble: &mut Ensemble,
        store: &Store,
        places: usize,
    ) -> Result<()> {
        ensemble.reserve_scratch(self.fields.len())?;
        for place in 0..places {
            (0..self.fields.len()).try_for_each(|k| file.column(ensemble, Column::Scratch(k)))?;
            copy(&self.from_scratch, ensemble, store, place)?;
        }
        Ok(())
    }
}

fn copy(stage: &Stage, ensemble: &mut Ensemble, store: &Store, place: usize) -> Result<()> {
    let filters = ensemble.filters();
    let pages = Array2::from_shape_fn((filters, 1), |(filter, _)| {
        (place * filters + filter) as f64
    });
    let inputs = PassInputs {
        parameters: pages.view(),
        store: Some(store),
        ..PassInputs::default()
    };
    ensemble.run_now(stage.clone(), &inputs)?;
    ensemble.discard_reports()
}
