//! A population that is some tiles of one filter.

use std::ops::Range;

use smc_core::backend::tree::{Level, WeightNode};
use smc_core::backend::{Float, Pass, PassInputs, Shard, ShardPlan, Store};
use smc_core::placement::Span;
use smc_core::{Backend, Result};

use super::launch::{Launch, node_length, nodes_length};
use super::numbers::{Numbers, with_buffer};
use super::population::{ClPopulation, compiled};

const IS_A_SHARD: &str = "only a shard is offered as one";

impl Shard for ClPopulation {
    fn run_pass(
        &mut self,
        pass: &Pass,
        step: u32,
        inputs: &PassInputs,
        plan: ShardPlan,
    ) -> Result<()> {
        self.prepare(std::slice::from_ref(pass))?;
        let (backend, fed) = (&self.backend, plan.fed.clone().unwrap_or_default());
        let launch = Launch {
            step,
            steps: 1,
            shared_filters: 1,
            keeps_log_weights: plan.keeps_log_weights.into(),
            below_ess: plan.fed.map_or(0.0, |_| f32::MAX),
            first_fed: fed.start as u32,
            end_of_fed: fed.end as u32,
            ..Launch::new(&self.request).of(pass, inputs.store)
        };
        let kernels = compiled(&mut self.passes, backend, &self.request, pass)?;
        kernels.share(backend, &(step..step + 1), inputs, 1)?;
        let shard_kernels = self.shard_kernels.as_mut().expect(IS_A_SHARD);
        // A shard writes no report, so any buffer stands in for the reports.
        let buffers = (
            &shard_kernels.blocks.nodes,
            inputs.store.map(Store::numbers).transpose()?,
        );
        kernels.launch(&mut self.arrays, pass, false, buffers, launch)?;
        if shard_kernels.is_by_blocks {
            shard_kernels
                .blocks
                .combine(backend.manager(), &self.arrays, launch)?;
        }
        backend.manager().flush()
    }

    fn branches(&mut self, summaries: usize) -> Result<Level<f64>> {
        let shard_kernels = self.shard_kernels.as_ref().expect(IS_A_SHARD);
        let (nodes, moments): (&Numbers, _) = match shard_kernels.is_by_blocks {
            true => (&shard_kernels.blocks.nodes, &shard_kernels.blocks.moments),
            false => (&self.arrays.tile_nodes[0], &self.arrays.tile_moments[0]),
        };
        let length = nodes_length(shard_kernels.branches, self.backend.precision());
        let moments = moments.read(0..3 * summaries * shard_kernels.branches)?;
        Ok(Level {
            nodes: with_buffer!(nodes, buffer => decode(&buffer.read(..length)?, shard_kernels.branches)),
            moments: moments.as_chunks().0.to_vec(),
        })
    }

    fn settle(&mut self, root: WeightNode<f64>, starts: &[u64]) -> Result<()> {
        let (shard_kernels, arrays) = (
            self.shard_kernels.as_mut().expect(IS_A_SHARD),
            &mut self.arrays,
        );
        let mut numbers = vec![root.largest, root.sum, root.squares];
        numbers.resize(node_length(self.backend.precision()), 0.0);
        arrays.roots.send(self.backend.manager(), &numbers)?;
        shard_kernels.lay_out(arrays, starts, Launch::new(&self.request))
    }

    fn spans(&mut self, tiles: Range<usize>) -> Result<Vec<Span>> {
        self.arrays.spans.read(tiles)
    }

    fn cumulative(&mut self, particles: Range<usize>) -> Result<Vec<u32>> {
        self.arrays.cumulative[0].read(particles)
    }

    fn receive(&mut self, column: usize, first: usize, values: &[f64]) -> Result<()> {
        self.arrays.state[1].write(column * self.column_length() + first, values)
    }
}

/// From the `Nodes` of `nodes.cl`.
fn decode<F: Float>(numbers: &[F], count: usize) -> Vec<WeightNode<f64>> {
    let pitch = count.next_multiple_of(8);
    let words: &[u32] = bytemuck::cast_slice(&numbers[3 * pitch..]);
    let node = |at: usize| WeightNode {
        largest: numbers[at],
        sum: numbers[pitch + at],
        squares: numbers[2 * pitch + at],
        accepted: words[at],
        total: words[pitch + at],
    };
    (0..count).map(|at| node(at).cast()).collect()
}
