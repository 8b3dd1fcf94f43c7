//! Finds whether a part of a model is Gaussian given the past.

use smc_core::graph::Op;

use super::affine::is_affine;
use super::{Derivation, Part, needed, uses};
use crate::{Real, recorder};

impl Derivation<'_> {
    /// The standard normal draws of which the part's states are an affine function. If there are
    /// none such, it gives the first state that is at fault.
    pub fn gaussian_noise(&self, part: Part) -> Result<Vec<Real>, String> {
        let is_normal = |op| matches!(op, Op::Normal(_));
        let is_gaussian = |values: &[Real]| {
            !uses(values, |op| op.is_draw() && !is_normal(op))
                && is_affine(values, |_, op| is_normal(op))
        };
        let outcomes = self.outcomes(part);
        let all = Vec::from_iter(outcomes.iter().flat_map(|outcome| outcome.values.clone()));
        if !is_gaussian(&all) {
            let faulty = outcomes
                .iter()
                .find(|outcome| !is_gaussian(&outcome.values));
            return Err(faulty
                .map(|outcome| outcome.subject.clone())
                .unwrap_or_default());
        }
        let noise = needed(&all).into_iter().filter(|node| is_normal(node.1));
        let noise = Vec::from_iter(noise.map(|node| node.0));
        Ok(recorder::with_open(|recording| recording.reals(&noise)))
    }
}
