//! Chooses a sampler's size, one attempt after another, until it reaches its targets.
//!
//! The first attempt is a few small replicates from the prior. Each later one starts from a reference fitted to the
//! particles of the one before, and so takes few stages.
//!
//! A flat prior has no draws and a vague one no useful ones, so the first attempt starts near 0, and may stop far short of the posterior. *Surveys*
//! then start from far wider than the particles are, until the data confine them.

use std::time::{Duration, Instant};

use ndarray::ArrayView2;
use smc_core::random::Key;
use smc_core::{Error, Precision, Result};
use smc_engine::checkpoint::schema;
use smc_engine::stored_as;
use smc_model::derive::{Outputs, Purpose};

use super::blocks::{Blocks, LARGEST_CLUSTERED};
use super::builder::SmcSampler;
use super::clusters::clusters;
use super::covariance::POINTS_PER_DRAW;
use super::density::SamplerParticle;
use super::method::McmcMove;
use super::peaks::add_missed_peaks;
use super::posterior::Posterior;
use super::reference::Reference;
use super::replicate::Replicate;
use super::run::{SmcRun, checked};
use super::settings::SamplerSettings;
use super::sites::Sites;
use super::verdict::{Verdict, strictness};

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
/// The acceptance rate of independent proposals that shows a posterior to be near normal.
const NEAR_NORMAL: f64 = 0.5;
/// A survey starts this many times as wide as the particles were.
const SURVEY_WIDTH: f64 = 20.0;
/// A reference has several components only up to this dimension.
const LARGEST_WITH_MODES: usize = 100;
/// A reference's components are fitted to this many particles.
const CLUSTERED_PARTICLES: usize = 4096;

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
    /// The most coordinates whose correlations are all followed.
    correlated: usize,
    /// The operations of one density.
    cost: usize,
}

impl Demand {
    pub fn new(sampler: &SmcSampler, data: ArrayView2<f64>, precision: Precision) -> Result<Self> {
        let (model, data) = (&sampler.model, checked(&sampler.model, data, 0, precision)?);
        let blocks = Blocks::new(model, &sampler.settings.mcmc, true)?;
        let density = model.derive(|target| {
            let point = target.constrain(&SamplerParticle::current(blocks.dimension).free, &[]);
            let all = [0, data.nrows()].map(|row| (row as f64).into());
            let of_rows = target.rows_likelihood(
                &point.values,
                &target.store(data.view()),
                all,
                Purpose::Diagnosis,
            );
            Outputs {
                scratch: vec![
                    point.log_prior,
                    of_rows,
                    target.other_likelihood(&point.values),
                ],
                ..Outputs::default()
            }
            .cut()
        })?;
        Ok(Self {
            correlated: blocks.largest_set(),
            cost: density.cost().typical,
        })
    }

    fn fewest(self, floor: usize) -> usize {
        floor.max((PARTICLES_PER_DIMENSION * self.correlated).next_power_of_two())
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
        sampler.clone().settings(settings)
    }

