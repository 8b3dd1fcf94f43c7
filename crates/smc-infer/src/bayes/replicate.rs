//! One independent run of a sampler, stage by stage.

use std::slice::from_ref;

use ndarray::Axis;
use serde::{Deserialize, Serialize};
use smc_core::backend::{Request, Stage};
use smc_core::{Acceptance, Backend, Error, History, Result};

use super::chains::Chains;
use super::density::Progress;
use super::mixer::{Mixer, Mixing};
use super::path::{Crossing, Node, Route};
use super::plan::Plan;
use super::spread::Spread;
use super::swarm::Swarm;
use super::{SmcMethod, SmcSampler, Tempering};
use crate::checkpoint::{Reader, Writer};

/// The most adaptive stages for one batch of rows.
const MAX_STAGES: usize = 10_000;
/// How much of their past the moves make particles forget: between a chain's kept states, and in a
/// stage of the other methods.
const FORGOTTEN_IN_CHAINS: f64 = 0.5;
const FORGOTTEN_IN_A_STAGE: f64 = 0.9;
/// Moves that achieve less than this share of that have failed if they are stuck, or earn a warning.
const STALLED: f64 = 0.02;
const POORLY_MIXED: f64 = 0.5;

/// What the host knows of a replicate.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Log {
    pub progress: Progress,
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
    pub node: Node,
    /// The mean and variance of the log prior, under the prior.
    pub log_prior: [f64; 2],
    spread: Spread,
    mixer: Mixer,
}

pub(super) struct Replicate {
    pub cloud: Swarm,
    chains: Option<Chains>,
    pub log: Log,
}

