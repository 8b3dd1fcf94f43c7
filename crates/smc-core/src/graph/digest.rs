//! A fingerprint of a graph.

use sha2::{Digest, Sha256};

use super::Graph;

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
}
