//! Finds the nodes on which a value depends.

use std::collections::{BTreeSet, HashSet};

use super::{Graph, LoopId, Op, Value};

impl Graph {
    /// The nodes that `roots` need, in an order in which they can be computed.
    pub fn needed(&self, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut is_needed = vec![false; self.nodes.len()];
        let mut unvisited: Vec<Value> = roots.into_iter().collect();
        while let Some(value) = unvisited.pop() {
            if !std::mem::replace(&mut is_needed[value.index()], true) {
                unvisited.extend(self.operands(value));
            }
        }
        let all = (0..self.nodes.len() as u32).map(Value);
        all.filter(|value| is_needed[value.index()]).collect()
    }

    /// As [`Self::needed`], but takes each loop as one node, and stops short of the known values.
    pub fn outline(&self, roots: &[Value], is_known: impl Fn(Value) -> bool) -> Vec<Value> {
        let (mut found, mut unvisited) = (BTreeSet::new(), roots.to_vec());
        while let Some(value) = unvisited.pop() {
            if !is_known(value) && found.insert(value) {
                unvisited.extend(self.inputs(value));
            }
        }
        Vec::from_iter(found)
    }

    /// The operands of a node. Those of a loop are the values from outside that it uses.
    pub fn inputs(&self, value: Value) -> Vec<Value> {
        match self.node(value).op {
            Op::Repeat(id) => self.loop_inputs(id),
            _ => self.operands(value),
        }
    }

    fn loop_inputs(&self, id: LoopId) -> Vec<Value> {
        let (mut outside, mut inside) = (BTreeSet::new(), HashSet::new());
        let mut unvisited: Vec<Value> = self.body(id).operands().collect();
        while let Some(value) = unvisited.pop() {
            if self.node(value).scope != Some(id) {
                outside.insert(value);
            } else if inside.insert(value) {
                unvisited.extend(self.inputs(value));
            }
        }
        Vec::from_iter(outside)
    }

    pub(super) fn operands(&self, value: Value) -> Vec<Value> {
        match self.node(value).op {
            Op::Repeat(id) => self.body(id).operands().collect(),
            op => {
                let items = op.list().map_or(&[][..], |list| self.items(list));
                items.iter().copied().chain(op.operands()).collect()
            }
        }
    }
}