impl Replicate {
    /// Allocates and compiles.
    pub fn new(
        settings: &SmcSampler,
        plan: &Plan,
        backend: &(impl Backend + ?Sized),
        seed: u64,
        index: u64,
    ) -> Result<Self> {
        let dimension = plan.blocks.dimension;
        let request = |particles, scratch| Request {
            scratch,
            scheme: settings.scheme,
            steps: plan.work(settings),
            ..Request::new(1, particles, dimension + 2)
        };
        let moving = plan.kernel.scratch(dimension);
        let scratch = plan
            .report_columns()
            .max(if settings.is_waste_free() { 0 } else { moving });
        let mut cloud = Swarm::new(
            backend,
            request(settings.particle_count(), scratch),
            seed,
            2 * index,
        )?;
        let new_chains = || {
            Chains::new(
                &cloud,
                request(settings.chain_count(), moving),
                seed,
                2 * index + 1,
            )
        };
        let mut chains = settings.is_waste_free().then(new_chains).transpose()?;

        let compile = |swarm: &mut Swarm, lists: Vec<Vec<Stage>>| {
            swarm
                .ensemble
                .compile(&Vec::from_iter(lists.iter().map(Vec::as_slice)))
        };
        compile(&mut cloud, plan.cloud_stages(settings))?;
        compile(
            chains
                .as_mut()
                .map_or(&mut cloud, |chains| &mut chains.swarm),
            plan.moving_stages(settings),
        )?;

        let mut history = History::default();
        history.acceptance = plan
            .move_names()
            .map(|name| Acceptance::new(name))
            .collect();
        let log = Log {
            progress: Progress::default(),
            history,
            exponents: Vec::new(),
            sweeps: Vec::new(),
            log_evidence: 0.0,
            path_log_evidence: 0.0,
            variance: 0.0,
            poor_mixing: None,
            stages_in_batch: 0,
            node: Node::default(),
            log_prior: [0.0; 2],
            spread: Spread::new(dimension),
            mixer: Mixer::new(plan),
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
    pub fn save(&mut self, plan: &Plan, file: &mut Writer) -> Result<()> {
        self.tally(plan)?;
        self.cloud.reports()?;
        file.item(&self.log)?;
        file.item(&self.cloud.step)?;
        file.population(&mut self.cloud.ensemble)?;
        (self.chains.iter_mut()).try_for_each(|chains| chains.save(plan, &self.log.progress, file))
    }

    /// In place of [`Self::begin`].
    pub fn restore(&mut self, plan: &Plan, file: &mut Reader) -> Result<()> {
        (self.log, self.cloud.step) = (file.item()?, file.item()?);
        file.population(&mut self.cloud.ensemble)?;
        self.cloud.ensemble.finish_import()?;
        (self.chains.iter_mut())
            .try_for_each(|chains| chains.restore(plan, &self.log.progress, file))
    }

    /// Iteration 0: draws from the prior.
    pub fn begin(&mut self, settings: &SmcSampler, plan: &Plan) -> Result<()> {
        self.cloud.queue(&plan.draw, &plan.parameters, None)?;
        let moments = self
            .cloud
            .last_report()
            .map_err(|error| error.at_row(|_| 0))?
            .moments[0];
        self.log.log_prior = [moments.mean, moments.variance];
        self.admit(settings, plan, true)
            .map_err(|error| error.at_row(|_| 0))?;
        self.log.record(self.cloud.particles() as f64, false);
        self.tally(plan)
    }

    pub fn is_finished(&self, plan: &Plan) -> bool {
        self.log.progress.exponent == 1.0 && self.log.progress.batch.end == plan.rows
    }

    pub fn advance(&mut self, settings: &SmcSampler, plan: &Plan) -> Result<()> {
        let iteration = self.log.history.iterations();
        self.stage(settings, plan)
            .map_err(|error| error.at_row(|_| iteration))
    }

    /// Records the last stage's acceptance rates, if that is still to do. Left until the host waits
    /// for the next stage, it costs a device no pause of its own.
    pub fn tally(&mut self, plan: &Plan) -> Result<()> {
        let Log { mixer, history, .. } = &mut self.log;
        if history.acceptance[0].rate.len() < history.ess.len() {
            mixer.tune(
                plan,
                self.chains
                    .as_mut()
                    .map_or(&mut self.cloud, |chains| &mut chains.swarm),
            )?;
            for (acceptance, rate) in history.acceptance.iter_mut().zip(mixer.take_rates()) {
                acceptance.rate.push(rate);
            }
        }
        Ok(())
    }

    fn stage(&mut self, settings: &SmcSampler, plan: &Plan) -> Result<()> {
        if self.log.progress.exponent == 1.0 {
            self.admit(settings, plan, false)?;
        }
        let to = self.next_exponent(settings, plan)?;
        let ess = self.reweigh(settings, plan, to)?.ess;
        self.tally(plan)?;

        let is_low =
            settings.threshold >= 1.0 || ess < settings.threshold * self.cloud.particles() as f64;
        let is_batch_done = settings.method == SmcMethod::Ibis && to == 1.0;
        let is_by_ess = matches!(settings.tempering, Tempering::Ess(_));
        let resamples = settings.is_waste_free() || is_low || (is_by_ess && !is_batch_done);
        if resamples {
            self.cloud.queue(from_ref(&plan.resample), &[], None)?;
        }
        // A move reads every row so far, so IBIS lets easy batches pass without one.
        if resamples || !is_batch_done {
            self.rejuvenate(settings, plan)?;
        }
        self.log.record(ess, resamples);
        Ok(())
    }

    /// Starts on the next batch of rows.
    fn admit(&mut self, settings: &SmcSampler, plan: &Plan, is_first: bool) -> Result<()> {
        let start = self.log.progress.batch.end;
        let end = match settings.method {
            SmcMethod::Ibis => plan.rows.min((2 * start).max(1)),
            _ => plan.rows,
        };
        self.log.progress = Progress {
            batch: start..end,
            is_first,
            exponent: 0.0,
        };
        self.log.stages_in_batch = 0;
        let parameters = [&plan.parameters[..], &self.log.progress.parameters()].concat();
        self.cloud.queue(from_ref(&plan.admit), &parameters, None)?;
        self.cloud.reports().map(drop)
    }

    fn next_exponent(&mut self, settings: &SmcSampler, plan: &Plan) -> Result<f64> {
        let (from, stages) = (self.log.progress.exponent, self.log.stages_in_batch);
        let share = match &settings.tempering {
            Tempering::Fixed(exponents) => return Ok(exponents[stages]),
            Tempering::Ess(share) | Tempering::ConditionalEss(share) => *share,
        };
        if stages == MAX_STAGES {
            return Err(self.log.stalled(format!("{MAX_STAGES} stages were not enough; check that the likelihood is bounded, or lower the ESS to aim for")));
        }
        match plan.search.rise(&mut self.cloud, share, 1.0 - from)? {
            Some(rise) if rise >= 1.0 - from => Ok(1.0),
            Some(rise) if from + rise > from => Ok(from + rise),
            _ => Err(self.log.stalled("the particles' log-likelihoods differ too much for the exponent to rise in this precision; check the model's scales")),
        }
    }

    fn reweigh(&mut self, settings: &SmcSampler, plan: &Plan, to: f64) -> Result<Crossing> {
        let (log, cloud) = (&mut self.log, &mut self.cloud);
        let (from, route) = (log.progress.exponent, Route::new(log.progress.exponent, to));
        let series = route.series();
        let (on_the_way, last) = series.view().split_at(Axis(0), series.nrows() - 1);
        cloud.queue_steps(&plan.node, &[], on_the_way)?;
        log.spread.queue(&plan.survey, cloud, last.row(0))?;
        let mut reports = cloud.reports()?;
        let first_survey = reports.len() - plan.survey.passes();
        let crossing = route.crossing(log.node, &reports[first_survey - on_the_way.nrows()..]);
        let surveyed = reports.split_off(first_survey);
        log.spread.update(
            &plan.survey,
            &plan.blocks,
            cloud,
            surveyed,
            &settings.model.coordinate_names(),
        )?;

        log.variance += match &mut self.chains {
            Some(chains) if from > 0.0 => {
                chains.increment_variance(&plan.ferry, to - from, crossing.log_increment)?
            }
            _ => 1.0 / crossing.ess - 1.0 / cloud.particles() as f64,
        };
        log.log_evidence += crossing.log_increment;
        log.path_log_evidence += crossing.path_increment;
        log.progress.exponent = to;
        log.node = crossing.end;
        log.stages_in_batch += 1;
        Ok(crossing)
    }

    fn rejuvenate(&mut self, settings: &SmcSampler, plan: &Plan) -> Result<()> {
        let log = &mut self.log;
        let mut parameters = [&plan.parameters[..], &log.progress.parameters()].concat();
        parameters.extend(log.spread.parameters());
        let Some(chains) = &mut self.chains else {
            return log
                .mix(
                    settings,
                    plan,
                    &mut self.cloud,
                    &parameters,
                    FORGOTTEN_IN_A_STAGE,
                )
                .map(drop);
        };
        chains.start(&plan.ferry, &mut self.cloud)?;
        // The first stretch of the chains sets the step sizes and the thinning for the rest.
        let thinning = log.mix(
            settings,
            plan,
            &mut chains.swarm,
            &parameters,
            FORGOTTEN_IN_CHAINS,
        )?;
        log.mixer.tune(plan, &mut chains.swarm)?;
        chains.keep(&plan.ferry, 0)?;
        for state in 1..chains.length {
            Mixing {
                mixer: &mut log.mixer,
                plan,
                swarm: &mut chains.swarm,
                parameters: &parameters,
            }
            .sweep(thinning)?;
            chains.keep(&plan.ferry, state)?;
        }
        chains.hand_back(&plan.ferry, &mut self.cloud)
    }
}

impl Log {
    /// Gives the number of sweeps.
    fn mix(
        &mut self,
        settings: &SmcSampler,
        plan: &Plan,
        swarm: &mut Swarm,
        parameters: &[f64],
        wanted: f64,
    ) -> Result<usize> {
        let mut mixing = Mixing {
            mixer: &mut self.mixer,
            plan,
            swarm,
            parameters,
        };
        mixing.begin()?;
        if let Some(sweeps) = settings.sweeps {
            return mixing.sweep(sweeps).map(|()| sweeps);
        }
        let (sweeps, forgotten) = mixing.until_mixed(wanted, self.progress.exponent)?;
        if forgotten < STALLED * wanted && self.mixer.is_stuck() {
            return Err(self.stalled(format!("{sweeps} sweeps of the moves left the particles where they were; try another move, or another parametrisation of the model")));
        }
        if forgotten < POORLY_MIXED * wanted
            && self
                .poor_mixing
                .is_none_or(|worst| worst.1 < 1.0 - forgotten)
        {
            self.poor_mixing = Some((self.history.iterations(), 1.0 - forgotten));
        }
        Ok(sweeps)
    }

    fn record(&mut self, ess: f64, resampled: bool) {
        let history = &mut self.history;
        history.ess.push(ess);
        history.resampled.push(resampled);
        history.log_normalizing_constant.push(self.log_evidence);
        self.exponents.push(self.progress.exponent);
        self.sweeps.push(self.mixer.sweeps);
    }

    fn stalled(&self, reason: impl Into<String>) -> Error {
        Error::stalled(self.history.iterations(), self.progress.exponent, reason)
    }
}
