//! A population that is some tiles of one filter.

use std::ops::Range;

use smc_core::Result;
use smc_core::backend::tree::{Combined, Level, WeightNode};
use smc_core::backend::{Float, Pass, PassInputs, Shard, ShardPlan, Store};
use smc_core::placement::Span;

use crate::filter::Context;
use crate::population::CpuPopulation;
use crate::store::HostStore;
use crate::tiles::{pieces_per_tile, row_mut, splits_filters};

impl<F: Float> Shard for CpuPopulation<F> {
    fn run_pass(
        &mut self,
        pass: &Pass,
        step: u32,
        inputs: &PassInputs,
        plan: ShardPlan,
    ) -> Result<()> {
        let (pass, no_store) = (self.compile_pass(pass)?, HostStore::default());
        let context = Context {
            simd: self.cpu.simd,
            workspaces: &self.workspaces,
            splits_filters: splits_filters(1, self.cpu.threads()),
            pieces: pieces_per_tile(self.request.tiles(), self.cpu.threads()),
            step,
            parameters: inputs.parameters.row(0),
            series: inputs.series.row(0),
            store: inputs.store.map_or(Ok(&no_store), Store::numbers)?,
        };
        let filter = &mut self.filters[0];
        let run = || filter.run_tiles(&pass, &context, plan.fed, !plan.keeps_log_weights);
        let moments = self.cpu.install(run);
        let blocks = self
            .request
            .shard
            .filter(|range| range.is_by_blocks)
            .map(|_| {
                self.cpu.simd.run(
                    #[inline(always)]
                    || Combined::new(&filter.tiles, &moments),
                )
            });
        self.unsettled = (moments, blocks);
        Ok(())
    }

    fn branches(&mut self, _: usize) -> Result<Level<f64>> {
        let (nodes, moments) = match &self.unsettled {
            (_, Some(blocks)) => (&blocks.level.nodes, &blocks.level.moments),
            (moments, None) => (&self.filters[0].tiles, moments),
        };
        Ok(Level {
            nodes: nodes.iter().map(|node| node.cast()).collect(),
            moments: moments.iter().map(|sums| sums.map(Into::into)).collect(),
        })
    }

    fn settle(&mut self, root: WeightNode<f64>, starts: &[u64]) -> Result<()> {
        let filter = &mut self.filters[0];
        filter.root = root.cast();
        match &self.unsettled.1 {
            Some(blocks) => blocks.spread(starts, &mut filter.starts),
            None => filter.starts.copy_from_slice(starts),
        }
        Ok(())
    }

    fn spans(&mut self, tiles: Range<usize>) -> Result<Vec<Span>> {
        let line = self.filters[0].line();
        Ok(tiles.map(|tile| line.tile(tile).0).collect())
    }

    fn cumulative(&mut self, particles: Range<usize>) -> Result<Vec<u32>> {
        Ok(self.filters[0].cumulative[particles].to_vec())
    }

    fn receive(&mut self, column: usize, first: usize, values: &[f64]) -> Result<()> {
        let children = &mut row_mut(self.filters[0].old_state.view_mut(), column)[first..];
        for (child, &value) in children.iter_mut().zip(values) {
            *child = F::constant(value);
        }
        Ok(())
    }
}
