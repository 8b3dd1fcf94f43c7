//! A mixture of Student t laws fitted to an earlier run's particles, from which a later run starts in place of the prior.
//!
//! It is fixed before that run draws, so the evidence stays unbiased however poor the fit.

use smc_core::Result;
use smc_engine::checkpoint::schema;
use smc_engine::{Input, Inputs, PerFilter, Values, stored_as};
use smc_model::Real;
use smc_model::derive::uniform;

use super::blocks::Blocks;
use super::covariance::{CovarianceInputs, ProposalCovariance};
use super::fitted_t::FittedT;
use super::sites::Sites;

#[derive(Clone)]
pub(super) struct Reference {
    /// Each with its weight. The first held the most particles.
    pub components: Vec<(f64, ProposalCovariance)>,
    /// Of all the particles that it was fitted to.
    pub whole: ProposalCovariance,
    /// Whether it is far wider than they were. The moves then follow the particles, and otherwise the reference.
    pub is_survey: bool,
    /// Those of its coordinates.
    pub sites: Sites,
}

stored_as!(Reference => schema::sampler::Reference { components, whole, is_survey, sites });

impl Reference {
    /// With one component.
    pub fn of(whole: ProposalCovariance, is_survey: bool, sites: Sites) -> Self {
        Self {
            components: vec![(1.0, whole.clone())],
            whole,
            is_survey,
            sites,
        }
    }
}

/// Where a run's particles come from.
#[derive(Clone, Copy)]
pub(super) enum Start<'a> {
    /// The prior, in a run of a fixed size.
    Alone,
    /// The prior, in a sampler that chooses its size.
    FirstAttempt,
    From(&'a Reference),
}

impl<'a> Start<'a> {
    pub fn is_attempt(self) -> bool {
        !matches!(self, Self::Alone)
    }

    pub fn reference(self) -> Option<&'a Reference> {
        match self {
            Self::From(reference) => Some(reference),
            _ => None,
        }
    }
}

/// A [`Reference`] as programs see it.
pub(super) struct ReferenceInputs {
    weights: Input<PerFilter>,
    components: Vec<CovarianceInputs>,
}

impl ReferenceInputs {
    pub fn declare(inputs: &mut Inputs, blocks: &Blocks, reference: &Reference) -> Self {
        let count = reference.components.len();
        Self {
            weights: inputs.parameter("the reference's weights", count),
            components: (0..count)
                .map(|_| CovarianceInputs::declare(inputs, blocks))
                .collect(),
        }
    }

    pub fn fill(
        &self,
        values: Values<PerFilter>,
        reference: &Reference,
    ) -> Result<Values<PerFilter>> {
        let weights = Vec::from_iter(reference.components.iter().map(|&(weight, _)| weight));
        let mut each = self.components.iter().zip(&reference.components);
        each.try_fold(
            values.with(self.weights, &weights)?,
            |values, (inputs, (_, component))| inputs.fill(values, component),
        )
    }

    fn each(&self, blocks: &Blocks) -> impl Iterator<Item = (Real, FittedT)> {
        self.weights.reals().into_iter().zip(Vec::from_iter(
            self.components.iter().map(|inputs| inputs.fitted(blocks)),
        ))
    }

    pub fn draw(&self, blocks: &Blocks) -> Vec<Real> {
        let (mut left, mut drawn) = (uniform(), Vec::<Real>::new());
        for (weight, component) in self.each(blocks) {
            let (is_reached, own) = (left.ge(0.0), component.draw());
            drawn = (0..own.len())
                .map(|k| {
                    drawn
                        .get(k)
                        .map_or(own[k], |&earlier| is_reached.pick(own[k], earlier))
                })
                .collect();
            left -= weight;
        }
        drawn
    }

    pub fn log_density(&self, blocks: &Blocks, x: &[Real]) -> Real {
        let terms = self
            .each(blocks)
            .map(|(weight, component)| weight.ln() + component.log_density(x));
        let add = |a: Real, b: Real| a.max(b) + (-(a - b).abs()).exp().ln_1p();
        terms.reduce(add).expect("it has a component")
    }
}
