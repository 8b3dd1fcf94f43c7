//! Runs filters that are cut into shards, a pass at a time. After each, all ranks combine the shards'
//! sums by the tree that one backend would have used.

use std::ops::Range;

use super::member::busy;
use super::population::SplitPopulation;
use crate::backend::tree::{Level, WeightNode, combine_all};
use crate::backend::{Float, Pass, PassInputs, Population, Report, ShardPlan};
use crate::{Precision, Result};

/// The numbers that stand for a node between ranks.
const NODE_LENGTH: usize = 5;

impl SplitPopulation {
    pub fn run_shards(
        &mut self,
        passes: &[Pass],
        steps: Range<u32>,
        inputs: &PassInputs,
    ) -> Result<()> {
        for row in 0..steps.len() {
            for (index, pass) in passes.iter().enumerate() {
                let next = Pass::after(passes, index, row + 1 < steps.len());
                let keeps_log_weights = pass.keeps_log_weights(next);
                self.exchange_across(pass)?;
                let at = (inputs, steps.clone(), row);
                let report = match self.info().precision {
                    Precision::F32 => self.run_pass::<f32>(pass, at.clone(), keeps_log_weights),
                    Precision::F64 => self.run_pass::<f64>(pass, at.clone(), keeps_log_weights),
                };
                self.reports.push(report?);
                self.share_pages(pass, at)?;
                self.take_statistics(pass)?;
            }
        }
        Ok(())
    }

    fn run_pass<F: Float>(
        &mut self,
        pass: &Pass,
        (inputs, steps, row): (&PassInputs, Range<u32>, usize),
        keeps_log_weights: bool,
    ) -> Result<Report> {
        let (particles, step) = (self.partition.request.particles, steps.start + row as u32);
        let resamples = Vec::from_iter(self.sharded.iter().map(|whole| {
            (pass.resample).is_some_and(|resample| {
                whole
                    .root
                    .cast::<F>()
                    .is_below(resample.below_ess(particles))
            })
        }));
        let fed = (pass.resample).map(|resample| self.resample(resample, step, &resamples));
        let mut fed = fed.transpose()?.unwrap_or_default().into_iter();
        let member_pass = self.member_pass(pass);
        self.with_inputs((inputs, steps.len(), row..row + 1), |member, inputs| {
            let plan = ShardPlan {
                fed: fed.next().flatten(),
                keeps_log_weights,
            };
            member.shard()?.run_pass(&member_pass, step, inputs, plan)
        })?;

        let mut report = Report::default();
        let levels = self.gather_branches::<F>(pass.summaries())?;
        for ((whole, level), resampled) in self.sharded.iter_mut().zip(levels).zip(resamples) {
            let before = match resampled {
                true => WeightNode::equal_weights(particles),
                false => whole.root.cast(),
            };
            let (root, sums) = super::with_vectors(
                #[inline(always)]
                || combine_all((&level.nodes, &level.moments), particles, &mut whole.starts),
            );
            report
                .records
                .push(root.record(&before, pass.weighs(), resampled));
            report
                .moments
                .extend(sums.into_iter().map(|sums| root.moments(sums)));
            whole.root = root.cast();
        }
        for member in busy(&mut self.members) {
            let branches = self.partition.branches_of(&member.share);
            let whole = &self.sharded[member.share.filters.start];
            member
                .shard()?
                .settle(whole.root, &whole.starts[branches.start..=branches.end])?;
        }
        Ok(report)
    }

    /// All the branches of each filter.
    fn gather_branches<F: Float>(&mut self, summaries: usize) -> Result<Vec<Level<F>>> {
        let mut numbers = Vec::new();
        for member in busy(&mut self.members) {
            let Level { nodes, moments } = member.shard()?.branches(summaries)?;
            for (index, node) in nodes.iter().enumerate() {
                numbers.extend([node.largest, node.sum, node.squares]);
                numbers.extend([node.accepted, node.total].map(f64::from));
                numbers.extend(moments[index * summaries..][..summaries].as_flattened());
            }
        }
        let all = self.link.gather(&numbers)?;
        let level = |numbers: &[f64]| {
            let mut level = Level::default();
            for numbers in numbers.chunks(NODE_LENGTH + 3 * summaries) {
                level.nodes.push(WeightNode {
                    largest: F::constant(numbers[0]),
                    sum: F::constant(numbers[1]),
                    squares: F::constant(numbers[2]),
                    accepted: numbers[3] as u32,
                    total: numbers[4] as u32,
                });
                let moments = numbers[NODE_LENGTH..].as_chunks::<3>().0.iter();
                level
                    .moments
                    .extend(moments.map(|sums| sums.map(F::constant)));
            }
            level
        };
        Ok(all
            .chunks(all.len() / self.sharded.len())
            .map(level)
            .collect())
    }
}
