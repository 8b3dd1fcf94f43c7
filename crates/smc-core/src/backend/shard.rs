//! What a backend must do to hold a *shard*: some tiles of a filter whose other tiles are elsewhere.

use std::ops::Range;

use super::tree::{Level, WeightNode};
use super::{Pass, PassInputs};
use crate::Result;
use crate::placement::Span;

/// Where a shard lies in its filter.
#[derive(Clone, Copy, Debug, Hash)]
pub struct ShardRange {
    /// Its first particle's index in the filter, which programs see in place of 0.
    pub origin: usize,
    /// Whether its *branches* are blocks, and otherwise tiles. It starts at the edge of one.
    pub is_by_blocks: bool,
}

/// What the whole filter has decided for one pass.
#[derive(Clone, Debug)]
pub struct ShardPlan {
    /// If it resamples, the children whose parents are in this shard. The others have been
    /// [received](Shard::receive).
    pub fed: Option<Range<usize>>,
    /// False if the next pass is sure to resample.
    pub keeps_log_weights: bool,
}

/// Indices count from the shard's own first particle or tile, and positions from the filter's.
pub trait Shard {
    /// Queues a pass, whose scheme is systematic or stratified.
    fn run_pass(
        &mut self,
        pass: &Pass,
        step: u32,
        inputs: &PassInputs,
        plan: ShardPlan,
    ) -> Result<()>;

    /// Waits for that pass, and gives the sums of each branch.
    fn branches(&mut self, summaries: usize) -> Result<Level<f64>>;

    /// Ends the pass, given the filter's root and the position at which each branch starts, then the end.
    fn settle(&mut self, root: WeightNode<f64>, starts: &[u64]) -> Result<()>;

    fn spans(&mut self, tiles: Range<usize>) -> Result<Vec<Span>>;

    /// The running sums of integer weights within tiles.
    fn cumulative(&mut self, particles: Range<usize>) -> Result<Vec<u32>>;

    /// Takes one component of the parents of the children from `first`, for the next resampling.
    fn receive(&mut self, column: usize, first: usize, values: &[f64]) -> Result<()>;
}
