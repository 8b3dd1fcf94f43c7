//! Finds what some outputs need, leaving out the values that a loop carries for other outputs.

use std::collections::{BTreeSet, HashSet};

use smc_core::graph::{LoopId, Op, Program, Value};

pub(super) struct Live {
    /// In an order in which they can be computed.
    pub values: Vec<Value>,
    carried: HashSet<(LoopId, u32)>,
}

impl Live {
    pub fn new(program: &Program, outputs: &[Value]) -> Self {
        let (mut values, mut carried) = (BTreeSet::new(), HashSet::new());
        let mut unvisited = outputs.to_vec();
        while let Some(value) = unvisited.pop() {
            if !values.insert(value) {
                continue;
            }
            let variable = match program.node(value).op {
                Op::Repeat(id) => {
                    unvisited.extend([program.body(id).enter, program.body(id).again]);
                    continue;
                }
                Op::Carried(id, k) => Some((id, k)),
                Op::Result(repeat, k) => match program.node(repeat).op {
                    Op::Repeat(id) => Some((id, k)),
                    _ => None,
                },
                _ => None,
            };
            if let Some((id, k)) = variable.filter(|&variable| carried.insert(variable)) {
                let body = program.body(id);
                unvisited.extend([body.initial[k as usize], body.next[k as usize]]);
            }
            unvisited.extend(program.operands(value));
        }
        Self {
            values: Vec::from_iter(values),
            carried,
        }
    }

    /// The place, the initial value and the next value of each that a loop has to carry.
    pub fn variables(&self, program: &Program, id: LoopId) -> Vec<(u32, Value, Value)> {
        let body = program.body(id);
        let all = (0..).zip(body.initial.iter().zip(&body.next));
        all.filter(|&(k, _)| self.carried.contains(&(id, k)))
            .map(|(k, (&initial, &next))| (k, initial, next))
            .collect()
    }
}
