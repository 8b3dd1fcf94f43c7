//! A filter whose particles are with several members.

use super::partition::Partition;
use crate::backend::tree::WeightNode;
use crate::random::Key;

/// What every rank knows of a filter in shards.
pub(super) struct ShardedFilter {
    pub key: Key,
    pub root: WeightNode<f64>,
    /// The position at which each branch starts, then the end.
    pub starts: Vec<u64>,
}

impl ShardedFilter {
    pub fn new(key: Key, partition: &Partition) -> Self {
        let last = &partition.shares[partition.shares.len() - 1];
        Self {
            key,
            root: WeightNode::equal_weights(partition.request.particles),
            starts: vec![0; partition.branches_of(last).end + 1],
        }
    }
}
