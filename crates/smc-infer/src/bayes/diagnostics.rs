//! The warnings that a finished sampler earns.

use smc_core::backend::Stage;
use smc_core::{Precision, Result};
use smc_engine::DEGENERATE_ESS;
use smc_engine::summary::reduce;
use smc_model::Real;
use smc_model::derive::Point;

use super::programs::SamplerPrograms;
use super::replicate::{Replicate, ReplicateLog};
use crate::marginal::Marginal;
use crate::warning::Warning;

/// Adapting to fewer effective particles than this for each dimension biases the evidence.
const PARTICLES_PER_DIMENSION: f64 = 5.0;
const UNCERTAIN_ERROR: f64 = 0.5;
/// A posterior with more than this weight beyond this reach is cut short at the edge.
const EDGE_WEIGHT: f64 = 1e-3;
const EDGE_REACH: f64 = 0.8;
/// A posterior's sd must be at least this many times the gap between numbers at its mean.
const FEWEST_GAPS: f64 = 16.0;
const LARGEST_ROUNDING: f64 = 0.05;
/// The two estimates may differ by this many errors, and by the quadrature's own: a part that is
/// fixed, and a part for each dimension.
const GAP_IN_ERRORS: f64 = 4.0;
const QUADRATURE_ERRORS: [f64; 2] = [0.05, 1e-3];

pub(super) struct Evidence {
    pub value: f64,
    pub standard_error: Option<f64>,
    /// The error that each stage's own particles suggest, which every method has.
    pub noise: f64,
    /// Whether no prior is flat.
    pub is_proper: bool,
}

/// Averages over the replicates' last particles.
pub(super) struct Diagnostics {
    /// How many coordinates the moves have learnt from the run's own particles.
    adapted: usize,
    /// The weight near the edge of each coordinate.
    near_edges: Vec<f64>,
    /// Between the two estimates of the log evidence, counting the last moves too.
    gap: f64,
    /// The fall of the mean log prior from the prior to the posterior, and its sd under the prior.
    drop: f64,
    log_prior_sd: f64,
}

impl Diagnostics {
    pub fn new(programs: &SamplerPrograms) -> Self {
        Self {
            adapted: programs
                .fixed_covariance
                .as_ref()
                .map_or(programs.blocks.dimension, |_| 0),
            near_edges: vec![0.0; programs.blocks.dimension],
            gap: 0.0,
            drop: 0.0,
            log_prior_sd: 0.0,
        }
    }

    /// The stage that averages the log prior, the likelihood, and whether each coordinate is near its edge.
    pub fn stage(point: &Point, likelihood: Real) -> Result<Stage> {
        let near_edges = point
            .reach
            .iter()
            .map(|reach| reach.gt(EDGE_REACH).pick(1.0, 0.0));
        reduce(
            [point.log_prior, likelihood]
                .into_iter()
                .chain(near_edges)
                .collect(),
        )
    }

    /// Takes a `share` from a finished replicate.
    pub fn add(
        &mut self,
        programs: &SamplerPrograms,
        replicate: &mut Replicate,
        share: f64,
    ) -> Result<()> {
        let parameters = programs.parameters_at(&replicate.log.sites)?;
        let reports = replicate
            .cloud
            .look(&programs.diagnose, Some(&parameters))?;
        let moments = &reports[reports.len() - 1].moments;
        let [log_prior, likelihood] = [0, 1].map(|k| moments[k].mean);
        (self.near_edges.iter_mut().zip(&moments[2..]))
            .for_each(|(near_edge, found)| *near_edge += share * found.mean);
        let log = &replicate.log;
        self.gap +=
            share * (log.path_log_evidence - log.log_evidence + log.node.gap_after(likelihood));
        self.drop += share * (log.log_prior[0] - log_prior);
        self.log_prior_sd += share * log.log_prior[1].sqrt();
        Ok(())
    }

    pub fn warnings(
        &self,
        logs: &[&ReplicateLog],
        evidence: &Evidence,
        coordinates: &[&str],
        marginals: &[Marginal],
        precision: Precision,
    ) -> Vec<Warning> {
        let mut warnings = of_stages(logs, self.adapted);
        // Too few particles explain a posterior without width.
        let has_enough = !matches!(warnings.first(), Some(Warning::FewParticles { .. }));
        warnings.extend(self.of_evidence(evidence, precision));
        for (&name, &near_edge) in coordinates.iter().zip(&self.near_edges) {
            let is_narrow = |marginal: &Marginal| {
                marginal.name == name
                    && marginal.sd <= FEWEST_GAPS * precision.epsilon() * marginal.mean.abs()
            };
            let name = name.to_owned();
            if near_edge > EDGE_WEIGHT {
                warnings.push(Warning::AtEdge { name });
            } else if has_enough && marginals.iter().any(is_narrow) {
                warnings.push(Warning::TooNarrow { name });
            }
        }
        warnings
    }

    fn of_evidence(
        &self,
        evidence: &Evidence,
        precision: Precision,
    ) -> impl Iterator<Item = Warning> {
        let Self { gap, drop, .. } = *self;
        // The posterior's log-likelihoods are of about the evidence's size.
        let error = evidence.value.abs() * precision.epsilon();
        let quadrature = QUADRATURE_ERRORS[0] + QUADRATURE_ERRORS[1] * self.near_edges.len() as f64;
        let uncertain = evidence
            .standard_error
            .filter(|&error| error > UNCERTAIN_ERROR);
        [
            uncertain.map(|standard_error| Warning::UncertainEvidence { standard_error }),
            (evidence.is_proper
                && gap.abs() > quadrature + GAP_IN_ERRORS * (evidence.noise + error))
                .then_some(Warning::EvidencesDisagree { gap }),
            Warning::prior_conflict(drop, self.log_prior_sd).filter(|_| evidence.is_proper),
            (error > LARGEST_ROUNDING).then_some(Warning::RoundedLikelihood { error }),
        ]
        .into_iter()
        .flatten()
    }
}

fn of_stages(logs: &[&ReplicateLog], dimension: usize) -> Vec<Warning> {
    let sizes = logs
        .iter()
        .flat_map(|log| log.history.ess.iter().copied().enumerate());
    let fewest = DEGENERATE_ESS.max(PARTICLES_PER_DIMENSION * dimension as f64);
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
