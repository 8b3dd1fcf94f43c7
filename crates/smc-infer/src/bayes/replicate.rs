//! One independent run of a sampler, stage by stage.

use std::slice::from_ref;

use smc_core::backend::{Request, Stage};
use smc_core::{Acceptance, Backend, Error, History, Path, Result};
use smc_engine::checkpoint::schema;
use smc_engine::{CheckpointReader, CheckpointWriter, stored_as};

use super::chains::WasteFreeChains;
use super::cloud::Cloud;
use super::covariance::ProposalCovariance;
use super::density::Temperature;
use super::method::{McmcMove, SmcMethod, Tempering};
use super::path::{Crossing, PathNode, Route};
use super::programs::SamplerPrograms;
use super::settings::SamplerSettings;
use super::sites::Sites;
use super::sweeps::{Mixed, Sweeps};
use super::tuning::Tuning;
use crate::tempering::next_exponent;

/// The most adaptive stages for one batch of rows.
const MAX_STAGES: usize = 10_000;
/// In d dimensions the weights allow the exponent to grow by a share of only about 1 / √d. The moves alone can follow
/// growth by this factor. Its gap from 1 closes no faster, so that the particles have settled by the end.
const HURRY: f64 = 3.0;
/// From this exponent on, it waits while a stage moves the mean log-likelihood by so many sds, up to so many stages in all.
const WAITS_FROM: f64 = 0.9;
const SETTLED: f64 = 0.5;
const MOST_HURRIED: usize = 200;
/// The decorrelation that the moves aim for: between a chain's kept states, and in a
/// stage of the other methods.
const DECORRELATION_IN_CHAINS: f64 = 0.5;
const DECORRELATION_IN_A_STAGE: f64 = 0.9;
/// Moves that achieve less than this share of their aim have failed if they are stuck, or earn a warning.
const STALLED: f64 = 0.02;
const POORLY_MIXED: f64 = 0.5;

/// What the host knows of a replicate.
#[derive(Clone)]
pub(super) struct ReplicateLog {
    pub temperature: Temperature,
    pub history: History,
    /// At each iteration.
    pub exponents: Vec<f64>,
    pub sweeps: Vec<usize>,
    pub log_evidence: f64,
    pub path_log_evidence: f64,
    /// Of the log evidence. Without chains, it takes the particles as independent.
    pub variance: f64,
    /// The iteration at which the moves did worst, if they did poorly, and the correlation left.
    pub poor_mixing: Option<(usize, f64)>,
    stages_in_batch: usize,
    /// Where the last stage's path ended.
    pub node: PathNode,
    /// The mean and variance of the log prior, under the prior.
    pub log_prior: [f64; 2],
    covariance: ProposalCovariance,
    tuning: Tuning,
    /// Those of the particles' coordinates.
    pub sites: Sites,
}

stored_as!(ReplicateLog => schema::sampler::Replicate {
    temperature: progress, history, exponents, sweeps, log_evidence, path_log_evidence, variance,
    poor_mixing, stages_in_batch, node, log_prior, covariance: spread, tuning: mixer, sites
});

pub(super) struct Replicate {
    pub cloud: Cloud,
    chains: Option<WasteFreeChains>,
    pub log: ReplicateLog,
}

impl Replicate {
    /// Allocates and compiles.
    pub fn new(
        settings: &SamplerSettings,
        programs: &SamplerPrograms,
        backend: &(impl Backend + ?Sized),
        seed: u64,
        index: u64,
    ) -> Result<Self> {
        let dimension = programs.blocks.dimension;
        let (cloud_stages, moving_stages) = (
            programs.cloud_stages(settings),
            programs.moving_stages(settings),
        );
        let code_size = cloud_stages
            .iter()
            .chain(&moving_stages)
            .flatten()
            .map(Stage::code_size)
            .sum();
        let request = |particles, scratch| Request {
            code_size,
            scratch,
            scheme: settings.resampling,
            steps: programs.work(settings),
            ..Request::new(1, particles, dimension + 2)
        };
        let moving = programs.moving_scratch();
        let scratch = programs
            .names
            .len()
            .max(if settings.is_waste_free() { 0 } else { moving });
        let mut cloud = Cloud::new(
            backend,
            request(settings.particle_count(), scratch),
            seed,
            2 * index,
        )?;
        let new_chains = || {
            WasteFreeChains::new(
                &cloud,
                request(settings.chain_count(), moving),
                seed,
                2 * index + 1,
            )
        };
        let mut chains = settings.is_waste_free().then(new_chains).transpose()?;

        let compile = |cloud: &mut Cloud, lists: Vec<Vec<Stage>>| {
            cloud
                .ensemble
                .compile(&Vec::from_iter(lists.iter().map(Vec::as_slice)))
        };
        compile(&mut cloud, cloud_stages)?;
        compile(
            chains
                .as_mut()
                .map_or(&mut cloud, |chains| &mut chains.cloud),
            moving_stages,
        )?;

        let mut history = History::default();
        history.acceptance = programs
            .move_names()
            .map(|name| Acceptance::new(&name))
            .collect();
        let log = ReplicateLog {
            temperature: Temperature::default(),
            history,
            exponents: Vec::new(),
            sweeps: Vec::new(),
            log_evidence: 0.0,
            path_log_evidence: 0.0,
            variance: 0.0,
            poor_mixing: None,
            stages_in_batch: 0,
            node: PathNode::default(),
            log_prior: [0.0; 2],
            covariance: programs
                .fixed_covariance
                .clone()
                .unwrap_or_else(|| ProposalCovariance::new(dimension)),
            tuning: Tuning::new(programs),
            sites: programs.first_sites.clone(),
        };
        Ok(Self { cloud, chains, log })
    }