    /// Judges the attempt that has ended. It gives the result, or else becomes the next attempt.
    pub fn conclude(&mut self, run: &mut SmcRun, demand: Demand) -> Result<Option<Posterior>> {
        // A reference's draws say nothing of the prior.
        let log_prior = *self
            .log_prior
            .get_or_insert(run.replicates[0].log.log_prior);
        (run.replicates.iter_mut()).for_each(|replicate| replicate.log.log_prior = log_prior);
        let sites = Sites::pooled(&Vec::from_iter(
            run.replicates.iter().map(|replicate| &replicate.log.sites),
        ));
        let verdict = Verdict::new(run, self.reference.as_ref())?;
        let most = (((MOST_GROWTH * demand.fewest(FEWEST_PARTICLES[1])) as f64
            * strictness(&run.sampler.settings)) as usize)
            .min(1 << 24);
        let is_last = self.attempts + 1 == MOST_ATTEMPTS;
        if let Some(k) = verdict.unconfined.filter(|_| is_last) {
            let name = &run.programs.coordinate_names[k];
            let reason = format!(
                "the data do not confine `{name}`, so under a flat prior the posterior may be improper; give proper priors"
            );
            return Err(Error::stalled(
                verdict.posterior.exponents().len() - 1,
                1.0,
                reason,
            ));
        } else if verdict.is_done() || is_last || self.fitted().is_some() && self.particles >= most
        {
            let mut posterior = verdict.into_result(run, self.least_evidence);
            posterior.attempts = self.attempts + 1;
            posterior.elapsed += self.elapsed;
            return Ok(Some(posterior));
        }

        let started = Instant::now();
        (self.replicates, self.particles) = self.next_size(&verdict, demand, most);
        self.reference = Some(self.next_reference(run, &verdict, sites, demand)?);
        self.least_evidence = verdict
            .least_evidence
            .into_iter()
            .chain(self.least_evidence)
            .reduce(f64::max);
        self.attempts += 1;
        self.stages += run.stages();
        self.elapsed += verdict.posterior.elapsed + started.elapsed();
        Ok(None)
    }

    /// The reference, if it was fitted to the posterior.
    fn fitted(&self) -> Option<&Reference> {
        self.reference
            .as_ref()
            .filter(|reference| !reference.is_survey)
    }

    /// The replicates, and the particles of each.
    fn next_size(&self, verdict: &Verdict, demand: Demand, most: usize) -> (usize, usize) {
        match self.fitted() {
            _ if verdict.unconfined.is_some() => {
                (REPLICATES[0], demand.fewest(FEWEST_PARTICLES[0]))
            }
            Some(_) if verdict.is_settled => {
                let grown =
                    (self.particles as f64 * (1.3 * verdict.shortfall).clamp(1.5, 16.0)) as usize;
                (
                    REPLICATES[1],
                    grown.next_multiple_of(FEWEST_PARTICLES[0]).min(most),
                )
            }
            Some(_) => (REPLICATES[1], self.particles),
            None => (REPLICATES[1], demand.fewest(FEWEST_PARTICLES[1])),
        }
    }

    fn next_reference(
        &self,
        run: &mut SmcRun,
        verdict: &Verdict,
        sites: Sites,
        demand: Demand,
    ) -> Result<Reference> {
        let whole = run.covariance(&sites)?;
        if verdict.unconfined.is_some() {
            return Ok(Reference::of(whole.widened(SURVEY_WIDTH), true, sites));
        }
        let mut reference = Reference::of(whole, false, sites);
        let (dimension, sets) = (
            run.programs.blocks.dimension,
            &run.programs.blocks.correlated,
        );
        let may_cluster = sets.len() == 1 && sets[0].is_sorted() && dimension <= LARGEST_WITH_MODES;
        if may_cluster {
            let has_modes = self
                .fitted()
                .is_some_and(|fitted| fitted.components.len() > 1)
                || verdict.posterior.disagrees && !run.programs.hurries;
            if has_modes || dimension <= LARGEST_CLUSTERED && !is_near_normal(run) {
                find_components(&mut reference, run)?;
            }
        }
        if self.fitted().is_none() && (may_cluster || dimension <= LARGEST_CLUSTERED) {
            add_missed_peaks(&mut reference, run, demand.cost)?;
        }
        Ok(reference)
    }
}

/// Whether the last stage's independent proposals were mostly accepted.
fn is_near_normal(run: &SmcRun) -> bool {
    let first_rate =
        |replicate: &Replicate| replicate.log.history.acceptance[0].rate.last().copied();
    run.programs.kernels[0].0 == McmcMove::Independent
        && run
            .replicates
            .iter()
            .all(|replicate| first_rate(replicate) >= Some(NEAR_NORMAL))
}

fn find_components(reference: &mut Reference, run: &mut SmcRun) -> Result<()> {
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
    Ok(())
}
