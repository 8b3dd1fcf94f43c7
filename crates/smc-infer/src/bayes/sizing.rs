//! Chooses a sampler's size, one attempt after another, until it reaches its targets.
//!
//! The first attempt is a few small replicates from the prior. Each later one starts from a reference fitted to the
//! particles of the one before, and so takes few stages.
//!
//! A flat prior has no draws, so the first attempt starts near 0, and may stop far short of the posterior. *Surveys*
//! then start from far wider than the particles are, until the data confine them.

use std::time::{Duration, Instant};

use smc_core::random::Key;
use smc_core::{Error, Result};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;

use super::builder::SmcSampler;
use super::clusters::{POINTS_PER_DRAW, clusters};
use super::covariance::ProposalCovariance;
use super::method::McmcMove;
use super::peaks::add_missed_peaks;
use super::posterior::Posterior;
use super::reference::Reference;
use super::replicate::Replicate;
use super::run::SmcRun;
use super::settings::SamplerSettings;
use crate::warning::Warning;

const TARGET_ESS: usize = 2000;
const TARGET_EVIDENCE_SE: f64 = 0.1;
const CHAIN_LENGTH: usize = 8;
/// Of a first attempt that must save work, and of any other.
const REPLICATES: [usize; 2] = [4, 8];
/// In a replicate: of the first attempt, and of one that starts from a reference.
const FEWEST_PARTICLES: [usize; 2] = [512, 1024];
const PARTICLES_PER_DIMENSION: usize = 8;
/// The operations of one density at all the first attempt's particles, and their largest number. A cheap model gets
/// many, since they may find a mode that few would miss.
const FIRST_WORK: usize = 1 << 26;
const MOST_AT_FIRST: usize = 1 << 16;
/// For the default targets, it gives up at this many times the fewest particles.
const MOST_GROWTH: usize = 64;
const MOST_ATTEMPTS: usize = 12;
/// An attempt's log evidence is too high by no more than so many errors, and what adapting to its own particles adds.
const SURE_ERRORS: f64 = 5.0;
const ADAPTATION_BIAS: f64 = 0.3;
/// Moves that are scaled to the whole posterior take this many sweeps for a draw only if its parts have other scales.
const SWEEPS_IN_A_FUNNEL: usize = 10;
/// The acceptance rate of independent proposals that shows a posterior to be near normal.
const NEAR_NORMAL: f64 = 0.5;
/// A survey starts this many times as wide as the particles were.
const SURVEY_WIDTH: f64 = 20.0;
/// A reference has several components only up to this dimension, and they are fitted to this many particles.
const LARGEST_CLUSTERED: usize = 24;
const CLUSTERED_PARTICLES: usize = 4096;
/// A posterior further than this from its reference has shown that the attempt before was wrong, and may be so itself.
const FURTHEST_FROM_REFERENCE: f64 = 0.5;

#[derive(Clone)]
pub(super) struct Sizing {
    /// Of the attempt under way.
    particles: usize,
    replicates: usize,
    pub reference: Option<Reference>,
    /// Of those that are over.
    attempts: usize,
    pub stages: usize,
    pub elapsed: Duration,
    /// The log prior's mean and variance under the prior.
    log_prior: Option<[f64; 2]>,
    /// What the log evidence surely exceeds.
    least_evidence: Option<f64>,
}

stored_as!(Sizing => schema::sampler::Sizing { particles, replicates, reference, attempts, stages, elapsed, log_prior, least_evidence });

/// What a model's first attempt follows from.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub dimension: usize,
    /// The operations of one density.
    pub cost: usize,
}

impl Demand {
    fn fewest(self, floor: usize) -> usize {
        floor.max((PARTICLES_PER_DIMENSION * self.dimension).next_power_of_two())
    }

    /// The replicates, and the particles of each.
    fn first(self) -> (usize, usize) {
        let affordable = (1
            << (FIRST_WORK / self.cost.max(1))
                .clamp(1, MOST_AT_FIRST)
                .ilog2())
            / REPLICATES[1];
        let fewest = self.fewest(FEWEST_PARTICLES[0]);
        (
            REPLICATES[usize::from(affordable >= fewest)],
            affordable.max(fewest),
        )
    }
}