    /// For a method without chains.
    pub fn fork(&mut self) -> Result<Self> {
        Ok(Self {
            cloud: self.cloud.fork()?,
            chains: None,
            log: self.log.clone(),
        })
    }

    /// Between stages.
    pub fn save(&mut self, programs: &SamplerPrograms, file: &mut CheckpointWriter) -> Result<()> {
        self.tally(programs)?;
        self.cloud.reports()?;
        file.stored(&self.log)?;
        file.item(&self.cloud.step)?;
        file.population(&mut self.cloud.ensemble)?;
        (self.chains.iter_mut())
            .try_for_each(|chains| chains.save(&programs.chains, &self.log.temperature, file))
    }

    /// In place of [`Self::begin`].
    pub fn restore(
        &mut self,
        programs: &SamplerPrograms,
        file: &mut CheckpointReader,
    ) -> Result<()> {
        (self.log, self.cloud.step) = (file.stored()?, file.item()?);
        file.population(&mut self.cloud.ensemble)?;
        self.cloud.ensemble.finish_import()?;
        (self.chains.iter_mut())
            .try_for_each(|chains| chains.restore(&programs.chains, &self.log.temperature, file))
    }

    /// Iteration 0: draws from the prior, or the reference.
    pub fn begin(&mut self, settings: &SamplerSettings, programs: &SamplerPrograms) -> Result<()> {
        self.cloud.queue(
            &programs.draw,
            &programs.parameters_at(&self.log.sites)?,
            None,
        )?;
        let moments = self
            .cloud
            .last_report()
            .map_err(|error| error.at_row(|_| 0))?
            .moments[0];
        self.log.log_prior = [moments.mean, moments.variance];
        self.admit(settings, programs, true)
            .map_err(|error| error.at_row(|_| 0))?;
        self.log.record(self.cloud.particles() as f64, false);
        self.tally(programs)
    }

    pub fn is_finished(&self, programs: &SamplerPrograms) -> bool {
        self.log.temperature.exponent == 1.0 && self.log.temperature.batch.end == programs.rows
    }

    pub fn advance(
        &mut self,
        settings: &SamplerSettings,
        programs: &SamplerPrograms,
    ) -> Result<()> {
        let iteration = self.log.history.iterations();
        self.stage(settings, programs)
            .map_err(|error| error.at_row(|_| iteration))
    }

    /// Records the last stage's acceptance rates, if that is still to do. Left until the host waits
    /// for the next stage, it costs a device no pause of its own.
    pub fn tally(&mut self, programs: &SamplerPrograms) -> Result<()> {
        let ReplicateLog {
            tuning, history, ..
        } = &mut self.log;
        if history.acceptance[0].rate.len() < history.ess.len() {
            tuning.tune(
                programs,
                self.chains
                    .as_mut()
                    .map_or(&mut self.cloud, |chains| &mut chains.cloud),
            )?;
            for (acceptance, rate) in history.acceptance.iter_mut().zip(tuning.take_rates()) {
                acceptance.rate.push(rate);
            }
        }
        Ok(())
    }

