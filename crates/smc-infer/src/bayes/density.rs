//! What a particle holds, and the tempered density as programs compute it.
//!
//! The columns are the unconstrained coordinates, then `base` and `likelihood`. A stage's log-density
//! is base + exponent × likelihood. The base is the log prior with its Jacobian and, in IBIS, the
//! log-likelihood of the batches before this one. In a run from a reference law, the base is that law's log-density,
//! and the likelihood is all that the posterior's has beyond it.

use std::ops::Range;

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::{Input, Inputs, PerFilter, Values, stored_as};
use smc_model::derive::{Outputs, Purpose, Rows, Site, Target, column};
use smc_model::{Condition, Real};

use super::blocks::Blocks;
use super::reference::ReferenceInputs;

/// Where a run has got to.
#[derive(Clone, Debug, Default)]
pub(super) struct Temperature {
    /// The rows whose likelihood is being tempered in.
    pub batch: Range<usize>,
    /// Whether that is the first batch, to which the terms without a row belong.
    pub is_first: bool,
    pub exponent: f64,
}

stored_as!(Temperature => schema::sampler::Temperature { batch, is_first, exponent });

impl Temperature {
    /// Over all the `rows`, of which those before the batch have 1 and those after it 0.
    pub fn mean_exponent(&self, rows: usize) -> f64 {
        match rows {
            0 => self.exponent,
            _ => (self.batch.start as f64 + self.exponent * self.batch.len() as f64) / rows as f64,
        }
    }
}

/// A [`Temperature`] as programs see it.
#[derive(Clone, Copy)]
pub(super) struct TemperatureInputs {
    batch: Input<PerFilter>,
    is_first: Input<PerFilter>,
    exponent: Input<PerFilter>,
}

impl TemperatureInputs {
    pub fn declare(inputs: &mut Inputs) -> Self {
        Self {
            batch: inputs.parameter("the batch's start and end", 2),
            is_first: inputs.parameter("whether the batch is the first", 1),
            exponent: inputs.parameter("exponent", 1),
        }
    }

    pub fn fill(
        self,
        values: Values<PerFilter>,
        temperature: &Temperature,
    ) -> Result<Values<PerFilter>> {
        let Range { start, end } = temperature.batch;
        (values.with(self.batch, &[start as f64, end as f64])?)
            .with(self.is_first, &[temperature.is_first.into()])?
            .with(self.exponent, &[temperature.exponent])
    }
}

/// A particle, or a place that one might move to.
#[derive(Clone)]
pub(super) struct SamplerParticle {
    pub free: Vec<Real>,
    pub base: Real,
    pub likelihood: Real,
}

impl SamplerParticle {
    pub fn likelihood_column(dimension: usize) -> usize {
        dimension + 1
    }

    pub fn current(dimension: usize) -> Self {
        Self::from_columns(&Vec::from_iter((0..dimension + 2).map(column)))
    }

    pub fn from_columns(columns: &[Real]) -> Self {
        let dimension = columns.len() - 2;
        Self {
            free: columns[..dimension].to_vec(),
            base: columns[dimension],
            likelihood: columns[Self::likelihood_column(dimension)],
        }
    }

    pub fn columns(&self) -> Vec<Real> {
        [&self.free[..], &[self.base, self.likelihood]].concat()
    }
}

/// `exponent` × `likelihood`, which stays -inf even if the exponent has underflowed.
pub(super) fn tempered(exponent: Real, likelihood: Real) -> Real {
    likelihood
        .is_finite()
        .pick(exponent * likelihood, likelihood)
}

pub(super) struct Density<'a> {
    pub target: &'a Target<'a>,
    pub dimension: usize,
    pub rows: Rows,
    pub has_batches: bool,
    pub temperature: TemperatureInputs,
    pub blocks: &'a Blocks,
    pub reference: Option<&'a ReferenceInputs>,
    pub sites: Vec<Site>,
    pub is_attempt: bool,
}

