//! Tries rises of the exponent on the backend, for the search in [`crate::tempering`].

use std::slice::from_ref;
use std::sync::Arc;

use smc_core::backend::{Column, Moments, Stage, Statistics};
use smc_core::{Precision, Result};
use smc_engine::summary::reduce;
use smc_engine::{Input, Inputs, PerFilter};

use super::cloud::Cloud;
use super::density::{SamplerParticle, tempered};
use crate::tempering::{CANDIDATES, Temperable};

pub(super) struct ExponentTrial {
    /// Finds the largest log-likelihood.
    maximum: Stage,
    /// The moments of the increments for each candidate, then the share of living particles.
    increments: Stage,
    inputs: Inputs,
    largest: Input<PerFilter>,
    rises: Input<PerFilter>,
}

impl ExponentTrial {
    pub fn new(dimension: usize) -> Result<Self> {
        let mut inputs = Inputs::default();
        let largest = inputs.parameter("largest log-likelihood", 1);
        let rises = inputs.parameter("rises", CANDIDATES);
        let likelihood = SamplerParticle::current(dimension).likelihood;
        // A particle of weight zero may lie above the largest.
        let increment = |rise| tempered(rise, likelihood - largest.real()).min(20.0).exp();
        let is_living = likelihood.is_finite().pick(1.0, 0.0);
        Ok(Self {
            maximum: Stage::Statistics(Arc::new(Statistics {
                maxima: vec![Column::State(SamplerParticle::likelihood_column(dimension))],
                ..Statistics::default()
            })),
            increments: reduce(
                rises
                    .reals()
                    .into_iter()
                    .map(increment)
                    .chain([is_living])
                    .collect(),
            )?,
            inputs,
            largest,
            rises,
        })
    }

    pub fn stages(&self) -> [&[Stage]; 2] {
        [&self.maximum, &self.increments].map(from_ref)
    }
}

impl Temperable for (&ExponentTrial, &mut Cloud) {
    fn precision(&self) -> Precision {
        self.1.ensemble.info().precision
    }

    fn largest(&mut self) -> Result<f64> {
        let (trial, cloud) = self;
        let reports = cloud.look(&trial.maximum, None)?;
        Ok(reports[reports.len() - 1].maxima[0])
    }

    fn increments(
        &mut self,
        largest: f64,
        rises: [f64; CANDIDATES],
    ) -> Result<([Moments; CANDIDATES], f64)> {
        let (trial, cloud) = self;
        let values = (trial
            .inputs
            .parameter_values(1)
            .with(trial.largest, &[largest])?)
        .with(trial.rises, &rises)?;
        cloud.queue(from_ref(&trial.increments), &values, None)?;
        let moments = cloud.last_report()?.moments;
        Ok((
            std::array::from_fn(|k| moments[k]),
            moments[CANDIDATES].mean,
        ))
    }
}