    fn stage(&mut self, settings: &SamplerSettings, programs: &SamplerPrograms) -> Result<()> {
        if self.log.temperature.exponent == 1.0 {
            self.admit(settings, programs, false)?;
        }
        let (from, to) = (
            self.log.temperature.exponent,
            self.next_exponent(settings, programs)?,
        );
        let before = self.log.node;
        let ess = self.reweigh(programs, to)?.ess;
        if programs.hurries {
            let must_wait = from > WAITS_FROM
                && self.log.node.sds_from(before) > SETTLED
                && self.log.stages_in_batch < MOST_HURRIED;
            self.log.temperature.exponent = match must_wait {
                true => from,
                false => (HURRY * from).min(1.0 - (1.0 - from) / HURRY).max(to),
            };
        }
        self.tally(programs)?;

        let is_low = settings.ess_threshold >= 1.0
            || ess < settings.ess_threshold * self.cloud.particles() as f64;
        let is_batch_done = settings.method == SmcMethod::Ibis && to == 1.0;
        let is_by_ess = matches!(settings.tempering, Tempering::Ess(_));
        let resamples = settings.is_waste_free() || is_low || (is_by_ess && !is_batch_done);
        if resamples {
            self.cloud.queue_plain(&programs.resample)?;
        }
        // A move reads every row so far, so IBIS lets easy batches pass without one.
        if resamples || !is_batch_done {
            self.rejuvenate(settings, programs)?;
        }
        self.log.record(ess, resamples);
        Ok(())
    }

    /// Starts on the next batch of rows.
    fn admit(
        &mut self,
        settings: &SamplerSettings,
        programs: &SamplerPrograms,
        is_first: bool,
    ) -> Result<()> {
        let start = self.log.temperature.batch.end;
        let end = match settings.method {
            SmcMethod::Ibis => programs.rows.min((2 * start).max(1)),
            _ => programs.rows,
        };
        self.log.temperature = Temperature {
            batch: start..end,
            is_first,
            exponent: 0.0,
        };
        self.log.stages_in_batch = 0;
        let parameters = (programs.temperature).fill(
            programs.parameters_at(&self.log.sites)?,
            &self.log.temperature,
        )?;
        self.cloud
            .queue(from_ref(&programs.admit), &parameters, None)?;
        self.cloud.reports().map(drop)
    }

    fn next_exponent(
        &mut self,
        settings: &SamplerSettings,
        programs: &SamplerPrograms,
    ) -> Result<f64> {
        let (from, stages) = (self.log.temperature.exponent, self.log.stages_in_batch);
        let share = match &settings.tempering {
            Tempering::Fixed(exponents) => return Ok(exponents[stages]),
            Tempering::Ess(share) | Tempering::ConditionalEss(share) => *share,
        };
        if stages == MAX_STAGES {
            return Err(self.log.stalled(format!("{MAX_STAGES} stages were not enough; check that the likelihood is bounded, or lower the ESS to aim for")));
        }
        next_exponent(&mut (&programs.trial, &mut self.cloud), from, share)?.ok_or_else(|| {
            self.log.stalled("the particles' log-likelihoods differ too much for the exponent to rise in this precision; check the model's scales")
        })
    }

    fn reweigh(&mut self, programs: &SamplerPrograms, to: f64) -> Result<Crossing> {
        let (log, cloud) = (&mut self.log, &mut self.cloud);
        let from = log.temperature.exponent;
        let (mut route, mut positions) = (
            Route::new(&programs.node, &programs.take_covariance, from, to),
            Vec::new(),
        );
        for node in 0..route.nodes() {
            positions.push(route.position(node));
            route.evaluate(node, cloud)?;
        }
        let reports = cloud.reports()?;
        let (at_nodes, last) = (
            &reports[reports.len() - route.nodes()..],
            &reports[reports.len() - 1],
        );
        let crossing = Crossing::new(&route, log.node, &positions, at_nodes);
        // Moves that follow the particles themselves bias the evidence a little, and those that follow a reference do not.
        if programs.fixed_covariance.is_none() {
            (log.covariance).update(
                &programs.blocks,
                from_ref(last),
                &programs.coordinate_names,
            )?;
        }

        log.variance += match &mut self.chains {
            Some(chains) if from > 0.0 => {
                chains.increment_variance(&programs.chains, to - from, crossing.log_increment)?
            }
            _ => 1.0 / crossing.ess - 1.0 / cloud.particles() as f64,
        };
        log.log_evidence += crossing.log_increment;
        log.path_log_evidence += crossing.path_increment;
        log.temperature.exponent = to;
        log.node = crossing.end;
        log.stages_in_batch += 1;
        Ok(crossing)
    }

