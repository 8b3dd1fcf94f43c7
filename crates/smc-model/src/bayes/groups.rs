//! Finds the rows that choose the same one of many options, as those of one group do among the groups' effects.
//!
//! A loop carries a derivative for every option that it can read. With a loop for each group, that is one.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::ArrayView2;
use smc_core::graph::{Op, index_below};

use crate::derive::{needed, series, substitute};
use crate::{Real, recorder};

/// Fewer options, or fewer rows for each, are not worth a loop apiece.
pub(super) const FEWEST_OPTIONS: usize = 8;
const FEWEST_ROWS_PER_GROUP: usize = 2;

pub(super) struct Groups {
    /// The value that chooses.
    pub choice: Real,
    /// Each option that is chosen, and the rows that choose it.
    pub members: Vec<(Real, Vec<usize>)>,
}

impl Groups {
    /// By the longest choice in `term` whose index follows from one column of the `data`.
    pub fn of(term: Real, data: ArrayView2<f64>) -> Option<Self> {
        let choices = needed(&[term]).into_iter().filter_map(|(value, op)| {
            let Op::Element(list, index) = op else {
                return None;
            };
            recorder::with_open(|recording| {
                let options = recording.graph.items(list).to_vec();
                let is_outside_loops = recording.graph.node(value).scope.is_none();
                is_outside_loops.then(|| {
                    (
                        recording.real(value),
                        recording.real(index),
                        recording.reals(&options),
                    )
                })
            })
        });
        let mut choices =
            Vec::from_iter(choices.filter(|(.., options)| options.len() >= FEWEST_OPTIONS));
        choices.sort_by_key(|(.., options)| std::cmp::Reverse(options.len()));
        choices.into_iter().find_map(|(choice, index, options)| {
            let rows = rows_by_option(index, options.len(), data)?;
            let members = Vec::from_iter(
                rows.into_iter()
                    .map(|(option, rows)| (options[option], rows)),
            );
            (members.len() * FEWEST_ROWS_PER_GROUP <= data.nrows())
                .then_some(Self { choice, members })
        })
    }
}

fn rows_by_option(
    index: Real,
    options: usize,
    data: ArrayView2<f64>,
) -> Option<BTreeMap<usize, Vec<usize>>> {
    let column_of = |(_, op)| {
        if let Op::Series(column) = op {
            Some(column as usize)
        } else {
            None
        }
    };
    let columns = BTreeSet::from_iter(needed(&[index]).into_iter().filter_map(column_of));
    let column = columns
        .first()
        .copied()
        .filter(|&column| columns.len() == 1 && column < data.ncols())?;
    let (mut known, mut rows) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for (row, &cell) in data.column(column).iter().enumerate() {
        if known.len() > options {
            return None;
        }
        let chosen = || {
            index_below(
                substitute([(series(column), cell.into())], &[index])[0].as_constant()?,
                options as u32,
            )
        };
        rows.entry((*known.entry(cell.to_bits()).or_insert_with(chosen))?)
            .or_default()
            .push(row);
    }
    Some(rows)
}