impl Sizing {
    pub fn new(demand: Demand) -> Self {
        let (replicates, particles) = demand.first();
        Self {
            particles,
            replicates,
            reference: None,
            attempts: 0,
            stages: 0,
            elapsed: Duration::ZERO,
            log_prior: None,
            least_evidence: None,
        }
    }

    /// The sampler of the attempt under way, with random numbers of its own.
    pub fn attempt(&self, sampler: &SmcSampler, seed: u64) -> SmcSampler {
        let settings = SamplerSettings {
            particles: Some(self.particles),
            replicates: Some(self.replicates),
            chain_length: sampler.settings.chain_length.or(Some(CHAIN_LENGTH)),
            seed: Some(Key::new(seed, self.attempts as u64).philox_pair([1; 4])[0]),
            ..sampler.settings.clone()
        };
        SmcSampler {
            is_attempt: true,
            ..sampler.clone().settings(settings)
        }
    }

    /// Judges the attempt that has ended. It gives the result, or else becomes the next attempt.
    pub fn conclude(&mut self, run: &mut SmcRun, demand: Demand) -> Result<Option<Posterior>> {
        // A reference's draws say nothing of the prior.
        let log_prior = self.log_prior.unwrap_or(run.replicates[0].log.log_prior);
        (run.replicates.iter_mut()).for_each(|replicate| replicate.log.log_prior = log_prior);
        let (mut posterior, covariance) = (run.finish()?, run.covariance()?);
        let settings = &run.sampler.settings;
        let target_ess = settings.target_ess.unwrap_or(TARGET_ESS) as f64;
        let target_error = settings.target_evidence_se.unwrap_or(TARGET_EVIDENCE_SE);
        let unknowns = &posterior.marginals()[..run.sampler.model.unknown_names().len()];
        let effective_size = unknowns
            .iter()
            .map(|marginal| marginal.effective_size)
            .fold(f64::MAX, f64::min);
        let squared = |ratio: f64| ratio * ratio;
        let shortfall = (target_ess / effective_size).max(squared(
            posterior.log_evidence_se().unwrap_or(0.0) / target_error,
        ));

        let fitted = self
            .reference
            .as_ref()
            .filter(|reference| !reference.is_survey);
        let unconfined = match &self.reference {
            Some(survey) if survey.is_survey => covariance.unconfined_in(&survey.whole),
            Some(_) => None,
            None => run.sampler.model.is_improper().then_some(0),
        };
        let is_settled = fitted.is_some_and(|reference| {
            covariance.distance_from(&reference.whole) <= FURTHEST_FROM_REFERENCE
        });
        // A run that finds much less evidence than an earlier one has lost a mode. NaN is no evidence.
        let has_lost_mode = self
            .least_evidence
            .is_some_and(|least| posterior.log_evidence() < least);
        let surely = |error: f64| posterior.log_evidence() - SURE_ERRORS * error - ADAPTATION_BIAS;
        let least_evidence = posterior
            .log_evidence_se()
            .map(surely)
            .into_iter()
            .chain(self.least_evidence)
            .reduce(f64::max);
        let strictness = (target_ess / TARGET_ESS as f64)
            .max(squared(TARGET_EVIDENCE_SE / target_error))
            .max(1.0);
        let most = (((MOST_GROWTH * demand.fewest(FEWEST_PARTICLES[1])) as f64 * strictness)
            as usize)
            .min(1 << 24);
        let (is_done, is_last) = (
            shortfall <= 1.0 && is_settled,
            self.attempts + 1 == MOST_ATTEMPTS,
        );
        if let Some(k) = unconfined.filter(|_| is_last) {
            let name = &run.programs.coordinate_names[k];
            let reason = format!(
                "the data do not confine `{name}`, so under a flat prior the posterior may be improper; give proper priors"
            );
            return Err(Error::stalled(posterior.exponents().len() - 1, 1.0, reason));
        }
        if is_done || is_last || fitted.is_some() && self.particles >= most {
            if !is_done {
                let standard_error = posterior.log_evidence_se();
                posterior.warnings.push(Warning::ShortOfTargets {
                    effective_size,
                    standard_error,
                });
            }
            if has_lost_mode || !is_done && (posterior.disagrees || !is_settled) {
                posterior.withhold_evidence();
            }
            let last_sweeps = run
                .replicates
                .iter()
                .filter_map(|replicate| replicate.log.sweeps.last());
            let sweeps = last_sweeps.max().unwrap_or(&0) / run.sampler.settings.chain_states();
            let chose_moves = run.programs.kernels.len() > 1;
            (posterior.warnings).extend(
                (chose_moves && sweeps >= SWEEPS_IN_A_FUNNEL).then_some(Warning::Funnel { sweeps }),
            );
            posterior.attempts = self.attempts + 1;
            posterior.elapsed += self.elapsed;
            return Ok(Some(posterior));
        }

        let (replicates, particles) = match fitted {
            _ if unconfined.is_some() => (REPLICATES[0], demand.fewest(FEWEST_PARTICLES[0])),
            Some(_) if is_settled => {
                let grown = (self.particles as f64 * (1.3 * shortfall).clamp(1.5, 16.0)) as usize;
                (
                    REPLICATES[1],
                    grown.next_multiple_of(FEWEST_PARTICLES[0]).min(most),
                )
            }
            Some(_) => (REPLICATES[1], self.particles),
            None => (REPLICATES[1], demand.fewest(FEWEST_PARTICLES[1])),
        };
        let started = Instant::now();
        let mut reference = match unconfined {
            Some(_) => Reference::of(covariance.widened(SURVEY_WIDTH), true),
            None => fit_reference(
                run,
                covariance,
                posterior.disagrees || fitted.is_some_and(|fitted| fitted.components.len() > 1),
            )?,
        };
        if unconfined.is_none() && fitted.is_none() && demand.dimension <= LARGEST_CLUSTERED {
            add_missed_peaks(&mut reference, run, demand.cost)?;
        }
        *self = Self {
            particles,
            replicates,
            reference: Some(reference),
            attempts: self.attempts + 1,
            stages: self.stages + run.stages(),
            elapsed: self.elapsed + posterior.elapsed + started.elapsed(),
            log_prior: Some(log_prior),
            least_evidence,
        };
        Ok(None)
    }
}

