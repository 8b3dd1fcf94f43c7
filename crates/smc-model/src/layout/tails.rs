//! The tails of a series as a table in the graph, for programs that read other rows than their step's.

use std::collections::HashMap;

use ndarray::{Array2, ArrayBase, Axis, Data, Ix2};
use smc_core::graph::Table;

use super::Layout;
use crate::rewrite::substitute_with_tails;
use crate::{Real, recorder};

/// None if the model reads no tail.
#[derive(Clone, Copy)]
pub struct StoredTails(Option<Table>);

impl StoredTails {
    /// Stores each different tail of a series' `parts` in the open graph. It gives the rows without their
    /// tails, and with the places where those start in the table.
    pub fn new(
        layout: &Layout,
        parts: impl IntoIterator<Item = ArrayBase<impl Data<Elem = f64>, Ix2>>,
    ) -> (Array2<f64>, Self) {
        let (width, starts) = (layout.width(), layout.tail_starts());
        let (mut slots, mut rows) = (Vec::new(), 0);
        // A table cannot be empty.
        let (mut entries, mut places) = (vec![0.0], HashMap::new());
        for part in parts {
            for row in part.rows() {
                let (head, tail) = row.split_at(Axis(0), width);
                slots.extend(head);
                if !tail.is_empty() {
                    let bits = Vec::from_iter(tail.iter().map(|entry| entry.to_bits()));
                    let place = *places.entry(bits).or_insert_with(|| {
                        entries.extend(tail);
                        entries.len() - tail.len()
                    });
                    (starts.iter())
                        .for_each(|&k| slots[rows * width + k] += place as f64 - width as f64);
                }
                rows += 1;
            }
        }
        let store = || recorder::with_open(|recording| recording.graph.table(&entries));
        let slots = Array2::from_shape_vec((rows, width), slots).expect("each row gave its slots");
        (slots, Self((!starts.is_empty()).then(store)))
    }

    /// As [`substitute`](crate::derive::substitute), for `pairs` that replace all the series' slots.
    pub fn substitute(
        self,
        pairs: impl IntoIterator<Item = (Real, Real)>,
        roots: &[Real],
    ) -> Vec<Real> {
        substitute_with_tails(self.0, pairs, roots)
    }
}
