//! The step that draws particles straight from a Kalman filter's laws, for what has no closed form.

use ndarray::{Array2, ArrayView2};
use smc_core::Result;
use smc_engine::{Derivation, Input, Inputs, Mutation, Part, PerRow, normal};
use smc_model::StateSpaceModel;

use super::joint::{Law, triangle};

/// Each row's mean and triangular root.
#[derive(Clone, Copy)]
pub(crate) struct ExactDraws {
    size: usize,
    law: Input<PerRow>,
}

impl ExactDraws {
    pub fn declare(model: &StateSpaceModel, inputs: &mut Inputs) -> Self {
        let size = model.state_names().len();
        let law = inputs.series("the state's law", size + triangle(size));
        Self { size, law }
    }

    pub fn mutation(self, model: &Derivation, part: Part) -> Mutation {
        if !model.is_observed(part) {
            return model.bootstrap(part);
        }
        let mut mean = self.law.reals();
        let root = mean.split_off(self.size);
        Mutation {
            columns: Law { mean, root }.at(&Vec::from_iter((0..self.size).map(|_| normal()))),
            log_weight: Some(0.0.into()),
        }
    }

    /// The model's series with the `laws`, which follow one another.
    pub fn series(
        model: &StateSpaceModel,
        series: ArrayView2<f64>,
        laws: &[f64],
    ) -> Result<Array2<f64>> {
        let mut inputs = Inputs::of(model);
        let Self { law, .. } = Self::declare(model, &mut inputs);
        let (mut values, width) = (inputs.series_from(series)?, law.range().len());
        values.set_each(law, |row| &laws[row * width..][..width])?;
        values.into_filled()
    }
}
