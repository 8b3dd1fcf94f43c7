//! A table of data inside the graph, and loops that sum a term over its rows.

use std::iter::once;

use ndarray::{Array2, ArrayView2};
use smc_core::graph::{Op, Table};

use super::groups::Groups;
use crate::definition::Carried;
use crate::derive::{Layout, Position, StoredTails, repeat_while, series, step, substitute};
use crate::gradient::variable;
use crate::logarithms::LogProduct;
use crate::{Real, recorder};

/// The most rows in a table.
pub const MAX_ROWS: usize = 1 << 22;
/// Summing in blocks keeps the rounding of a long sum small.
const BLOCK: usize = 256;
/// A product stays below 2 to this power, which f32 holds.
const PRODUCT_BITS: f64 = 126.0;

/// What a sum over the rows is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The sum's value alone, which is quickest.
    Value,
    /// The sum will be differentiated.
    Gradient,
    /// The sum keeps its fault checks, so that a NaN can be traced to a cause.
    Diagnosis,
}

/// The data, as tables in the graph. Each is padded to a power of two, so that most changes of data
/// leave a kernel's source as it was.
pub struct Rows {
    data: Array2<f64>,
    columns: Vec<(Table, bool)>,
    capacity: usize,
    tails: StoredTails,
}

impl Rows {
    /// `data` are checked rows.
    pub(super) fn store(layout: &Layout, data: ArrayView2<f64>) -> Self {
        let (data, tails) =
            StoredTails::new(layout, layout.series_in_parts(data, Position::default()));
        let capacity = data.nrows().next_power_of_two();
        let store = |column: ndarray::ArrayView1<f64>| {
            let mut entries = column.to_vec();
            entries.resize(capacity, 0.0);
            let table = recorder::with_open(|recording| recording.graph.table(&entries));
            (table, entries.iter().any(|entry| entry.is_nan()))
        };
        Self {
            columns: data.columns().into_iter().map(store).collect(),
            data,
            capacity,
            tails,
        }
    }

    /// The sum of `term` over the rows from `first` up to `end`, with `pairs` replaced in it.
    pub(super) fn sum(
        &self,
        term: Real,
        pairs: &[(Real, Real)],
        [first, end]: [Real; 2],
        purpose: Purpose,
    ) -> Real {
        if term.as_constant() == Some(0.0) {
            return term;
        }
        let factored = match purpose {
            Purpose::Value => {
                Some(LogProduct::of(term)).filter(|factored| factored.bits <= PRODUCT_BITS / 2.0)
            }
            _ => None,
        };
        let factored = factored.unwrap_or(LogProduct::none(term));
        let block = BLOCK.min(self.capacity);
        let run = 1 << ((PRODUCT_BITS / factored.bits) as usize).min(block).ilog2();
        sum_in_strides(first, end, self.capacity, block, |start| {
            let sum_run = |start| self.sum_run(factored, pairs, start, end, run, purpose);
            if run == block {
                sum_run(start)
            } else {
                sum_in_strides(start, end, block, run, sum_run)
            }
        })
    }

    /// The sum of a term over at most `length` rows from `start`, whose factors can be multiplied
    /// without overflow.
    fn sum_run(
        &self,
        factored: LogProduct,
        pairs: &[(Real, Real)],
        start: Real,
        end: Real,
        length: usize,
        purpose: Purpose,
    ) -> Real {
        let signed = factored.factors.into_iter().zip([1.0, -1.0]);
        let (factors, signs): (Vec<_>, Vec<_>) = signed
            .filter(|(factor, _)| factor.as_constant() != Some(1.0))
            .unzip();
        let roots = [&[factored.rest], &factors[..]].concat();
        let initial = Vec::from_iter((0..roots.len()).map(|k| Real::from(f64::from(k > 0))));
        // A start that is known to be whole lets a device count the rows in integers.
        let (start, last) = (start.floor(), end - start - 1.0);
        let totals = repeat_while(length as u32, true.into(), initial, |index, totals| {
            let row = self.at(start + index, pairs, &roots, purpose);
            let products = (1..row.len()).map(|k| totals[k] * row[k]);
            (
                once(totals[0] + row[0]).chain(products).collect(),
                index.lt(last),
            )
        });
        totals[1..]
            .iter()
            .zip(signs)
            .fold(totals[0], |sum, (product, sign)| sum + sign * product.ln())
    }

