//! Judges one attempt of a sampler that chooses its size.

use smc_core::Result;

use super::posterior::Posterior;
use super::reference::Reference;
use super::run::SmcRun;
use super::settings::SamplerSettings;
use crate::warning::Warning;

const TARGET_ESS: usize = 2000;
const TARGET_EVIDENCE_SE: f64 = 0.1;
/// An attempt's log evidence is too high by no more than so many errors, and what adapting to its own particles adds.
const SURE_ERRORS: f64 = 5.0;
const ADAPTATION_BIAS: f64 = 0.3;
/// Moves that are scaled to the whole posterior take this many sweeps for a draw only if its parts have other scales.
const SWEEPS_IN_A_FUNNEL: usize = 10;
/// A posterior further than this from its reference has shown that the attempt before was wrong, and may be so itself.
const FURTHEST_FROM_REFERENCE: f64 = 0.5;

pub(super) struct Verdict {
    pub posterior: Posterior,
    /// The lowest of the unknowns'.
    effective_size: f64,
    /// How many times its particles the targets need.
    pub shortfall: f64,
    /// A coordinate that has a flat or vague prior, and that the data have not been seen to confine.
    pub unconfined: Option<usize>,
    /// Whether it ended near a reference that was fitted to the posterior.
    pub is_settled: bool,
    /// What it shows the log evidence to exceed.
    pub least_evidence: Option<f64>,
}

/// How many times the particles of this accuracy the targets need.
fn shortfall(settings: &SamplerSettings, effective_size: f64, standard_error: f64) -> f64 {
    let ratio = standard_error / settings.target_evidence_se.unwrap_or(TARGET_EVIDENCE_SE);
    (settings.target_ess.unwrap_or(TARGET_ESS) as f64 / effective_size).max(ratio * ratio)
}

/// How many times the particles of the default targets these need.
pub(super) fn strictness(settings: &SamplerSettings) -> f64 {
    shortfall(settings, TARGET_ESS as f64, TARGET_EVIDENCE_SE).max(1.0)
}

impl Verdict {
    /// Of a `run` that has ended, and that started from this `reference` or else from the prior.
    pub fn new(run: &mut SmcRun, reference: Option<&Reference>) -> Result<Self> {
        let posterior = run.finish()?;
        let (unconfined, is_settled) = match reference {
            Some(survey) if survey.is_survey => (
                run.covariance(&survey.sites)?.unconfined_in(&survey.whole),
                false,
            ),
            Some(fitted) => (
                None,
                run.covariance(&fitted.sites)?.distance_from(&fitted.whole)
                    <= FURTHEST_FROM_REFERENCE,
            ),
            None => (
                run.sampler
                    .model
                    .derive(|target| Ok(target.starts_near_zero().then_some(0)))?,
                false,
            ),
        };
        let unknowns = &posterior.marginals()[..run.sampler.model.unknown_names().len()];
        let effective_size = unknowns
            .iter()
            .map(|marginal| marginal.effective_size)
            .fold(f64::MAX, f64::min);
        let error = posterior
            .log_evidence_se()
            .filter(|_| !run.programs.hurries);
        Ok(Self {
            shortfall: shortfall(&run.sampler.settings, effective_size, error.unwrap_or(0.0)),
            least_evidence: error
                .map(|error| posterior.log_evidence() - SURE_ERRORS * error - ADAPTATION_BIAS),
            posterior,
            effective_size,
            unconfined,
            is_settled,
        })
    }

    pub fn is_done(&self) -> bool {
        self.shortfall <= 1.0 && self.is_settled
    }

    /// The posterior with its doubts. Earlier attempts have shown the log evidence to exceed the `least_evidence`.
    pub fn into_result(self, run: &SmcRun, least_evidence: Option<f64>) -> Posterior {
        let (is_done, mut posterior) = (self.is_done(), self.posterior);
        let (effective_size, standard_error) = (self.effective_size, posterior.log_evidence_se());
        posterior
            .warnings
            .extend((!is_done).then_some(Warning::ShortOfTargets {
                effective_size,
                standard_error,
            }));
        // A run that finds much less evidence than an earlier one has lost a mode. NaN is no evidence.
        let has_lost_mode = least_evidence.is_some_and(|least| posterior.log_evidence() < least);
        if has_lost_mode || !is_done && (posterior.disagrees || !self.is_settled) {
            posterior.withhold_evidence();
        }
        let last_sweeps = run
            .replicates
            .iter()
            .filter_map(|replicate| replicate.log.sweeps.last());
        let sweeps = last_sweeps.max().unwrap_or(&0) / run.sampler.settings.chain_states();
        let chose_moves = run.programs.kernels.len() > 1;
        posterior.warnings.extend(
            (chose_moves && sweeps >= SWEEPS_IN_A_FUNNEL).then_some(Warning::Funnel { sweeps }),
        );
        posterior
    }
}
