//! The M chains of waste-free SMC: a population of their own, which starts from resampled particles
//! and hands back P states each. State p of chain m becomes particle p M + m.

use std::slice::from_ref;

use smc_core::Result;
use smc_core::backend::{Column, Request, Stage, Store, StoreShape};
use smc_model::Real;
use smc_model::derive::{Outputs, fetch, parameter, particle, repeat, uniform};

use super::density::{Progress, Site};
use super::plan::Plan;
use super::swarm::{Swarm, map, reduce};
use crate::checkpoint::{Reader, Writer};

/// The programs that carry particles between the two populations.
pub(super) struct Ferry {
    keep: Stage,
    to_chains: Stage,
    to_cloud: Stage,
    mean_increment: Stage,
    /// Takes the chains back to one of their kept states.
    recall: Stage,
}

impl Ferry {
    pub fn new(dimension: usize) -> Result<Self> {
        let load = |page, position| {
            let columns = (0..dimension + 2)
                .map(|field| fetch(field, page, position))
                .collect();
            map(
                Outputs {
                    columns,
                    ..Outputs::default()
                },
                0,
            )
        };
        let keep = Some((parameter(0), Site::own(dimension).columns()));
        let [chains, particles] = [0, 1].map(parameter);
        let stratified = ((particle() + uniform()) * (particles / chains))
            .floor()
            .min(particles - 1.0);
        let page = (particle() - particle().rem_euclid(chains)) / chains;

        let [length, rise, log_mean] = [0, 1, 2].map(parameter);
        let increment = |page| {
            rise.mul_add(
                fetch(Site::likelihood_column(dimension), page, particle()),
                -log_mean,
            )
            .exp()
        };
        let total = repeat(length, Real::from(0.0), |page, sum| sum + increment(page));
        Ok(Self {
            keep: map(
                Outputs {
                    keep,
                    ..Outputs::default()
                },
                0,
            )?,
            to_chains: load(0.0.into(), stratified)?,
            to_cloud: load(page, particle().rem_euclid(chains))?,
            recall: load(parameter(0), particle())?,
            mean_increment: reduce(vec![total / length])?,
        })
    }

    pub fn cloud_stages(&self) -> [&[Stage]; 2] {
        [from_ref(&self.keep), from_ref(&self.to_cloud)]
    }

    pub fn chain_stages(&self) -> [&[Stage]; 3] {
        [&self.keep, &self.to_chains, &self.mean_increment].map(from_ref)
    }
}

pub(super) struct Chains {
    pub swarm: Swarm,
    /// P
    pub length: usize,
    starts: Store,
    states: Store,
}

impl Chains {
    pub fn new(cloud: &Swarm, request: Request, seed: u64, stream: u64) -> Result<Self> {
        let length = cloud.particles().div_ceil(request.particles);
        let store = |pages: usize, positions: usize| {
            cloud.ensemble.new_store(StoreShape {
                pages: pages as u32,
                fields: request.columns as u32,
                positions: positions as u32,
                is_own: false,
            })
        };
        // A backend budgets for one store at a time, and touches no memory until it is used.
        store(2 * length, request.particles)?;
        Ok(Self {
            starts: store(1, cloud.particles())?,
            states: store(length, request.particles)?,
            swarm: Swarm::new(&*cloud.ensemble.backend(), request, seed, stream)?,
            length,
        })
    }

    /// Takes one of each stretch of N / M particles, which must be equally weighted.
    pub fn start(&mut self, ferry: &Ferry, cloud: &mut Swarm) -> Result<()> {
        cloud.queue(from_ref(&ferry.keep), &[0.0], Some(&self.starts))?;
        cloud.reports()?;
        let sizes = [self.swarm.particles(), cloud.particles()].map(|size| size as f64);
        self.swarm
            .queue(from_ref(&ferry.to_chains), &sizes, Some(&self.starts))
    }

    pub fn keep(&mut self, ferry: &Ferry, state: usize) -> Result<()> {
        self.swarm
            .queue(from_ref(&ferry.keep), &[state as f64], Some(&self.states))
    }

    pub fn hand_back(&mut self, ferry: &Ferry, cloud: &mut Swarm) -> Result<()> {
        self.swarm.reports()?;
        cloud.queue(
            from_ref(&ferry.to_cloud),
            &[self.swarm.particles() as f64],
            Some(&self.states),
        )
    }

    /// Between stages, all that matters of the kept states is the likelihoods that the next stage's
    /// variance comes from. The cloud lacks the last few, unless M divides N.
    pub fn save(&mut self, plan: &Plan, progress: &Progress, file: &mut Writer) -> Result<()> {
        file.item(&self.swarm.step)?;
        for state in 0..self.states_needed(progress) {
            self.swarm.look(
                from_ref(&plan.ferry.recall),
                &[state as f64],
                Some(&self.states),
            )?;
            file.column(&mut self.swarm.ensemble, likelihoods(plan))?;
        }
        Ok(())
    }

    pub fn restore(&mut self, plan: &Plan, progress: &Progress, file: &mut Reader) -> Result<()> {
        self.swarm.step = file.item()?;
        for state in 0..self.states_needed(progress) {
            file.column(&mut self.swarm.ensemble, likelihoods(plan))?;
            self.swarm.look(
                from_ref(&plan.ferry.keep),
                &[state as f64],
                Some(&self.states),
            )?;
        }
        Ok(())
    }

    fn states_needed(&self, progress: &Progress) -> usize {
        match progress.exponent > 0.0 && progress.exponent < 1.0 {
            true => self.length,
            false => 0,
        }
    }

    /// The variance of the log increment that the kept states gave for a rise of the exponent,
    /// taking the chains as independent.
    pub fn increment_variance(
        &mut self,
        ferry: &Ferry,
        rise: f64,
        log_increment: f64,
    ) -> Result<f64> {
        self.swarm.queue(
            from_ref(&ferry.mean_increment),
            &[self.length as f64, rise, log_increment],
            Some(&self.states),
        )?;
        let means = self.swarm.last_report()?.moments[0];
        Ok(means.variance / (means.mean * means.mean) / (self.swarm.particles() - 1) as f64)
    }
}

fn likelihoods(plan: &Plan) -> Column {
    Column::State(Site::likelihood_column(plan.blocks.dimension))
}