    fn rejuvenate(&mut self, settings: &SamplerSettings, programs: &SamplerPrograms) -> Result<()> {
        let log = &mut self.log;
        let parameters =
            (programs.temperature).fill(programs.parameters_at(&log.sites)?, &log.temperature)?;
        let parameters = programs.covariance.fill(parameters, &log.covariance)?;
        let (stage, exponent, particles) = (
            log.history.iterations(),
            log.temperature.exponent,
            self.cloud.particles(),
        );
        let (cloud, wanted) = match &mut self.chains {
            Some(chains) => {
                chains.start(&mut self.cloud)?;
                (&mut chains.cloud, DECORRELATION_IN_CHAINS)
            }
            None => (&mut self.cloud, DECORRELATION_IN_A_STAGE),
        };
        let (tuning, parameters) = (&mut log.tuning, &parameters);
        let mut sweeps = Sweeps {
            tuning,
            programs,
            cloud,
            parameters,
            exponent,
            kernels: Vec::new(),
        };
        sweeps.choose(stage, particles)?;
        // The first stretch of the chains sets the step sizes and the thinning for the rest.
        let mut mixed = match settings.sweeps {
            Some(count) => sweeps.sweep(count).map(|()| Mixed {
                sweeps: count,
                decorrelation: wanted,
                is_level: false,
            })?,
            None => sweeps.until_mixed(wanted)?,
        };
        for _ in 0..2 {
            if !sweeps.fall_back(&mixed, wanted)? {
                break;
            }
            mixed = sweeps.until_mixed(wanted)?;
        }
        let mut kernels = sweeps.kernels;
        log.judge(
            &mixed,
            (wanted, programs.is_exploring),
            Vec::from_iter(kernels.iter().map(|&kernel| &programs.kernels[kernel].0)),
        )?;
        let Some(chains) = &mut self.chains else {
            return Ok(());
        };
        log.tuning.tune(programs, &mut chains.cloud)?;
        chains.keep(&programs.chains, 0)?;
        for state in 1..chains.length {
            let (tuning, cloud) = (&mut log.tuning, &mut chains.cloud);
            let mut sweeps = Sweeps {
                tuning,
                programs,
                cloud,
                parameters,
                exponent,
                kernels,
            };
            sweeps.sweep(mixed.sweeps)?;
            kernels = sweeps.kernels;
            chains.keep(&programs.chains, state)?;
        }
        chains.hand_back(&programs.chains, &mut self.cloud)?;
        // A reference holds the coordinates still while the run lasts.
        match programs
            .rescaling
            .as_ref()
            .filter(|_| !programs.has_reference || exponent == 1.0)
        {
            Some(rescaling) => {
                let sites = rescaling.fit(&mut chains.cloud, parameters)?;
                self.rescale(programs, sites)
            }
            None => Ok(()),
        }
    }

    /// Changes the particles' coordinates to those of these `sites`.
    pub fn rescale(&mut self, programs: &SamplerPrograms, sites: Sites) -> Result<()> {
        if let Some(rescaling) = &programs.rescaling {
            rescaling.apply(
                &mut self.cloud,
                programs.parameters_at(&self.log.sites)?,
                &sites,
            )?;
        }
        self.log.sites = sites;
        Ok(())
    }
}

impl ReplicateLog {
    /// Small steps that level off have filled the modes that the particles are in. Any other poor mixing is a failure.
    fn judge(
        &mut self,
        mixed: &Mixed,
        (wanted, is_exploring): (f64, bool),
        moves: Vec<&McmcMove>,
    ) -> Result<()> {
        let Mixed {
            sweeps,
            decorrelation,
            is_level,
        } = *mixed;
        if decorrelation >= POORLY_MIXED * wanted {
            return Ok(());
        }
        let is_stuck = decorrelation < STALLED * wanted && self.tuning.is_stuck();
        // Beside small steps, rare jumps between modes may keep it rising.
        let has_failed = moves == [&McmcMove::Independent] || !is_level && moves.len() == 1;
        if is_stuck || has_failed && !is_exploring {
            let names = Vec::from_iter(moves.iter().map(|mcmc| format!("`{mcmc}`"))).join(" and ");
            let place = if is_stuck {
                "where they were"
            } else {
                "near where they were"
            };
            return Err(self.stalled(format!(
                "{sweeps} sweeps of the {names} moves left the particles {place}; try another move, or another parametrisation of the model"
            )));
        }
        if self
            .poor_mixing
            .is_none_or(|worst| worst.1 < 1.0 - decorrelation)
        {
            self.poor_mixing = Some((self.history.iterations(), 1.0 - decorrelation));
        }
        Ok(())
    }

    fn record(&mut self, ess: f64, resampled: bool) {
        let history = &mut self.history;
        history.ess.push(ess);
        history.resampled.push(resampled);
        history.log_normalizing_constant.push(self.log_evidence);
        self.exponents.push(self.temperature.exponent);
        self.sweeps.push(self.tuning.sweeps);
    }

    fn stalled(&self, reason: impl Into<String>) -> Error {
        Error::stalled(self.history.iterations(), self.temperature.exponent, reason)
    }
}
