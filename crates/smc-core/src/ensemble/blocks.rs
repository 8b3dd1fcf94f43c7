//! Filters that resample as one. Those of a block have the same weights, so on the same random numbers they
//! choose the same parents.

use std::ops::Range;
use std::sync::Arc;

use super::Ensemble;
use crate::Result;
use crate::backend::{Pass, PassInputs};

impl Ensemble {
    /// Has each unit of every group resample on the stream of its leader. A pass that resamples must then
    /// make no other draws.
    pub fn set_leaders(&mut self, leaders: Option<Arc<[usize]>>) {
        self.leaders = leaders;
    }

    pub(super) fn run_passes(
        &mut self,
        passes: &[Pass],
        steps: Range<u32>,
        inputs: &PassInputs,
    ) -> Result<()> {
        let resamples = |pass: &Pass| pass.resample.is_some();
        let Some(leaders) = self
            .leaders
            .as_ref()
            .filter(|_| passes.iter().any(resamples))
        else {
            return self.population.run(passes, steps, inputs);
        };
        let groups = self.keys.chunks(leaders.len());
        let of_leaders =
            Vec::from_iter(groups.flat_map(|keys| leaders.iter().map(|&leader| keys[leader])));
        for (row, step) in steps.clone().enumerate() {
            let inputs = inputs.at_step(row, steps.len(), self.request.filters);
            for alike in passes.chunk_by(|a, b| resamples(a) == resamples(b)) {
                self.population.set_keys(if resamples(&alike[0]) {
                    &of_leaders
                } else {
                    &self.keys
                })?;
                self.population.run(alike, step..step + 1, &inputs)?;
            }
        }
        self.population.set_keys(&self.keys)
    }
}
