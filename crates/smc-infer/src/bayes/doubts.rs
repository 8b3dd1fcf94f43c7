//! The warnings that a finished sampler earns.

use ndarray::ArrayView1;
use smc_core::Precision;

use super::Marginal;
use super::replicate::Log;
use crate::Warning;
use crate::warning::DEGENERATE_SIZE;

/// Adapting to fewer effective particles than this for each dimension biases the evidence.
const PARTICLES_PER_DIMENSION: f64 = 5.0;
const UNCERTAIN_ERROR: f64 = 0.5;
/// A posterior with more than this weight beyond this reach is cut short at the edge.
const EDGE_WEIGHT: f64 = 1e-3;
const EDGE_REACH: f64 = 0.8;
/// A posterior's sd must be at least this many times the gap between numbers at its mean.
const FEWEST_GAPS: f64 = 16.0;
const LARGEST_ROUNDING: f64 = 0.05;

pub(super) fn of_stages(logs: &[&Log], dimension: usize) -> Vec<Warning> {
    let sizes = logs
        .iter()
        .flat_map(|log| log.history.ess.iter().copied().enumerate());
    let fewest = DEGENERATE_SIZE.max(PARTICLES_PER_DIMENSION * dimension as f64);
    let lowest = sizes
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|lowest| lowest.1 < fewest);
    let worst = logs
        .iter()
        .filter_map(|log| log.poor_mixing)
        .max_by(|a, b| a.1.total_cmp(&b.1));
    let few = lowest.map(|(step, ess)| Warning::FewParticles { step, ess });
    few.into_iter()
        .chain(worst.map(|(step, correlation)| Warning::PoorMixing { step, correlation }))
        .collect()
}

pub(super) fn of_evidence(
    log_evidence: f64,
    standard_error: Option<f64>,
    precision: Precision,
) -> impl Iterator<Item = Warning> {
    let uncertain = standard_error
        .filter(|&error| error > UNCERTAIN_ERROR)
        .map(|standard_error| Warning::UncertainEvidence { standard_error });
    // The posterior's log-likelihoods are of about the evidence's size.
    let error = log_evidence.abs() * precision.epsilon();
    uncertain
        .into_iter()
        .chain((error > LARGEST_ROUNDING).then_some(Warning::RoundedLikelihood { error }))
}

pub(super) fn weight_near_edge(reach: &[f64], weights: ArrayView1<f64>) -> f64 {
    let near = reach
        .iter()
        .zip(weights)
        .filter(|pair| *pair.0 > EDGE_REACH);
    near.map(|pair| pair.1).sum()
}

pub(super) fn of_unknown(
    marginal: &Marginal,
    near_edge: f64,
    precision: Precision,
) -> Option<Warning> {
    let name = marginal.name.clone();
    if near_edge > EDGE_WEIGHT {
        return Some(Warning::AtEdge { name });
    }
    (marginal.sd <= FEWEST_GAPS * precision.epsilon() * marginal.mean.abs())
        .then_some(Warning::TooNarrow { name })
}