    /// The sum over all the rows a group at a time, if the term chooses among many options by a column of the data.
    pub(super) fn sum_by_groups(&self, term: Real, pairs: &[(Real, Real)]) -> Option<Real> {
        let Groups { choice, members } = Groups::of(term, self.data.view())?;
        let order = Vec::from_iter(
            members
                .iter()
                .flat_map(|(_, rows)| rows)
                .map(|&row| row as f64),
        );
        let order = recorder::with_open(|recording| recording.graph.table(&order));
        // The `pairs` may be as many as the groups, so they are replaced once for all.
        let chosen = variable(step());
        let roots = substitute([(choice, chosen)], &[term])
            .into_iter()
            .chain(members.iter().map(|member| member.0));
        let roots = substitute(pairs.iter().copied(), &Vec::from_iter(roots));
        let (term, options, mut end) = (&roots[..1], &roots[1..], 0);
        let sum_group = |(&option, (_, rows)): (&Real, &(Real, Vec<usize>))| {
            end += rows.len();
            let ([first, end], block) = (
                [end - rows.len(), end].map(|place| Real::from(place as f64)),
                BLOCK.min(rows.len()),
            );
            let sum_block = |start: Real| {
                repeat_while(
                    block as u32,
                    true.into(),
                    Real::from(0.0),
                    |index, total| {
                        let place = start.floor() + index;
                        let row = recorder::record([place], |graph, [place]| {
                            graph.push(Op::Lookup(order, place))
                        });
                        (
                            total + self.at(row, &[(chosen, option)], term, Purpose::Gradient)[0],
                            (place + 1.0).lt(end),
                        )
                    },
                )
            };
            match rows.len() == block {
                true => sum_block(first),
                false => sum_in_strides(
                    first,
                    end,
                    rows.len().next_multiple_of(block),
                    block,
                    sum_block,
                ),
            }
        };
        Some(options.iter().zip(&members).map(sum_group).sum())
    }

    /// As [`sum`](Self::sum), for a term that reads `carried` values. Those go through the rows before `first` too.
    pub(super) fn sum_carrying(
        &self,
        term: Real,
        carried: &[Carried],
        pairs: &[(Real, Real)],
        [first, end]: [Real; 2],
        purpose: Purpose,
    ) -> Real {
        let firsts = substitute(
            pairs.iter().copied(),
            &Vec::from_iter(carried.iter().map(|each| each.first)),
        );
        let roots = Vec::from_iter(once(term).chain(carried.iter().map(|each| each.next)));
        let (block, zero) = (BLOCK.min(self.capacity), [Real::from(0.0)]);
        // Each loop holds its total, and then the carried values.
        let sum_block = |start: Real, values: &[Real]| {
            repeat_while(
                block as u32,
                true.into(),
                [&zero, values].concat(),
                |index, held| {
                    let current = carried
                        .iter()
                        .map(|each| each.current)
                        .zip(held[1..].iter().copied());
                    let row = start.floor() + index;
                    let mut next = self.at(
                        row,
                        &Vec::from_iter(pairs.iter().copied().chain(current)),
                        &roots,
                        purpose,
                    );
                    next[0] = held[0] + row.ge(first).pick(next[0], 0.0);
                    (next, (row + 1.0).lt(end))
                },
            )
        };
        let blocks = (self.capacity / block) as u32;
        repeat_while(
            blocks,
            first.lt(end),
            [&zero[..], &firsts].concat(),
            |index, held| {
                let start = index * block as f64;
                let mut next = sum_block(start, &held[1..]);
                next[0] += held[0];
                (next, (start + block as f64).lt(end))
            },
        )[0]
    }

    /// `roots` at one row, with `pairs` replaced in them.
    pub(super) fn at(
        &self,
        row: Real,
        pairs: &[(Real, Real)],
        roots: &[Real],
        purpose: Purpose,
    ) -> Vec<Real> {
        let earlier = recorder::with_open(|recording| recording.checks.len());
        let values = (self.tails).substitute(pairs.iter().copied().chain(self.entries(row)), roots);
        if purpose != Purpose::Diagnosis {
            recorder::with_open(|recording| recording.checks.truncate(earlier));
        }
        values
    }

    /// The table look-ups that replace the model's series at a row.
    fn entries(&self, row: Real) -> Vec<(Real, Real)> {
        let mut pairs = vec![(step(), row)];
        for (k, &(table, has_gaps)) in self.columns.iter().enumerate() {
            let entry = recorder::record([row], |graph, [row]| graph.push(Op::Lookup(table, row)));
            pairs.push((series(k), entry));
            if !has_gaps {
                let is_missing = series(k).is_nan();
                pairs.extend([
                    (is_missing.holds, 0.0.into()),
                    ((!is_missing).holds, 1.0.into()),
                ]);
            }
        }
        pairs
    }
}

/// The sum of `part` at every `length`-th row from `first`, over `span` rows or up to `end`.
fn sum_in_strides(
    first: Real,
    end: Real,
    span: usize,
    length: usize,
    part: impl FnOnce(Real) -> Real,
) -> Real {
    repeat_while(
        (span / length) as u32,
        first.lt(end),
        Real::from(0.0),
        |index, total| {
            let start = index.mul_add(length as f64, first);
            (total + part(start), (start + length as f64).lt(end))
        },
    )
}