impl Density<'_> {
    pub fn exponent(&self) -> Real {
        self.temperature.exponent.real()
    }

    pub fn at(&self, free: Vec<Real>, purpose: Purpose) -> SamplerParticle {
        let point = self.target.constrain(&free, &self.sites);
        let mut base = point.log_density();
        if self.has_batches {
            let earlier = [0.0.into(), self.temperature.batch.reals()[0]];
            base += self
                .target
                .rows_likelihood(&point.values, &self.rows, earlier, purpose);
            base += self
                .is_first()
                .pick(0.0, self.target.other_likelihood(&point.values));
        }
        base = point.is_beyond_reach().pick(f64::NEG_INFINITY, base);
        let mut likelihood = self.batch_likelihood(&point.values, purpose);
        if let Some(reference) = self.reference {
            let log_prior = std::mem::replace(&mut base, reference.log_density(self.blocks, &free));
            likelihood += log_prior - base;
        } else if self.is_attempt {
            base += point.log_detour;
            likelihood -= point.log_detour;
        }
        SamplerParticle {
            free,
            base,
            likelihood,
        }
    }

    pub fn log_density(&self, particle: &SamplerParticle) -> Real {
        particle.base + tempered(self.exponent(), particle.likelihood)
    }

    /// Takes the next batch's likelihood, whose faults at a prior's draws stop the run.
    pub fn admit(&self) -> Outputs {
        let current = SamplerParticle::current(self.dimension);
        if self.reference.is_some() || self.is_attempt && self.target.starts_near_zero() {
            // Such draws are only proposals, and may lie where the model has no meaning.
            let mut drawn = self.at(current.free, Purpose::Value);
            drawn.likelihood += current.likelihood;
            drawn.likelihood = drawn
                .likelihood
                .is_finite()
                .pick(drawn.likelihood, f64::NEG_INFINITY);
            return Outputs {
                columns: drawn.columns(),
                ..Outputs::default()
            };
        }
        let (base, values) = (
            current.base + current.likelihood,
            self.target.constrain(&current.free, &self.sites).values,
        );
        let likelihood = base.is_finite().pick(
            self.batch_likelihood(&values, Purpose::Diagnosis),
            f64::NEG_INFINITY,
        );
        Outputs {
            columns: SamplerParticle {
                base,
                likelihood,
                ..current
            }
            .columns(),
            log_weight: Some(likelihood.lt(f64::INFINITY).pick(0.0, f64::NAN)),
            ..Outputs::default()
        }
    }

    fn is_first(&self) -> Condition {
        self.temperature.is_first.real().eq(1.0) | (!self.has_batches).into()
    }

    fn batch_likelihood(&self, values: &[Real], purpose: Purpose) -> Real {
        let batch = [0, 1].map(|k| self.temperature.batch.reals()[k]);
        let once = self
            .is_first()
            .pick(self.target.other_likelihood(values), 0.0);
        let may_group = purpose == Purpose::Gradient && !self.has_batches;
        let grouped = may_group.then(|| self.target.grouped_likelihood(values, &self.rows));
        once + grouped.flatten().unwrap_or_else(|| {
            self.target
                .rows_likelihood(values, &self.rows, batch, purpose)
        })
    }
}

/// Draws from the prior. A draw past what the precision can hold gets likelihood zero, and moves
/// never go there, so all stages agree on the part of the prior that is left out.
pub(super) fn draw(target: &Target, sites: &[Site], is_attempt: bool) -> Outputs {
    let free = target.draw_free(is_attempt);
    let point = target.constrain(&free, sites);
    let base = point.log_density();
    let is_lost = point.is_beyond_reach() | base.eq(f64::NEG_INFINITY);
    let particle = SamplerParticle {
        free: free.iter().map(|&u| is_lost.pick(0.0, u)).collect(),
        base: is_lost.pick(0.0, base),
        likelihood: is_lost.pick(f64::NEG_INFINITY, 0.0),
    };
    let fault = particle.base.is_finite().pick(0.0, f64::NAN);
    let cause = "the prior's log-density is NaN or +inf at its own draw";
    smc_model::derive::explain(fault, particle.base.is_finite(), cause.to_owned());
    Outputs {
        columns: particle.columns(),
        log_weight: Some(fault),
        ..Outputs::default()
    }
}

pub(super) fn draw_from(reference: &ReferenceInputs, blocks: &Blocks) -> Outputs {
    let particle = SamplerParticle {
        free: reference.draw(blocks),
        base: 0.0.into(),
        likelihood: 0.0.into(),
    };
    Outputs {
        columns: particle.columns(),
        ..Outputs::default()
    }
}