/// One component will do where the last stage's independent proposals were mostly accepted.
fn fit_reference(
    run: &mut SmcRun,
    whole: ProposalCovariance,
    may_have_modes: bool,
) -> Result<Reference> {
    let (blocks, mut reference) = (&run.programs.blocks, Reference::of(whole, false));
    let first_rate =
        |replicate: &Replicate| replicate.log.history.acceptance[0].rate.last().copied();
    let is_near_normal = run.programs.kernels[0].0 == McmcMove::Independent
        && run
            .replicates
            .iter()
            .all(|replicate| first_rate(replicate) >= Some(NEAR_NORMAL));
    let is_one_set = blocks.correlated.len() == 1 && blocks.correlated[0].is_sorted();
    if is_near_normal && !may_have_modes || blocks.dimension > LARGEST_CLUSTERED || !is_one_set {
        return Ok(reference);
    }
    let found = clusters(run.some_particles(CLUSTERED_PARTICLES)?.view());
    let (count, total) = (
        found.len() as f64,
        found.iter().map(|cluster| cluster.size).sum::<f64>(),
    );
    if count > 1.0 {
        reference.components.clear();
        for cluster in found {
            let (programs, mut component) = (&run.programs, reference.whole.clone());
            component.follow(
                &programs.blocks,
                [cluster.moments],
                cluster.size / POINTS_PER_DRAW,
                &programs.coordinate_names,
            )?;
            // The attempt before may have given a mode far too little weight.
            reference
                .components
                .push((0.75 * cluster.size / total + 0.25 / count, component));
        }
    }
    Ok(reference)
}
