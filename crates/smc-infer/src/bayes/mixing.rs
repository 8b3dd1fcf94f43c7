//! Measures how well the moves have mixed the particles.

use std::slice::from_ref;

use smc_core::Result;
use smc_core::backend::Stage;
use smc_engine::summary::reduce;
use smc_engine::{Input, Inputs, PerFilter};
use smc_model::Real;
use smc_model::derive::{Outputs, scratch};

use super::cloud::{Cloud, map};
use super::density::SamplerParticle;

/// Compares each particle's base and likelihood with those it had at a mark. Coordinates would not do,
/// since a particle need never leave its mode.
pub(super) struct MixingDiagnostic {
    pub mark: Stage,
    compare: Stage,
    inputs: Inputs,
    exponent: Input<PerFilter>,
}

impl MixingDiagnostic {
    pub fn new(dimension: usize) -> Result<Self> {
        let (mut inputs, now) = (Inputs::default(), SamplerParticle::current(dimension));
        let exponent = inputs.parameter("exponent", 1);
        let both = |now, then, scale: Real| [scale * now, scale * (now - then)];
        let changes = [
            both(now.base, scratch(0), 1.0.into()),
            both(now.likelihood, scratch(1), exponent.real()),
        ];
        let mark = Outputs {
            scratch: vec![now.base, now.likelihood],
            ..Outputs::default()
        };
        Ok(Self {
            mark: map(mark, 0)?,
            compare: reduce(changes.concat())?,
            inputs,
            exponent,
        })
    }

    pub fn stages(&self) -> [&[Stage]; 2] {
        [from_ref(&self.mark), from_ref(&self.compare)]
    }

    /// One minus the larger of the two correlations with the marks. None if neither varies.
    pub fn decorrelation(&self, cloud: &mut Cloud, exponent: f64) -> Result<Option<f64>> {
        let values = self
            .inputs
            .parameter_values(1)
            .with(self.exponent, &[exponent])?;
        cloud.queue(from_ref(&self.compare), &values, None)?;
        let moments = cloud.last_report()?.moments;
        let shares = moments
            .as_chunks()
            .0
            .iter()
            .map(|[now, change]| change.variance / (2.0 * now.variance));
        Ok(shares
            .filter(|share| !share.is_nan())
            .map(|share| share.min(1.0))
            .reduce(f64::min))
    }
}
