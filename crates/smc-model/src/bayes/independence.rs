//! Finds the groups of coordinates that are independent of each other given all the rest, as groups' effects are.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use smc_core::graph::{Graph, Op, Value};

use super::Target;
use super::groups::FEWEST_OPTIONS;
use crate::derive::needed;
use crate::recorder;

#[doc(hidden)]
impl Target<'_> {
    /// For each index by which the rows choose among many options, the coordinates that each option has to itself.
    /// The index with the most comes first.
    pub fn groupings(&self) -> Vec<Vec<Vec<usize>>> {
        if !self.0.definition.carried.is_empty() {
            return Vec::new();
        }
        let (nodes, unknowns) = (
            needed(&[self.terms(true)]),
            Vec::from_iter(self.0.unknowns()),
        );
        let coordinates: Vec<Range<usize>> = unknowns
            .iter()
            .map(|unknown| unknown.free.clone())
            .collect();
        recorder::with_open(|recording| {
            let variables = Vec::from_iter(
                unknowns
                    .iter()
                    .map(|unknown| recording.values(&unknown.outcome.values)),
            );
            let owners = HashMap::from_iter(
                (0..)
                    .zip(&variables)
                    .flat_map(|(k, values)| values.iter().map(move |&value| (value, k))),
            );
            let graph = &recording.graph;
            let mut options_by_index = BTreeMap::<_, Vec<Vec<Value>>>::new();
            for (_, op) in nodes {
                if let Op::Element(list, index) = op
                    && !graph.node(index).varying
                    && graph.items(list).len() >= FEWEST_OPTIONS
                {
                    let options = options_by_index
                        .entry((index, graph.items(list).len()))
                        .or_default();
                    options.resize(graph.items(list).len(), Vec::new());
                    options
                        .iter_mut()
                        .zip(graph.items(list))
                        .for_each(|(values, &item)| values.push(item));
                }
            }
            let parents = Vec::from_iter(variables.iter().map(|values| {
                unknowns_behind(
                    graph,
                    &owners,
                    values
                        .iter()
                        .flat_map(|&value| graph.inputs(value))
                        .collect(),
                )
            }));
            let grouping = |options: Vec<Vec<Value>>| {
                let behind = Vec::from_iter(
                    options
                        .into_iter()
                        .map(|values| unknowns_behind(graph, &owners, values)),
                );
                let groups = own_unknowns(&behind, &parents)?;
                Some(Vec::from_iter(groups.iter().map(|group| {
                    Vec::from_iter(group.iter().flat_map(|&k| coordinates[k].clone()))
                })))
            };
            let mut groupings = Vec::from_iter(options_by_index.into_values().filter_map(grouping));
            groupings.sort_by_key(|groups| {
                std::cmp::Reverse(groups.iter().map(Vec::len).sum::<usize>())
            });
            groupings
        })
    }
}

/// The nearest unknowns on which some values depend. `owners` has the unknown of each of their components.
fn unknowns_behind(
    graph: &Graph,
    owners: &HashMap<Value, usize>,
    mut unvisited: Vec<Value>,
) -> BTreeSet<usize> {
    let (mut found, mut visited) = (BTreeSet::new(), HashSet::new());
    while let Some(value) = unvisited.pop() {
        if let Some(&unknown) = owners.get(&value) {
            found.insert(unknown);
        } else if visited.insert(value) {
            unvisited.extend(graph.inputs(value));
        }
    }
    found
}

/// The unknowns `behind` each option alone. None if an option has none, or one is among the `parents` of another group's prior.
fn own_unknowns(
    behind: &[BTreeSet<usize>],
    parents: &[BTreeSet<usize>],
) -> Option<Vec<Vec<usize>>> {
    let mut options_of = vec![Vec::new(); parents.len()];
    for (option, unknowns) in behind.iter().enumerate() {
        unknowns
            .iter()
            .for_each(|&unknown| options_of[unknown].push(option));
    }
    let is_own = |unknown: &usize| options_of[*unknown].len() == 1;
    let are_apart = parents.iter().enumerate().all(|(child, parents)| {
        parents
            .iter()
            .copied()
            .filter(is_own)
            .all(|parent| options_of[parent] == options_of[child])
    });
    let groups = Vec::from_iter(
        behind
            .iter()
            .map(|unknowns| Vec::from_iter(unknowns.iter().copied().filter(is_own))),
    );
    (are_apart && !groups.iter().any(Vec::is_empty)).then_some(groups)
}
