//! The M chains of waste-free SMC: a population of their own, which starts from resampled particles
//! and hands back P states each. State p of chain m becomes particle p M + m.

use std::slice::from_ref;

use smc_core::Result;
use smc_core::backend::{Request, Stage, Store, StoreShape};
use smc_engine::checkpoint::Pages;
use smc_engine::summary::reduce;
use smc_engine::{CheckpointReader, CheckpointWriter, Input, Inputs, PerFilter, Values};
use smc_model::Real;
use smc_model::derive::{Outputs, fetch, particle, repeat};

use super::cloud::{Cloud, map};
use super::density::{SamplerParticle, Temperature};

/// The programs that keep the chains' states, and read them.
pub(super) struct ChainPrograms {
    keep: Stage,
    to_cloud: Stage,
    mean_increment: Stage,
    /// Between stages, all that matters of the kept states is the likelihoods that the next stage's
    /// variance comes from. The cloud lacks the last few, unless M divides N.
    likelihoods: Pages,
    inputs: Inputs,
    state: Input<PerFilter>,
    chains: Input<PerFilter>,
    length: Input<PerFilter>,
    rise: Input<PerFilter>,
    log_mean: Input<PerFilter>,
}

impl ChainPrograms {
    pub fn new(dimension: usize) -> Result<Self> {
        let mut inputs = Inputs::default();
        let [state, chains, length, rise, log_mean] = [
            "state",
            "number of chains",
            "chain length",
            "rise",
            "log mean increment",
        ]
        .map(|name| inputs.parameter(name, 1));
        let keep = Outputs {
            keep: Some((state.real(), SamplerParticle::current(dimension).columns())),
            ..Outputs::default()
        };
        let chain = particle().rem_euclid(chains.real());
        let page = (particle() - chain) / chains.real();
        let to_cloud = Outputs {
            columns: Vec::from_iter((0..dimension + 2).map(|field| fetch(field, page, chain))),
            ..Outputs::default()
        };
        let likelihood = SamplerParticle::likelihood_column(dimension);
        let increment = |page| {
            (rise
                .real()
                .mul_add(fetch(likelihood, page, particle()), -log_mean.real()))
            .exp()
        };
        let total = repeat(length.real(), Real::from(0.0), |page, sum| {
            sum + increment(page)
        });
        Ok(Self {
            keep: map(keep, 0)?,
            to_cloud: map(to_cloud, 0)?,
            mean_increment: reduce(vec![total / length.real()])?,
            likelihoods: Pages::new(likelihood..likelihood + 1)?,
            inputs,
            state,
            chains,
            length,
            rise,
            log_mean,
        })
    }

    pub fn cloud_stages(&self) -> [&[Stage]; 1] {
        [from_ref(&self.to_cloud)]
    }

    pub fn chain_stages(&self) -> [&[Stage]; 2] {
        [&self.keep, &self.mean_increment].map(from_ref)
    }

    fn with(&self, input: Input<PerFilter>, count: usize) -> Result<Values<PerFilter>> {
        self.inputs.parameter_values(1).with(input, &[count as f64])
    }
}

pub(super) struct WasteFreeChains {
    pub cloud: Cloud,
    /// P
    pub length: usize,
    states: Store,
}

impl WasteFreeChains {
    pub fn new(whole: &Cloud, request: Request, seed: u64, stream: u64) -> Result<Self> {
        let length = whole.particles().div_ceil(request.particles);
        let states = whole.ensemble.new_store(StoreShape {
            pages: length as u32,
            fields: request.columns as u32,
            positions: request.particles as u32,
            is_positional: false,
        })?;
        let cloud = Cloud::new(&*whole.ensemble.backend(), request, seed, stream)?;
        Ok(Self {
            cloud,
            length,
            states,
        })
    }

    /// Draws the chains' starts from the whole population.
    pub fn start(&mut self, whole: &mut Cloud) -> Result<()> {
        (whole.ensemble).resample_into(&mut self.cloud.ensemble, whole.step)
    }

    pub fn keep(&mut self, programs: &ChainPrograms, state: usize) -> Result<()> {
        let values = programs.with(programs.state, state)?;
        (self.cloud).queue(from_ref(&programs.keep), &values, Some(&self.states))
    }

    pub fn hand_back(&mut self, programs: &ChainPrograms, whole: &mut Cloud) -> Result<()> {
        self.cloud.reports()?;
        let values = programs.with(programs.chains, self.cloud.particles())?;
        whole.queue(from_ref(&programs.to_cloud), &values, Some(&self.states))
    }

    pub fn save(
        &mut self,
        programs: &ChainPrograms,
        at: &Temperature,
        file: &mut CheckpointWriter,
    ) -> Result<()> {
        file.item(&self.cloud.step)?;
        let needed = self.states_needed(at);
        (programs.likelihoods).save(file, &mut self.cloud.ensemble, &self.states, needed)
    }

    pub fn restore(
        &mut self,
        programs: &ChainPrograms,
        at: &Temperature,
        file: &mut CheckpointReader,
    ) -> Result<()> {
        self.cloud.step = file.item()?;
        let needed = self.states_needed(at);
        (programs.likelihoods).restore(file, &mut self.cloud.ensemble, &self.states, needed)
    }

    fn states_needed(&self, at: &Temperature) -> usize {
        self.length * usize::from(at.exponent > 0.0 && at.exponent < 1.0)
    }

    /// The variance of the log increment that the kept states gave for a rise of the exponent,
    /// taking the chains as independent.
    pub fn increment_variance(
        &mut self,
        programs: &ChainPrograms,
        rise: f64,
        log_increment: f64,
    ) -> Result<f64> {
        let values = (programs
            .with(programs.length, self.length)?
            .with(programs.rise, &[rise])?)
        .with(programs.log_mean, &[log_increment])?;
        (self.cloud).queue(
            from_ref(&programs.mean_increment),
            &values,
            Some(&self.states),
        )?;
        let means = self.cloud.last_report()?.moments[0];
        Ok(means.variance / (means.mean * means.mean) / (self.cloud.particles() - 1) as f64)
    }
}
