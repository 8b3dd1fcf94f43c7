//! Fixed numbers that a model looks up by index.

use smc_core::graph::{self, Op};

use crate::real::BuildId;
use crate::recorder::{self, record};
use crate::{IntoReal, Real, faults};

/// Fixed numbers, made by [`ModelBuilder::table`](crate::ModelBuilder::table).
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub(crate) build: BuildId,
    pub(crate) entries: graph::Table,
}

impl Table {
    /// The entry at `index`, counted from 0. Any other index gives NaN.
    pub fn get(self, index: impl IntoReal) -> Real {
        if recorder::with(|recording| recording.owns(self.build)) != Some(true) {
            recorder::reject("it uses a `Table` from another model");
        }
        let index = index.into();
        let entry = record([index], |graph, [index]| {
            graph.push(Op::Lookup(self.entries, index))
        });
        let cause = format!(
            "the index into a table of {} entries is not a whole number from 0 to {}{}",
            self.entries.length,
            self.entries.length.saturating_sub(1),
            faults::dependencies(index)
        );
        faults::explain(entry, !entry.is_nan(), cause);
        entry
    }
}
