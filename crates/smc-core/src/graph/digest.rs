//! A fingerprint of a graph.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::{Graph, Op, Value};

impl Graph {
    /// The SHA-256 of its operations, its tables, and a description of their `roles`. It may change
    /// with any release.
    pub fn digest(&self, roles: &str) -> String {
        let mut hash =
            Sha256::new_with_prefix(format!("{roles:?}{:?}{:?}", self.loops, self.lists));
        for node in &self.nodes {
            hash.update(format!("{:?};", node.op));
        }
        for entry in self.tables.iter() {
            hash.update(entry.to_le_bytes());
        }
        format!("{:x}", hash.finalize())
    }

    /// The SHA-256 of what `roots` compute, whatever else the graph holds and in whatever order. It may change
    /// with any release.
    pub fn fingerprint(&self, roots: &[Value]) -> String {
        let mut hashes = HashMap::new();
        for value in self.needed(roots.iter().copied()) {
            let mut hash = Sha256::new();
            match self.node(value).op {
                Op::Lookup(table, _) => hash.update(format!("lookup {:?}", self.entries(table))),
                Op::Dot(_, table) => hash.update(format!("dot {:?}", self.entries(table))),
                Op::Element(..) => hash.update("element"),
                op => hash.update(format!("{:?}", op.map(|_| Value(0)))),
            }
            for operand in self.operands(value) {
                hash.update(hashes[&operand]);
            }
            hashes.insert(value, hash.finalize());
        }
        let all = (roots.iter()).fold(Sha256::new(), |hash, root| hash.chain_update(hashes[root]));
        format!("{:x}", all.finalize())
    }
}
