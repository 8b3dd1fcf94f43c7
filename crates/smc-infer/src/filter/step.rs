//! Turns a filter's settings into its step.

use std::sync::Arc;

use smc_core::Result;
use smc_engine::{
    CompiledStep, Derivation, Inputs, Part, RowResults, Schedule, Slot, Step, Summariser,
};
use smc_model::Real;

use super::builder::ParticleFilter;
use super::method::FilterMethod;
use crate::feynman_kac::FeynmanKac;
use crate::twist::TwistInputs;

impl ParticleFilter {
    /// Its step, for a smoother to wrap. `model` is its own model, open.
    pub(crate) fn step(&self, model: &Derivation) -> Result<Step> {
        let (settings, mut inputs) = (&self.settings, Inputs::of(&self.model));
        // Draws are numbered as they are traced, so these come before any that are optional.
        let form = match self.chosen_method() {
            FilterMethod::Auto
            | FilterMethod::Kalman
            | FilterMethod::RaoBlackwell
            | FilterMethod::Bootstrap => FeynmanKac::bootstrap(model),
            FilterMethod::Guided => FeynmanKac::guided(model),
            FilterMethod::Auxiliary => FeynmanKac::auxiliary(model),
            FilterMethod::Twisted => TwistInputs::declare(&self.model, &mut inputs).twisted(model),
        }?;

        let options = settings.summary_options();
        let predict = |part| {
            let (names, values) = self.foreseen(model, &model.simulated(part).columns);
            Summariser::reporting(model, Slot::Prediction, names, values, &options)
        };
        let first_seen = model.first_parts()[model.first_parts().len() - 1];
        let predictions = match settings.predictions {
            true => Some([predict(first_seen)?, predict(Part::Transition)?]),
            false => None,
        };
        let (names, values) = match settings.has_moments() {
            true => (model.reported_names(), model.reported(&model.columns())),
            false => Default::default(),
        };
        // A derived quantity may use the mutation's draws.
        let filtered = Summariser::reporting(model, Slot::Move, names, values, &options)?;

        let resampling = (settings.resampling, settings.ess_threshold);
        let step = form.step(model, inputs, resampling, predictions.as_ref())?;
        Ok(step.then(&Schedule::new().summarise(RowResults::FILTERED, &filtered)))
    }

    pub(crate) fn compiled_step(&self) -> Result<Arc<CompiledStep>> {
        self.model.derive(|model| self.step(model)?.compile(model))
    }

    /// The names of what is predicted or forecast, and their values given the states and observations.
    pub(super) fn foreseen(
        &self,
        model: &Derivation,
        columns: &[Real],
    ) -> (Vec<String>, Vec<Real>) {
        let (states, observed) = columns.split_at(self.model.state_names().len());
        let names = [&model.reported_names(), self.model.observation_names()].concat();
        (names, [&model.reported(states), observed].concat())
    }
}
