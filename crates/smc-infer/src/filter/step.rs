//! Turns a filter's settings into its step.

use std::sync::Arc;

use smc_core::{Error, Result};
use smc_engine::{
    CompiledStep, Derivation, Inputs, Part, RowResults, Schedule, Slot, Step, Summariser,
};
use smc_model::Real;

use super::builder::ParticleFilter;
use super::checks;
use super::method::FilterMethod;
use crate::feynman_kac::{FeynmanKac, Prediction};
use crate::kalman::{ExactDraws, RaoBlackwell};
use crate::twist::TwistInputs;

impl ParticleFilter {
    /// Its step, for a smoother to wrap. `model` is its own model, open.
    pub(crate) fn step(&self, model: &Derivation) -> Result<Step> {
        let mut inputs = Inputs::of(&self.model);
        // Draws are numbered as they are traced, so these come before any that are optional.
        let form = match self.chosen_method() {
            FilterMethod::Auto | FilterMethod::Bootstrap => FeynmanKac::bootstrap(model),
            FilterMethod::Kalman => {
                let draws = ExactDraws::declare(&self.model, &mut inputs);
                FeynmanKac::new(|part| Ok(draws.mutation(model, part)))
            }
            FilterMethod::RaoBlackwell => {
                let filter = RaoBlackwell::declare(&self.model, &mut inputs, self.is_smoothed)?;
                let mutations = filter.mutations(model);
                FeynmanKac::new(|part| Ok(mutations[part as usize].clone()))
            }
            FilterMethod::Guided => FeynmanKac::guided(model),
            FilterMethod::Auxiliary => FeynmanKac::auxiliary(model),
            FilterMethod::Twisted => TwistInputs::declare(&self.model, &mut inputs).twisted(model),
            FilterMethod::EnsembleKalman => {
                let reason = "the ensemble Kalman filter is approximate, so nothing but a whole filter's run uses it";
                Err(Error::setting("method", reason))
            }
        }?;

        self.summarised(model, form, inputs)
    }

    /// The step of any `form`, with this filter's resampling and summaries.
    pub(super) fn summarised(
        &self,
        model: &Derivation,
        form: FeynmanKac,
        inputs: Inputs,
    ) -> Result<Step> {
        let (predictions, filtered) = self.summarisers(model)?;
        let resampling = (self.settings.resampling, self.settings.ess_threshold);
        let step = form.step(model, inputs, resampling, &predictions)?;
        Ok(step.then(&Schedule::new().summarise(RowResults::FILTERED, &filtered)))
    }

    /// Of any predictions, and of the filtered state.
    pub(crate) fn summarisers(&self, model: &Derivation) -> Result<(Vec<Prediction>, Summariser)> {
        let (settings, options) = (&self.settings, self.settings.summary_options());
        let predict = |part| {
            let (names, values) = self.foreseen(model, &model.simulated(part).columns);
            Summariser::reporting(model, Slot::Prediction, names, values, &options)
        };
        let first_seen = model.first_parts()[model.first_parts().len() - 1];
        let mut predictions = Vec::new();
        if settings.has_predictions() {
            let summarisers = [predict(first_seen)?, predict(Part::Transition)?];
            predictions.push((RowResults::PREDICTED, summarisers));
        }
        if settings.checks {
            let check = |part| checks::summariser(model, self.model.observation_names(), part);
            predictions.push((
                checks::CHECKED,
                [check(first_seen)?, check(Part::Transition)?],
            ));
        }
        let (names, values) = match settings.has_moments() {
            true => (model.reported_names(), model.reported(&model.columns())),
            false => Default::default(),
        };
        Ok((
            predictions,
            Summariser::reporting(model, Slot::Move, names, values, &options)?,
        ))
    }

    pub(crate) fn compiled_step(&self) -> Result<Arc<CompiledStep>> {
        self.with_links(
            self.model
                .derive(|model| self.step(model)?.compile(model))?,
        )
    }

    /// The names of what is predicted or forecast, and their values given the states and observations.
    pub(crate) fn foreseen(
        &self,
        model: &Derivation,
        columns: &[Real],
    ) -> (Vec<String>, Vec<Real>) {
        let (states, observed) = columns.split_at(self.model.state_names().len());
        (
            self.foreseen_names(),
            [&model.reported(states), observed].concat(),
        )
    }

    pub(crate) fn foreseen_names(&self) -> Vec<String> {
        [&self.model.reported_names(), self.model.observation_names()].concat()
    }
}
